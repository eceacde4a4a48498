"""Cuts a byte stream into overlapping windows, so that no match depends on where a chunk ended."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, takewhile

from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.source import Source
from afterdelete.connectors.patterns import regex

_ARMOUR = regex(rb"(?:[\w+/\r\\%=-]++|\n[ \t]*+)*+")


@dataclass(frozen=True)
class Window:
    """It answers for the matches that start in `data[low:high]`. The rest is their context."""

    data: bytes
    low: int
    high: int
    #: Where `data` starts in the stream.
    offset: int = field(default=0, compare=False)
    #: The base64 or hex that goes on past its end.
    rest_of_token: Callable[[], bytes] = field(default=bytes, compare=False)
    #: Up to so many of the bytes after its end. Like the token, only until the next window is asked for.
    following: Callable[[int], bytes] = field(default=lambda size: b"", compare=False)
    #: More of what comes before and after `data`, for the few readers that need it.
    around: tuple[bytes, bytes] = (b"", b"")


class _Ahead:
    """Like a `Source`, but it keeps its chunks apart, so that a window costs one copy and not three."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._held = Source(chunks).rest(), deque[memoryview]()
        self._size = self._passed = 0

    def peek(self, size: int, start: int = 0) -> bytes:
        while self._size < size and (chunk := next(self._chunks, None)):
            self._held.append(memoryview(chunk))
            self._size += len(chunk)
        firsts = accumulate(map(len, self._held), initial=0)
        each = takewhile(lambda pair: pair[0] < size, zip(firsts, self._held, strict=False))
        return b"".join([chunk[max(start - first, 0) : size - first] for first, chunk in each])

    def skip(self, size: int) -> None:
        """Over what was peeked at."""
        self._size, self._passed = self._size - size, self._passed + size
        while size:
            first = self._held.popleft()
            if size < len(first):
                self._held.appendleft(first[size:])
            size = max(size - len(first), 0)

    def tell(self) -> int:
        return self._passed


def windows(
    chunks: Iterable[bytes], size: int, margin: int, low: int = 0, total: int | None = None, around: int = 0
) -> Iterator[Window]:
    """They answer for `total` bytes from `low` on, or for all."""
    before = b""
    source, end = _Ahead(chunks), math.inf if total is None else low + total
    while True:
        stop = low + size + margin
        sides = before, source.peek(stop + around, stop)
        if len(data := source.peek(stop)) < stop:
            break
        high = int(min(low + size, end - source.tell()))
        rest, following = (partial(ahead, source, len(data)) for ahead in (_token_from, _bytes_from))
        yield Window(data, low, high, source.tell(), rest, following, sides)
        if source.tell() + high == end:
            return
        source.skip(passed := max(low + size - margin, 0))
        before = data[passed - around : passed] if passed >= around else (before + data[:passed])[-around:]
        low += size - passed
    yield Window(data, low, int(min(len(data), end - source.tell())), source.tell(), around=sides)


def _bytes_from(source: _Ahead, start: int, size: int) -> bytes:
    return source.peek(start + size, start)


def _token_from(source: _Ahead, start: int) -> bytes:
    size = 1 << 16
    while True:
        ahead = source.peek(start + min(size, limits.EMBEDDED_BYTES))
        found = _ARMOUR.match(ahead, start)
        if not found or found.end() < start + size:
            return found[0] if found else b""
        size *= 4
