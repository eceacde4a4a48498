"""Finds in an xlsx file what calamine hides: errors, formulas without a result, and number formats."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from afterdelete.auditor.requests.files.table import Formatted, Lost

_ERROR = "this cell holds a formula's error. Correct it or clear it"
_NO_RESULT = "this formula has no stored result. Open the workbook in a spreadsheet and save it"
_FORMAT_PART = re.compile(r'"[^"]*"|\\.|[0#]|[-+() /]')
_WORTH_PARSING = re.compile(rb"""\bt=["']e["']|<(?:\w+:)?f[ >/]""")


def restore_cells(data: bytes, sheets: dict[str, list[list[str]]]) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        formats = _formats(archive)
        for name, member in _members(archive):
            if name in sheets and (_WORTH_PARSING.search(xml := archive.read(member)) or formats):
                _restore(xml, formats, sheets[name])


def _members(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {relation.get("Id"): relation.get("Target", "") for relation in relations}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet"):
        relation = next(value for key, value in sheet.items() if key.endswith("}id"))
        yield sheet.get("name", ""), posixpath.normpath(posixpath.join("/xl", targets[relation]))[1:]


def _formats(archive: zipfile.ZipFile) -> dict[str, list[str]]:
    """The parts of each style's format, if it adds zeros or letters to a whole number."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {f.get("numFmtId"): f.get("formatCode", "") for f in styles.iterfind("{*}numFmts/{*}numFmt")}
    formats = {}
    for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        code = re.sub(r"\[[^\]]*\]|_.", "", codes.get(style.get("numFmtId"), "")).partition(";")[0]
        parts = _FORMAT_PART.findall(code)
        if "".join(parts) == code and len(parts) > 1 and {"0", "#"} & set(parts):
            formats[str(index)] = parts
    return formats


def _restore(xml: bytes, formats: dict[str, list[str]], grid: list[list[str]]) -> None:
    for row, column, cell in _cells(xml):
        if cell.get("t") == "e":
            _put(grid, row, column, Lost("", _ERROR))
        elif cell.find("{*}f") is not None and not cell.findtext("{*}v") and cell.get("t", "n") == "n":
            _put(grid, row, column, Lost("", _NO_RESULT))
        elif (parts := formats.get(cell.get("s", "0"))) and cell.get("t", "n") == "n" and len(cell):
            stored = grid[row][column] if cell.findtext("{*}v") else ""
            if type(stored) is str and stored.isdigit():
                grid[row][column] = shown = Formatted(_shown(stored, parts))
                shown.stored = stored


def _cells(xml: bytes) -> Iterator[tuple[int, int, ElementTree.Element]]:
    """Rows and cells need not state their position."""
    row = -1
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                letters = cell.get("r", "").rstrip("0123456789")
                stated = sum((ord(c) - 64) * 26**power for power, c in enumerate(reversed(letters)))
                column = stated - 1 if stated else column + 1
                yield row, column, cell
            element.clear()


def _put(grid: list[list[str]], row: int, column: int, cell: str) -> None:
    width = max(len(grid[0]) if grid else 0, column + 1)
    grid += [[""] * width for _ in range(row + 1 - len(grid))]
    if len(grid[0]) < width:
        for cells in grid:
            cells += [""] * (width - len(cells))
    grid[row][column] = cell


def _shown(digits: str, parts: list[str]) -> str:
    first = min(index for index, part in enumerate(parts) if part in "0#")
    shown = ""
    for index, part in reversed(list(enumerate(parts))):
        if part in "0#":
            cut = 0 if index == first else -1
            shown, digits = (digits[cut:] or part.strip("#")) + shown, digits[:cut]
        else:
            shown = part.removeprefix("\\").strip('"') + shown
    return shown
