"""Reads an Excel 5 to 2003 workbook: its sheets as tables, and then all that no cell shows."""

import io
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from afterdelete.connectors.batches import Location, Reason, Stream, Unreadable
from afterdelete.connectors.formats import bitmaps, limits, office
from afterdelete.connectors.formats.compound import structures
from afterdelete.connectors.formats.parts import Found, Plain, pieces_of
from afterdelete.connectors.formats.windows_text import from_utf16

_START, _CONTINUED, _PASSWORD, _LINKED_CELLS = 0x809, 0x3C, 0x2F, 0x5A
_SHARED_STRINGS, _TEXT_BOX, _DRAWINGS, _BITMAPS = 0xFC, 0x1B6, 0xEB, (0x7F, 0xE9)
#: These go on with another record, whose first bytes are a header.
_CONTINUATIONS = {_CONTINUED: 0, 0x87F: 12, 0x812: 4}
#: Cells, rows, formats and indexes, in which there is no string.
_ONLY_NUMBERS = frozenset({0xFD, 0x27E, 0xBD, 0xBE, 0x201, 0x205, 0x208, 0xD7, 0x20B, 0xFF, 0xE0})
#: Where a string starts in a cell's record, and in a formula's result.
_STRINGS = {0x204: 6, 0xD6: 6, 0x207: 0}
#: Where a number stands in a chart's or a pivot table's copy of a cell.
_NUMBERS = {0x203: 6, 0xC9: 0}
#: A smaller number, without its column, says nothing.
_SMALLEST_LOOSE_NUMBER = 10**6
_MOST_CELLS = 20 * 10**6
#: Versions. Microsoft Graph's charts have the same records, and no sheet.
_EXCEL_97, _CHART_PROGRAM = b"\0\6", b"\x80\6"
#: How a Japanese string is pronounced follows it, and gives its length twice.
_PRONUNCIATION = re.compile(rb"\x01\0.{8}([^\0]\0)\1", re.DOTALL)


class _Record(NamedTuple):
    kind: int
    parts: list[bytes]


def read(location: Location, data: bytes, aliases: Sequence[str]) -> Iterator[Found]:
    records, end = _records(data)
    if any(record.kind == _PASSWORD for record in records):
        raise Unreadable(Reason.ENCRYPTED, "It is protected by a password.")
    cells, failure = set[str](), None
    try:
        for name, rows in () if data[4:6] == _CHART_PROGRAM else _sheets(data):
            cells.update(_as_text(cell) for row in rows for cell in row)
            yield from office.tables(location.inside(name), [name, *aliases], rows)
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        failure = error
    yield from _beside_cells(location.inside("notes and metadata"), records, data[end:], cells)
    if failure:
        raise failure


def read_pivot_cache(location: Location, data: bytes) -> Iterator[Found]:
    """It keeps the rows that a pivot table was made from, also once they are deleted."""
    records, end = _records(data)
    return _beside_cells(location, records, data[end:], set())


def _records(data: bytes) -> tuple[list[_Record], int]:
    """And where they end."""
    records, at = list[_Record](), 0
    while at + 4 <= len(data):
        kind, size = struct.unpack_from("<HH", data, at)
        if at + 4 + size > len(data) or not (kind or size):
            break
        content, at = data[at + 4 : at + 4 + size], at + 4 + size
        # Excel writes the second part of its pictures as a record of the first one's kind.
        if records and (kind in _CONTINUATIONS or kind == records[-1].kind == _DRAWINGS):
            records[-1].parts.append(content[_CONTINUATIONS.get(kind, 0) :])
        elif kind not in _ONLY_NUMBERS and (kind not in _NUMBERS or _loose_number(content, _NUMBERS[kind])):
            records.append(_Record(kind, [content]))
            limits.check_records(len(records))
    return records, at


def _sheets(data: bytes) -> Iterator[tuple[str, list[list[Any]]]]:
    import xlrd

    book = xlrd.open_workbook(file_contents=data, logfile=io.StringIO(), on_demand=True, ragged_rows=True)
    area = 0
    for number in range(book.nsheets):
        sheet = book.sheet_by_index(number)
        if (area := area + sheet.nrows * sheet.ncols) > max(_MOST_CELLS, len(data)):
            raise Unreadable(Reason.LIMIT, f"Its sheets span more cells than the limit of {_MOST_CELLS:,}.")
        rows = [[_value(cell, book.datemode) for cell in row] for row in sheet.get_rows()]
        yield sheet.name, [row + [""] * (sheet.ncols - len(row)) for row in rows]
        book.unload_sheet(number)


