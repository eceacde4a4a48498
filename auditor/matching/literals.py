"""Searches for many literals in one pass, with Hyperscan."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any, Generic, TypeVar

import hyperscan

T = TypeVar("T")

_LONGEST_ANCHOR = 32


class Patterns:
    """A compiled Hyperscan database that can be pickled."""

    _database: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_database": hyperscan.dumpb(self._database) if self._database else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._database:
            self._database = hyperscan.loadb(self._database, hyperscan.HS_MODE_BLOCK)
            self._database.scratch = hyperscan.Scratch(self._database)


class Literals(Patterns, Generic[T]):
    """Built from (literal, anchor length, value). Hyperscan finds the anchor, a literal's first bytes.

    Its prefilter looks at an anchor's end, so an anchor should stop before a common ending.
    """

    def __init__(self, entries: Iterable[tuple[bytes, int, T]]) -> None:
        by_anchor: dict[bytes, list[tuple[bytes, T]]] = defaultdict(list)
        for literal, length, value in entries:
            by_anchor[literal[: min(length, _LONGEST_ANCHOR)]].append((literal, value))
        # Flat, since every worker holds a copy, and an object for each of a million entries is gigabytes.
        literals = [literal for own in by_anchor.values() for literal, _ in own]
        self._values = [value for own in by_anchor.values() for _, value in own]
        self._text, self._starts = b"".join(literals), _offsets(map(len, literals))
        self._lengths, self._firsts = bytes(map(len, by_anchor)), _offsets(map(len, by_anchor.values()))
        # Not `literal=True`, with which the binding cuts a pattern at its first NUL byte.
        patterns = [("\\x" + anchor.hex(" ").replace(" ", "\\x")).encode() for anchor in by_anchor]
        del by_anchor, literals
        if patterns:
            self._database = hyperscan.Database()
            self._database.compile(patterns, ids=list(range(len(patterns))))

    def __bool__(self) -> bool:
        return bool(self._values)

    def find(self, data: bytes) -> list[tuple[int, int, T]]:
        found: list[tuple[int, int, T]] = []

        def on_anchor(index: int, _start: int, end: int, _flags: int, _context: object) -> None:
            start = end - self._lengths[index]
            for entry in range(self._firsts[index], self._firsts[index + 1]):
                literal = self._text[self._starts[entry] : self._starts[entry + 1]]
                if data.startswith(literal, start):
                    found.append((start, start + len(literal), self._values[entry]))

        if self._database is not None:
            self._database.scan(data, match_event_handler=on_anchor)
        return found

    def whole_words(self, data: bytes) -> Iterator[tuple[int, int]]:
        for start, end, _ in self.find(data):
            if not (data[start - 1 : start].isalnum() or data[end : end + 1].isalnum()):
                yield start, end


def _offsets(sizes: Iterable[int]) -> "array[int]":
    return array("Q", accumulate(sizes, initial=0))
