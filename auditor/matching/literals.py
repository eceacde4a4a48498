"""Searches for many literals in one pass: with the extension's table, or else with Hyperscan."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, Generic, TypeVar

import numpy as np

from afterdelete.auditor.matching.databases import Database
from afterdelete.auditor.matching.edits import Array
from afterdelete.connectors import fast_path
from afterdelete.connectors.fast_path.protocol import Kernels

T = TypeVar("T")

LONGEST_ANCHOR = 32
#: For more literals than this, Hyperscan filters with a hash table.
_FEW = 96


class Literals(Generic[T]):
    """Built from (literal, anchor length, value). The anchor, a literal's first bytes, is looked for first.

    So it should stop before a common ending. `absent` is a byte that no searched text holds, if there is one.
    """

    def __init__(self, entries: Iterable[tuple[bytes, int, T]], absent: bytes = b"") -> None:
        own = list(entries)
        # Flat, since every worker holds a copy, and an object for each of a million entries is gigabytes.
        self._text = b"".join([literal for literal, _, _ in own])
        self._starts = _offsets(len(literal) for literal, _, _ in own)
        self._anchor_lengths = bytes([min(length, 255) for _, length, _ in own])
        self._values, self._absent = [value for _, _, value in own], absent
        self._table: object = None
        del own
        if self._values and not fast_path.kernels:
            self._anchors = self._anchors  # Compiled here, once for all workers.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_table": None}  # A worker builds its own in milliseconds.

    def __bool__(self) -> bool:
        return bool(self._values)

    @cached_property
    def _anchors(self) -> "_Anchors":
        return _Anchors(self._text, self._starts, self._anchor_lengths, self._absent)

    def table(self, kernels: Kernels) -> object:
        """None without any literal."""
        if self._values and not self._table:
            starts = np.frombuffer(self._starts, np.int64)
            self._table = kernels.literal_table(self._text, starts, self._anchor_lengths)
        return self._table

    def spans(self, data: bytes) -> Array:
        """Starts, ends, and the entries' numbers: for a caller that meets thousands, and drops most."""
        if not self._values:
            return fast_path.columns(b"", 3)
        if kernels := fast_path.kernels:
            return fast_path.columns(kernels.literals(self.table(kernels), data), 3)
        return self._anchors.literals_in(data)

    def entry(self, number: int) -> tuple[bytes, T]:
        return self._text[self._starts[number] : self._starts[number + 1]], self._values[number]

    def find(self, data: bytes) -> list[tuple[int, int, T]]:
        found = self.spans(data).T.tolist() if self._values else ()
        return [(start, end, self._values[number]) for start, end, number in found]

    def whole_words(self, data: bytes) -> Iterator[tuple[int, int]]:
        for start, end, _ in self.find(data):
            if not (data[start - 1 : start].isalnum() or data[end : end + 1].isalnum()):
                yield start, end


class _Anchors:
    def __init__(self, text: bytes, starts: "array[int]", lengths: bytes, absent: bytes) -> None:
        by_anchor: dict[bytes, list[int]] = defaultdict(list)
        for number, length in enumerate(lengths):
            end = min(starts[number] + min(length, LONGEST_ANCHOR), starts[number + 1])
            by_anchor[text[starts[number] : end]].append(number)
        self._text, self._starts = text, starts
        self._lengths, self._firsts = bytes(map(len, by_anchor)), _offsets(map(len, by_anchor.values()))
        self._numbers = array("q", chain.from_iterable(by_anchor.values()))
        self._are_whole = sum(self._lengths) == len(text)
        # Not `literal=True`, with which the binding cuts a pattern at its first NUL byte.
        patterns = [("\\x" + anchor.hex(" ").replace(" ", "\\x")).encode() for anchor in by_anchor]
        del by_anchor
        if absent and len(patterns) > _FEW:
            # Without a literal this short the filter skips bytes, and lets far more text through.
            patterns.append(b"\\x%02x" % ord(absent))
        self._database = Database(patterns)

    def literals_in(self, data: bytes) -> Array:
        if not (matches := self._database.matches(data)):
            return fast_path.columns(b"", 3)
        if self._are_whole:  # Each anchor is one literal, and all of it.
            numbers, ends = np.array(matches, np.int64).T
            found = np.array([ends - np.frombuffer(self._lengths, np.uint8)[numbers], ends, numbers])
        else:
            found = np.array(list(self._completed(data, matches)), np.int64).reshape(-1, 3).T
        return found[:, np.lexsort((found[2], found[0]))]

    def _completed(self, data: bytes, matches: list[tuple[int, int]]) -> Iterator[tuple[int, int, int]]:
        for anchor, end in matches:
            start = end - self._lengths[anchor]
            for number in self._numbers[self._firsts[anchor] : self._firsts[anchor + 1]]:
                literal = self._text[self._starts[number] : self._starts[number + 1]]
                if data.startswith(literal, start):
                    yield start, start + len(literal), number


def _offsets(sizes: Iterable[int]) -> "array[int]":
    return array("q", accumulate(sizes, initial=0))
