"""Joins the chunks of TOAST values and large objects. They come in any order, so they wait on disk."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from afterdelete.connectors.sql.postgres.compression import unpacked_value
from afterdelete.connectors.sql.postgres.tuples import Pointer

_LONGEST_RUN = 64 << 20
_OVERLAP = 4096


class ChunkRun(NamedTuple):
    """Chunks that follow one another."""

    owner: int
    value_id: int
    data: bytes
    is_start: bool


class Chunks:
    def __init__(self, folder: Path) -> None:
        handle, name = tempfile.mkstemp(dir=folder)
        os.close(handle)
        self._file, self._db = Path(name), sqlite3.connect(name)
        # Every query follows an index, so SQLite makes no file of its own outside the private folder.
        self._db.executescript("""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY;
            CREATE TABLE chunks(owner, value, number, hash, data, UNIQUE (owner, value, number, hash));
            CREATE TABLE claimed(owner, value, PRIMARY KEY (owner, value));
            CREATE TABLE waiting(queue, owner, tag, data); CREATE INDEX queues ON waiting(queue);
        """)

    def close(self) -> None:
        self._db.close()
        self._file.unlink(missing_ok=True)

    def add(self, owner: int, value_id: int, number: int, data: bytes) -> None:
        row = owner, value_id, number, hash(data), data
        self._db.execute("INSERT OR IGNORE INTO chunks VALUES (?, ?, ?, ?, ?)", row)

    def put_off(self, queue: str, owner: int, tag: int, data: bytes) -> None:
        """Keeps a tuple until what it depends on has been read."""
        self._db.execute("INSERT INTO waiting VALUES (?, ?, ?, ?)", (queue, owner, tag, data))

    def waiting(self, queue: str) -> Iterator[tuple[int, int, bytes]]:
        return self._db.execute("SELECT owner, tag, data FROM waiting WHERE queue = ?", (queue,))

    def claim(self, owner: int, pointer: Pointer) -> tuple[bytes | None, list[bytes]]:
        """The value if it is all there, and otherwise what is left of it."""
        key = owner, pointer.value_id
        self._db.execute("INSERT OR IGNORE INTO claimed VALUES (?, ?)", key)
        runs = list(self._runs("owner = ? AND value = ?", key, pointer.stored_size + 1))
        value, scraps = None, []
        for run in runs:
            data, is_whole = run.data, run.is_start and len(run.data) == pointer.stored_size
            if run.is_start and pointer.is_compressed:
                data, is_whole = unpacked_value(data)
            if is_whole and value is None:
                value = data
            else:
                scraps.append(data or run.data)
        return value, scraps

    def unclaimed(self) -> Iterator[ChunkRun]:
        claimed = "SELECT 1 FROM claimed c WHERE c.owner = chunks.owner AND c.value = chunks.value"
        return self._runs(f"NOT EXISTS ({claimed})", (), _LONGEST_RUN)

    def _runs(self, condition: str, values: tuple[int, ...], longest: int) -> Iterator[ChunkRun]:
        query = f"SELECT owner, value, number, data FROM chunks WHERE {condition} ORDER BY 1, 2, 3"
        for (owner, value_id), chunks in groupby(self._db.execute(query, values), lambda row: row[:2]):
            data, first, last = bytearray(), 0, -1
            for number, group in groupby(chunks, lambda row: row[2]):
                # A large object's page has a version for each write. The longest carries the run on.
                *others, chunk = sorted((row[3] for row in group), key=len)
                follows = number == last + 1
                before = bytes(data[-_OVERLAP:]) if follows else b""
                yield from (ChunkRun(owner, value_id, before + other, False) for other in others)
                if not follows or len(data) >= longest:
                    if data:
                        yield ChunkRun(owner, value_id, bytes(data), first == 0)
                    data, first = bytearray(before), number
                data += chunk
                last = number
            yield ChunkRun(owner, value_id, bytes(data), first == 0)
