"""Tells one state of the readers and the matcher from another, also between releases."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path

_SUFFIXES = (".py", ".c", ".h")


def sources() -> list[Path]:
    """By the packages' own places, so that it does not matter where this file lies."""
    folders = (Path(str(files(f"afterdelete.{package}"))) for package in ("auditor", "connectors"))
    return [file for folder in folders for file in sorted(folder.rglob("*")) if file.suffix in _SUFFIXES]


@cache
def code_version() -> str:
    digests = (hashlib.sha256(file.read_bytes()).digest() for file in sources())
    return hashlib.sha256(b"".join(digests)).hexdigest()
