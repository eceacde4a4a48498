"""Cuts a byte stream into overlapping windows, so that no match depends on where a chunk ended."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from afterdelete.connectors import Unreadable


@dataclass(frozen=True)
class Window:
    """It answers for the matches that start in `data[low:high]`. The rest is their context."""

    data: bytes
    low: int
    high: int


def windows(chunks: Iterable[bytes], size: int, margin: int) -> Iterator[Window]:
    """A stream that breaks off is searched as far as it went before the error is passed on."""
    buffer, low = bytearray(), 0
    try:
        for chunk in chunks:
            buffer += chunk
            while len(buffer) >= low + size + margin:
                yield Window(bytes(memoryview(buffer)[: low + size + margin]), low, low + size)
                passed = max(low + size - margin, 0)
                del buffer[:passed]
                low += size - passed
    except Unreadable:
        yield Window(bytes(buffer), low, len(buffer))
        raise
    yield Window(bytes(buffer), low, len(buffer))
