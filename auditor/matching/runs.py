"""Finds runs of base64 and hex. In Python, a class of bytes is one long integer with a bit for each byte."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from afterdelete.auditor.matching.edits import Array
from afterdelete.connectors import fast_path
from afterdelete.connectors.fast_path.protocol import RunRule

#: Comparing arrays is several times quicker than a table lookup, as long as they stay in the CPU's cache.
BLOCK = 1 << 17


class Runs(NamedTuple):
    starts: Array
    ends: Array
    is_marked: Array


class Letters:
    """Those of an encoding. Some are marks, without which a run is more likely a word or a number."""

    def __init__(self, classify: Callable[[Array], list[Array]], needs_two_marks: bool) -> None:
        self._classify, self._needs_two_marks = classify, needs_two_marks
        self.is_letter, is_mark = classify(np.arange(256, dtype=np.uint8))
        self._letters, self._marks = (
            fast_path.byte_set(np.flatnonzero(own).tolist()) for own in (self.is_letter, is_mark)
        )

    def rule(self, shortest: int, shortest_unmarked: int) -> RunRule:
        return self._letters, self._marks, self._needs_two_marks, shortest, shortest_unmarked

    def runs(self, data: bytes, shortest: int, shortest_unmarked: int) -> Runs:
        """Those that are long enough. Neither length may be over 64."""
        if kernels := fast_path.kernels:
            return Runs(*fast_path.columns(kernels.runs(data, self.rule(shortest, shortest_unmarked)), 3))
        letters, marks = _packed(data, self._classify)
        long = _in_a_row(letters, shortest)
        if long and self._needs_two_marks:
            marks &= letters + marks  # The first one's carry runs through the others.
        long_ends = _ends_of(letters, long)
        marked = long_ends and long_ends & _ends_of(letters, marks)
        unmarked = _ends_of(letters, _in_a_row(long, max(shortest_unmarked - shortest + 1, 1)))
        if not len(ends := _positions(marked | unmarked)):
            return Runs(ends, ends, ends)
        starts = _positions(long ^ (long & long << 1))
        is_marked = np.isin(ends, _positions(marked), assume_unique=True)
        return Runs(starts[np.searchsorted(starts, ends) - 1], ends, is_marked)


def between(buffer: Array, first: str, last: str) -> Array:
    flags: Array = buffer - np.uint8(ord(first)) <= ord(last) - ord(first)
    return flags


def alphanumerics(buffer: Array) -> Array:
    flags = between(buffer | np.uint8(0x20), "a", "z")
    flags |= between(buffer, "0", "9")
    return flags


def _hex_classes(block: Array) -> list[Array]:
    letters = between(block | np.uint8(0x20), "a", "f")
    return [letters | between(block, "0", "9"), letters]


def _base64_classes(block: Array) -> list[Array]:
    capitals = between(block, "A", "Z")
    letters = capitals | between(block, "a", "z") | between(block, "/", "9")
    for sign in b"+-_":
        letters |= block == sign
    return [letters, capitals]


HEX_DIGITS = Letters(_hex_classes, needs_two_marks=False)
#: Words, paths and UUIDs have fewer capitals than any base64.
BASE64_LETTERS = Letters(_base64_classes, needs_two_marks=True)


def blocks_of(data: bytes) -> list[Array]:
    buffer = np.frombuffer(data, np.uint8)
    return [buffer[start : start + BLOCK] for start in range(0, len(data) or 1, BLOCK)]


def _packed(data: bytes, classify: Callable[[Array], list[Array]]) -> list[int]:
    blocks = [
        [np.packbits(flags, bitorder="little").data for flags in classify(block)] for block in blocks_of(data)
    ]
    return [int.from_bytes(b"".join(parts), "little") for parts in zip(*blocks, strict=True)]


def _in_a_row(bits: int, count: int) -> int:
    """Where so many in a row begin."""
    covered = 1
    while bits and covered < count:
        step = min(covered, count - covered)
        bits, covered = bits & bits >> step, covered + step
    return bits


def _ends_of(bits: int, marks: int) -> int:
    """The bit after each run that holds one of these of its bits. In a sum, the carry runs there."""
    return ((bits + marks) | bits) ^ bits if marks else 0


def _positions(bits: int) -> Array:
    packed = np.frombuffer(bits.to_bytes(bits.bit_length() // 8 + 1, "little"), np.uint8)
    filled = np.flatnonzero(packed != 0)
    at = np.flatnonzero(np.unpackbits(packed[filled], bitorder="little").view(np.bool_))
    positions: Array = filled[at >> 3] * 8 + (at & 7)
    return positions


class Ranked:
    """Finds the n-th byte of a class, without listing them all for the sake of a few."""

    def __init__(self, data: bytes, classify: Callable[[Array], Array]) -> None:
        packed = b"".join([np.packbits(classify(block), bitorder="little").data for block in blocks_of(data)])
        self._words = np.frombuffer(packed + bytes(-len(packed) % 8), "<u8")
        self._before = np.append(0, np.cumsum(np.bitwise_count(self._words), dtype=np.int64))

    def offsets(self, ranks: Array) -> Array:
        index = self._before.searchsorted(ranks, "right") - 1
        words, rest = self._words[index], (ranks - self._before[index]).astype(np.uint8)
        bit = np.zeros(len(ranks), np.uint8)
        for width in (32, 16, 8, 4, 2, 1):
            count = np.bitwise_count(words >> bit & np.uint64(2**width - 1))
            is_beyond = count <= rest
            rest -= count * is_beyond
            bit += np.uint8(width) * is_beyond
        found: Array = 64 * index + bit
        return found
