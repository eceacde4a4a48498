"""Delta Lake's deletion vectors: bitmaps of the rows in a data file that count as deleted."""

import struct
import zlib
from collections.abc import Iterator

from afterdelete.connectors.formats.parts import Found, Opening, in_memory

MARK = struct.pack("<I", 1681511377)


def vector_at(data: bytes, start: int) -> bytes:
    """With its mark, and without the length before it and the checksum after it."""
    (size,) = struct.unpack_from(">I", data, start)
    vector, checksum = struct.unpack_from(f">{size}sI", data, start + 4)
    if not vector.startswith(MARK) or zlib.crc32(vector) != checksum:
        raise ValueError
    return bytes(vector)


def check(data: bytes) -> Iterator[Found]:
    """They hold only positions. Their checksums show that nothing was added."""
    at = 1
    while at < len(data):
        at += len(vector_at(data, at)) + 8
    yield from ()


def read(opening: Opening) -> Iterator[Found]:
    return in_memory(opening, "a deletion vector", check)