def _value(cell: Any, epoch: int) -> Any:
    import xlrd

    if cell.ctype == xlrd.XL_CELL_DATE:
        with suppress(OverflowError, ValueError):
            return xlrd.xldate_as_datetime(cell.value, epoch)
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return bool(cell.value)
    return "" if cell.ctype == xlrd.XL_CELL_ERROR else cell.value


def _as_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _beside_cells(
    location: Location, records: list[_Record], tail: bytes, cells: set[str]
) -> Iterator[Found]:
    is_new = not records or records[0].kind != _START or records[0].parts[0].startswith(_EXCEL_97)
    texts, rest = list[str](), list[bytes]()
    for number, (kind, parts) in enumerate(records):
        content = b"".join(parts)
        if kind in _BITMAPS and content.startswith(b"\x09\0"):
            yield Stream(location.inside(f"bitmap {number}"), pieces_of(bitmaps.as_file(content[8:])))
        elif kind == _TEXT_BOX and is_new:
            text, more = _letters(parts[1:], struct.unpack_from("<10xH", content)[0])
            texts.append(text)
            rest.append(b"".join(more))  # A large drawing goes on here.
        elif (own := _texts(kind, parts, is_new)) is not None:
            texts += own
        else:
            rest.append(content)
    loose = "\n".join(text for text in texts if text not in cells)
    yield Plain(location, pieces_of(loose.encode("utf-8", "replace")), is_understood=True)
    yield from structures.read(location, b"\0\0".join([*rest, tail]))


def _texts(kind: int, parts: list[bytes], is_new: bool) -> list[str] | None:
    """All that a record holds, if it is of a kind that has to be decoded."""
    if kind in _NUMBERS:
        return _loose_number(parts[0], _NUMBERS[kind])
    if kind == _SHARED_STRINGS:
        return _shared_strings(parts)
    if kind == _LINKED_CELLS and is_new:
        return list(_linked_cells(b"".join(parts)))
    if kind in _STRINGS and is_new:
        (size,) = struct.unpack_from("<H", parts[0], _STRINGS[kind])
        return [_letters([parts[0][_STRINGS[kind] + 2 :], *parts[1:]], size)[0]]
    return None


def _loose_number(data: bytes, at: int) -> list[str]:
    (number,) = struct.unpack_from("<d", data, at)
    return [_as_text(number)] if abs(number) >= _SMALLEST_LOOSE_NUMBER and number.is_integer() else []


def _shared_strings(parts: list[bytes]) -> list[str]:
    """Also those that no cell uses any more."""
    from xlrd.book import unpack_SST_table

    strings, _ = unpack_SST_table(parts, struct.unpack_from("<4xI", parts[0])[0])
    data = b"".join(parts)
    spoken = (data[own.end() : own.end() + 2 * own[1][0]] for own in _PRONUNCIATION.finditer(data))
    return [*strings, *map(from_utf16, spoken)]


def _linked_cells(data: bytes) -> Iterator[str]:
    """A copy of another workbook's cells. Each but a string takes nine bytes."""
    at = 4
    while at < len(data):
        if data[at] == 2:
            size, is_wide = struct.unpack_from("<H?", data, at + 1)
            yield _letters([data[at + 3 : (at := at + 4 + (size << is_wide))]], size)[0]
        else:
            yield from _loose_number(data, at + 1) if data[at] == 1 else ()
            at += 9


def _letters(parts: list[bytes], size: int) -> tuple[str, list[bytes]]:
    """And the parts after them. Each says anew whether its letters take one byte or two."""
    units, taken = b"", 0
    while len(units) < 2 * size and taken < len(parts):
        flag, own, taken = parts[taken][:1], parts[taken][1:], taken + 1
        units += own if flag == b"\1" else own.decode("latin-1").encode("utf-16-le")
    return from_utf16(units[: 2 * size]), parts[taken:]
