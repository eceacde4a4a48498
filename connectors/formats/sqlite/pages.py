"""A SQLite file as pages, and which b-tree uses which."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from afterdelete.connectors.batches import CHUNK_BYTES
from afterdelete.connectors.formats.sqlite.cells import (
    INDEX_INTERIOR,
    TABLE_INTERIOR,
    PageHeader,
    PageLayout,
    number,
    pointers,
)
from afterdelete.connectors.formats.sqlite.tables import full_text_tables, text

_ENCODINGS = {2: "utf-16-le", 3: "utf-16-be"}
_NOBODY = -1


@dataclass(frozen=True)
class Tree:
    root: int
    name: str
    table: str
    #: In the order of its records. Empty if SQLite cannot say.
    columns: tuple[str, ...]
    #: The position of the column that is the rowid, and so is NULL in each record.
    rowid_at: int | None = None


def trees_of(db: sqlite3.Connection) -> Iterator[Tree]:
    yield Tree(1, "sqlite_master", "sqlite_master", ("type", "name", "tbl_name", "rootpage", "sql"))
    owners = {f"{name}_{part}": name for name, parts in full_text_tables(db).items() for part in parts}
    listed = db.execute("select rootpage, name, tbl_name from sqlite_master where rootpage > 0").fetchall()
    for root, name, table in ((root, text(name), text(table)) for root, name, table in listed):
        try:
            columns, rowid_at = _columns(db, name)
            if name == f"{owners.get(name)}_content":
                columns = ("rowid", *_names(db, "select name from pragma_table_info(?)", owners[name]))
        except sqlite3.Error:
            columns, rowid_at = (), None
        yield Tree(root, name, owners.get(table, table), columns, rowid_at)


def _names(db: sqlite3.Connection, query: str, name: str) -> tuple[str, ...]:
    return tuple(text(column) for (column,) in db.execute(query, [name]))


def _columns(db: sqlite3.Connection, name: str) -> tuple[tuple[str, ...], int | None]:
    # This answers for an index, and for a table WITHOUT ROWID.
    keyed = "select coalesce(name, iif(cid = -1, 'rowid', 'expression')) from pragma_index_xinfo(?)"
    if columns := _names(db, keyed, name):
        return columns, None
    stored = db.execute(
        "select name, type, pk from pragma_table_xinfo(?) where hidden != 2", [name]
    ).fetchall()
    key = [(at, text(kind)) for at, (_, kind, is_key) in enumerate(stored) if is_key]
    is_rowid = len(key) == 1 and re.fullmatch("(?i)integer", key[0][1])
    return tuple(text(row[0]) for row in stored), key[0][0] if is_rowid else None


def layout_of(head: bytes) -> PageLayout | None:
    size = number(head, 16, 2)
    size = 65536 if size == 1 else size
    if len(head) < 100 or size < 512 or size.bit_count() != 1:
        return None
    return PageLayout(size, size - head[20], _ENCODINGS.get(number(head, 56), "utf-8"))


class FilePages:
    """A page that no tree leads to is dead, whether or not the freelist has it."""

    def __init__(
        self, file: BinaryIO, layout: PageLayout, trees: Sequence[Tree], pulse: Callable[[int], None]
    ) -> None:
        self._file, self.layout, self.trees, self._pulse = file, layout, trees, pulse
        self._positions = {tree: position for position, tree in enumerate(trees)}
        self.count = -(-file.seek(0, 2) // layout.page_size)
        self._owners = np.full(self.count + 1, _NOBODY, np.int32)
        #: For an overflow page that is in use, where its data ends.
        self.overflow_ends = np.zeros(self.count + 1, np.int32)
        self._links = np.zeros(self.count + 1, np.uint32)
        self._has_long_cell = np.zeros(self.count + 1, bool)
        self._survey()
        for position, tree in enumerate(trees):
            self._claim(position, tree.root)

    def page(self, page: int) -> bytes:
        self._file.seek((page - 1) * self.layout.page_size)
        return self._file.read(self.layout.page_size)

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Whole pages, with the number of the first."""
        for first in range(1, self.count + 1, CHUNK_BYTES // self.layout.page_size):
            self._file.seek((first - 1) * self.layout.page_size)
            block = self._file.read(CHUNK_BYTES)
            self._pulse(len(block))
            yield first, block.ljust(len(block) + -len(block) % self.layout.page_size, b"\0")

    def each(self) -> Iterator[tuple[int, bytes]]:
        size = self.layout.page_size
        for first, block in self.blocks():
            yield from enumerate((block[at : at + size] for at in range(0, len(block), size)), first)

    def owner(self, page: int) -> Tree | None:
        position = int(self._owners[page]) if 0 < page <= self.count else _NOBODY
        return None if position == _NOBODY else self.trees[position]

    def is_dead(self, page: int) -> bool:
        return 0 < page <= self.count and bool(self._owners[page] == _NOBODY)

    def of_tree(self, tree: Tree) -> Iterator[tuple[bytes, PageHeader]]:
        own = (self._owners == self._positions[tree]) & (self.overflow_ends == 0)
        for page in np.flatnonzero(own).tolist():
            self._pulse(self.layout.page_size)
            if header := self.layout.header(data := self.page(page), page == 1):
                yield data, header

    def _survey(self) -> None:
        """Notes each page's first four bytes, and whether it may have a cell that overflows."""
        size = self.layout.page_size
        for first, block in self.blocks():
            data = np.frombuffer(block, np.uint8).reshape(-1, size)
            self._links[first : first + len(data)] = data[:, :4].copy().view(">u4")[:, 0]
            is_leaf = np.isin(data[:, 0], (10, 13))
            counts = np.minimum(data[:, 3].astype(np.int64) << 8 | data[:, 4], size // 2 - 4) * is_leaf
            rows = np.repeat(np.arange(len(data)), counts)
            nth = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
            starts = np.minimum(data.view(">u2")[rows, 4 + nth], size - 2)
            high, low = (data[rows, starts + step].astype(np.int64) for step in (0, 1))
            lengths = np.where(high < 0x80, high, np.where(low < 0x80, (high & 0x7F) << 7 | low, 1 << 30))
            most = np.where(data[rows, 0] == 13, self.layout.most_local(13), self.layout.most_local(10))
            self._has_long_cell[first + rows[lengths > most]] = True

    def _claim(self, position: int, root: int) -> None:
        pending = [root]
        while pending:
            page = pending.pop()
            if not self.is_dead(page):
                continue
            is_leaf = page > 1 and int(self._links[page]) >> 24 in (10, 13)
            if is_leaf and not self._has_long_cell[page]:
                self._owners[page] = position
            elif header := self.layout.header(data := self.page(page), page == 1):
                self._owners[page] = position
                self._pulse(len(data))
                if header.kind in (INDEX_INTERIOR, TABLE_INTERIOR):
                    pending += [number(data, at) for at in (header.pointers - 4, *pointers(data, header))]
                for cell in self.layout.cells(data, header):
                    self._claim_chain(position, cell.overflow, cell.size - len(cell.local))

    def _claim_chain(self, position: int, page: int, size: int) -> None:
        room = self.layout.usable - 4
        while size > 0 and self.is_dead(page):
            self._owners[page], self.overflow_ends[page] = position, 4 + min(size, room)
            page, size = int(self._links[page]), size - room
