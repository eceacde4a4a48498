"""Reads the folder of Qdrant's local mode from copies of its SQLite files. The client would unpickle them."""

import json
import shlex
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from afterdelete.connectors.batches import (
    Advice,
    Batch,
    Depth,
    Gap,
    Limit,
    Location,
    Name,
    Reason,
    Salvage,
    Table,
    Unreadable,
    unreadable,
)
from afterdelete.connectors.documents import Document, as_tables
from afterdelete.connectors.folders import read_files
from afterdelete.connectors.formats.sqlite import tables
from afterdelete.connectors.formats.sqlite import units as plain_sqlite
from afterdelete.connectors.formats.sqlite.copies import SIDE_FILES, private_copy
from afterdelete.connectors.formats.sqlite.embedded import SqliteApplication
from afterdelete.connectors.formats.sqlite.remnants import settle
from afterdelete.connectors.interface import Context, Planned, Reach, Unit
from afterdelete.connectors.qdrant.points import from_pickle
from afterdelete.connectors.vector_stores import as_files, or_gap, other_files

REWRITE = "Rewrite the collection's SQLite file with VACUUM. Qdrant has no call for that."
_STORAGE, _CATALOGUE, _COLLECTIONS = "storage.sqlite", "meta.json", "collection"
_TABLES = {"points": "CREATE TABLE points (id TEXT PRIMARY KEY, point BLOB)"}
_VACUUM = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('VACUUM')"
_PARTS = "What is left of a vector that was partly overwritten in dead space cannot be recognised."
_OLD_POINT = "A deleted or overwritten point, still in unused parts of the collection's file."


def is_local_store(path: Path) -> bool:
    return (path / _CATALOGUE).is_file() and (path / _COLLECTIONS).is_dir()


def plan(path: Path, context: Context) -> Iterator[Planned]:
    if (names := _collections(path)) is None:
        yield from as_files(path, context, "Qdrant's local mode")
        return
    yield Reach(list(Depth), [_PARTS])
    own = []
    for name in names:
        storage = Path(_COLLECTIONS, name, _STORAGE)
        own += [f"{storage}{suffix}" for suffix in ("", *SIDE_FILES)]
        if context.scope.admits(name):
            yield from or_gap(Location(name), _collection(path / storage, name, context))
    # What the catalogue does not list, such as a collection that was not wholly removed, is a file.
    yield from other_files(path, context, own)


def _collections(path: Path) -> list[str] | None:
    """None for a path of another layout."""
    try:
        if path.exists() and not (path / _CATALOGUE).is_file():
            return None
        names = list(json.loads((path / _CATALOGUE).read_bytes())["collections"].keys())
    except OSError as error:
        raise unreadable(error) from error
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None
    return names if all(name == Path(name).name and name not in ("", "..") for name in names) else None


def _collection(storage: Path, name: str, context: Context) -> Iterator[Planned]:
    yield Name(Location(name))
    settle(file := private_copy(storage, context), context.pulse)
    if not APPLICATION.owns(file, context):
        detail = "Its file has other tables than Qdrant's."
        raise Unreadable(Reason.UNSUPPORTED, detail, "Audit the folder as a `files` store too.")
    step = shlex.join(["python", "-c", _VACUUM, str(storage.resolve())])
    advice = Advice(_OLD_POINT, REWRITE, (step,), "The application waits meanwhile.", is_routine=True)
    yield from plan_database(file, context, name, advice)


def plan_database(
    file: Path, context: Context, name: str = "points", advice: Advice | None = None
) -> Iterator[Planned]:
    """A file alone does not say what its collection is called."""
    for item in plain_sqlite.plan(file, Context(context.scratch, pulse=context.pulse)):
        if isinstance(item, Unit):
            below = Location(name, ("dead space",), advice=advice or Advice(_OLD_POINT))
            location = below if item.is_auxiliary else Location(name)
            yield Unit(location, item, item.size, is_copy=True, is_auxiliary=item.is_auxiliary)
        elif isinstance(item, Gap):
            yield replace(item, location=Location(name))
        elif isinstance(item, Reach):
            yield item


def read(unit: Unit, context: Context) -> Iterator[Batch | Gap | Limit]:
    if not isinstance(unit.detail, Unit):
        yield from read_files(unit.detail)
        return
    for item in plain_sqlite.read(unit.detail, context):
        if not isinstance(item, Table):
            yield item
        elif item.salvage:
            yield from _recovered(item, item.salvage, replace(unit.location, inner=item.location.inner))
        else:
            # What is no point stays a cell, which is then opened as any other is.
            documents = [
                from_pickle(point) or Document(tables.text(key), {"point": point})
                for key, point in zip(*item.columns, strict=True)
            ]
            yield from as_tables(unit.location, documents, key_name="id")


def _recovered(table: Table, salvage: Salvage, location: Location) -> Iterator[Table]:
    """The rows that are still whole points by field, and the rest as SQLite's reader gives it."""
    points = {row: point for row, cell in enumerate(table.columns[-1]) if (point := from_pickle(cell))}
    if salvage.undecoded or not points:
        yield replace(table, location=location, aliases=())
        return
    rows = list(points)
    for own in as_tables(location, list(points.values()), key_name="id", depth=table.depth):
        yield replace(own, salvage=_of_rows(salvage, rows[: len(own)]))
        rows = rows[len(own) :]
    if rest := [row for row in range(len(table)) if row not in points]:
        columns = [[column[row] for row in rest] for column in table.columns]
        yield Table(location, table.names, columns, depth=table.depth, salvage=_of_rows(salvage, rest))


def _of_rows(salvage: Salvage, rows: Sequence[int]) -> Salvage:
    asked = salvage.repeats_live
    return Salvage(repeats_live=lambda row, start, end: bool(asked and asked(rows[row], start, end)))


def _is_qdrant(db: sqlite3.Connection) -> bool:
    (others,) = db.execute("select count(*) from sqlite_master where sql is not null").fetchone()
    return bool(others == 1 and tables.definitions(db) == _TABLES)


APPLICATION = SqliteApplication(_STORAGE, _is_qdrant, plan_database, read)
