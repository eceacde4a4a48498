"""Reads every entry of an FTS5 index from its segments. SQLite's own queries hide the deleted ones."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from afterdelete.connectors.formats.sqlite.cells import number, varint
from afterdelete.connectors.sql_text import quoted

_STRUCTURE, _SEGMENT_SHIFT = 10, 37
_WITH_TOMBSTONES = b"\xff\0\0\x01"
_MAIN_INDEX = b"0"
_BATCH_BYTES = 8 << 20
_LONGEST_VARINT = 9


class Entries(NamedTuple):
    """Each says that a row has a term, at the positions in `data[start:end]`."""

    data: bytes
    #: By run, its term and its segment's age. The newest is 0.
    terms: list[tuple[bytes, int]]
    runs: np.ndarray
    rowids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    #: Whether it cancels the older entries of this row and term.
    cancels: np.ndarray


@dataclass
class _PostingRuns:
    """A run is entries of one term, from one whose rowid is no difference to the next such."""

    data: bytearray = field(default_factory=bytearray)
    terms: list[tuple[bytes, int]] = field(default_factory=list)
    spans: list[tuple[int, int]] = field(default_factory=list)
    _term: tuple[bytes, int] = (b"", 0)
    _start: int = 0

    def add_leaf(self, leaf: bytes, age: int) -> None:
        first_rowid, footer = number(leaf, 0, 2), number(leaf, 2, 2)
        base = len(self.data) - 4
        self.data += leaf[4:footer]
        if first_rowid:
            self.turn(base + first_rowid, self._term, base + first_rowid)
        offset, at, term = 0, footer, None
        while at < len(leaf):
            step, at = varint(leaf, at)
            offset += step
            kept, start = (0, offset) if term is None else varint(leaf, offset)
            size, start = varint(leaf, start)
            term = (term or b"")[:kept] + leaf[start : start + size]
            self.turn(base + offset, (term, age), base + start + size)

    def turn(self, end: int, term: tuple[bytes, int] = (b"", 0), start: int = 0) -> None:
        if self._start < end and self._term[0].startswith(_MAIN_INDEX):
            self.terms.append((self._term[0][1:], self._term[1]))
            self.spans.append((self._start, end))
        self._term, self._start = term, start

    def finished(self) -> Entries:
        """Takes out all but the run that is still open."""
        entries = _entries(bytes(self.data), self.terms, np.array(self.spans, np.int64).reshape(-1, 2))
        del self.data[: self._start]
        self.terms, self.spans, self._start = [], [], 0
        return entries


def entries_of(db: sqlite3.Connection, table: str) -> Iterator[Entries]:
    """The newest segment's first. Raises IndexError or ValueError if the index is damaged."""
    blocks = f"select block from {quoted(table + '_data')} where id between ? and ? order by id"
    (structure,) = db.execute(blocks, [_STRUCTURE] * 2).fetchone() or [b""]
    runs = _PostingRuns()
    for age, (segment, *leaves) in enumerate(_segments(structure)):
        for (leaf,) in db.execute(blocks, [(segment << _SEGMENT_SHIFT) + page for page in leaves]):
            runs.add_leaf(leaf, age)
            if len(runs.data) > _BATCH_BYTES and runs.spans:
                yield runs.finished()
        runs.turn(len(runs.data), start=len(runs.data))
    yield runs.finished()


def _segments(structure: bytes) -> Iterator[list[int]]:
    """Each one's id, first page and last page."""
    is_extended = structure[4:8] == _WITH_TOMBSTONES
    at = 8 if is_extended else 4

    def take(count: int) -> list[int]:
        nonlocal at
        values = []
        for _ in range(count):
            value, at = varint(structure, at)
            values.append(value)
        return values

    for _ in range(take(3)[0]):
        yield from reversed([take(8 if is_extended else 3)[:3] for _ in range(take(2)[1])])


def _varints(data: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, ends = data[at].astype(np.int64), at + 1
    longer = np.flatnonzero(values >= 0x80)
    values[longer] &= 0x7F
    for nth in range(2, _LONGEST_VARINT + 1):
        if not len(longer):
            break
        byte = data[ends[longer]]
        values[longer] = (
            values[longer] << 8 | byte if nth == _LONGEST_VARINT else values[longer] << 7 | byte & 0x7F
        )
        ends[longer] += 1
        longer = longer[byte >= 0x80]
    return values, ends


def _entries(data: bytes, terms: list[tuple[bytes, int]], spans: np.ndarray) -> Entries:
    """An entry says where the next one starts, so all runs advance together, one entry at a time."""
    buffer = np.frombuffer(data + bytes(2 * _LONGEST_VARINT), np.uint8)
    runs, at, stops = np.arange(len(spans), dtype=np.int32), spans[:, 0], spans[:, 1]
    rowids, steps = np.zeros(len(spans), np.int64), list[tuple[np.ndarray, ...]]()
    while not steps or len(runs):
        differences, at = _varints(buffer, at)
        sizes, starts = _varints(buffer, at)
        rowids, at = rowids + differences, starts + (sizes >> 1)
        if ((at > stops) | (at < starts)).any():
            raise ValueError("An entry is longer than its list.")
        steps.append((runs, rowids, starts.astype(np.int32), at.astype(np.int32), sizes & 1 == 1))
        if not (going := at < stops).all():
            runs, at, stops, rowids = runs[going], at[going], stops[going], rowids[going]
    return Entries(data, terms, *map(np.concatenate, zip(*steps, strict=True)))


def positions_of(data: bytes) -> Iterator[tuple[int, int]]:
    """The column and the position of each token."""
    column = position = at = 0
    while at < len(data):
        value, at = (data[at], at + 1) if data[at] < 0x80 else varint(data, at)
        if value == 1:
            (column, at), position = varint(data, at), 0
        else:
            position += value - 2
            yield column, position
