"""Searches for many literals in one pass, with Hyperscan."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Generic, TypeVar

import hyperscan

T = TypeVar("T")

_LONGEST_ANCHOR = 32


class Literals(Generic[T]):
    """Built from (literal, anchor length, value). Hyperscan finds the anchor, a literal's first bytes.

    Its prefilter looks at an anchor's end, so an anchor should stop before a common ending.
    """

    def __init__(self, entries: Iterable[tuple[bytes, int, T]]) -> None:
        by_anchor: dict[bytes, list[tuple[bytes, T]]] = defaultdict(list)
        for literal, length, value in entries:
            by_anchor[literal[: min(length, _LONGEST_ANCHOR)]].append((literal, value))
        self._anchors = [(len(anchor), values) for anchor, values in by_anchor.items()]
        self._database: Any = None
        if by_anchor:
            # Not `literal=True`, with which the binding cuts a pattern at its first NUL byte.
            patterns = [("\\x" + anchor.hex(" ").replace(" ", "\\x")).encode() for anchor in by_anchor]
            self._database = hyperscan.Database()
            self._database.compile(patterns, ids=list(range(len(patterns))))

    def __bool__(self) -> bool:
        return bool(self._anchors)

    def find(self, data: bytes) -> list[tuple[int, int, T]]:
        found: list[tuple[int, int, T]] = []

        def on_anchor(index: int, _start: int, end: int, _flags: int, _context: object) -> None:
            length, values = self._anchors[index]
            start = end - length
            for literal, value in values:
                if data.startswith(literal, start):
                    found.append((start, start + len(literal), value))

        if self._database is not None:
            self._database.scan(data, match_event_handler=on_anchor)
        return found

    def __getstate__(self) -> tuple[Any, bytes | None]:
        return self._anchors, hyperscan.dumpb(self._database) if self else None

    def __setstate__(self, state: tuple[Any, bytes | None]) -> None:
        self._anchors, compiled = state
        self._database = None
        if compiled:
            self._database = hyperscan.loadb(compiled, hyperscan.HS_MODE_BLOCK)
            self._database.scratch = hyperscan.Scratch(self._database)
