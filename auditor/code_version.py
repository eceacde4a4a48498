"""Tells one state of the readers and the matcher from another, also between releases."""

import hashlib
from functools import cache
from pathlib import Path

from afterdelete import connectors


@cache
def code_version() -> str:
    digest = hashlib.sha256()
    for package in (Path(__file__).parent, Path(connectors.__file__).parent):
        for file in sorted(package.rglob("*.py")):
            digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()
