"""Classes of bytes, and their runs. A class is one long integer, with a bit for each byte of the buffer."""

from collections.abc import Callable
from functools import cached_property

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


class Classes:
    """Those of hex and of base64. Most readings of a text with escapes are asked for one of the two."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    @cached_property
    def _of_hex(self) -> list[int]:
        return _packed(self._data, _hex_classes)

    @cached_property
    def _of_base64(self) -> list[int]:
        return _packed(self._data, _base64_classes)

    @cached_property
    def hex_digits(self) -> Runs:
        return Runs(self._of_hex[0])

    @property
    def hex_letters(self) -> int:
        return self._of_hex[1]

    @cached_property
    def base64_letters(self) -> Runs:
        return Runs(self._of_base64[0])

    @property
    def capitals(self) -> int:
        return self._of_base64[1]


def between(buffer: Array, first: str, last: str) -> Array:
    flags: Array = buffer - np.uint8(ord(first)) <= ord(last) - ord(first)
    return flags


def alphanumerics(buffer: Array) -> Array:
    flags = between(buffer | np.uint8(0x20), "a", "z")
    flags |= between(buffer, "0", "9")
    return flags


def hex_digits(data: bytes) -> Runs:
    return Runs(
        *_packed(data, lambda block: [between(block | np.uint8(0x20), "a", "f") | between(block, "0", "9")])
    )


def _hex_classes(block: Array) -> list[Array]:
    letters = between(block | np.uint8(0x20), "a", "f")
    return [letters | between(block, "0", "9"), letters]


def _base64_classes(block: Array) -> list[Array]:
    capitals = between(block, "A", "Z")
    letters = capitals | between(block, "a", "z") | between(block, "/", "9")
    for sign in b"+-_":
        letters |= block == sign
    return [letters, capitals]


def blocks_of(data: bytes) -> list[Array]:
    buffer = np.frombuffer(data, np.uint8)
    return [buffer[start : start + BLOCK] for start in range(0, len(data) or 1, BLOCK)]


def _packed(data: bytes, classify: Callable[[Array], list[Array]]) -> list[int]:
    blocks = [
        [np.packbits(flags, bitorder="little").data for flags in classify(block)] for block in blocks_of(data)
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
