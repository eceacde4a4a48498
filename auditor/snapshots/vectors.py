"""Knows a vector again at any length, from a few keyed projections that are too few to rebuild it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Generic, TypeVar

import numpy as np

from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.matching.sieve import Sieve
from afterdelete.auditor.snapshots.contents import Vector
from afterdelete.auditor.snapshots.digests import Digester
from afterdelete.auditor.snapshots.passages import is_text

T = TypeVar("T")

FEWEST_DIMENSIONS = 8
_PROJECTIONS = 8
#: It lets through half precision and rounded text. With fewer projections, only float32's rounding.
_TOLERANCE, _TOLERANCE_OF_FEW = 2e-3, 1e-5
_SHAPE_BITS = 32
_ARRAY = re.compile(rb"[\[{]\s*+(-?\d[\d\s.,eE+-]{15,}+)[\]}]")


@cache
def _directions(digester: Digester, dimensions: int) -> Array:
    count = min(_PROJECTIONS, dimensions // 4)
    uniform = np.frombuffer(digester.stream(f"vectors {dimensions}", 2 * dimensions * count), "<u2") / 65535
    directions: Array = ((uniform - 0.5) * 12**0.5).reshape(dimensions, count)
    return directions


def _projected(vectors: Array, digester: Digester) -> Array:
    """NaN for what is no vector."""
    with np.errstate(all="ignore"):
        wide = vectors.astype(np.float64)
        projected: Array = wide @ _directions(digester, wide.shape[1]) / np.linalg.norm(wide, axis=1)[:, None]
    return projected


def _parsed(numbers: bytes) -> Array | None:
    with suppress(ValueError):
        return np.array(numbers.split(b","), np.float64)
    return None


def vectors_in(value: bytes) -> Iterator[Array]:
    """A cell's float32 bytes, or the lists of fractions in its text."""
    if not is_text(value):
        floats = np.frombuffer(value, "<f4") if len(value) % 4 == 0 else np.zeros(0)
        found: list[Array | None] = [floats]
    else:
        found = [_parsed(array[1]) for array in _ARRAY.finditer(value) if b"." in array[1]]
    for vector in found:
        if vector is not None and len(vector) >= FEWEST_DIMENSIONS:
            with np.errstate(all="ignore"):
                is_plausible = np.all((vector == 0) | ((abs(vector) > 1e-20) & (abs(vector) < 1e6)))
            # Many records share a placeholder such as all ones.
            if is_plausible and len(np.unique(vector)) > 3:
                yield vector


def fingerprint(vector: Array, step: int, digester: Digester) -> Vector:
    rises = (vector[:-1] < vector[1:])[:_SHAPE_BITS]
    # A nearly flat start would match every stretch of zeros.
    is_telling = len(rises) == _SHAPE_BITS and 6 <= rises.sum() <= _SHAPE_BITS - 6
    return Vector(
        step=step,
        dimensions=len(vector),
        shape=int.from_bytes(np.packbits(rises).tobytes(), "little") if is_telling else 0,
        projections=_projected(vector[None], digester)[0].round(7).tolist(),
    )


class VectorFinder(Generic[T]):
    def __init__(self, entries: Sequence[tuple[Vector, T]], digester: Digester) -> None:
        self._digester = digester
        groups, self._by_shape = defaultdict(list), defaultdict(set)
        for vector, value in sorted(entries, key=lambda entry: entry[0].projections):
            groups[vector.dimensions].append((vector.projections, value))
            if vector.shape:
                self._by_shape[vector.shape].add(vector.dimensions)
        self._known = {
            size: (np.array([own for own, _ in group]), [value for _, value in group])
            for size, group in groups.items()
        }
        self._sieve = Sieve(self._by_shape)
        #: The most bytes that one may take as text.
        self.longest = 26 * max(groups, default=0)

    def __bool__(self) -> bool:
        return bool(self._known)

    def _among(self, vectors: Array) -> Iterator[tuple[int, T]]:
        known, values = self._known[vectors.shape[1]]
        projected = _projected(vectors, self._digester)
        tolerance = _TOLERANCE if known.shape[1] == _PROJECTIONS else _TOLERANCE_OF_FEW
        lows, highs = (
            np.searchsorted(known[:, 0], projected[:, 0] + side) for side in (-tolerance, tolerance)
        )
        rows = np.repeat(np.arange(len(vectors)), highs - lows)
        others = np.arange(len(rows)) - np.repeat(np.cumsum(highs - lows) - highs, highs - lows)
        is_close = (abs(projected[rows] - known[others]) <= tolerance).all(axis=1)
        for row, other in zip(rows[is_close].tolist(), others[is_close].tolist(), strict=True):
            yield row, values[other]

    def in_cells(self, cells: Sequence[bytes]) -> Iterator[tuple[int, T]]:
        """Each cell that is one vector's float32 bytes."""
        sizes = np.fromiter(map(len, cells), np.int64, len(cells))
        for dimensions in self._known:
            if rows := np.flatnonzero(sizes == 4 * dimensions).tolist():
                vectors = np.frombuffer(b"".join([cells[row] for row in rows]), "<f4").reshape(-1, dimensions)
                yield from ((rows[row], value) for row, value in self._among(vectors))

    def in_buffer(self, data: bytes) -> Iterator[tuple[int, int, T]]:
        """The span of each, be it a list of numbers or bytes at any offset."""
        lists = defaultdict(list)
        for array in _ARRAY.finditer(data):
            if (size := array[1].count(b",") + 1) in self._known and (
                vector := _parsed(array[1])
            ) is not None:
                lists[size].append((array.span(), vector))
        for found in lists.values():
            yield from (
                (*found[row][0], value) for row, value in self._among(np.array([v for _, v in found]))
            )
        if self._sieve and not data.isascii() and not is_text(data):
            for start, shape in self._shapes(data):
                for size in (size for size in self._by_shape[shape] if start + 4 * size <= len(data)):
                    vector = np.frombuffer(data, "<f4", size, start)
                    yield from ((start, start + 4 * size, value) for _, value in self._among(vector[None]))

    def _shapes(self, data: bytes) -> Iterator[tuple[int, int]]:
        for offset in range(4) if len(data) > 5 * _SHAPE_BITS else ():
            floats = np.frombuffer(data, "<f4", (len(data) - offset) // 4, offset)
            with np.errstate(invalid="ignore"):
                rises = floats[:-1] < floats[1:]
            for bit in range(8):
                packed = np.packbits(rises[bit:]).tobytes()
                shapes = np.ndarray(max(len(packed) - 3, 0), "<u4", packed, strides=[1])
                for at in self._sieve.positions(shapes).tolist():
                    yield offset + 4 * (8 * at + bit), int(shapes[at])
