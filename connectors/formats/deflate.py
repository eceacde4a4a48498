"""Inflates gzip, with any number of members, and zlib."""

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


def window_bits(head: bytes) -> int | None:
    if head.startswith(b"\x1f\x8b\x08"):
        return _GZIP
    if head[:2] not in (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"):
        return None
    # Two bytes are no proof: text may start with `x^`, and so may a hash.
    inflater = isal_zlib.decompressobj(_ZLIB)
    try:
        inflater.decompress(head, CHUNK_BYTES)
    except _CORRUPT:
        return None
    return _ZLIB if inflater.eof or len(head) >= 1024 else None


def inflate(chunks: Iterator[bytes], bits: int) -> Iterator[bytes]:
    """Yields as much as can be inflated, then raises if that was not everything."""
    inflater, started = isal_zlib.decompressobj(bits), False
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
