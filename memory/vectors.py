"""The embedder's vectors. Each lies in its memory's row, as float32 of unit length."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from afterdelete.memory.change import Change
from afterdelete.memory.embedding import Floats
from afterdelete.memory.errors import EmbedderChanged
from afterdelete.memory.schema import among, records

Embedder = Callable[[list[str]], Any]

#: A model is known by what it makes of these, since a function has no name that one could trust.
_PROBES = ["A probe of the embedding model.", "嵌入模型的探针", "seven quiet rivers, 1234"]
_SAME_MODEL = 0.995
#: Null is a vector that is still to be made, and an empty one is not wanted.
HAS_VECTOR = sa.func.length(records.c.vector) > 0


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


def as_cell(vector: Floats) -> bytes:
    return vector.astype("<f4").tobytes()


def cosines(cells: Sequence[bytes], vector: Floats) -> Floats:
    products: Floats = np.frombuffer(b"".join(cells), "<f4").reshape(len(cells), len(vector)) @ vector
    return products


def vectors_of(change: Change, ids: Iterable[int]) -> dict[int, Floats]:
    query = sa.select(records.c.id, records.c.vector).where(among(records.c.id, ids), HAS_VECTOR)
    return {id: np.frombuffer(cell, "<f4") for id, cell in change.db.execute(query)}


class Model:
    """This process's embedder, which must be the one that made the folder's vectors."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder, self._probes = embedder, embedded(embedder, _PROBES)
        #: The folder's name for its model, when that was last seen to be this one.
        self._accepted: str | None = None

    def embed(self, texts: Sequence[str]) -> Floats:
        vectors = embedded(self._embedder, texts)
        if vectors.shape[1] != self._probes.shape[1]:
            raise EmbedderChanged("The embedder has begun to return vectors of another length.")
        return vectors

    def check(self, change: Change) -> None:
        """Call it wherever vectors are stored or compared: another process may have changed the model."""
        if (name := change.setting("model")) and name == self._accepted:
            return
        stored = np.array(change.setting("probes") or self._probes)
        if stored.shape != self._probes.shape or (stored * self._probes).sum(1).min() <= _SAME_MODEL:
            raise EmbedderChanged(
                "This embedder is not the one that made the stored vectors. Use that one, or open the "
                "memory once with reembed=True."
            )
        self._accepted = name

    def take_over(self, change: Change) -> None:
        """Makes it the folder's model, and drops the vectors of the one before."""
        change.db.execute(records.update().where(HAS_VECTOR).values(vector=None))
        change.set(model=secrets.token_hex(4), probes=self._probes.round(5).tolist(), must_embed=True)
