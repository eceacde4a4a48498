"""Takes the identifiers out of one row."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from afterdelete.auditor.config.request_layout import NAME_PARTS, ColumnRole
from afterdelete.auditor.matching.characters import is_unspaced
from afterdelete.auditor.matching.identifiers import SHORTEST_STRONG_ID, Kind
from afterdelete.auditor.requests.files.columns import RequestColumn
from afterdelete.auditor.requests.files.names import full_names, is_full_name
from afterdelete.auditor.requests.files.table import Altered, Formatted, RequestTable, is_email
from afterdelete.auditor.requests.request import cleaned, is_blank
from afterdelete.connectors.patterns import regex

_SEVERAL = {
    ColumnRole.EMAIL: regex(r"[;,|\s，；、]"),
    ColumnRole.PHONE: regex(r"[;,|\n，；、]|\s/\s(?=\+|\(?0)|(?<=\d)\s+(?=\+)|\s(?:or|and)\s"),
    ColumnRole.ID: regex(r"[;\n]|,\s|\s(?:/|\||or)\s"),
    ColumnRole.IDENTIFIER: regex(r"[;,\n]"),
    ColumnRole.USERNAME: regex(r"[;,\n]"),
    ColumnRole.IP: regex(r"[;,|\s]"),
    ColumnRole.IBAN: regex(r"[;,|\n]"),
    ColumnRole.ADDRESS: regex(r"[;；|]"),
    ColumnRole.NAME: regex(r"[;；|]|\s/\s"),
    ColumnRole.SHARED: regex(r"[;|\n]|,\s*(?=[+\d]|(?:email|name|phone|id|text|username|iban)\b)"),
}
#: One value that needs neither parting nor cleaning. Most cells are such, and a file may have half a million.
_SIMPLE: dict[ColumnRole | None, re.Pattern[str]] = {
    ColumnRole.EMAIL: regex(r"[A-Za-z0-9][\w.+-]*@[\w.-]*[A-Za-z0-9]", re.ASCII),
    ColumnRole.NAME: regex(r"[A-Za-zÀ-ÖØ-öø-ÿ]{2}[\w.'-]*(?: [\w.'-]+)*"),
    ColumnRole.PHONE: regex(r"\+?[0-9](?:[ -]?[0-9]){2,16}"),
    ColumnRole.ID: regex(r"[A-Za-z0-9][\w-]*", re.ASCII),
}
_IN_THOUSANDS = regex(r"\d{1,3}(?:[ ,.'\u00a0\u202f]\d{3})+")
_NUMBERS = regex(r"\d+(?:,\d+)+")
_ERROR = regex(r"#(?:REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|#{2,})")
#: Real names, which elsewhere say that there is no value.
_NAMES = {"Nan", "Null"}

#: People also sign in with an email address or a phone number.
_OF_ANY_KIND = (ColumnRole.IDENTIFIER, ColumnRole.USERNAME)

#: A field of a request, and a value for it.
Pair = tuple[str, str]


def identifiers_in(
    table: RequestTable, number: int, cells: list[str], columns: Sequence[RequestColumn]
) -> list[Pair]:
    pairs: list[Pair] = []
    parts: dict[ColumnRole, list[str]] = defaultdict(list)
    for column in columns:
        cell, role = cells[column.index], column.role
        if type(cell) is str and role in _SIMPLE and _SIMPLE[role].fullmatch(cell):
            pairs += () if is_blank(cell) else [(str(role), cell)]
            continue
        try:
            if isinstance(cell, Altered):
                raise ValueError(cell.cause)
            if _ERROR.fullmatch(text := cell.strip()):
                raise ValueError(
                    "a spreadsheet wrote an error in place of this value. Correct it or clear it"
                )
            if role in NAME_PARTS:
                if text in _NAMES or not is_blank(text):
                    parts[role] += filter(None, map(str.strip, text.split(";")))
            elif role and not is_blank(text):
                pairs += _pairs(role, text)
                if isinstance(cell, Formatted) and role is not ColumnRole.PHONE:
                    pairs += _pairs(role, cell.stored)  # The stores may hold either.
        except ValueError as error:
            raise table.error(number, column.label, f"{error}.") from None
    if not parts:
        return pairs
    whole = [value for field, value in pairs if field == Kind.NAME]
    roles = {column.role for column in columns}
    try:
        names = full_names(parts, whole, both={ColumnRole.FIRST_NAME, ColumnRole.LAST_NAME} <= roles)
    except ValueError as error:
        labels = " and ".join(column.label for column in columns if column.role in parts)
        raise table.error(number, labels, f"{error}.") from None
    return [pair for pair in pairs if pair[0] != Kind.NAME] + names


def _pairs(role: ColumnRole, cell: str) -> Iterator[Pair]:
    if cell.startswith('="') and cell.endswith('"'):
        cell = cell[2:-1]  # How exports keep a spreadsheet from changing a number.
    if role in (ColumnRole.EMAIL, ColumnRole.PHONE) and cell in ("NA", "\\N", "[]"):
        return
    if role in _OF_ANY_KIND and "," in cell and re.fullmatch(r"[^\d@,]+, [^\d@,]+", cell):
        role = ColumnRole.NAME
    for value in _split(role, cell):
        if role is ColumnRole.SHARED:
            yield role.value, value
        else:
            kind = _kind_of(value, role)
            yield kind.value, cleaned(kind, value)


def _split(role: ColumnRole, cell: str) -> list[str]:
    if role in (ColumnRole.ID, *_OF_ANY_KIND):
        if _IN_THOUSANDS.fullmatch(cell) or (role is ColumnRole.ID and _NUMBERS.fullmatch(cell)):
            raise ValueError(
                "this is either one number with separators or several. Write one without separators, or put "
                "a semicolon between several"
            )
    elif role is ColumnRole.PHONE:
        if re.fullmatch(r"-\d{1,7}", cell):
            raise ValueError(
                "a spreadsheet has worked this out as a sum. Format the column as text and retype it"
            )
        if cell.count(",") > 1 and _IN_THOUSANDS.fullmatch(cell):
            return [cell.replace(",", "")]
    elif role is ColumnRole.EMAIL and re.search(r"[<\[]|\s(?:/|or|and|&)\s", cell):
        cell = ";".join(re.findall(r"[^\s<>\[\],;|]+@[^\s<>\[\],;|]+", cell)) or cell
    elif role is ColumnRole.NAME and all(
        " " in line.strip() or is_unspaced(line.strip()) for line in cell.split("\n")
    ):
        cell = cell.replace("\n", ";")  # A name to a line, and not one name that was wrapped.
    parts = _SEVERAL[role].split(cell) if role in _SEVERAL else [cell]
    return [value for part in map(str.strip, parts) if part for value in (part, *_halves(role, part))]


def _halves(role: ColumnRole, value: str) -> list[str]:
    """A comma may belong to an id or a name. Where it may also part two, both readings are searched for."""
    parts = [part.strip() for part in value.split(",")] if "," in value else []
    if role is ColumnRole.ID and all(len(part) >= SHORTEST_STRONG_ID and "=" not in part for part in parts):
        return parts
    words = [set(part.casefold().split()) for part in parts]
    # "Ann Example, Ann Sample", and not "van der Berg, Anna Maria".
    is_one_person = words and set.intersection(*words) and all(len(each) > 1 for each in words)
    return parts if role is ColumnRole.NAME and is_one_person else []


def _kind_of(value: str, role: ColumnRole) -> Kind:
    if role in (*_OF_ANY_KIND, ColumnRole.ADDRESS) and is_email(value):
        return Kind.EMAIL
    if role not in _OF_ANY_KIND:
        return Kind(role)
    if re.fullmatch(r"\+\d[\d ().-]{6,}", value):
        return Kind.PHONE
    return Kind.NAME if is_full_name(value) else Kind.USERNAME if role is ColumnRole.USERNAME else Kind.ID


def check_long_numbers(table: RequestTable, column: RequestColumn, cells: Sequence[tuple[int, str]]) -> None:
    """A spreadsheet keeps 15 digits, and may write zeros for the rest when it saves as text."""
    long = [(number, cell) for number, cell in cells if len(cell) > 15 and cell.isdecimal()]
    tails = "".join(cell[15:] for _, cell in long)
    if len(tails) >= 3 and not tails.strip("0") and any(cell[12:15] != "000" for _, cell in long):
        raise table.error(
            long[0][0],
            column.label,
            "a spreadsheet has rounded this number to 15 digits. Format the column as text and retype it. "
            "If it does end in zeros, put ' before it.",
        )
