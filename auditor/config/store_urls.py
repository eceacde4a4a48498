"""Turns the URLs and paths given to `--store` into a config's store tables."""

import os
from collections.abc import Sequence
from pathlib import Path

#: A folder with anything else is read as files, so that nothing in it is left out.
_OF_A_MEMORY = {"memory.db", "memory.db-wal", "memory.db-shm", "chroma", "lock"}


def store_tables(urls: Sequence[str]) -> dict[str, dict[str, str]]:
    """Named after their kind, since a path may hold an identifier."""
    tables: dict[str, dict[str, str]] = {}
    for table in map(_table, (part for url in urls for part in _parts(url))):
        taken = sum(other["kind"] == table["kind"] for other in tables.values())
        tables[table["kind"] + (f"{taken + 1}" if taken else "")] = table
    return tables


def _parts(url: str) -> list[str]:
    """The folder of an afterdelete.memory is two stores."""
    parts = [os.path.join(url, "memory.db"), os.path.join(url, "chroma")]
    is_memory = all(map(os.path.exists, parts)) and {*os.listdir(url)} <= _OF_A_MEMORY
    return parts if is_memory else [url]


def _table(url: str) -> dict[str, str]:
    scheme, separator, rest = url.partition("://")
    if not separator or scheme == "file":
        return _local(rest if separator else url)
    if scheme == "chroma":
        return {"kind": "chroma", "path": rest}
    return {"kind": {"s3": "s3", "http": "chroma", "https": "chroma"}.get(scheme, "sql"), "url": url}


def _local(path: str) -> dict[str, str]:
    try:
        if Path(path).name == "chroma.sqlite3" or Path(path, "chroma.sqlite3").is_file():
            return {"kind": "chroma", "path": path}
        if Path(path).is_file():
            with open(path, "rb") as file:
                if file.read(16) == b"SQLite format 3\0":
                    return {"kind": "sql", "url": f"sqlite:///{path}"}
    except OSError:
        pass  # The scan reports it as a gap.
    return {"kind": "files", "path": path}
