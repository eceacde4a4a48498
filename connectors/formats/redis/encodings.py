"""The numbers, strings and packed lists that a dump is made of. What does not fit raises ValueError."""

import struct
from collections.abc import Iterator

from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.source import Source

_END = 0xFF
_LZF = 3
#: LZF writes at most 264 bytes for three.
_LZF_RATIO = 88
#: The sizes of whole numbers, by their first byte.
_IN_LISTPACKS = {0xF1: 2, 0xF2: 3, 0xF3: 4, 0xF4: 8}
_IN_ZIPLISTS = {0xFE: 1, 0xC0: 2, 0xF0: 3, 0xD0: 4, 0xE0: 8}


def digits(data: bytes) -> bytes:
    """Redis keeps a text that is a whole number, such as an id or a phone number, in binary."""
    return b"%d" % int.from_bytes(data, "little", signed=True)


def as_score(data: bytes) -> bytes:
    (number,) = struct.unpack("<d", data)
    return b"%d" % number if number.is_integer() and abs(number) < 1e17 else b"%a" % number


class Cursor:
    def __init__(self, source: Source) -> None:
        self._source = source

    def take(self, size: int) -> bytes:
        """What is cut short stays in the source, where it is still searched."""
        if len(data := self._source.peek(size)) < size:
            raise ValueError("it ends early")
        self._source.skip(size)
        return data

    def byte(self) -> int:
        return self.take(1)[0]

    def number(self) -> int:
        return self._number(self.byte())

    def numbers(self, count: int) -> list[int]:
        return [self.number() for _ in range(count)]

    def _number(self, first: int) -> int:
        if first < 0x40:
            return first
        if first < 0x80:
            return (first & 0x3F) << 8 | self.byte()
        if first > 0x81:
            raise ValueError("this is no length")
        return int.from_bytes(self.take(4 if first == 0x80 else 8), "big")

    def string(self) -> bytes:
        if (first := self.byte()) < 0xC0:
            return self.take(self._number(first))
        if (encoding := first & 0x3F) < _LZF:
            return digits(self.take(1 << encoding))
        if encoding > _LZF:
            raise ValueError("this is no string")
        import lzf

        packed, size = self.numbers(2)
        if size > limits.VALUE_BYTES:
            raise limits.too_large("value", limits.VALUE_BYTES)
        fits = 0 < size <= packed * _LZF_RATIO
        text: bytes | None = lzf.decompress(self.take(packed), size) if fits else None
        if text is None or len(text) != size:
            raise ValueError("it unpacks to another size")
        return text

    def strings(self, count: int) -> Iterator[bytes]:
        return (self.string() for _ in range(count))


def listpack(data: bytes) -> list[bytes]:
    items, at = [], 6
    while (first := data[at]) != _END:
        if first < 0x80:
            item, size = b"%d" % first, 1
        elif 0xC0 <= first < 0xE0:
            number = (first & 0x1F) << 8 | data[at + 1]
            item, size = b"%d" % (number - (number & 0x1000) * 2), 2
        elif first in _IN_LISTPACKS:
            size = 1 + _IN_LISTPACKS[first]
            item = digits(data[at + 1 : at + size])
        else:
            head, length = _listpack_text(data, at)
            item, size = data[at + head : at + head + length], head + length
        items.append(item)
        # Its size follows it, for reading backwards. Older releases put a zero before some sizes.
        at += size + (size.bit_length() + 6) // 7 + (data[at + size] == 0)
    return _checked(items, data, at)


def _listpack_text(data: bytes, at: int) -> tuple[int, int]:
    """The sizes of its header and of itself."""
    if (first := data[at]) < 0xC0:
        return 1, first & 0x3F
    if first < 0xF0:
        return 2, (first & 0x0F) << 8 | data[at + 1]
    if first > 0xF0:
        raise ValueError("this is no element")
    return 5, int.from_bytes(data[at + 1 : at + 5], "little")


def ziplist(data: bytes) -> list[bytes]:
    """Redis 7 put the listpack in its place."""
    items, at = [], 10
    while data[at] != _END:
        at += 5 if data[at] == 0xFE else 1
        if (first := data[at]) in _IN_ZIPLISTS:
            end = at + 1 + _IN_ZIPLISTS[first]
            item = digits(data[at + 1 : end])
        elif first > 0xF0:
            item, end = b"%d" % (first - 0xF1), at + 1
        else:
            head = (1, 2, 5)[first >> 6]
            end = at + head + int.from_bytes(bytes([first & 0x3F]) + data[at + 1 : at + head], "big")
            item = data[at + head : end]
        items.append(item)
        at = end
    return _checked(items, data, at)


def intset(data: bytes) -> list[bytes]:
    size, count = struct.unpack_from("<II", data)
    if size not in (2, 4, 8) or len(data) != 8 + size * count:
        raise ValueError("its size is wrong")
    return [digits(data[at : at + size]) for at in range(8, len(data), size)]


def _checked(items: list[bytes], data: bytes, end: int) -> list[bytes]:
    if not end + 1 == len(data) == int.from_bytes(data[:4], "little"):
        raise ValueError("its size is wrong")
    return items
