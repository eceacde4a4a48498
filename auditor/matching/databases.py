"""Patterns compiled by Hyperscan."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import hyperscan


class Database:
    """It can be pickled, and can scan for one thread at a time."""

    def __init__(self, patterns: Sequence[bytes], once: Sequence[bool] = ()) -> None:
        """`once` says of each pattern whether its first match is enough."""
        flags = [hyperscan.HS_FLAG_SINGLEMATCH * own for own in once] or 0
        self._compiled = hyperscan.Database()
        self._compiled.compile(patterns, ids=list(range(len(patterns))), flags=flags)

    def __getstate__(self) -> bytes:
        return bytes(hyperscan.dumpb(self._compiled))

    def __setstate__(self, state: bytes) -> None:
        self._compiled = hyperscan.loadb(state, hyperscan.HS_MODE_BLOCK)
        self._compiled.scratch = hyperscan.Scratch(self._compiled)

    def matches(self, data: bytes) -> list[tuple[int, int]]:
        """The number of a pattern and the end of its match, for each."""
        found: list[tuple[int, int]] = []

        def on_match(number: int, _start: int, end: int, _flags: int, _context: object) -> None:
            found.append((number, end))

        self._compiled.scan(data, match_event_handler=on_match)
        return found


def occurs(pattern: bytes, data: bytes) -> bool:
    """In a long text, `re` and even `in` take five times as long to say no."""
    return bool(_of_one(pattern, threading.get_ident()).matches(data))


@lru_cache(maxsize=64)
def _of_one(pattern: bytes, _thread: int) -> Database:
    return Database([pattern], [True])
