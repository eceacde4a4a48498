"""Turns the URLs and paths given to `--store` into a config's store tables."""

import os
from collections.abc import Sequence

from afterdelete.connectors.registry import store_for

#: A folder with anything else is read as files, so that nothing in it is left out.
_OF_A_MEMORY = {"memory.db", "memory.db-wal", "memory.db-shm", "chroma", "lock"}


def store_tables(urls: Sequence[str]) -> dict[str, dict[str, str]]:
    """Named after their kind, since a path may hold an identifier."""
    tables: dict[str, dict[str, str]] = {}
    for table in map(store_for, (part for url in urls for part in _parts(url))):
        taken = sum(other["kind"] == table["kind"] for other in tables.values())
        tables[table["kind"] + (f"{taken + 1}" if taken else "")] = table
    return tables


def _parts(url: str) -> list[str]:
    """The folder of an afterdelete.memory is its database, and in format 1 a Chroma folder too."""
    parts = [os.path.join(url, "memory.db"), os.path.join(url, "chroma")]
    names = {*os.listdir(url)} if os.path.exists(parts[0]) else set()
    is_memory = names <= _OF_A_MEMORY and names & {"lock", "chroma"}
    return list(filter(os.path.exists, parts)) if is_memory else [url]
