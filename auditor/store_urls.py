"""Turns the URLs and paths given to `--store` into a config's store tables."""

from collections.abc import Sequence
from pathlib import Path


def store_tables(urls: Sequence[str]) -> dict[str, dict[str, str]]:
    """Named after their kind, since a path may hold an identifier."""
    tables: dict[str, dict[str, str]] = {}
    for table in map(_table, urls):
        taken = sum(other["kind"] == table["kind"] for other in tables.values())
        tables[table["kind"] + (f"{taken + 1}" if taken else "")] = table
    return tables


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
