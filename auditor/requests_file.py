"""Reads requests from a CSV file."""

import csv
import io
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from afterdelete.auditor.errors import InputError, nearest
from afterdelete.auditor.identifiers import Kind
from afterdelete.auditor.matching.folding import is_unspaced
from afterdelete.auditor.requests import Request, cleaned, is_blank
from afterdelete.auditor.user_files import read_text

COLUMNS = ("request_id", *(kind.value for kind in Kind), "shared")
_BY_LETTERS = {name.replace("_", ""): name for name in COLUMNS}
_SEVERAL = {
    "email": r"[;,|\s]",
    "phone": r"[;,|\n]|\s/\s(?=\+|\(?0)|(?<=\d)\s+(?=\+)",
    "id": r"[;\n]|,\s",
    "name": ";",
    "shared": r"[;|\n]|,\s*(?=[+\d]|(?:email|name|phone|id|text)\b)",
}
_HOLDS_IDENTIFIERS = re.compile(
    "mail|phone|mobile|^(first|last|given|family|full|sur)name$|(user|customer)id"
)


@dataclass(frozen=True)
class RequestsFile:
    #: Each request, with the number of its first row.
    requests: list[tuple[int, Request]]
    ignored_columns: list[str] = field(default_factory=list)


def read_requests(path: Path) -> RequestsFile:
    header_row, header, rows = _table(path)
    names = _column_names(path, header_row, header, rows)
    grouped: dict[str | int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    first_rows: dict[str | int, int] = {}
    for number, row in rows:
        if any(cell.strip() for cell in row[len(header) :]):
            raise InputError(
                f"{path}, row {number}: it has more cells than the header. Put quotes around a value "
                "that holds the separator."
            )
        cells = [(name, cell.strip()) for name, cell in zip(names, row, strict=False) if name]
        if all(_letters(cell) == _letters(name) for name, cell in cells):
            continue  # The header again, from two exports pasted together.
        key = next((cell for name, cell in cells if name == "request_id" and cell), number)
        first_rows.setdefault(key, number)
        values = grouped[key]
        for name, cell in cells:
            if name != "request_id":
                values[name] += _cell_values(name, cell, f"{path}, row {number}")
    if not grouped:
        raise InputError(f"{path}: there is no request under the header. Add one row for each person.")
    return RequestsFile(
        [
            (first_rows[key], Request(request_id=key if isinstance(key, str) else "", **values))
            for key, values in grouped.items()
        ],
        [title.strip() for title, name in zip(header, names, strict=True) if title.strip() and not name],
    )


def _letters(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def _table(path: Path) -> tuple[int, list[str], list[tuple[int, list[str]]]]:
    """The header with its row number, and the numbered rows below it that hold something."""
    text = read_text(path)
    best: tuple[int, int, str] = (0, 0, ",")
    for separator in ",;\t|":
        for index, line in enumerate(text.splitlines()[:20]):
            known = sum(_letters(cell) in _BY_LETTERS for cell in line.split(separator))
            best = max(best, (known, -index, separator), key=lambda found: found[:2])
    if not best[0]:
        raise InputError(f"{path}: no header row was found. Name the columns: {', '.join(COLUMNS)}.")
    rows: list[tuple[int, list[str]]] = []
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=best[2], skipinitialspace=True, strict=True
    )
    header: tuple[int, list[str]] | None = None
    number = 0
    try:
        for number, row in enumerate(reader, 1):
            if header is None and reader.line_num > -best[1]:
                header = number, row
            elif header and any(cell.strip() for cell in row):
                rows.append((number, row))
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: this is not valid CSV ({error}). Check its quotes."
        ) from None
    return *(header or (1, [])), rows


def _column_names(
    path: Path, row: int, header: list[str], rows: list[tuple[int, list[str]]]
) -> list[str | None]:
    """Ignoring a column of identifiers would give a false pass, so one that looks like it is refused."""
    for index, title in enumerate(map(_letters, header)):
        where = f"{path}, row {row}, column {index + 1}"
        if not title and any("@" in "".join(cells[index : index + 1]) for _, cells in rows):
            raise InputError(f"{where}: this column has no name. Call it `email`, or remove it.")
        if title and title not in _BY_LETTERS:
            if close := nearest(title, _BY_LETTERS):
                raise InputError(f"{where}: unknown column. Did you mean `{_BY_LETTERS[close]}`?")
            if _HOLDS_IDENTIFIERS.search(title):
                raise InputError(
                    f"{where}: this column seems to hold identifiers, and would be ignored. Rename it to "
                    "email, name (the full name), phone or id, or remove it. A name may be used twice."
                )
    return [_BY_LETTERS.get(_letters(title)) for title in header]


def _cell_values(column: str, cell: str, where: str) -> list[str]:
    if is_blank(cell):
        return []
    if column == "id" and re.fullmatch(r"\d+(,\d+)+|\d{1,3}([ .'\u00a0\u202f]\d{3})+", cell):
        raise InputError(
            f"{where}, `id`: this is either one number with separators or several. Write one without "
            "separators, or put a semicolon between several."
        )
    if column == "email" and "<" in cell:
        cell = ";".join(re.findall(r"[^\s<>,;|]+@[^\s<>,;|]+", cell)) or cell
    if column == "name" and all(
        " " in line.strip() or is_unspaced(line.strip()) for line in cell.split("\n")
    ):
        cell = cell.replace("\n", ";")  # A name to a line, and not one name that was wrapped.
    parts = re.split(_SEVERAL[column], cell) if column in _SEVERAL else [cell]
    values = [part.strip() for part in parts if part.strip()]
    try:
        return values if column == "shared" else [cleaned(Kind(column), value) for value in values]
    except ValueError as error:
        raise InputError(f"{where}, `{column}`: {error}.") from None
