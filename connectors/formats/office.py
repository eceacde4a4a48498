"""What is special about a zip that is an Office or OpenDocument file. Its XML is searched as any is."""

import html
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from afterdelete.connectors.batches import Gap, Location, Reason, Table
from afterdelete.connectors.formats.parts import Found, Opening, pieces_of
from afterdelete.connectors.formats.records.delimited import sections
from afterdelete.connectors.formats.titles import are_titles

#: A picture of the first page, whose text is read.
_THUMBNAIL = re.compile(r"docProps/thumbnail\.\w+|Thumbnails/thumbnail\.png")
_SHEET, _STRINGS = re.compile(r"xl/worksheets/[^/]+\.xml"), "xl/sharedStrings.xml"
#: A larger workbook is searched as XML, which needs no memory and names no column.
_LARGEST_XML, _MOST_CELLS = 40 * 10**6, 5 * 10**6
_ROWS_AT_ONCE = 2000


class OfficeDocument:
    def __init__(self, opening: Opening, file: Path, archive: zipfile.ZipFile) -> None:
        self._opening, self._file, self._archive = opening, file, archive
        self._names = set(archive.namelist())
        self._is_document = not self._names.isdisjoint(["[Content_Types].xml", "META-INF/manifest.xml"])
        #: The text of every cell, once all sheets were read as tables.
        self._cells: set[str] | None = None

    def read(self) -> Iterator[Found]:
        try:
            is_encrypted = b"encryption-data" in self._start_of("META-INF/manifest.xml")
            sheets = self._sheets() if "xl/workbook.xml" in self._names else None
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException:  # A panic in the reader is no Exception. The members are read in any case.
            return
        if is_encrypted:
            yield Gap(self._opening.location, Reason.ENCRYPTED, "It is protected by a password.")
        if sheets is not None:
            for name, rows in sheets.items():
                yield from tables(self._opening.location.inside(name), [name, *self._opening.aliases], rows)
            self._cells = {
                cell for rows in sheets.values() for row in rows for cell in row if isinstance(cell, str)
            }

    def left_of(self, name: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """A member less the cells that were read already: formulas, links, and strings of deleted cells."""
        if self._is_document and _THUMBNAIL.fullmatch(name):
            return
        if self._cells is None or not (name == _STRINGS or _SHEET.fullmatch(name)):
            yield from chunks
            return
        cells = self._cells

        def unless_read(found: re.Match[bytes]) -> bytes:
            text = html.unescape(re.sub(rb"<[^<>]*>", b"", found[0]).decode("utf-8", "replace"))
            return (
                b""
                if text in cells or (re.fullmatch(r"-?[\d.]+(?:[eE][+-]?\d+)?", text) and found[1] == b"v")
                else found[0]
            )

        yield from pieces_of(re.sub(rb"<(si|is|v)>(?:[^<]|<(?!/?\1>))*+</\1>", unless_read, b"".join(chunks)))

    def _start_of(self, name: str) -> bytes:
        if name not in self._names:
            return b""
        with self._archive.open(name) as member:
            return member.read(1 << 20)

    def _sheets(self) -> dict[str, list[list[Any]]] | None:
        from python_calamine import CalamineWorkbook

        if sum(info.file_size for info in self._archive.infolist()) > _LARGEST_XML:
            return None
        files = [name for name in self._names if _SHEET.fullmatch(name)]
        if sum(_area(self._archive.read(name)) for name in files) > _MOST_CELLS:
            return None
        book = CalamineWorkbook.from_filelike(io.BytesIO(self._file.read_bytes()))
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names
        }
        return sheets if len(sheets) == len(files) else None


def _area(sheet: bytes) -> int:
    """The reader fills the whole rectangle, even for two cells in opposite corners."""
    columns, rows = zip(
        (b"A", b"1"), *re.findall(rb"""\br=["']([A-Za-z]{1,9})([0-9]{1,10})["']""", sheet), strict=True
    )
    widest = max(columns, key=lambda letters: (len(letters), letters.upper())).upper()
    return sum(26**place * (letter - 64) for place, letter in enumerate(widest[::-1])) * max(map(int, rows))


def tables(location: Location, aliases: Sequence[str], rows: list[list[Any]]) -> Iterator[Table]:
    titles = [str(cell).strip() for cell in rows[0]] if rows else []
    first = int(are_titles(titles))
    names = titles if first else [f"column {number}" for number in range(1, len(titles) + 1)]
    titled = zip(sections(([str(cell) for cell in row] for row in rows), _is_in_code), rows, strict=True)
    number = first + 1
    for labels, group in groupby(islice(titled, first, None), key=lambda pair: pair[0][0]):
        while some := [row for _, row in islice(group, _ROWS_AT_ONCE)]:
            batch = [[int(c) if isinstance(c, float) and c.is_integer() else c for c in row] for row in some]
            keys, own = range(number, number + len(batch)), () if labels == names else labels
            yield Table.from_rows(location, names, batch, keys=keys, aliases=aliases, labels=own)
            number += len(batch)
    if first == len(rows) == 1:
        yield Table.from_rows(location, names, [], keys=[], aliases=aliases)


def _is_in_code(title: str) -> bool:
    """As `user_id`, `userId` and `First name`."""
    return bool(
        re.fullmatch(r"(?i:(?:[a-z]+[_ ])*(?:[a-z]*name|id))|[a-z]+(?:Id|Name)|[a-z]+(?:_[a-z]+)+", title)
    )
