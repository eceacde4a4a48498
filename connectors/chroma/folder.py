"""Reads a Chroma folder from a copy of its SQLite file. Chroma's own client writes to what it opens."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from afterdelete.connectors.batches import (
    Batch,
    Depth,
    Gap,
    Limit,
    Location,
    Name,
    Reason,
    Unreadable,
    in_chunks,
    unreadable,
)
from afterdelete.connectors.chroma import catalogue, moved_memory, remedies, rows, vector_index
from afterdelete.connectors.chroma.catalogue import DATABASE, DROPPED, SEGMENTS
from afterdelete.connectors.chroma.records import Collection, chroma_tables
from afterdelete.connectors.chroma.remnants import FULL_TEXT, Remnants
from afterdelete.connectors.chroma.rows import LiveVectors
from afterdelete.connectors.folders import plan_folder, read_files
from afterdelete.connectors.formats.sqlite import tables
from afterdelete.connectors.formats.sqlite import units as plain_sqlite
from afterdelete.connectors.formats.sqlite.copies import SIDE_FILES, private_copy
from afterdelete.connectors.formats.sqlite.embedded import SqliteApplication
from afterdelete.connectors.formats.sqlite.remnants import settle
from afterdelete.connectors.formats.sqlite.tables import text
from afterdelete.connectors.interface import Context, Planned, Unit
from afterdelete.connectors.listed_file import ListedFile

_OWN_FILES = [DATABASE + suffix for suffix in ("", *SIDE_FILES)]


class _UnitKind(Enum):
    RECORDS = auto()
    LOG = auto()
    LISTS = auto()
    DEAD_SPACE = auto()
    FULL_TEXT = auto()
    VECTORS = auto()


@dataclass(frozen=True)
class _UnitDetail:
    kind: _UnitKind
    store: Remnants
    collection: str = ""
    #: The collection's, or for its vectors their folder's.
    name: str = ""


def plan(path: Path, context: Context) -> Iterator[Planned]:
    path = path.parent if path.name == DATABASE else path
    if moved_memory.has_moved(path) and (planned := moved_memory.plan(path, context)):
        yield from planned
        return
    if path.is_dir() and not (path / DATABASE).exists():
        if not any(path.glob("chroma-*.parquet")):
            raise Unreadable(Reason.MISSING, f"The folder holds no {DATABASE}.")
        yield Gap(Location(), Reason.UNSUPPORTED, "This layout is not Chroma 1.x. It was read as files.")
        yield from plan_folder(path, context)
        return
    settle(file := private_copy(path / DATABASE, context), context.pulse)
    if not APPLICATION.owns(file, context):
        detail = "This layout is not Chroma 1.x. It was read as SQLite and as files."
        yield Gap(Location(), Reason.UNSUPPORTED, detail)
        yield from plain_sqlite.plan(file, context)
        yield from plan_folder(path, context, skip=_OWN_FILES)
        return
    yield plain_sqlite.reach(file)
    yield from plan_database(file, context, path)
    own = [
        f"{folder.name}/{name}"
        for folder in vector_index.segment_folders(path)
        for name in vector_index.FILES
    ]
    yield from plan_folder(path, context, skip=_OWN_FILES + own)


def plan_database(file: Path, context: Context, folder: Path | None = None) -> Iterator[Planned]:
    def below(location: Location, part: _UnitDetail, size: int = 0) -> Unit:
        return Unit(location, part, size, is_copy=part.kind is not _UnitKind.VECTORS, is_auxiliary=True)

    with tables.connect(file, context.pulse) as db:
        for tenant, database in db.execute(
            "select t.id, d.name from tenants t left join databases d on tenant_id = t.id"
        ):
            yield Name(Location(f"{text(tenant)}/{text(database)}"))
        listed = catalogue.collections(db)
        excluded = frozenset(key for key, own in listed.items() if not context.scope.admits(*own.names))
        store = Remnants(file, folder, excluded)
        for identity in (identity for identity in listed if identity not in excluded):
            yield from _collection(
                db, listed[identity], _UnitDetail(_UnitKind.RECORDS, store, identity, listed[identity].name)
            )
        logged = {
            text(row[0]) for row in db.execute("select distinct substr(topic, -36) from embeddings_queue")
        }
        owners = {
            text(segment): text(owner) for segment, owner in db.execute("select id, collection from segments")
        }
        has_full_text = FULL_TEXT in tables.definitions(db)
    for identity in sorted(logged - excluded):
        own = listed.get(identity)
        location = Location(own.location.place if own else DROPPED, ("write log",))
        advised = replace(location, advice=remedies.for_files(remedies.LOG, folder))
        yield below(advised, _UnitDetail(_UnitKind.LOG, store, identity, own.name if own else ""))
    yield below(
        Location(DROPPED, advice=remedies.for_files(remedies.LISTS, folder)),
        _UnitDetail(_UnitKind.LISTS, store),
    )
    size = file.stat().st_size // 4
    yield below(Location(DATABASE, ("dead space",)), _UnitDetail(_UnitKind.DEAD_SPACE, store), size)
    if has_full_text:
        yield below(Location(DATABASE, ("full-text index",)), _UnitDetail(_UnitKind.FULL_TEXT, store), size)
    for segment in vector_index.segment_folders(folder):
        identity = owners.get(segment.name, "")
        if identity not in excluded and any((segment / name).exists() for name in vector_index.FILES):
            place = listed[identity].location.place if identity in listed else DROPPED
            yield below(
                Location(place, ("vector index",)),
                _UnitDetail(_UnitKind.VECTORS, store, identity, segment.name),
            )


def _collection(db: sqlite3.Connection, collection: Collection, part: _UnitDetail) -> Iterator[Planned]:
    where = {"collection": part.collection}
    settings = db.execute(
        "select key, coalesce(str_value, int_value, float_value) from collection_metadata "
        "where collection_id = :collection",
        where,
    )
    yield Name(collection.location, {f"metadata.{text(key)}": text(value) for key, value in settings})
    (count,) = db.execute(
        f"select count(*) from embeddings where segment_id in ({SEGMENTS})", where
    ).fetchone()
    yield Unit(collection.location, part, count * rows.RECORD_BYTES, is_copy=True)


def read(unit: Unit, context: Context) -> Iterator[Batch | Gap | Limit]:
    part = unit.detail
    if plain_sqlite.is_own(unit):
        yield from plain_sqlite.read(unit, context)
    elif isinstance(part, moved_memory.Vectors):
        yield from moved_memory.read(unit, context)
    elif not isinstance(part, _UnitDetail):
        yield from read_files(part)
    elif part.kind is _UnitKind.DEAD_SPACE:
        yield from part.store.dead_space(context)
    elif part.kind is _UnitKind.FULL_TEXT:
        yield from part.store.full_text(context)
    elif part.kind is _UnitKind.VECTORS and part.store.folder:
        yield from _vectors(unit.location, part, part.store.folder / part.name, context)
    else:
        yield from _rows(unit.location, part, context)


def _rows(location: Location, part: _UnitDetail, context: Context) -> Iterator[Batch | Limit]:
    with tables.connect(part.store.file, context.pulse) as db:
        if part.kind is _UnitKind.LISTS:
            yield from rows.ownerless(db, location)
            return
        if part.kind is _UnitKind.RECORDS:
            vectors = LiveVectors(db, part.collection, part.store.folder)
            for batch in in_chunks(rows.live(db, part.collection)):
                yield from chroma_tables(location, part.name, batch, vectors_of=vectors.of)
            return
        for batch in in_chunks(rows.logged(db, part.collection)):
            yield from chroma_tables(location, part.name, batch, Depth.HISTORY)
        if not (part.name and part.store.folder):  # Else they are counted with its index.
            yield Limit(deleted_vectors=catalogue.dead_logged_vectors(db, part.collection))


def _vectors(
    location: Location, part: _UnitDetail, folder: Path, context: Context
) -> Iterator[Batch | Gap | Limit]:
    try:
        yield from part.store.vector_index(folder, part.collection, location.place, context)
    except (Unreadable, OSError) as error:
        problem = unreadable(error) if isinstance(error, OSError) else error
        own = [
            ListedFile.at(str(file), f"{folder.name}/{file.name}")
            for file in map(folder.joinpath, vector_index.FILES)
            if file.exists()
        ]
        yield from read_files(own)
        raise problem from error


APPLICATION = SqliteApplication(DATABASE, catalogue.is_chroma, plan_database, read)
