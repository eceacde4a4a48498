"""Searches for many literals in one pass, with Hyperscan."""

import threading
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import Any, Generic, TypeVar

import hyperscan
import numpy as np

from afterdelete.auditor.matching.edits import Array

T = TypeVar("T")

LONGEST_ANCHOR = 32
#: For more literals than this, Hyperscan filters with a hash table.
_FEW = 96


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
    `absent` is a byte that no searched text holds, if there is one.
    """

    def __init__(self, entries: Iterable[tuple[bytes, int, T]], absent: bytes = b"") -> None:
        by_anchor: dict[bytes, list[tuple[bytes, T]]] = defaultdict(list)
        for literal, length, value in entries:
            by_anchor[literal[: min(length, LONGEST_ANCHOR)]].append((literal, value))
        # Flat, since every worker holds a copy, and an object for each of a million entries is gigabytes.
        literals = [literal for own in by_anchor.values() for literal, _ in own]
        self._values = [value for own in by_anchor.values() for _, value in own]
        self._text, self._starts = b"".join(literals), _offsets(map(len, literals))
        self._lengths, self._firsts = bytes(map(len, by_anchor)), _offsets(map(len, by_anchor.values()))
        # Not `literal=True`, with which the binding cuts a pattern at its first NUL byte.
        patterns = [("\\x" + anchor.hex(" ").replace(" ", "\\x")).encode() for anchor in by_anchor]
        del by_anchor, literals
        if absent and len(patterns) > _FEW:
            # Without a literal this short the filter skips bytes, and lets far more text through.
            patterns.append(b"\\x%02x" % ord(absent))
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

    def anchors(self, data: bytes) -> tuple[Array, Array, Array]:
        """Starts, ends and numbers, in the order given: for a caller that meets thousands, and drops most."""
        found: list[int] = []

        def on_anchor(index: int, _start: int, end: int, _flags: int, _context: object) -> None:
            found.append(index)
            found.append(end)

        if self._database is not None:
            self._database.scan(data, match_event_handler=on_anchor)
        numbers, ends = np.fromiter(found, np.int64, len(found)).reshape(-1, 2).T
        return ends - np.frombuffer(self._lengths, np.uint8)[numbers], ends, numbers

    def whole_words(self, data: bytes) -> Iterator[tuple[int, int]]:
        for start, end, _ in self.find(data):
            if not (data[start - 1 : start].isalnum() or data[end : end + 1].isalnum()):
                yield start, end


def occurs(pattern: bytes, data: bytes) -> bool:
    """In a long text, `re` and even `in` take five times as long to say no."""
    found: list[object] = []
    _compiled(pattern, threading.get_ident()).scan(data, match_event_handler=lambda *own: found.append(own))
    return bool(found)


@lru_cache(maxsize=64)
def _compiled(pattern: bytes, _thread: int) -> Any:
    """A database can scan for one thread at a time."""
    database = hyperscan.Database()
    database.compile([pattern], flags=hyperscan.HS_FLAG_SINGLEMATCH)
    return database


def _offsets(sizes: Iterable[int]) -> "array[int]":
    return array("Q", accumulate(sizes, initial=0))
