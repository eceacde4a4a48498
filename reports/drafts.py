"""Writes files under another name first, so that a reader sees the old version or the new, never half."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

from afterdelete.reports.file_names import as_bytes

T = TypeVar("T")

#: Its group is the name that the draft stands for.
DRAFT = re.compile(r"\.([^/]+)\.[0-9a-f]{8}\Z")
FILES_AT_ONCE = 500


def write_atomically(path: Path | str, content: str | bytes, mode: int = 0o666, sync: bool = True) -> None:
    draft = draft_of(path)
    try:
        write_new(draft, as_bytes(content), mode, sync)
        os.replace(draft, path)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft)
        raise


def draft_of(path: Path | str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.{os.urandom(4).hex()}")


def write_new(path: str, content: bytes, mode: int = 0o666, sync: bool = False) -> None:
    descriptor, rest = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), memoryview(content)
    try:
        while rest:  # A file object would take three more system calls.
            rest = rest[os.write(descriptor, rest) :]
        if sync:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def in_threads(act: Callable[[T], object], items: Iterator[T]) -> None:
    """Making or removing a file is mostly the system's work, which a second core can share."""

    def act_on_all(some: list[T]) -> None:
        for item in some:
            act(item)

    if len(batch := list(islice(items, FILES_AT_ONCE))) < FILES_AT_ONCE:
        act_on_all(batch)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(2) as pool:
        while batch:
            results = pool.map(act_on_all, (batch[::2], batch[1::2]))
            batch = list(islice(items, FILES_AT_ONCE))  # They are rendered meanwhile.
            list(results)
