"""Finds the segments in a block whose strings are compressed with FSST, and gives those strings back."""

import re
import struct
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from afterdelete.connectors.patterns import regex

#: The version of a symbol table, which is its second word.
_MARK = regex(re.escape(struct.pack("<I", 20190218)))
_HEADER_BYTES, _ALIGNMENT, _GROUP = 16, 8, 32
_ESCAPED = regex(rb"\xff(.)", re.DOTALL)


def segments(block: bytes) -> Iterator[tuple[int, int]]:
    """Where each starts, and its symbol table. That is all that marks one, and its header must lead to it."""
    words = np.frombuffer(block, "<u4", len(block) // _ALIGNMENT * 2).astype(np.int64)
    starts = np.arange(0, len(words) * 4 - _ALIGNMENT, _ALIGNMENT)
    for table in (mark.start() - 4 for mark in _MARK.finditer(block)):
        follows_strings = starts + _HEADER_BYTES + _aligned(words[:-2:2]) == table
        is_pointed_to = starts + words[3::2] == table
        yield from (
            (start, table) for start in starts[(follows_strings | is_pointed_to) & (starts < table)].tolist()
        )


def strings(block: bytes, start: int, table: int) -> list[bytes]:
    """Empty if the header was one by chance."""
    try:
        codes = _of_dict_fsst(block, start, table) or _of_fsst(block, start, table)
        symbols = _symbols(block, table) if codes else []
    except (ValueError, struct.error):
        return []
    return [_decoded(own, symbols) for own in dict.fromkeys(codes) if own]


def is_clear(block: bytes, start: int) -> bool:
    """Of a segment that could be compressed: it is a plain dictionary, or its strings are all empty."""
    size, _, mode, _, table_size = struct.unpack_from("<IIBBxxI", block, start)
    return bool(mode == table_size == 0 or size == mode == 0)


def _aligned(size: Any) -> Any:
    return (size + _ALIGNMENT - 1) // _ALIGNMENT * _ALIGNMENT


def _of_dict_fsst(block: bytes, start: int, table: int) -> list[bytes]:
    """Since DuckDB 1.3: the header, the strings, the table, and the strings' lengths."""
    size, count, _, width, table_size = struct.unpack_from("<IIBBxxI", block, start)
    if (first := start + _HEADER_BYTES) + _aligned(size) != table:
        return []
    lengths = _unpacked(block, table + _aligned(table_size), count, width)
    ends = accumulate(lengths, initial=first)
    return [block[low:high] for low, high in pairwise(ends)] if sum(lengths) == size else []


def _of_fsst(block: bytes, start: int, table: int) -> list[bytes]:
    """Before that: the header, the lengths, the table, and the strings from the end backwards."""
    size, end, width, offset = struct.unpack_from("<4I", block, start)
    if start + offset != table or not width or start + end > len(block):
        return []
    lengths = _unpacked(block, start + _HEADER_BYTES, (offset - _HEADER_BYTES) * 8 // width, width)
    # A full segment does not say how much its strings take.
    ends = [own for own in accumulate(lengths, initial=0) if own <= (size or end - offset)]
    return [block[start + end - high : start + end - low] for low, high in pairwise(ends)]


def _unpacked(block: bytes, start: int, count: int, width: int) -> list[int]:
    if not 0 < width <= _GROUP or count < 0:
        raise ValueError
    bits = np.unpackbits(np.frombuffer(block, np.uint8, -(-count * width // 8), start), bitorder="little")
    lengths: list[int] = (bits[: count * width].reshape(count, width) @ (1 << np.arange(width))).tolist()
    return lengths


def _symbols(block: bytes, table: int) -> list[bytes]:
    """By code. They are stored by length, with those of one byte last."""
    counts = struct.unpack_from("<8B", block, table + 9)
    lengths = [length for length in (*range(2, 9), 1) for _ in range(counts[length - 1])]
    symbols = [block[low:high] for low, high in pairwise(accumulate(lengths, initial=table + 17))]
    return symbols + [b""] * (256 - len(symbols))


def _decoded(codes: bytes, symbols: list[bytes]) -> bytes:
    pieces = _ESCAPED.split(codes)
    pieces[::2] = (b"".join(map(symbols.__getitem__, own)) for own in pieces[::2])
    return b"".join(pieces)
