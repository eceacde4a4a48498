"""Walks the formats that have no mark and keep their strings in clear, to find the bytes inside them."""

from collections.abc import Callable, Iterator

import msgpack

#: Yields each run of bytes that is not a number, or raises ValueError or LookupError.
Walk = Callable[[bytes], Iterator[bytes]]

_HIGHEST_FIELD = 2047
#: By BSON's type.
_FIXED_SIZES = {1: 8, 6: 0, 7: 12, 8: 1, 9: 8, 10: 0, 16: 4, 17: 8, 18: 8, 19: 16, 127: 0, 255: 0}
#: By the type too, how many bytes a value has beyond the length that it starts with.
_BEYOND_LENGTH = {2: 4, 3: 0, 4: 0, 5: 5, 13: 4, 14: 4}


def _taken(data: bytes, start: int, size: int) -> bytes:
    if start + size > len(data):
        raise ValueError
    return data[start : start + size]


def varint(data: bytes, start: int) -> tuple[int, int]:
    """Seven bits to a byte, the lowest first. Returns where it ends, too."""
    value = 0
    for place, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, start + place + 1
    raise ValueError


def protobuf(data: bytes) -> Iterator[bytes]:
    """Fields must be in order, as its libraries write them. Otherwise much other data would parse."""
    at, last = 0, 1
    while at < len(data):
        tag, at = varint(data, at)
        if not last <= (last := tag >> 3) <= _HIGHEST_FIELD:
            raise ValueError
        if tag & 7 == 0:
            _, at = varint(data, at)
        elif tag & 7 == 2:
            size, at = varint(data, at)
            yield _taken(data, at, size)
            at += size
        else:
            at += len(_taken(data, at, {1: 8, 5: 4}[tag & 7]))


def bson(data: bytes) -> Iterator[bytes]:
    """Documents, one after another."""
    start = 0
    while start < len(data):
        document = _taken(data, start, int.from_bytes(data[start : start + 4], "little"))
        at = 4
        while kind := document[at]:
            at = document.index(0, at + 1) + 1
            if kind in _FIXED_SIZES:
                at += _FIXED_SIZES[kind]
                continue
            size = int.from_bytes(document[at : at + 4], "little") + _BEYOND_LENGTH[kind]
            yield _taken(document, at, size)[_BEYOND_LENGTH[kind] :]
            at += size
        if at != len(document) - 1:
            raise ValueError
        start += len(document)


def message_pack(data: bytes) -> Iterator[bytes]:
    """Also a lone string, and numbers alone, which its reader does not take for a sign of it."""
    try:
        values = [msgpack.unpackb(data, strict_map_key=False, object_pairs_hook=list)]
    except TypeError as error:
        raise ValueError from error
    while values:
        if isinstance(value := values.pop(), list | tuple):
            values += value
        elif isinstance(value, str | bytes):
            yield value.encode() if isinstance(value, str) else value


WALKS: dict[str, Walk] = {"Protocol Buffers": protobuf, "BSON": bson, "MessagePack": message_pack}
