"""The depths below the rows of one SQLite file. Give it only a private copy."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from afterdelete.connectors.batches import CHUNK_BYTES, Depth, Location, Reason, Salvage, Table, Unreadable
from afterdelete.connectors.formats.sqlite import full_text, logs, tables
from afterdelete.connectors.formats.sqlite.cells import TreeCell
from afterdelete.connectors.formats.sqlite.dead_space import DeadRow, DeadSpace, Scrap
from afterdelete.connectors.formats.sqlite.full_text import Age, Index, IndexedText
from afterdelete.connectors.formats.sqlite.live_cells import LiveCells
from afterdelete.connectors.formats.sqlite.pages import FilePages, layout_of, trees_of
from afterdelete.connectors.interface import Context
from afterdelete.connectors.sql_text import quoted

Pulse = Callable[[int], None]

FRAGMENTS_LIMIT = "Pieces of compressed or encrypted values in dead space cannot be searched."


def settle(file: Path, pulse: Pulse) -> None:
    """Call it before the copy is first opened. Afterwards the main file alone is the live database."""
    logs.keep_old_pages(file, pulse)
    with tables.connect(file, pulse) as db:
        db.execute("select count(*) from sqlite_master").fetchall()
        db.execute("pragma wal_checkpoint(truncate)").fetchall()


@dataclass(frozen=True)
class Area:
    """What was recovered from the main file, or from one of its logs."""

    name: str
    depth: Depth
    items: Iterator[DeadRow | Scrap]
    live: LiveCells
    encoding: str


def areas(db: sqlite3.Connection, file: Path, pulse: Pulse) -> Iterator[Area]:
    with file.open("rb", buffering=0) as opened:
        if not (layout := layout_of(opened.read(100))):
            return
        pages = FilePages(opened, layout, list(trees_of(db)), pulse)
        live = LiveCells(pages)
        yield Area("dead space", Depth.REMNANT, DeadSpace(pages).in_file(), live, layout.encoding)
        yield Area("planner statistics", Depth.REMNANT, _samples(db, pages), live, layout.encoding)
        for suffix, name in logs.NAMES.items():
            if (kept := logs.kept_file(file, suffix)).exists():
                with kept.open("rb") as log:
                    yield Area(
                        name,
                        Depth.HISTORY,
                        DeadSpace(pages).in_log(logs.OldPages(log)),
                        live,
                        layout.encoding,
                    )


def _samples(db: sqlite3.Connection, pages: FilePages) -> Iterator[DeadRow | Scrap]:
    """ANALYZE copies some entries of each index."""
    trees = {tree.name: tree for tree in pages.trees}
    query = "select idx, cast(sample as blob) from sqlite_stat4 where length(sample) > 0"
    for index, sample in db.execute(query) if tables.SAMPLES in trees else ():
        tree, values = trees.get(tables.text(index)), pages.layout.values(sample)
        if values is None:
            yield Scrap(tree, sample)
        else:
            fits = tree and len(tree.columns) == len(values)
            yield DeadRow(tree if fits else None, TreeCell(0, 0, None, len(sample), sample), values)


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except (IndexError, ValueError, TypeError, OverflowError) as error:
        raise Unreadable(
            Reason.DAMAGED, "The full-text index is damaged, or of an unknown version."
        ) from error


def indexed_texts(
    file: Path, index: Index, locate: Callable[[Age], Location], columns: list[str], context: Context
) -> Iterator[Table]:
    with tables.shared(file, context) as db, _damage_explained():
        with_current = index.content == "" or bool(index.content and not _matches_content(db, index))
        documents = full_text.documents(db, index, with_current, context.pulse)
        if index.has_tombstones:
            documents = (_by_docsize(db, index, document) for document in documents)
        while batch := _some(documents):
            for age in Age:
                if same := [document for document in batch if document.age is age]:
                    yield _table(db, index, same, locate(age), columns)


def _some(documents: Iterator[IndexedText]) -> list[IndexedText]:
    batch, tokens = [], 0
    for document in islice(documents, 2000):
        batch.append(document)
        if (tokens := tokens + len(document.tokens)) > CHUNK_BYTES // 8:
            break
    return batch


def _table(
    db: sqlite3.Connection, index: Index, documents: list[IndexedText], location: Location, columns: list[str]
) -> Table:
    texts = dict(zip(index.columns, zip(*(d.texts(index) for d in documents), strict=True), strict=True))
    is_live = documents[0].age is Age.CURRENT and not index.content
    return Table(
        location,
        columns,
        [texts[name] for name in columns],
        [document.rowid for document in documents],
        Depth.LIVE if is_live else Depth.REMNANT,
        [f"main.{index.name}", *filter(None, [index.content])],
        Salvage(
            tokenizer=None if index.is_trigram else index.tokenizer,
            repeats_live=lambda row, *_: full_text.is_in_content(db, index, documents[row]),
        ),
    )


def _by_docsize(db: sqlite3.Connection, index: Index, document: IndexedText) -> IndexedText:
    """With `contentless_delete`, a deleted row keeps its entries and loses only its size."""
    query = f"select 1 from {quoted(index.name + '_docsize')} where id = ?"
    return document if db.execute(query, [document.rowid]).fetchone() else document._replace(age=Age.OLD)


def _matches_content(db: sqlite3.Connection, index: Index) -> bool:
    """SQLite's own check is much quicker than rebuilding every text. It is an INSERT that writes nothing."""
    name = quoted(index.name)
    try:
        db.executescript("pragma query_only = off; begin")
        db.execute(f"insert into {name}({name}, rank) values ('integrity-check', 1)")
    except sqlite3.Error:
        return False
    finally:
        db.rollback()
        db.execute("pragma query_only = on")
    return sqlite3.sqlite_version_info >= (3, 34)  # Before that, the check ignores the content.
