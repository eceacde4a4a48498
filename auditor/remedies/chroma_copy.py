"""Builds a new Chroma folder from an export."""

from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

from afterdelete.auditor.remedies import chroma_catalogue, chroma_index
from afterdelete.auditor.remedies.chroma_engine import Collection, engine, explaining
from afterdelete.auditor.remedies.chroma_export import Export, Record, vectors_of
from afterdelete.auditor.remedies.source_store import CHROMA_DATABASE
from afterdelete.auditor.remedies.sqlite_schema import opened

_BATCH = 5000
_NUDGE, _MOST_NUDGES = 1000, 1000


@explaining()
def build(folder: Path, copy: Path) -> list[str]:
    export, database = Export(folder), copy / CHROMA_DATABASE
    catalogue = export.catalogue()
    copy.mkdir()
    engine(copy)
    with opened(database) as db:
        chroma_catalogue.write(db, catalogue)
    indexes = {row["collection"]: row["id"] for row in catalogue["segments"] if row["scope"] == "VECTOR"}
    for number, collection in enumerate(chroma_catalogue.collections(catalogue)):
        index = copy / indexes[collection.id]
        _fill(index, collection, export.batches(number, _BATCH))
        if index.exists():
            chroma_index.blank_unused(index)
            chroma_index.settle_lengths(index, map(vectors_of, export.batches(number, _BATCH)))
    with opened(database) as db:
        chroma_catalogue.write(db, catalogue)  # Chroma respells a schema when it adds records.
        db.execute("vacuum")
    return []


def _fill(index: Path, collection: Collection, batches: Iterable[list[Record]]) -> None:
    chroma, count = engine(index.parent), 0
    for batch in batches:
        ids, _, metadatas, documents, uris = map(list, zip(*batch, strict=True))
        chroma.add(ids, collection.id, list(vectors_of(batch)), metadatas, documents, uris, *collection.scope)
        count += len(batch)
    # Chroma has no call that moves the last vectors from the write log to the index files. It does so after
    # enough operations, and deleting an id that does not exist is one.
    for _ in range(_MOST_NUDGES):
        if not count or chroma_index.layout_of(index).used == count:
            break
        absent = [str(uuid4()) for _ in range(_NUDGE)]
        chroma.delete(collection.id, absent, None, None, None, *collection.scope)
