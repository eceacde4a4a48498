"""Reads records from the tables of chroma.sqlite3: live ones, logged ones, and those of no collection."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from afterdelete.connectors.batches import Depth, Location, Table
from afterdelete.connectors.chroma.catalogue import SEGMENTS, VALUE, metadata_tables
from afterdelete.connectors.chroma.records import Record, logged_fields
from afterdelete.connectors.formats.sqlite.tables import text
from afterdelete.connectors.sizes import CHUNK_BYTES, fetched

RECORD_BYTES = 512
# In words, since a 1 could be someone's id.
_TRUTH = "case bool_value when 1 then 'true' when 0 then 'false' end"
_LIVE_IDS = """select e.id from embeddings e
    join segments s on s.id = e.segment_id join collections c on c.id = s.collection"""
# The entry that wrote a live record as it now stands is that record, and no second finding.
_LOG = f"""select q.id, q.metadata, q.vector from embeddings_queue q
    where substr(q.topic, -36) = :collection and not exists (
        select 1 from embeddings e
        where e.segment_id in ({SEGMENTS}) and e.embedding_id = q.id and e.seq_id = q.seq_id)"""


def batches(records: Iterable[tuple[Record, int]]) -> Iterator[list[Record]]:
    batch, total = [], 0
    for record, size in records:
        batch.append(record)
        total += size + RECORD_BYTES
        if total >= CHUNK_BYTES:
            yield batch
            batch, total = [], 0
    yield batch


def live(db: sqlite3.Connection, collection: str) -> Iterator[tuple[Record, int]]:
    def cursor(table: str) -> Iterator[tuple[Any, Iterator[Any]]]:
        query = f"""select e.id, e.embedding_id, m.key, coalesce({VALUE}, {_TRUTH}) from embeddings e
            left join {table} m on m.id = e.id where e.segment_id in ({SEGMENTS}) order by e.id"""
        return groupby(db.execute(query, {"collection": collection}), key=lambda row: row[:2])

    # The left joins give each table one group per record, in the same order.
    for groups in zip(*map(cursor, metadata_tables(db)), strict=True):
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
        yield Record(groups[0][0][1], fields), size


def logged(db: sqlite3.Connection, collection: str) -> Iterator[tuple[Record, int]]:
    for record_id, metadata, vector in db.execute(_LOG, {"collection": collection}):
        yield Record(record_id, logged_fields(metadata), vector), len(metadata or b"") + len(vector or b"")


def ownerless(db: sqlite3.Connection, location: Location) -> Iterator[Table]:
    """Rows of no live record. A dropped collection leaves its list metadata behind."""
    queries = [
        f"select key, {VALUE} from {table} where id not in ({_LIVE_IDS})" for table in metadata_tables(db)
    ]
    queries.append(f"select 'id', embedding_id from embeddings where id not in ({_LIVE_IDS})")
    for query in queries:
        yield from fetched(
            db.execute(query).fetchmany,
            lambda rows: Table.from_rows(location, ["key", "value"], rows, depth=Depth.REMNANT),
        )
