"""Reads the sheets of an Excel or OpenDocument workbook."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from xml.etree import ElementTree

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.request_layout import RequestLayout
from afterdelete.auditor.requests.files.header import find_header, no_header
from afterdelete.auditor.requests.files.table import (
    Altered,
    Formatted,
    LeftOutRow,
    Lost,
    Remarks,
    RequestTable,
    filled,
    is_email,
    under_header,
)
from afterdelete.connectors.patterns import regex

_RETYPE = "Format the column as text and retype it"
_CHOOSE = "Set `sheet` in the config's [requests] to the one to read, or to a list."
_ERROR = "this cell holds a formula's error. Correct it or clear it"
_NO_RESULT = "this formula has no stored result. Open the workbook in a spreadsheet and save it"
_FORMAT_PART = regex(r'"[^"]*"|\\.|[0#]|[-+() /]')
_WORTH_PARSING = regex(rb"""\bt=["']e["']|<(?:\w+:)?f[ >/]""")


def read_workbook(file: str, data: bytes, layout: RequestLayout, remarks: Remarks) -> list[RequestTable]:
    sheets = _sheets(file, data, remarks)
    chosen = {_position(file, list(sheets), sheet) for sheet in layout.sheet}
    used = {number: grid for number, grid in enumerate(sheets.values(), 1) if any(map(filled, grid))}
    if empty := chosen - set(used):
        raise InputError(f"{file}, sheet {min(empty)}: it is empty. {_CHOOSE}")
    tables: dict[int, RequestTable] = {}
    for number, grid in used.items():
        if chosen and number not in chosen:
            remarks.left_out.append(LeftOutRow(f"sheet {number}", "not chosen by `sheet`"))
        elif header := find_header(grid, layout):
            unit = f"sheet {number}, row" if len(used) > 1 else "row"
            tables[number] = under_header(file, grid, header.index, unit)
        elif chosen or len(used) == 1:
            raise no_header(f"{file}, sheet {number}")
        elif any(is_email(cell) for cells in grid for cell in cells):
            raise InputError(f"{file}, sheet {number}: it holds email addresses but no header. {_CHOOSE}")
        else:
            remarks.left_out.append(LeftOutRow(f"sheet {number}", "no header row"))
    if not tables:
        raise no_header(file)
    # A second list of people may as well be the staff.
    if not chosen and len(numbers := [str(n) for n, table in tables.items() if table.rows]) > 1:
        raise InputError(f"{file}: sheets {' and '.join(numbers)} could each hold requests. {_CHOOSE}")
    return [table for table in tables.values() if table.rows] or list(tables.values())


def _position(file: str, names: list[str], sheet: str | int) -> int:
    for number, name in enumerate(names, 1):
        if sheet == number or (
            isinstance(sheet, str) and sheet.strip().casefold() == name.strip().casefold()
        ):
            return number
    raise InputError(f"{file}: `sheet` in the config's [requests] names none of its {len(names)} sheets.")


def _sheets(file: str, data: bytes, remarks: Remarks) -> dict[str, list[list[str]]]:
    import pandas
    from python_calamine import PasswordError

    try:
        frames = pandas.read_excel(
            io.BytesIO(data), sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
        sheets = {
            name: [list(map(_text, cells)) for cells in frame.to_numpy().tolist()]
            for name, frame in frames.items()
        }
        if _is_xlsx(data):
            restore_cells(data, sheets)
        else:
            remarks.assume(
                "The workbook is not in xlsx format, so error cells were read as empty, and numbers "
                "without the leading zeros that their format may show."
            )
        _fill_merged_cells(data, sheets)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in the reader is no Exception. Its text may quote a cell.
        if isinstance(error, PasswordError) or "EncryptedPackage".encode("utf-16-le") in data:
            raise InputError(f"{file}: the workbook has a password. Save a copy without one.") from None
        raise InputError(
            f"{file}: this is a damaged workbook, or an archive. Unpack it, or save it again as xlsx or CSV."
        ) from None
    return sheets


def _fill_merged_cells(data: bytes, sheets: dict[str, list[list[str]]]) -> None:
    """A cell that is merged downwards holds for all of its rows, and is stored only in the first."""
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for name, grid in sheets.items():
        for (top, column), (bottom, _) in book.get_sheet_by_name(name).merged_cell_ranges or ():
            for cells in grid[top + 1 : bottom + 1]:
                if filled(cells) and column < len(cells):
                    cells[column] = cells[column] or grid[top][column]


def _is_xlsx(data: bytes) -> bool:
    return data.startswith(b"PK") and "xl/workbook.xml" in zipfile.ZipFile(io.BytesIO(data)).namelist()


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return Altered(str(value), f"a spreadsheet has turned this into true or false. {_RETYPE}")
    if isinstance(value, date | time | timedelta):
        return Altered(str(value), f"a spreadsheet has turned this into a date or time. {_RETYPE}")
    if isinstance(value, int | float) and abs(value) >= 10**15:
        return Altered(str(value), f"a spreadsheet has rounded this number to 15 digits. {_RETYPE}")
    if isinstance(value, float):
        return Altered(str(value), f"this number has a fraction, and may have lost digits. {_RETYPE}")
    return str(value)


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
