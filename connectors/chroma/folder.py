"""Reads a Chroma folder from a copy of its SQLite file. Chroma's own client writes to what it opens."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from afterdelete.connectors import files
from afterdelete.connectors.batches import Batch, Depth, Gap, Location, Name, Reason, Table, Unreadable
from afterdelete.connectors.chroma.records import Collection, Record, as_tables
from afterdelete.connectors.formats import sqlite
from afterdelete.connectors.formats.sqlite import text
from afterdelete.connectors.interface import Context, Planned, Reach, Unit
from afterdelete.connectors.sizes import CHUNK_BYTES, fetched
from afterdelete.connectors.sqlite_copy import private_copy

_DATABASE = "chroma.sqlite3"
_OWN_ENTRY = re.compile(r"chroma\.sqlite3(-wal|-shm|-journal)?|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_KNOWN_TABLES = {
    *("tenants", "databases", "collections", "collection_metadata", "segments"),
    *("embeddings", "embedding_metadata", "embeddings_queue", "max_seq_id"),
}
_VALUE = "coalesce(string_value, int_value, float_value)"
_DROPPED = "dropped collections"
_RECORD_BYTES = 512

_COLLECTIONS = """select c.id, coalesce(d.tenant_id, '?'), coalesce(d.name, '?'), c.name
    from collections c left join databases d on d.id = c.database_id"""
_SEGMENTS = "select id from segments where collection = :collection"
_LIVE_IDS = """select e.id from embeddings e
    join segments s on s.id = e.segment_id join collections c on c.id = s.collection"""
# The entry that wrote a live record as it now stands is that record, and no second finding.
_LOG = f"""select q.id, q.metadata from embeddings_queue q
    where substr(q.topic, -36) = :collection and not exists (
        select 1 from embeddings e
        where e.segment_id in ({_SEGMENTS}) and e.embedding_id = q.id and e.seq_id = q.seq_id)"""


@dataclass(frozen=True)
class _Part:
    file: Path
    depth: Depth
    collection: str = ""
    name: str = ""


def plan(path: Path, context: Context) -> Iterator[Planned]:
    path = path.parent if path.name == _DATABASE else path
    if path.is_dir() and not (path / _DATABASE).exists():
        raise Unreadable(Reason.MISSING, f"The folder holds no {_DATABASE}.")
    file = private_copy(path / _DATABASE, context)
    if not is_chroma(file, context):
        yield Reach([Depth.LIVE])
        yield Gap(Location(), Reason.UNSUPPORTED, "This layout is not Chroma 1.x. It was read as SQLite.")
        yield from sqlite.plan(file, context)
        return
    limit = "Dead space in chroma.sqlite3, its full-text index and the vector index files were not examined."
    yield Reach([Depth.LIVE, Depth.HISTORY], [limit])
    yield from plan_database(file, context)
    own = [entry.name for entry in path.iterdir() if _OWN_ENTRY.fullmatch(entry.name)]
    yield from files.plan_folder(path, context, skip=own)


def is_chroma(file: Path, context: Context) -> bool:
    with sqlite.connect(file, context.pulse) as db:
        return _tables(db) >= _KNOWN_TABLES


def plan_database(file: Path, context: Context) -> Iterator[Planned]:
    with sqlite.connect(file, context.pulse) as db:
        yield from _collections(db, file, context)


def _tables(db: sqlite3.Connection) -> set[str]:
    return {text(name) for (name,) in db.execute("select name from sqlite_master where type = 'table'")}


def _collections(db: sqlite3.Connection, file: Path, context: Context) -> Iterator[Planned]:
    for tenant, database in db.execute(
        "select t.id, d.name from tenants t left join databases d on tenant_id = t.id"
    ):
        yield Name(Location(f"{text(tenant)}/{text(database)}"))
    listed = {text(row[0]): Collection(*map(text, row[1:])) for row in db.execute(_COLLECTIONS).fetchall()}
    logged = {text(row[0]) for row in db.execute("select distinct substr(topic, -36) from embeddings_queue")}
    for identity, collection in listed.items():
        if not context.scope.admits(*collection.names):
            continue
        where = {"collection": identity}
        settings = db.execute(
            "select key, coalesce(str_value, int_value, float_value) from collection_metadata "
            "where collection_id = :collection",
            where,
        )
        yield Name(collection.location, {f"metadata.{text(key)}": text(value) for key, value in settings})
        (count,) = db.execute(
            f"select count(*) from embeddings where segment_id in ({_SEGMENTS})", where
        ).fetchone()
        live, log = (_Part(file, depth, identity, collection.name) for depth in (Depth.LIVE, Depth.HISTORY))
        yield Unit(collection.location, live, count * _RECORD_BYTES, is_copy=True)
        if identity in logged:
            yield Unit(collection.location.inside("write log"), log, is_copy=True, is_auxiliary=True)
    for identity in logged - listed.keys():
        log = _Part(file, Depth.HISTORY, identity)
        yield Unit(Location(_DROPPED, ("write log",)), log, is_copy=True, is_auxiliary=True)
    yield Unit(Location(_DROPPED), _Part(file, Depth.REMNANT), is_copy=True, is_auxiliary=True)


def read(unit: Unit, context: Context) -> Iterator[Batch | Gap]:
    if isinstance(unit.detail, sqlite.Rows):
        yield from sqlite.read(unit, context)
        return
    if not isinstance(unit.detail, _Part):
        yield from files.read_files(unit.detail)
        return
    part: _Part = unit.detail
    with sqlite.connect(part.file, context.pulse) as db:
        metadata = sorted(_tables(db) & {"embedding_metadata", "embedding_metadata_array"})
        if part.depth is Depth.REMNANT:
            yield from _ownerless(db, metadata, unit.location)
            return
        records = _live(db, metadata, part) if part.depth is Depth.LIVE else _logged(db, part)
        for batch in _batches(records):
            yield from as_tables(unit.location, part.name, batch, part.depth)


def _batches(records: Iterable[tuple[Record, int]]) -> Iterator[list[Record]]:
    batch, total = [], 0
    for record, size in records:
        batch.append(record)
        total += size + _RECORD_BYTES
        if total >= CHUNK_BYTES:
            yield batch
            batch, total = [], 0
    yield batch


def _live(db: sqlite3.Connection, metadata: list[str], part: _Part) -> Iterator[tuple[Record, int]]:
    def cursor(table: str) -> Iterator[tuple[Any, Iterator[Any]]]:
        query = f"""select e.id, e.embedding_id, m.key, {_VALUE} from embeddings e
            left join {table} m on m.id = e.id where e.segment_id in ({_SEGMENTS}) order by e.id"""
        return groupby(db.execute(query, {"collection": part.collection}), key=lambda row: row[:2])

    # The left joins give each table one group per record, in the same order.
    for groups in zip(*map(cursor, metadata), strict=True):
        fields: dict[str, Any] = {}
        size = 0
        for is_list, (_, rows) in enumerate(groups):
            for _, _, key, value in rows:
                if key is None:
                    continue
                name = text(key)
                if not is_list:
                    fields[name] = value
                elif isinstance(fields.setdefault(name, []), list):
                    fields[name].append(text(value))
                else:  # A list inherited from a dropped collection, under a key that is in use.
                    fields[name] = [text(fields[name]), text(value)]
                size += len(value) if isinstance(value, bytes) else 8
        yield (groups[0][0][1], fields), size


def _logged(db: sqlite3.Connection, part: _Part) -> Iterator[tuple[Record, int]]:
    for record_id, metadata in db.execute(_LOG, {"collection": part.collection}):
        try:
            fields = json.loads(metadata or b"{}")
        except (ValueError, TypeError, RecursionError):
            fields = None
        yield (
            (record_id, fields if isinstance(fields, dict) else {"metadata": metadata}),
            len(metadata or b""),
        )


def _ownerless(db: sqlite3.Connection, metadata: list[str], location: Location) -> Iterator[Table]:
    """Rows of no live record. A dropped collection leaves its list metadata behind."""
    queries = [f"select key, {_VALUE} from {table} where id not in ({_LIVE_IDS})" for table in metadata]
    queries.append(f"select 'id', embedding_id from embeddings where id not in ({_LIVE_IDS})")
    for query in queries:
        yield from fetched(
            db.execute(query).fetchmany,
            lambda rows: Table.from_rows(location, ["key", "value"], rows, depth=Depth.REMNANT),
        )
