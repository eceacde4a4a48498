"""Unpacks compressed values and page images. They may be cut short or be no such thing at all."""

from contextlib import suppress

import cramjam
import lz4.block

PGLZ, LZ4, ZSTD = range(3)
_SIZE_BITS = 30
#: Neither pglz nor LZ4 can pack tighter than this.
_BEST_RATIO = 256


def unpacked_value(data: bytes) -> tuple[bytes, bool]:
    """Of a value that starts with its size and method: as much as can be had, and whether that is all."""
    method, size = divmod(int.from_bytes(data[:4], "little"), 1 << _SIZE_BITS)
    if method not in (PGLZ, LZ4) or len(data) < 5 or not size:
        return b"", False
    plain = unpacked(method, data[4:], size)
    return plain, len(plain) == size


def unpacked(method: int, data: bytes, size: int) -> bytes:
    """At most `size` bytes. It stops where the data stops making sense."""
    if method == PGLZ:
        return _pglz(data, size)
    if method == ZSTD:
        page = bytearray(size)
        with suppress(cramjam.DecompressionError):
            return bytes(page[: cramjam.zstd.decompress_into(data, page)])
        return b""
    if size <= len(data) * _BEST_RATIO:
        with suppress(lz4.block.LZ4BlockError):
            return bytes(lz4.block.decompress(data, uncompressed_size=size))
    return _start_of_lz4(data, size)


def _repeat(plain: bytearray, distance: int, length: int) -> None:
    start = len(plain) - distance
    if length <= distance:
        plain += plain[start : start + length]
    else:
        plain += (plain[start:] * (length // distance + 1))[:length]


def _pglz(data: bytes, size: int) -> bytes:
    plain, at, end = bytearray(), 0, len(data)
    while at < end and len(plain) < size:
        control = data[at]
        at += 1
        if not control:
            plain += data[at : at + 8]
            at += 8
            continue
        for bit in range(8):
            if not control >> bit & 1:
                plain += data[at : at + 1]
                at += 1
                continue
            is_long = at < end and data[at] & 15 == 15
            if at + 2 + is_long > end:
                return bytes(plain[:size])
            distance = data[at] >> 4 << 8 | data[at + 1]
            if not 0 < distance <= len(plain):
                return bytes(plain[:size])
            _repeat(plain, distance, 18 + data[at + 2] if is_long else (data[at] & 15) + 3)
            at += 2 + is_long
    return bytes(plain[:size])


def _start_of_lz4(data: bytes, size: int) -> bytes:
    """The library gives nothing of a block whose end is lost."""
    plain, at = bytearray(), 0

    def length(nibble: int) -> int:
        nonlocal at
        more = nibble == 15
        while more and at < len(data):
            nibble, more = nibble + data[at], data[at] == 255
            at += 1
        return nibble

    while at < len(data) and len(plain) < size:
        token = data[at]
        at += 1
        literals = length(token >> 4)
        plain += data[at : at + literals]
        at += literals + 2
        distance = int.from_bytes(data[at - 2 : at], "little")
        if at > len(data) or not 0 < distance <= len(plain):
            break
        _repeat(plain, distance, length(token & 15) + 4)
    return bytes(plain[:size])
