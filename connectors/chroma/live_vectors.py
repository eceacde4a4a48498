"""Looks up the vectors of a collection's live records: in the write log, or else in the HNSW files."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from afterdelete.connectors.batches import Unreadable
from afterdelete.connectors.chroma import catalogue
from afterdelete.connectors.chroma.records import Record
from afterdelete.connectors.chroma.vector_index import VectorIndex
from afterdelete.connectors.formats.sqlite.tables import text


@dataclass
class LiveVectors:
    db: sqlite3.Connection
    collection: str
    #: The store's. None for a file from a backup, whose HNSW files are searched as bytes.
    folder: Path | None

    def of(self, records: Sequence[Record]) -> list[bytes]:
        index, slots = self._slots
        vectors = (
            index.vectors_at(slots.get(record.id) for record in records) if index else [b""] * len(records)
        )
        for position, record in enumerate(records):
            if (entry := self._entries.get(record.id)) is not None:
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
                if self.folder and catalogue.SEGMENT_NAME.fullmatch(text(segment)):
                    index = VectorIndex.open(self.folder / text(segment))
                    labels = (label for some in index.slots() for label in some.labels.tolist())
                    slot_of = {label: slot for slot, label in enumerate(labels)}
                    return index, {key: slot_of[label] for key, label in index.ids() if label in slot_of}
        return None, {}
