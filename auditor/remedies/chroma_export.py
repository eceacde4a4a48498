"""What Chroma itself serves of a store, in plain files. The process that writes the copy sees only these."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.remedies import chroma_catalogue
from afterdelete.auditor.remedies.chroma_catalogue import Catalogue
from afterdelete.auditor.remedies.chroma_engine import CollectionAddress, engine, explaining
from afterdelete.auditor.remedies.outcome import ScrubError, count_equal, counted
from afterdelete.auditor.remedies.sqlite_schema import opened, relations
from afterdelete.connectors.chroma.catalogue import DATABASE

_PAGE = 1000
_EVERYTHING = ["embeddings", "metadatas", "documents", "uris"]
_IDS = """select embedding_id from embeddings
    where segment_id in (select id from segments where collection = ?) order by id"""


class ExportedRecord(NamedTuple):
    id: str
    vector: bytes
    metadata: dict[str, Any] | None
    document: str | None
    uri: str | None

    def packed(self) -> bytes:
        """Equal only for equal types and bits, unlike Python's 1, 1.0 and True."""
        return bytes(
            msgpack.packb(self._replace(metadata=dict(sorted((self.metadata or {}).items())) or None))
        )


def vectors_of(records: list[ExportedRecord]) -> NDArray[np.float32]:
    return np.stack([np.frombuffer(record.vector, np.float32) for record in records])


@dataclass(frozen=True)
class Export:
    """Collections go by their position in the catalogue."""

    folder: Path

    def save_catalogue(self, catalogue: Catalogue) -> None:
        (self.folder / "catalogue").write_text(json.dumps(catalogue))

    def catalogue(self) -> Catalogue:
        return dict(json.loads((self.folder / "catalogue").read_text()))

    def save_records(self, number: int, records: Iterable[ExportedRecord]) -> None:
        with (self.folder / str(number)).open("wb") as file:
            file.writelines(record.packed() for record in records)

    def batches(self, number: int, most: int, most_bytes: int = 1 << 24) -> Iterator[list[ExportedRecord]]:
        with (self.folder / str(number)).open("rb") as file:
            unpacker, batch, start = msgpack.Unpacker(file, max_buffer_size=0), [], 0
            for fields in unpacker:
                batch.append(ExportedRecord(*fields))
                if len(batch) == most or unpacker.tell() - start > most_bytes:
                    yield batch
                    batch, start = [], unpacker.tell()
        if batch:
            yield batch


@explaining()
def export_live(private: Path, folder: Path) -> list[str]:
    folder.mkdir()
    export, database, blank = Export(folder), private / DATABASE, folder / "blank"
    if not _tables(database) >= {"migrations", "collections", "embeddings_queue"}:
        raise InputError(f"The folder's {DATABASE} is not a database of Chroma's.")
    engine(private)  # Brings an older layout up to date.
    blank.mkdir()
    engine(blank)
    foreign = len(_tables(database) - _tables(blank / DATABASE))
    with opened(database) as db:
        inherited = chroma_catalogue.drop_inherited(db)
        collections = chroma_catalogue.collections(chroma_catalogue.read(db))
    for number, collection in enumerate(collections):
        export.save_records(number, _records(private, collection))
    with opened(database) as db:
        catalogue = chroma_catalogue.read(db)  # Applying the write log may have added to a schema.
        chroma_catalogue.forget_unused_keys(db, catalogue)
    export.save_catalogue(catalogue)
    notes = {
        f"Not copied: {counted(inherited, 'metadata list')} that records had inherited from a dropped "
        "collection.": inherited,
        f"Not copied: {counted(foreign, 'table')} in {DATABASE}, not Chroma's.": foreign,
    }
    return [note for note, count in notes.items() if count]


@explaining()
def check(folder: Path, trial: Path) -> list[str]:
    export = Export(folder)
    expected = export.catalogue()
    with opened(trial / DATABASE) as db:
        for table, rows in chroma_catalogue.read(db).items():
            count_equal(expected[table], rows, f"its {table}")
    collections, total = chroma_catalogue.collections(expected), 0
    for number, collection in enumerate(collections):
        total += count_equal(
            (record.packed() for batch in export.batches(number, _PAGE) for record in batch),
            (record.packed() for record in _records(trial, collection)),
            f"collection {number + 1}",
        )
    return [
        f"Copied {counted(total, 'record')} of {counted(len(collections), 'collection')}. "
        "Each equals the source's."
    ]


def _tables(database: Path) -> set[str]:
    with opened(database) as db:
        return {relation.name for relation in relations(db)}


def _records(folder: Path, collection: CollectionAddress) -> Iterator[ExportedRecord]:
    """By id, since each page by offset takes longer than the last."""
    chroma = engine(folder)
    count = chroma.count(collection.id, *collection.scope)  # This applies what is only in the write log.
    with opened(folder / DATABASE) as db:
        ids = [record for (record,) in db.execute(_IDS, [collection.id])]
    if len(ids) != count:
        raise ScrubError("Chroma counts other records than its database lists.")
    for start in range(0, count, _PAGE):
        wanted = ids[start : start + _PAGE]
        page = chroma.get(collection.id, wanted, None, None, 0, None, _EVERYTHING, *collection.scope)
        vectors = [np.asarray(vector, np.float32).tobytes() for vector in page.embeddings]
        if page.ids != wanted or len(vectors) != len(wanted):
            raise ScrubError("Chroma does not return every record with its vector. The store is damaged.")
        yield from map(ExportedRecord, wanted, vectors, page.metadatas, page.documents, page.uris)
