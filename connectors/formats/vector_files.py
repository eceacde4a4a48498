"""Takes single vectors out of a FAISS index or a NumPy array, which know them only by a number."""

import re
import struct
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.formats.source import Source

_FAISS = re.compile(rb"I[xHwNP][A-Za-z0-9]{2}..\0\0.{5}\0{3}", re.DOTALL)
_NUMPY = re.compile(
    rb"\x93NUMPY\x01\0(..)\{'descr': '<f([248])', 'fortran_order': False, 'shape': \((\d+), (\d+)\)",
    re.DOTALL,
)
_FLAT, _MAPS = (b"IxF2", b"IxFI", b"IxFl"), (b"IxMp", b"IxM2")
#: The sizes of the elements in the five lists of an HNSW graph, and that of the numbers after them.
_GRAPH, _GRAPH_SETTINGS = (8, 4, 4, 8, 4), 20
_MOST_DIMENSIONS = 1 << 16


def is_vector_file(head: bytes) -> bool:
    return bool(_FAISS.match(head) or _NUMPY.match(head))


def is_faiss(head: bytes) -> bool:
    return bool(_FAISS.match(head))


def count_in(head: bytes) -> int:
    return int(array[3]) if (array := _NUMPY.match(head)) else int.from_bytes(head[8:16], "little")


def vectors_at(chunks: Callable[[], Iterable[bytes]], numbers: Collection[int]) -> dict[int, bytes]:
    """As float32. A number is a position, or the id that the index was given. Raises `Unreadable`."""
    source = Source(chunks())
    try:
        if array := _NUMPY.match(source.peek(256)):
            source.skip(10 + int.from_bytes(array[1], "little"))
            rows = _Faiss(source).rows(range(int(array[3])), int(array[4]) * int(array[2]), numbers)
            return {n: np.frombuffer(row, f"<f{int(array[2])}").astype("<f4").tobytes() for n, row in rows}
        if source.peek(4) not in _MAPS:
            return dict(_Faiss(source).index(numbers))
        # The ids come last, so the vectors take a second reading.
        ids = _Faiss(source).mapped_ids()
        positions = {int(at): int(ids[at]) for at in np.flatnonzero(np.isin(ids, list(numbers)))}
        (again := _Faiss(Source(chunks()))).header()
        return {positions[at]: vector for at, vector in again.index(positions)}
    except (struct.error, ValueError, OverflowError):
        raise Unreadable(Reason.DAMAGED, "The file of vectors is corrupt, or ends early.") from None


@dataclass
class _Faiss:
    source: Source

    def _number(self) -> int:
        return int(struct.unpack("<Q", self.source.read(8))[0])

    def _pass_over(self, size: int) -> None:
        if sum(map(len, self.source.take(size))) < size:
            raise ValueError

    def header(self) -> tuple[bytes, int, int]:
        """Its sort, the size of one vector, and how many there are."""
        sort, dimensions, count, metric = struct.unpack("<4sIQ17xi", self.source.read(37))
        if not 0 < dimensions <= _MOST_DIMENSIONS:
            raise ValueError
        self._pass_over(4 * (metric > 1))
        return sort, 4 * dimensions, count

    def index(self, wanted: Collection[int]) -> Iterator[tuple[int, bytes]]:
        sort, size, count = self.header()
        if sort in _FLAT:
            self._number()
            yield from self.rows(range(count), size, wanted)
        elif sort == b"IHNf":
            for element in _GRAPH:
                self._pass_over(element * self._number())
            self._pass_over(_GRAPH_SETTINGS)
            yield from self.index(wanted)
        elif sort == b"IwFl":
            yield from self._inverted_lists(size, wanted)
        else:
            raise Unreadable(
                Reason.UNSUPPORTED, "This sort of FAISS index keeps no exact vectors, or is not known."
            )

    def mapped_ids(self) -> np.ndarray:
        self.header()
        list(self.index(()))
        return np.frombuffer(self.source.read(8 * self._number()), "<i8")

    def rows(self, numbers: range, size: int, wanted: Collection[int]) -> Iterator[tuple[int, bytes]]:
        done = 0
        for number in sorted(number for number in wanted if number in numbers):
            self._pass_over((number - done) * size)
            if len(row := self.source.read(size)) < size:
                raise ValueError
            yield number, row
            done = number + 1
        self._pass_over((len(numbers) - done) * size)

    def _inverted_lists(self, size: int, wanted: Collection[int]) -> Iterator[tuple[int, bytes]]:
        self._pass_over(16)
        list(self.index(()))  # The centres.
        has_table = self.source.read(1) == b"\2"
        self._pass_over(8 * self._number())
        self._pass_over(16 * self._number() if has_table else 0)
        layout = struct.unpack("<4s16x4s", self.source.read(24))
        if layout[0] != b"ilar":
            raise Unreadable(Reason.UNSUPPORTED, "This FAISS index keeps its vectors in another file.")
        sizes = np.frombuffer(self.source.read(8 * self._number()), "<u8").tolist()
        for count in sizes if layout[1] == b"full" else sizes[1::2]:
            vectors, ids = self.source.read(count * size), np.frombuffer(self.source.read(8 * count), "<i8")
            for at in np.flatnonzero(np.isin(ids, list(wanted))).tolist():
                yield int(ids[at]), vectors[at * size : (at + 1) * size]
