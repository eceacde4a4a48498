"""Reads an Excel 5 to 2003 workbook: its sheets as tables, and then all that no cell shows."""

import io
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from afterdelete.connectors.batches import Location, Reason, Stream, Unreadable
from afterdelete.connectors.formats import bitmaps, office
from afterdelete.connectors.formats.compound import structures
from afterdelete.connectors.formats.parts import Found, Plain, pieces_of
from afterdelete.connectors.formats.windows_text import from_utf16

_START, _END, _CONTINUED, _PASSWORD = 0x809, 0x0A, 0x3C, 0x2F
_SHARED_STRINGS, _TEXT_BOX, _DRAWINGS, _BITMAPS = 0xFC, 0x1B6, 0xEB, (0x7F, 0xE9)
#: These go on with another record, whose first bytes are a header.
_CONTINUATIONS = {_CONTINUED: 0, 0x87F: 12, 0x812: 4}
#: Cells, rows, formats and indexes, in which there is no string.
_ONLY_NUMBERS = frozenset({0xFD, 0x203, 0x27E, 0xBD, 0xBE, 0x201, 0x205, 0x208, 0xD7, 0x20B, 0xFF, 0xE0})
#: Where a string starts in a cell's record, and in a formula's result.
_STRINGS = {0x204: 6, 0xD6: 6, 0x207: 0}
#: Where a number stands in a chart's or a pivot table's copy of a cell.
_NUMBERS = {0x203: 6, 0xC9: 0}
#: A smaller number, without its column, says nothing.
_SMALLEST_LOOSE_NUMBER = 10**6
_MOST_CELLS = 20 * 10**6
_EXCEL_97 = b"\0\6"


class _Record(NamedTuple):
    kind: int
    parts: list[bytes]


def read(location: Location, data: bytes, aliases: Sequence[str]) -> Iterator[Found]:
    records, end = _records(data)
    if any(record.kind == _PASSWORD for record in records):
        raise Unreadable(Reason.ENCRYPTED, "It is protected by a password.")
    cells, failure = set[str](), None
    try:
        for name, rows in _sheets(data, records):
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
        elif kind not in _ONLY_NUMBERS or kind in _NUMBERS:
            records.append(_Record(kind, [content]))
    return records, at


def _sheets(data: bytes, records: list[_Record]) -> Iterator[tuple[str, list[list[Any]]]]:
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

    if cell.ctype in (xlrd.XL_CELL_BOOLEAN, xlrd.XL_CELL_ERROR):
        return ""
    return cell.value


def _as_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _beside_cells(location: Location, records: list[_Record], tail: bytes, cells: set[str]) -> Iterator[Found]:
    is_new = not records or records[0].kind != _START or records[0].parts[0].startswith(_EXCEL_97)
    texts, rest = list[str](), list[bytes]()
    for number, (kind, parts) in enumerate(records):
        content = b"".join(parts)
        if kind in _BITMAPS and content.startswith(b"\x09\0"):
            yield Stream(location.inside(f"bitmap {number}"), pieces_of(bitmaps.as_file(content[8:])))
        elif (own := _texts(kind, parts, is_new)) is not None:
            texts += own
        else:
            rest.append(content)
    loose = "\n".join(text for text in texts if text not in cells)
    yield Plain(location, pieces_of(loose.encode("utf-8", "replace")), is_understood=True)
    yield from structures.read(location, b"\0\0".join([*rest, tail]))


def _texts(kind: int, parts: list[bytes], is_new: bool) -> list[str] | None:
    """Each further part of a string says anew whether its letters take one byte or two."""
    from xlrd.book import unpack_SST_table

    if kind in _NUMBERS:
        (number,) = struct.unpack_from("<d", parts[0], _NUMBERS[kind])
        return [_as_text(number)] if abs(number) >= _SMALLEST_LOOSE_NUMBER and number.is_integer() else []
    if kind == _SHARED_STRINGS:
        strings: list[str] = unpack_SST_table(parts, struct.unpack_from("<4xI", parts[0])[0])[0]
        return strings
    if kind == _TEXT_BOX and is_new:
        return ["".join(map(_letters, parts[1:]))[: struct.unpack_from("<10xH", parts[0])[0]]]
    if kind in _STRINGS and is_new:
        (size,) = struct.unpack_from("<H", parts[0], _STRINGS[kind])
        return ["".join(map(_letters, [parts[0][_STRINGS[kind] + 2 :], *parts[1:]]))[:size]]
    return None


def _letters(part: bytes) -> str:
    return from_utf16(part[1:]) if part[:1] == b"\1" else part[1:].decode("latin-1")
