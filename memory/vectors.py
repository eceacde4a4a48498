"""The Chroma folder. It holds each active memory's vector, key and space, and none of its text."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import chromadb
import numpy as np

from afterdelete.auditor import InputError, ScrubError, scrub
from afterdelete.memory.embedding import Floats
from afterdelete.memory.errors import StoreError

COLLECTION = "afterdelete-memory"
#: A record that is always there. Chroma makes an index with the first one, and fills its unused slots with
#: whatever the process has in memory. After a compaction, that could be what was just forgotten.
ANCHOR = "anchor"
BATCH = 5000

Embedder = Callable[[list[str]], Any]


class Entry(NamedTuple):
    id: int
    key: str
    space: str
    vector: Floats


def embedded(embedder: Embedder, texts: Sequence[str]) -> Floats:
    """Of unit length."""
    vectors = np.array(embedder(list(texts)), np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
        raise ValueError(
            "An embedder takes a list of texts, and returns a vector of finite numbers for each."
        )
    vectors[~vectors.any(axis=1), 0] = 1
    unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit


class Vectors:
    def __init__(self, folder: Path) -> None:
        self.folder, self._client = folder, None
        self._new, self._old = folder.with_suffix(".new"), folder.with_suffix(".old")
        self._finish_swap()

    def open(self, anchor: Floats) -> None:
        self._client = client = chromadb.PersistentClient(
            self.folder, chromadb.Settings(anonymized_telemetry=False)
        )
        # In any other space, Chroma writes uninitialised memory in place of each vector's length.
        self._collection = client.get_or_create_collection(
            COLLECTION, embedding_function=None, configuration={"hnsw": {"space": "cosine"}}
        )
        if not self._collection.get([ANCHOR], include=[])["ids"]:
            self._collection.add([ANCHOR], [anchor], [{"space": ANCHOR}])

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def count(self) -> int:
        return int(self._collection.count()) - 1

    def keys(self) -> Iterator[str]:
        for offset in range(0, self.count() + 1, BATCH):
            page = self._collection.get(limit=BATCH, offset=offset, include=[])
            yield from (key for key in page["ids"] if key != ANCHOR)

    def add(self, entries: Sequence[Entry]) -> None:
        for start in range(0, len(entries), BATCH):
            batch = entries[start : start + BATCH]
            self._collection.add(
                [entry.key for entry in batch],
                np.stack([entry.vector for entry in batch]),
                [{"space": entry.space, "record": entry.id} for entry in batch],
            )

    def delete(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), BATCH):
            self._collection.delete(list(keys[start : start + BATCH]))

    def get(self, keys: Sequence[str]) -> dict[str, Floats]:
        pages = (
            self._collection.get(list(keys[start : start + BATCH]), include=["embeddings"])
            for start in range(0, len(keys), BATCH)
        )
        return {
            key: vector.astype(np.float32)
            for page in pages
            for key, vector in zip(page["ids"], page["embeddings"], strict=True)
        }

    def nearest(self, vector: Floats, spaces: Sequence[str], count: int) -> dict[str, float]:
        """Cosines by key. The filter applies before the search, so nobody else's record is a candidate."""
        where = {"space": {"$in": list(spaces)} if len(spaces) > 1 else spaces[0]}
        found = self._collection.query([vector], n_results=count, where=where, include=["distances"])
        return {
            key: 1 - distance for key, distance in zip(found["ids"][0], found["distances"][0], strict=True)
        }

    def discard(self) -> None:
        """While it is closed."""
        if self.folder.exists():
            self.folder.rename(self._old)
        self._finish_swap()

    def replace_with_scrubbed_copy(self) -> None:
        """While it is closed. The copy gets its name only when it is whole, so any crash leaves one."""
        try:
            scrub(self.folder, self._new)
            self.folder.rename(self._old)
        except (InputError, ScrubError) as error:
            raise StoreError(f"The vectors were not compacted. {error}") from None
        finally:
            self._finish_swap()

    def _finish_swap(self) -> None:
        if self._new.exists() and not self.folder.exists():
            self._new.rename(self.folder)
        for leftover in (self._new, self._old, *self.folder.parent.glob(".afterdelete-scrub-*")):
            if leftover.exists():
                shutil.rmtree(leftover)
