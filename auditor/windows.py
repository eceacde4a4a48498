"""Cuts a byte stream into overlapping windows, so that no match depends on where a chunk ended."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from afterdelete.connectors.formats import limits

_NO_ARMOUR = re.compile(rb"[^\w+/\r\n\\%-]")


@dataclass(frozen=True)
class Window:
    """It answers for the matches that start in `data[low:high]`. The rest is their context."""

    data: bytes
    low: int
    high: int


def windows(chunks: Iterable[bytes], size: int, margin: int) -> Iterator[Window]:
    """A window that would end inside a long stretch of base64 or hex takes in the rest of it."""
    buffer, low, checked = bytearray(), 0, 0
    for chunk in chunks:
        buffer += chunk
        while len(buffer) >= low + size + margin:
            other = _NO_ARMOUR.search(buffer, max(low + size, checked), low + size + limits.EMBEDDED_BYTES)
            high = max(other.start() - margin, low + size) if other else low + size + limits.EMBEDDED_BYTES
            high += bool(other) and high > low + size
            if len(buffer) < high + margin:
                checked = other.start() if other else len(buffer)
                break
            yield Window(bytes(memoryview(buffer)[: high + margin]), low, high)
            passed = max(high - margin, 0)
            del buffer[:passed]
            low, checked = high - passed, 0
    yield Window(bytes(buffer), low, len(buffer))
