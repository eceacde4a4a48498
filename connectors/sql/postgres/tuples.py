"""Splits a heap or index tuple into its stored values."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from afterdelete.connectors.sql.postgres.compression import unpacked_value
from afterdelete.connectors.sql.postgres.datums import Type

HEADER = 23
HAS_NULLS, HAS_POINTERS = 0x01, 0x04
COLUMN_COUNT = 0x07FF
_POINTER = struct.Struct("<iII")
_POINTER_TAG = 18
_MOST_COLUMNS = 1600
_MOST_ITEMS = 1200


class Pointer(NamedTuple):
    """To a value in the TOAST table."""

    value_id: int
    stored_size: int
    is_compressed: bool


Value = bytes | Pointer | None


class Split(NamedTuple):
    values: list[Value]
    #: Where the last whole value ends.
    end: int
    is_whole: bool


def has_pointers(row: bytes) -> bool:
    return len(row) > HEADER and bool(row[20] & HAS_POINTERS)


def split_row(row: bytes, types: Sequence[Type]) -> Split:
    """Columns that were added after the row was written are left out."""
    if len(row) <= HEADER:
        return Split([], 0, False)
    count, start = (row[18] | row[19] << 8) & COLUMN_COUNT, row[22]
    if count > len(types) or not HEADER < start <= len(row):
        return Split([], 0, False)
    present = int.from_bytes(row[HEADER:start], "little") if row[20] & HAS_NULLS else -1
    return _split(row, start, types[:count], present)


def split_entry(entry: bytes, types: Sequence[Type]) -> Split:
    if len(entry) < 8:
        return Split([], 0, False)
    if entry[7] & 0x80:
        return _split(entry, 16, types, int.from_bytes(entry[8:12], "little"))
    return _split(entry, 8, types, -1)


def _split(data: bytes, at: int, types: Sequence[Type], present: int) -> Split:
    values: list[Value] = []
    size = len(data)
    for number, kind in enumerate(types):
        if not present >> number & 1:
            values.append(None)
            continue
        # A value with a one-byte header is not aligned, and padding is zero.
        start = (
            at
            if kind.length == -1 and at < size and data[at]
            else (at + kind.alignment - 1) & -kind.alignment
        )
        value: Value
        if start >= size:
            break
        if kind.length > 0:
            end = start + kind.length
            value = data[start:end]
        elif kind.length == -2:
            end = data.find(b"\0", start) + 1
            value = data[start:end]
        elif (first := data[start]) & 1 and first != 1:
            end = start + (first >> 1)
            value = data[start + 1 : end]
        else:
            value, end = _long_value(data, start)
        if not start < end <= size:
            break
        values.append(value)
        at = end
    return Split(values, at, len(values) == len(types))


def _long_value(data: bytes, start: int) -> tuple[Value, int]:
    if data[start] == 1:
        if start + _POINTER_TAG > len(data) or data[start + 1] != _POINTER_TAG:
            return None, 0
        size, stored, value_id = _POINTER.unpack_from(data, start + 2)
        stored &= 0x3FFFFFFF
        return Pointer(value_id, stored, stored < size - 4), start + _POINTER_TAG
    end = start + (int.from_bytes(data[start : start + 4], "little") >> 2)
    if not start + 4 <= end <= len(data):
        return None, 0
    if not data[start] & 2:
        return data[start + 4 : end], end
    plain, is_whole = unpacked_value(data[start + 4 : end])
    return (plain, end) if is_whole else (None, 0)


def carved(space: bytes) -> tuple[bytes, list[bytes]]:
    """Cuts free space, which starts aligned, before each tuple header: what precedes them, and the tuples."""
    halves = np.frombuffer(space, "<u2", len(space) // 8 * 4).reshape(-1, 4)[2:].astype(np.int32)
    item, count, flags, start = halves[:, 0], halves[:, 1] & COLUMN_COUNT, halves[:, 2], halves[:, 3] & 0xFF
    expected = (HEADER + (flags & HAS_NULLS) * (count + 7) // 8 + 7) & ~7
    is_header = (
        (item > 0) & (item <= _MOST_ITEMS) & (count > 0) & (count <= _MOST_COLUMNS) & (start == expected)
    )
    starts = (np.flatnonzero(is_header) * 8).tolist()
    ends = [*starts[1:], len(space)]
    return space[: starts[0]] if starts else space, [space[a:b] for a, b in zip(starts, ends, strict=False)]


def compressed_within(scrap: bytes) -> Iterator[bytes]:
    """Unpacks what looks like a compressed value at any aligned place, also one that is cut short."""
    words = np.frombuffer(scrap, "<u4", len(scrap) // 4)
    places = np.flatnonzero(words[:-2] & 0xFFFE0003 == 2)
    if not places.size:
        return
    stored, size = words[places] >> 2, words[places + 1] & 0xBFFFFFFF
    for place in places[(stored > 12) & (size > stored) & (size < stored * 256)].tolist():
        body = scrap[4 * place + 4 : 4 * place + (int(words[place]) >> 2)]
        plain, _ = unpacked_value(body)
        if len(plain) > 16:
            yield plain
