"""Reads Protocol Buffers by their field numbers, which Lance keeps stable."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from afterdelete.connectors.formats import control_bytes
from afterdelete.connectors.formats.wire_formats import varint

_DEEPEST = 16


def entries(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    while at < len(data):
        tag, at = varint(data, at)
        if tag < 8 or tag & 7 not in (0, 1, 2, 5):
            raise ValueError
        size, at = varint(data, at) if tag & 7 in (0, 2) else (8 if tag & 7 == 1 else 4, at)
        if tag & 7 == 0:
            yield tag >> 3, _signed(size)
        elif (at := at + size) > len(data):
            raise ValueError
        elif tag & 7 == 2:
            yield tag >> 3, data[at - size : at]


def _signed(number: int) -> int:
    return number - (1 << 64) if number >> 63 else number


def as_varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + as_varint(number >> 7)


def as_entry(number: int, data: bytes) -> bytes:
    return as_varint(number << 3 | 2) + as_varint(len(data)) + data


class Message:
    def __init__(self, data: bytes) -> None:
        self.fields: dict[int, list[Any]] = defaultdict(list)
        for number, value in entries(data):
            self.fields[number].append(value)

    def number(self, field: int) -> int:
        return int((self.fields[field] or [0])[-1])

    def data(self, field: int) -> bytes:
        return b"".join(self.fields[field])

    def text(self, field: int) -> str:
        return self.data(field).decode()

    def messages(self, field: int) -> list["Message"]:
        return list(map(Message, self.fields[field]))

    def numbers(self, field: int) -> list[int]:
        data, at, numbers = self.data(field), 0, []
        while at < len(data):
            number, at = varint(data, at)
            numbers.append(_signed(number))
        return numbers


def strings(data: bytes, depth: int = 0) -> list[bytes]:
    """All the text and the bytes in a message of any type."""
    if depth < _DEEPEST and (control_bytes.of(data) or data[:1] == b"\n"):
        try:
            inner = [value for _, value in entries(data) if isinstance(value, bytes)]
        except ValueError:
            return [data]
        found = [string for value in inner for string in strings(value, depth + 1)]
        # An entry of a map, whose key says what its value is.
        return [b": ".join(found)] if len(inner) == 2 and found == inner else found
    return [data]
