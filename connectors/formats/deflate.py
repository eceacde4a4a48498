"""Inflates gzip, with any number of members, and zlib."""

import zlib
from collections.abc import Iterator
from itertools import chain
from typing import cast

from isal import isal_zlib

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.sizes import CHUNK_BYTES

_GZIP, _ZLIB = 31, 15
_CORRUPT = cast(type[Exception], isal_zlib.error)
RATIO_COUNTS_FROM = 1 << 30
LARGEST_RATIO = 1100  # One layer of deflate reaches 1,032 at most.


def find(head: bytes) -> tuple[int, int] | None:
    """Where the compressed data starts, and its window bits."""
    if head.startswith(b"\x1f\x8b\x08"):
        return 0, _GZIP
    if _is_zlib(head):
        return 0, _ZLIB
    # MySQL's COMPRESS() puts a length first.
    return (4, _ZLIB) if head[3:6] == b"\0\x78\x9c" and _is_zlib(head[4:]) else None


def _is_zlib(head: bytes) -> bool:
    if len(head) < 8 or head[0] & 0x8F != 8 or int.from_bytes(head[:2]) % 31:
        return False
    # Two bytes are no proof: text may start with `x^`, and so may a hash.
    inflater = zlib.decompressobj(_ZLIB)
    try:
        inflater.decompress(head, CHUNK_BYTES)
    except zlib.error:
        return False
    return inflater.eof or (len(head) >= 1024 and not head.isascii())


def stored_name(head: bytes) -> bytes:
    """The original file's name, which a gzip header may hold."""
    if not head.startswith(b"\x1f\x8b") or len(head) < 12 or not head[3] & 8:
        return b""
    start = 12 + int.from_bytes(head[10:12], "little") if head[3] & 4 else 10
    return head[start:].partition(b"\0")[0]


def inflate(chunks: Iterator[bytes], bits: int) -> Iterator[bytes]:
    """Yields as much as can be inflated, then raises if that was not everything."""
    inflater, started = isal_zlib.decompressobj(bits), True
    for chunk in chain(chunks, [b""]):
        data = chunk if started else chunk.lstrip(b"\0")  # Tape blocks pad between members.
        while data or started:
            if not started and data[0] not in b"\x1f\x78":
                yield from chain([data], chunks)
                raise Unreadable(Reason.DAMAGED, "Other data follows the compressed data.")
            started = True
            try:
                output = inflater.decompress(data, CHUNK_BYTES)
            except _CORRUPT as error:
                raise Unreadable(Reason.DAMAGED, "The compressed data is corrupt.") from error
            if output:
                yield output
            if inflater.eof:
                data = inflater.unused_data.lstrip(b"\0")
                inflater, started = isal_zlib.decompressobj(bits), False
                continue
            data = inflater.unconsumed_tail
            if not data and not output:
                break
    if started:
        raise Unreadable(Reason.DAMAGED, "The compressed data ends early.")
