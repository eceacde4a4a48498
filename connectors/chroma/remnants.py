"""What a Chroma folder holds below its records and its write log."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from afterdelete.connectors.batches import Depth, Limit, Location, Salvage, Table
from afterdelete.connectors.chroma import catalogue, remedies
from afterdelete.connectors.chroma.catalogue import DATABASE, DROPPED
from afterdelete.connectors.chroma.records import Collection, chroma_tables, logged_fields
from afterdelete.connectors.chroma.vector_index import VectorIndex
from afterdelete.connectors.documents import Document
from afterdelete.connectors.formats.sqlite import recovered_tables, remnants, tables
from afterdelete.connectors.formats.sqlite.dead_space import DeadRow, Scrap
from afterdelete.connectors.formats.sqlite.full_text import Index
from afterdelete.connectors.formats.sqlite.tables import text
from afterdelete.connectors.interface import Context

FULL_TEXT = "embedding_fulltext_search"
_TOPIC, _ID, _VECTOR, _METADATA = 3, 4, 5, 7
_BATCH = 20_000
_MAP_KEYS = {
    b"dimensionality",
    b"total_elements_added",
    b"max_seq_id",
    b"id_to_label",
    b"label_to_id",
    b"id_to_seq_id",
}


@dataclass(frozen=True)
class Remnants:
    file: Path
    #: The store's own folder. None for a file from a backup.
    folder: Path | None
    #: The ids of the collections that are out of scope.
    excluded: frozenset[str]

    def _location(self, place: str, name: str, what: str) -> Location:
        return Location(place, (name,), advice=remedies.for_files(what, self.folder))

    def dead_space(self, context: Context) -> Iterator[Table]:
        with tables.connect(self.file, context.pulse) as db:
            collections = catalogue.collections(db)
            for area in remnants.areas(db, self.file, context.pulse):
                location = self._location(DATABASE, area.name, remedies.DEAD_SPACE)
                recovery = recovered_tables.RecoveredTables(
                    area.live,
                    area.encoding,
                    area.depth,
                    lambda tree, location=location: location,  # type: ignore[misc]
                    repeats_live=lambda scrap, start: _is_in_live_entry(db, scrap, start),
                )
                for batch in recovered_tables.in_batches(area.items):
                    entries = [item for item in batch if isinstance(item, DeadRow) and _is_log_entry(item)]
                    yield from self._entries(db, collections, entries, area)
                    for table in recovery.tables([item for item in batch if not _is_log_entry(item)]):
                        # The columns of Chroma's own tables mean nothing to its users.
                        names = [area.name] * len(table.names)
                        yield replace(table, location=replace(location, inner=()), names=names)

    def _entries(
        self,
        db: sqlite3.Connection,
        known: Mapping[str, Collection],
        rows: list[DeadRow],
        area: remnants.Area,
    ) -> Iterator[Table]:
        """Each flush frees the log's entries, those of live records too."""
        by_collection: dict[str, list[Document]] = defaultdict(list)
        for row in rows:
            record = Document(row.values[_ID], logged_fields(row.values[_METADATA]), row.values[_VECTOR])
            by_collection[text(row.values[_TOPIC])[-36:]].append(record)
        for identity in by_collection.keys() - self.excluded:
            own, records = known.get(identity), by_collection[identity]
            location = self._location(own.location.place if own else DROPPED, area.name, remedies.DEAD_SPACE)
            done = 0
            for table in chroma_tables(location, own.name if own else DROPPED, records, area.depth):
                some, done = records[done : done + len(table)], done + len(table)

                def is_live(row: int, *_: int, some: list[Document] = some, identity: str = identity) -> bool:
                    return catalogue.is_live(db, identity, some[row].key, some[row].fields)

                yield replace(table, salvage=Salvage(repeats_live=is_live))

    def full_text(self, context: Context) -> Iterator[Table]:
        with tables.connect(self.file, context.pulse) as db:
            index = Index.of(FULL_TEXT, tables.definitions(db)[FULL_TEXT])
        location = Location(DATABASE, advice=remedies.for_files(remedies.FULL_TEXT, self.folder))
        columns = list(index.columns)
        for table in remnants.indexed_texts(self.file, index, lambda age: location, columns, context):
            yield replace(table, names=["full-text index"] * len(columns), keys=None)

    def vector_index(
        self, folder: Path, identity: str, place: str, context: Context
    ) -> Iterator[Table | Limit]:
        """`identity` is that of its collection, or empty if that was dropped."""
        index, live_labels, replaced, dead = (
            VectorIndex.open(folder),
            list[int](),
            list[int](),
            dict[bytes, None](),
        )
        with tables.connect(self.file, context.pulse) as db:
            live, logged_anew = catalogue.live_ids(db, identity), catalogue.logged_vectors(db, identity)
            for record_id, label in index.ids():
                if record_id in live:
                    live_labels += [] if label is None else [label]
                    replaced += [label] if record_id in logged_anew and label is not None else []
                elif record_id not in _MAP_KEYS:
                    dead[record_id] = None
            context.pulse(1)
            ids, location = list(dead), self._location(place, "vector index", remedies.ID_MAP)
            for first in range(0, len(ids), _BATCH):
                some = ids[first : first + _BATCH]
                yield Table(location, ["id"], [some], depth=Depth.REMNANT, salvage=Salvage())
            location = self._location(place, "vector index", remedies.SLACK)
            for piece in index.unused():

                def is_live(_: int, start: int, end: int, piece: bytes = piece) -> bool:
                    return _is_in_live_entry(db, piece, start) or catalogue.is_in_live_text(
                        db, piece, start, end
                    )

                salvage = Salvage(undecoded=True, repeats_live=is_live)
                yield Table(location, ["unused space"], [[piece]], depth=Depth.REMNANT, salvage=salvage)
            known, count = np.sort(np.array([*live_labels, -1]).astype(np.uint64)), 0
            for slots in index.slots():
                context.pulse(slots.vectors.nbytes)
                is_known = known[np.searchsorted(known, slots.labels)] == slots.labels
                is_dead = slots.is_marked_deleted | ~is_known
                count += int(np.count_nonzero(is_dead))
                if len(old := slots.vectors[is_dead | np.isin(slots.labels, replaced)]):
                    yield _without_records(self._location(place, "vector index", remedies.SLOTS), old)
            logged = catalogue.dead_logged_vectors(db, identity, dead)
        yield Limit(deleted_vectors=count + logged)


def _without_records(location: Location, vectors: np.ndarray) -> Table:
    return Table(
        location,
        ["id"],
        [[b""] * len(vectors)],
        depth=Depth.REMNANT,
        salvage=Salvage(),
        vectors=lambda: [vector.tobytes() for vector in vectors],
    )


def _is_log_entry(item: DeadRow | Scrap) -> bool:
    values: Sequence[Any] = item.values if isinstance(item, DeadRow) else ()
    return len(values) == _METADATA + 1 and text(values[_TOPIC]).startswith("persistent://")


def _is_in_live_entry(db: sqlite3.Connection, scrap: bytes, start: int) -> bool:
    """Whether this place is inside the JSON with which the log wrote a record that is still as it was."""
    first = scrap.rfind(b'{"', 0, start)
    with suppress(ValueError, RecursionError):
        written = scrap[first:].decode("utf-8", "surrogateescape")
        fields, end = json.JSONDecoder().raw_decode(written)
        is_inside = first >= 0 and first + len(written[:end].encode("utf-8", "surrogateescape")) > start
        return is_inside and catalogue.has_record_with(db, fields)
    return False
