"""SQLite's cells and records, as https://www.sqlite.org/fileformat.html lays them out."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

INDEX_INTERIOR, TABLE_INTERIOR, INDEX_LEAF, TABLE_LEAF = 2, 5, 10, 13
PAGE_KINDS = (INDEX_INTERIOR, TABLE_INTERIOR, INDEX_LEAF, TABLE_LEAF)
_FIXED_SIZES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)
_CONTROL = re.compile("[\0-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_MOST_COLUMNS = 2000


def varint(data: bytes, at: int) -> tuple[int, int]:
    """Its value and its end. Raises IndexError where the data ends first."""
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    value = value << 8 | data[at + 8]
    return value - (value >> 63 << 64), at + 9


def number(data: bytes, at: int, size: int = 4) -> int:
    return int.from_bytes(data[at : at + size])


def size_of(serial: int) -> int:
    return _FIXED_SIZES[serial] if serial < 10 else (serial - 12) // 2


def serials(data: bytes, at: int, end: int, count: int = _MOST_COLUMNS) -> tuple[list[int], int] | None:
    """The types of a record's values, up to `end` or to so many, and where they end."""
    found: list[int] = []
    try:
        while at < end and len(found) < count:
            serial, at = (data[at], at + 1) if data[at] < 0x80 else varint(data, at)
            if serial in (10, 11) or serial < 0:
                return None
            found.append(serial)
    except IndexError:
        return None
    return (found, at) if at <= end else None


class TreeCell(NamedTuple):
    start: int
    end: int
    rowid: int | None
    #: Of the whole record, of which `local` may be only the start.
    size: int
    local: bytes
    overflow: int = 0

    @property
    def digest(self) -> int:
        return hash((self.local, self.overflow))


class PageHeader(NamedTuple):
    kind: int
    first_free: int
    #: Where the cell pointers start and end, and where the cells start.
    pointers: int
    gap: int
    content: int


@dataclass(frozen=True)
class PageLayout:
    page_size: int
    #: Without the bytes that extensions reserve at the end of a page.
    usable: int
    encoding: str

    def header(self, page: bytes, is_first: bool = False) -> PageHeader | None:
        at = 100 * is_first
        if len(page) != self.page_size or (kind := page[at]) not in PAGE_KINDS:
            return None
        first_free, count, content = struct.unpack_from(">3H", page, at + 1)
        pointers = at + (8 if kind >= INDEX_LEAF else 12)
        header = PageHeader(kind, first_free, pointers, pointers + 2 * count, content or 65536)
        return header if header.gap <= header.content <= self.usable else None

    def most_local(self, kind: int) -> int:
        return self.usable - 35 if kind == TABLE_LEAF else (self.usable - 12) * 64 // 255 - 23

    def local_size(self, size: int, kind: int) -> int:
        if size <= (most := self.most_local(kind)):
            return size
        least = (self.usable - 12) * 32 // 255 - 23
        local = least + (size - least) % (self.usable - 4)
        return local if local <= most else least

    def cell(self, page: bytes, start: int, kind: int) -> TreeCell | None:
        at, rowid = start + 4 * (kind == INDEX_INTERIOR), None
        try:
            size, at = (page[at], at + 1) if page[at] < 0x80 else varint(page, at)
            if kind == TABLE_LEAF:
                rowid, at = varint(page, at)
        except IndexError:
            return None
        end = at + (local := self.local_size(size, kind))
        if size < 2 or end + 4 * (local < size) > self.usable:
            return None
        if local < size:
            return TreeCell(start, end + 4, rowid, size, page[at:end], number(page, end))
        return TreeCell(start, end, rowid, size, page[at:end])

    def cells(self, page: bytes, header: PageHeader) -> Iterator[TreeCell]:
        for start in pointers(page, header) if header.kind != TABLE_INTERIOR else ():
            if start >= header.gap and (cell := self.cell(page, start, header.kind)):
                yield cell

    def values(self, record: bytes) -> list[Any] | None:
        """Text as UTF-8. None if it is no record, or if a text is not clean: then it was overwritten."""
        if not (header := record_header(record, len(record))):
            return None
        types, at = header
        found: list[Any] = []
        for serial in types:
            value = record[at : (at := at + size_of(serial))]
            if serial < 10:
                found.append(_number(serial, value))
            elif serial % 2 == 0:
                found.append(value)
            elif (clean := self._text(value)) is None:
                return None
            else:
                found.append(clean)
        return found

    def _text(self, value: bytes) -> bytes | None:
        try:
            text = value.decode(self.encoding)
        except UnicodeDecodeError:
            return None
        return None if _CONTROL.search(text) else text.encode()


def pointers(page: bytes, header: PageHeader) -> tuple[int, ...]:
    return struct.unpack_from(f">{(header.gap - header.pointers) // 2}H", page, header.pointers)


def record_header(local: bytes, size: int) -> tuple[list[int], int] | None:
    """If its types add up to `size`."""
    try:
        end, at = (local[0], 1) if local[0] < 0x80 else varint(local, 0)
    except IndexError:
        return None
    found = serials(local, at, end) if at < end <= len(local) else None
    return found if found and found[1] == end == size - sum(map(size_of, found[0])) else None


def _number(serial: int, value: bytes) -> int | float | None:
    if serial == 7:
        real: float = struct.unpack(">d", value)[0]
        return real
    return int.from_bytes(value, signed=True) if value else serial - 8 if serial else None
