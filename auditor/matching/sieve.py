"""Finds which of millions of 32-bit numbers are in a set, with one table lookup for most of them."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from afterdelete.auditor.matching.edits import Array
from afterdelete.connectors import fast_path

_SPREAD = np.uint32(0x9E3779B1)


class Sieve:
    def __init__(self, members: Collection[int]) -> None:
        self._members = np.sort(
            np.asarray(members if isinstance(members, np.ndarray) else list(members), np.uint32)
        )
        bits = min(max(len(self._members).bit_length() + 6, 16), 25)
        self._shift, self._table = np.uint32(32 - bits), np.zeros(1 << bits, bool)
        self._table[self._members * _SPREAD >> self._shift] = True

    def __bool__(self) -> bool:
        return bool(len(self._members))

    def positions(self, numbers: Array) -> Array:
        likely = np.flatnonzero(self._table.take(numbers * _SPREAD >> self._shift))
        if not len(likely):
            return likely
        nearest = self._members[np.searchsorted(self._members, numbers[likely]) % max(len(self._members), 1)]
        found: Array = likely[nearest == numbers[likely]]
        return found

    @cached_property
    def tables(self) -> tuple[Array, Array, int]:
        """As the extension takes them: the table in bits, the members, and the shift."""
        return np.packbits(self._table, bitorder="little"), self._members, int(self._shift)

    def heads_in(self, data: bytes, breaks: bytes) -> Array:
        """Where the data starts with a member's four bytes, and where they follow one of these bytes."""
        if kernels := fast_path.kernels:
            likely = kernels.heads(data, fast_path.byte_set(breaks), self.tables)
            starts = np.frombuffer(bytes(8) + likely, np.int64)
        else:
            buffer = np.frombuffer(data, np.uint8)
            after = (np.flatnonzero(buffer == byte) + 1 for byte in breaks if byte in data)
            starts = np.sort(np.concatenate([[0], *after]))
        starts = starts[starts + 4 <= len(data)]
        heads = np.ndarray(max(len(data) - 3, 0), "V4", data, strides=[1])[starts].view(np.uint32)
        found: Array = starts[self.positions(heads)]
        return found
