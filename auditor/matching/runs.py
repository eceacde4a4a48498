"""Classes of bytes, and their runs. A class is one long integer, with a bit for each byte of the buffer."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from afterdelete.auditor.matching.edits import Array

#: Comparing arrays is several times quicker than a table lookup, as long as they stay in the CPU's cache.
BLOCK = 1 << 17


class Runs:
    """Those of one class. Several searches ask for different lengths, and share the steps."""

    def __init__(self, bits: int) -> None:
        self.bits = bits
        #: Where 1, 2, 4, 8 and so on in a row begin.
        self._doubled = [bits]

    def in_a_row(self, count: int) -> int:
        """Where so many in a row begin."""
        doubled, power = self._doubled, count.bit_length() - 1
        while len(doubled) <= power:
            doubled.append(doubled[-1] & doubled[-1] >> 2 ** (len(doubled) - 1))
        bits, rest = doubled[power], count - 2**power
        return bits & bits >> rest if rest else bits

    def spans(self, shortest: int = 1, ending: int | None = None) -> tuple[Array, Array]:
        """The starts and ends of those that are long enough, and that have one of these ends."""
        long = self.in_a_row(shortest) if ending != 0 else 0
        ends = ends_of(self.bits, long)
        if not (kept := _positions(ends if ending is None else ends & ending)).size:
            return kept, kept
        starts = _positions(long ^ (long & long << 1))
        return starts[np.searchsorted(starts, kept) - 1], kept


class Classes(NamedTuple):
    hex_digits: Runs
    hex_letters: int
    base64_letters: Runs
    capitals: int


def between(buffer: Array, first: str, last: str) -> Array:
    flags: Array = buffer - np.uint8(ord(first)) <= ord(last) - ord(first)
    return flags


def alphanumerics(buffer: Array) -> Array:
    flags = between(buffer | np.uint8(0x20), "a", "z")
    flags |= between(buffer, "0", "9")
    return flags


def classes_of(data: bytes) -> Classes:
    digits, hex_letters, letters, capitals = _packed(data, _all_classes)
    return Classes(Runs(digits), hex_letters, Runs(letters), capitals)


def hex_digits(data: bytes) -> Runs:
    return Runs(
        *_packed(data, lambda block: [between(block | np.uint8(0x20), "a", "f") | between(block, "0", "9")])
    )


def _all_classes(block: Array) -> list[Array]:
    lowered = (block | np.uint8(0x20)) - np.uint8(ord("a"))
    digits, hex_letters, letters = between(block, "0", "9"), lowered < 6, lowered < 26
    letters |= digits
    for sign in b"+/-_":
        letters |= block == sign
    return [digits | hex_letters, hex_letters, letters, between(block, "A", "Z")]


def _packed(data: bytes, classify: Callable[[Array], list[Array]]) -> list[int]:
    buffer = np.frombuffer(data, np.uint8)
    blocks = [
        [np.packbits(flags, bitorder="little").data for flags in classify(buffer[start : start + BLOCK])]
        for start in range(0, len(data) or 1, BLOCK)
    ]
    return [int.from_bytes(b"".join(parts), "little") for parts in zip(*blocks, strict=True)]


def ends_of(bits: int, marks: int) -> int:
    """The bit after each run that holds one of these of its bits. In a sum, the carry runs there."""
    return ((bits + marks) | bits) ^ bits if marks else 0


def repeated(marks: int, bits: int) -> int:
    """Where a mark follows another in the same run."""
    return (bits + marks) & marks


def _positions(bits: int) -> Array:
    packed = np.frombuffer(bits.to_bytes(bits.bit_length() // 8 + 1, "little"), np.uint8)
    filled = np.flatnonzero(packed != 0)
    at = np.flatnonzero(np.unpackbits(packed[filled], bitorder="little").view(np.bool_))
    positions: Array = filled[at >> 3] * 8 + (at & 7)
    return positions


def nth_set(flags: Array, ranks: Array) -> Array:
    """As `np.flatnonzero(flags)[ranks]`, without listing them all for the sake of a few."""
    if len(ranks) * 256 > len(flags):
        return np.flatnonzero(flags)[ranks]
    packed = np.packbits(flags)
    words = np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)]).reshape(-1, 8)
    totals = np.cumsum(np.bitwise_count(words.view(np.uint64)), dtype=np.int64)
    word = np.searchsorted(totals, ranks, "right")
    sums = np.cumsum(np.unpackbits(words[word], axis=1), axis=1, dtype=np.int64)
    found: Array = 64 * word + (sums + (totals[word] - sums[:, -1])[:, None] <= ranks[:, None]).sum(axis=1)
    return found
