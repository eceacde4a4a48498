"""A new Chroma folder, built from an export, with nothing in its vector index but the live vectors."""

import os
from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from afterdelete.auditor.remedies import chroma_catalogue
from afterdelete.auditor.remedies.chroma_engine import CollectionAddress, engine, explaining
from afterdelete.auditor.remedies.chroma_export import Export, ExportedRecord, vectors_of
from afterdelete.auditor.remedies.outcome import ScrubError
from afterdelete.auditor.remedies.sqlite_schema import opened
from afterdelete.connectors.batches import Unreadable
from afterdelete.connectors.chroma.catalogue import DATABASE
from afterdelete.connectors.chroma.vector_index import ELEMENTS, LENGTHS, VectorIndex

_BATCH = 5000
_NUDGE, _MOST_NUDGES = 1000, 1000
Floats = NDArray[np.float32]

#: How many representable numbers apart two sums over nearly the same vector may come out.
_REACH = 256


@explaining()
def build(folder: Path, copy: Path) -> list[str]:
    export, database = Export(folder), copy / DATABASE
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
            _blank_unused(index)
            _settle_lengths(index, map(vectors_of, export.batches(number, _BATCH)))
    with opened(database) as db:
        chroma_catalogue.write(db, catalogue)  # Chroma respells a schema when it adds records.
        db.execute("vacuum")
    return []


def _fill(index: Path, collection: CollectionAddress, batches: Iterable[list[ExportedRecord]]) -> None:
    chroma, count = engine(index.parent), 0
    for batch in batches:
        ids, _, metadatas, documents, uris = map(list, zip(*batch, strict=True))
        chroma.add(ids, collection.id, list(vectors_of(batch)), metadatas, documents, uris, *collection.scope)
        count += len(batch)
    # Chroma has no call that moves the last vectors from the write log to the index files. It does so after
    # enough operations, and deleting an id that does not exist is one.
    for _ in range(_MOST_NUDGES):
        if not count or layout_of(index).count == count:
            break
        absent = [str(uuid4()) for _ in range(_NUDGE)]
        chroma.delete(collection.id, absent, None, None, None, *collection.scope)


def layout_of(index: Path) -> VectorIndex:
    try:
        return VectorIndex.open(index)
    except Unreadable:
        raise ScrubError("The installed chromadb writes its vector index in an unknown layout.") from None


def _blank_unused(index: Path) -> None:
    """Chroma fills the slots that it has not used with whatever its process had in memory."""
    for name, end in layout_of(index).used_bytes.items():
        size = (index / name).stat().st_size
        os.truncate(index / name, min(size, end))
        os.truncate(index / name, size)


def _settle_lengths(index: Path, batches: Iterable[Floats]) -> None:
    """A cosine index stores a direction and a length, and serves their product.

    Splitting that product again rounds differently, so find the split that gives the same bits back.
    Any other index never writes its lengths, which are then uninitialised memory too.
    """
    layout = layout_of(index)
    if not layout.count:
        return
    slots = np.memmap(index / ELEMENTS, np.uint8, "r+", shape=(layout.count, layout.slot_size))
    lengths = np.memmap(index / LENGTHS, np.float32, "r+", shape=layout.count)
    directions = slots[:, layout.vector_at : layout.label_at].view(np.float32)
    # Labels count up in the order of adding. Slots do not.
    order = np.argsort(slots[:, layout.label_at : layout.label_at + 8].view(np.uint64)[:, 0])
    for vectors in batches:
        places, order = order[: len(vectors)], order[len(vectors) :]
        wanted, direction, length = vectors[: len(places)], directions[places], lengths[places]
        if np.allclose(direction * length[:, None], wanted, rtol=1e-3, atol=1e-30):
            directions[places], lengths[places] = _split(wanted, direction, length)
        else:
            lengths[places] = 0
    slots.flush()
    lengths.flush()


def _split(vectors: Floats, directions: Floats, lengths: Floats) -> tuple[Floats, Floats]:
    """A vector without a solution stays as it is, for the check to find."""
    unsolved = np.flatnonzero((directions * lengths[:, None] != vectors).any(axis=1))
    for step in sorted(range(-_REACH, _REACH + 1), key=abs):
        if not len(unsolved):
            break
        wanted = vectors[unsolved]
        length = (lengths[unsolved].view(np.int32) + step).view(np.float32)[:, None]
        direction = wanted / length
        for side in (np.float32("-inf"), np.float32("inf")):
            neighbour = np.nextafter(direction, side)
            is_better = (direction * length != wanted) & (neighbour * length == wanted)
            direction = np.where(is_better, neighbour, direction)
        solved = (direction * length == wanted).all(axis=1)
        directions[unsolved[solved]], lengths[unsolved[solved]] = direction[solved], length[solved, 0]
        unsolved = unsolved[~solved]
    return directions, lengths
