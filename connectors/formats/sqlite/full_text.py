"""Rebuilds from an FTS5 index the texts that no table holds: old versions, orphans, contentless rows."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from afterdelete.connectors.batches import as_cells
from afterdelete.connectors.formats.sqlite import tokenizers
from afterdelete.connectors.formats.sqlite.postings import entries_of, positions_of
from afterdelete.connectors.sql_text import quoted, unquoted

#: Where tokens are missing. No identifier matches across it.
_HOLE = b" #### "
_QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^]]*]"""
_ARGUMENT = re.compile(rf"""(?:{_QUOTED}|--[^\n]*|/\*.*?\*/|[^,])+""", re.DOTALL)
_COMMENT = re.compile(rf"({_QUOTED})|--[^\n]*|/\*.*?\*/", re.DOTALL)


class Age(Enum):
    #: A later entry cancels it.
    OLD = auto()
    #: A search still returns it.
    CURRENT = auto()


@dataclass(frozen=True)
class Index:
    name: str
    columns: tuple[str, ...]
    #: None if it keeps its own text, empty if it keeps none, or else the table that does.
    content: str | None
    content_rowid: str
    tokenizer: str
    has_positions: bool
    has_tombstones: bool

    @classmethod
    def of(cls, name: str, sql: str) -> "Index":
        bare = _COMMENT.sub(lambda found: found[1] or " ", sql)
        inside = re.search(r"(?is)\busing\s+\W?fts5\W?\s*\((.*)\)", bare)
        columns, options = [], {}
        for argument in map(str.strip, _ARGUMENT.findall(inside[1] if inside else "")):
            if option := re.fullmatch(r"(?s)(\w+)\s*=\s*(.*)", argument):
                options[option[1].lower()] = unquoted(option[2])
            elif column := re.match(rf"{_QUOTED}|\S+", argument):
                columns.append(unquoted(column[0]))
        return cls(
            name,
            tuple(columns),
            options.get("content"),
            options.get("content_rowid", "rowid"),
            options.get("tokenize", tokenizers.DEFAULT),
            options.get("detail", "full").lower() == "full",
            options.get("contentless_delete") == "1",
        )

    @property
    def is_trigram(self) -> bool:
        return self.tokenizer.strip("'\" ").lower().startswith("trigram")


class IndexedText(NamedTuple):
    rowid: int
    age: Age
    #: Column, position and term.
    tokens: frozenset[tuple[int, int, bytes]]
    #: Terms of which only the deletion is left.
    stray: tuple[bytes, ...] = ()

    def texts(self, index: Index) -> list[bytes]:
        parts: list[list[bytes]] = [[] for _ in index.columns]
        last = -1, 0
        for column, position, term in sorted(self.tokens):
            if (column, position - 1) != last:
                parts[column] += [_HOLE, term] if parts[column] else [term]
            elif index.is_trigram:
                parts[column].append(term.decode("utf-8", "replace")[-1:].encode())
            else:
                parts[column] += [b" ", term]
            last = column, position
        parts[0] += [part for term in self.stray for part in (_HOLE, term)]
        return [b"".join(column) for column in parts]


def documents(
    db: sqlite3.Connection, index: Index, with_current: bool, pulse: Callable[[int], None]
) -> Iterator[IndexedText]:
    # A nameless database sorts in files that have no name either, so a kill leaves none behind.
    with closing(sqlite3.connect("")) as spool:
        spool.execute("create table entries(row, age, term, cancels, positions)")
        cancelled = np.zeros(0, np.int64)
        for batch in entries_of(db, index.name):
            pulse(len(batch.data))
            cancelled = np.union1d(cancelled, batch.rowids[batch.cancels])
            chosen = slice(None) if with_current else np.isin(batch.rowids, cancelled)
            fields = (batch.rowids, batch.runs, batch.cancels, batch.starts, batch.ends)
            wanted = [values[chosen] for values in fields]
            for first in range(0, len(wanted[0]), 100_000):
                some = zip(*(values[first : first + 100_000].tolist() for values in wanted), strict=True)
                rows = ((row, *batch.terms[run], ends, batch.data[a:b]) for row, run, ends, a, b in some)
                spool.executemany("insert into entries values (?1, ?3, ?2, ?4, ?5)", rows)
                pulse(1)
        spool.set_progress_handler(lambda: pulse(1), 1_000_000)
        ordered = spool.execute("select * from entries order by row, age desc")
        for rowid, entries in groupby(ordered, itemgetter(0)):
            pulse(1)
            *old, current = _versions(rowid, entries, index)
            yield from (version for version in old if version.stray or not version.tokens <= current.tokens)
            if with_current and current.tokens:
                yield current


def _versions(rowid: int, entries: Iterable[Any], index: Index) -> Iterator[IndexedText]:
    """The row as the index had it before each change, and then as it is."""
    terms: dict[bytes, bytes] = {}

    def document(age: Age, stray: tuple[bytes, ...] = ()) -> IndexedText:
        tokens = ((*at, term) for term, positions in terms.items() for at in positions_of(positions))
        return IndexedText(rowid, age, frozenset(tokens), stray)

    for _, group in groupby(entries, itemgetter(1)):
        segment = [entry[2:] for entry in group]
        if any(cancels for _, cancels, _ in segment):
            stray = (term for term, _, positions in segment if not positions and term not in terms)
            yield document(Age.OLD, () if index.is_trigram else tuple(stray))
        terms.update((term, positions) for term, _, positions in segment)
    yield document(Age.CURRENT)


def is_in_content(db: sqlite3.Connection, index: Index, document: IndexedText) -> bool:
    """Whether its row, as the content table has it now, gives all of these tokens."""
    if index.content == "" or document.stray:
        return False
    names = index.columns if index.content else [f"c{n}" for n in range(len(index.columns))]
    table, key = (index.content, index.content_rowid) if index.content else (f"{index.name}_content", "id")
    selected = ", ".join(f"t.{quoted(name)}" for name in names)
    try:
        query = f"select {selected} from {quoted(table)} t where t.{quoted(key)} = ?"
        row = db.execute(query, [document.rowid]).fetchone()
    except sqlite3.OperationalError:  # The content table was dropped.
        return False
    return bool(row) and document.tokens <= set(tokenizers.tokens_of(index.tokenizer, as_cells(row)))
