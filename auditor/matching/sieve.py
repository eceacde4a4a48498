"""Finds which of millions of 32-bit numbers are in a set, with one table lookup for most of them."""

from collections.abc import Collection

import numpy as np

from afterdelete.auditor.matching.edits import Array

_SPREAD = np.uint32(0x9E3779B1)


class Sieve:
    def __init__(self, members: Collection[int]) -> None:
        self._members = np.sort(
            np.asarray(members if isinstance(members, np.ndarray) else list(members), np.uint32)
        )
        bits = min(max(len(self._members).bit_length() + 6, 12), 25)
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
