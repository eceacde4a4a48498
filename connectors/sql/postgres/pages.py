"""Finds the items and the free space of many pages at once, with no Python work for a live item."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from afterdelete.connectors.sql.postgres.tuples import COLUMN_COUNT, HAS_NULLS, HEADER

Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]

PAGE_HEADER = 24
_LEAF, _NOT_IN_USE = 0x01, 0x04 | 0x08 | 0x10
_BTREE_SPECIAL = 16


def most_items(page_size: int) -> int:
    """An upper bound on a heap page's item numbers, in whole bytes of a bitmap."""
    return (page_size // 28 + 8) & ~7


def _counting(counts: Numbers) -> tuple[Numbers, Numbers]:
    """For counts 2 and 3: the owners 0 0 1 1 1, and the ranks 0 1 0 1 2."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


class PageBatch:
    def __init__(self, data: bytes, size: int) -> None:
        self.data, self.size, self.count = data, size, len(data) // size
        self._bytes = np.frombuffer(data, np.uint8, self.count * size)
        self._base = np.arange(self.count) * size
        self._lower, self._upper, self._special = (self._half(self._base + at) for at in (12, 14, 16))
        self._is_sound = (
            (self._lower >= PAGE_HEADER)
            & (self._lower <= self._upper)
            & (self._upper <= self._special)
            & (self._special <= size)
        )
        page, rank = _counting(np.where(self._is_sound, (self._lower - PAGE_HEADER) // 4, 0))
        pointers = self._bytes.view("<u4")[(page * size + PAGE_HEADER) // 4 + rank].astype(np.int64)
        offset, length = pointers & 0x7FFF, pointers >> 17
        is_stored = (length >= 8) & (offset >= self._upper[page]) & (offset + length <= size)
        self._is_sound[page[(length > 0) & ~is_stored]] = False
        kept = is_stored & self._is_sound[page]
        #: For each item that has bytes: its page in this batch, its number, and where it is in `data`.
        self.page, self.number = page[kept], rank[kept] + 1
        self.start, self.length = (page * size + offset)[kept], length[kept]

    def _half(self, at: Numbers) -> Numbers:
        return self._byte(at) | self._byte(at + 1) << 8

    def _byte(self, at: Numbers) -> Numbers:
        return self._bytes.take(at, mode="clip").astype(np.int64)

    def _block(self, at: Numbers) -> Numbers:
        return self._half(at) << 16 | self._half(at + 2)

    def items(self, chosen: Flags | slice = slice(None)) -> list[bytes]:
        spans = zip(self.start[chosen].tolist(), self.length[chosen].tolist(), strict=True)
        return [self.data[start : start + length] for start, length in spans]

    def unused_space(self) -> Iterator[bytes]:
        """What belongs to no item and is not blank, starting aligned. That is all of a damaged page."""
        claimed = np.bincount(self.page, (self.length + 7) & ~7, self.count)
        has_holes = self._is_sound & (claimed < self._special - self._upper)
        lows = self._base + np.where(self._is_sound, (self._lower + 7) & ~7, 0)
        highs = self._base + np.where(self._is_sound, self._upper, self.size)
        for low, high in zip(lows.tolist(), highs.tolist(), strict=True):
            if self.data.count(0, low, high) < high - low:
                yield self.data[low:high]
        for page in np.flatnonzero(has_holes).tolist():
            starts, lengths = self.start[self.page == page], self.length[self.page == page]
            lows = np.sort(np.append((starts + lengths + 7) & ~7, self._base[page] + self._upper[page]))
            highs = np.sort(np.append(starts, self._base[page] + self._special[page]))
            yield from (self.data[low:high] for low, high in zip(lows, highs, strict=True) if low < high)

    def visible(self, first_block: int, positions: bytes) -> Flags:
        """By page and item number, from the six-byte positions of the rows that a SELECT sees."""
        halves = np.frombuffer(positions, ">u2").reshape(-1, 3).astype(np.int64)
        page, number = (halves[:, 0] << 16 | halves[:, 1]) - first_block, halves[:, 2]
        grid = np.zeros((self.count, most_items(self.size)), bool)
        known = (page >= 0) & (page < self.count) & (number < grid.shape[1])
        grid[page[known], number[known]] = True
        return grid

    def among(self, grid: Flags) -> Flags:
        found: Flags = grid[self.page, np.where(self.number < grid.shape[1], self.number, 0)]
        return found

    def rows_with_any_of(self, columns: Sequence[int]) -> Flags:
        """Which heap tuples have a value in one of these columns, counted from 0."""
        count = self._half(self.start + 18) & COLUMN_COUNT
        has_no_nulls = self._byte(self.start + 20) & HAS_NULLS == 0
        found = np.zeros(len(self.start), bool)
        for column in columns:
            is_set = self._byte(self.start + HEADER + column // 8) >> column % 8 & 1 == 1
            found |= (column < count) & (has_no_nulls | is_set)
        return found

    def value_ids(self) -> Numbers:
        """Of the tuples of a TOAST table."""
        at = self.start + self._byte(self.start + 22)
        return self._half(at) | self._half(at + 2) << 16

    def btree_entries(self, live: NDArray[np.uint8]) -> tuple[Flags, Flags]:
        """The entries that lead to no row in this bitmap of the heap, and the keys that only divide pages."""
        special = self._base + self.size - _BTREE_SPECIAL
        is_leaf = self._half(special + 12) & (_LEAF | _NOT_IN_USE) == _LEAF
        has_high_key = self._block(special + 4) != 0
        is_divider = ~is_leaf[self.page] | (has_high_key[self.page] & (self.number == 1))
        number = self._half(self.start + 4)
        is_list = ~is_divider & (self._half(self.start + 6) & number & 0x2000 != 0)
        entry, rank = _counting(np.where(is_list, np.minimum(number & 0x0FFF, self.length // 6), 1))
        at = (self.start + np.where(is_list, self._block(self.start), 0))[entry] + 6 * rank
        block, item = self._block(at), self._half(at + 4)
        known = (block < len(live)) & (item < 8 * live.shape[1])
        is_alive = np.zeros(len(self.start), bool)
        is_alive[entry[known][live[block[known], item[known] >> 3] >> (item[known] & 7) & 1 == 1]] = True
        return ~is_alive & ~is_divider, is_divider


def items_of(page: bytes) -> dict[int, bytes] | None:
    """One heap page's tuples by their numbers, without NumPy's overhead. None if it is no heap page."""
    lower, special = int.from_bytes(page[12:14], "little"), int.from_bytes(page[16:18], "little")
    if special != len(page) or not PAGE_HEADER <= lower <= special or lower % 4:
        return None
    pointers = enumerate(np.frombuffer(page[PAGE_HEADER:lower], "<u4").tolist(), 1)
    return {n: page[p & 0x7FFF : (p & 0x7FFF) + (p >> 17)] for n, p in pointers if p >> 17}
