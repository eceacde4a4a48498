"""Chroma's records, from the tables of chroma.sqlite3: live ones with their vectors, logged and ownerless."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from afterdelete.connectors.batches import Depth, Location, Table, Unreadable, fetched
from afterdelete.connectors.chroma import catalogue
from afterdelete.connectors.chroma.catalogue import SEGMENTS, VALUE, metadata_tables
from afterdelete.connectors.chroma.records import logged_fields
from afterdelete.connectors.chroma.vector_index import SEGMENT_NAME, VectorIndex
from afterdelete.connectors.documents import Document
from afterdelete.connectors.formats.sqlite.tables import text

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


def live(db: sqlite3.Connection, collection: str) -> Iterator[tuple[Document, int]]:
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
        yield Document(groups[0][0][1], fields), size + RECORD_BYTES


def logged(db: sqlite3.Connection, collection: str) -> Iterator[tuple[Document, int]]:
    for record_id, metadata, vector in db.execute(_LOG, {"collection": collection}):
        size = len(metadata or b"") + len(vector or b"")
        yield Document(record_id, logged_fields(metadata), vector), size + RECORD_BYTES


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


@dataclass
class LiveVectors:
    """The vectors of a collection's live records: in the write log, or else in the HNSW files."""

    db: sqlite3.Connection
    collection: str
    #: The store's. None for a file from a backup, whose HNSW files are searched as bytes.
    folder: Path | None

    def of(self, records: Sequence[Document]) -> list[bytes]:
        index, slots = self._slots
        vectors = (
            index.vectors_at(slots.get(record.key) for record in records) if index else [b""] * len(records)
        )
        for position, record in enumerate(records):
            if (entry := self._entries.get(record.key)) is not None:
                query = "select cast(vector as blob) from embeddings_queue where seq_id = ?"
                (vectors[position],) = self.db.execute(query, [entry]).fetchone()
        return vectors

    @cached_property
    def _entries(self) -> dict[bytes, int]:
        return catalogue.logged_vectors(self.db, self.collection)

    @cached_property
    def _slots(self) -> tuple[VectorIndex | None, dict[bytes, int]]:
        """By record id. An index that cannot be read is the gap of its own unit."""
        query = "select id from segments where collection = ? and scope = 'VECTOR'"
        for (segment,) in self.db.execute(query, [self.collection]).fetchall():
            with suppress(Unreadable, OSError):
                if self.folder and SEGMENT_NAME.fullmatch(text(segment)):
                    index = VectorIndex.open(self.folder / text(segment))
                    labels = (label for some in index.slots() for label in some.labels.tolist())
                    slot_of = {label: slot for slot, label in enumerate(labels)}
                    return index, {key: slot_of[label] for key, label in index.ids() if label in slot_of}
        return None, {}
