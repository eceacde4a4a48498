"""Reports the columns that are ignored, and refuses to ignore one that seems to identify the subject."""

import re
from collections.abc import Sequence

from afterdelete.auditor.base.errors import nearest
from afterdelete.auditor.config.request_layout import IDENTIFYING, ColumnRole, RequestLayout, key_of
from afterdelete.auditor.requests.files.columns import RequestColumn
from afterdelete.auditor.requests.files.header import PLAIN_TITLES, mapping_of
from afterdelete.auditor.requests.files.table import EMAIL_SHAPE, Remarks, RequestTable, Row, is_email
from afterdelete.auditor.requests.files.titles import is_staff
from afterdelete.connectors.patterns import regex

_MAP = 'map it in the config\'s [requests.columns], to "ignore" if it is not about the subject.'
_OF_PERSON = regex("(first|last|given|family|full|sur)name|(user|customer)id")
_OF_CONTACT = regex("mail|phone|mobile")
_DATE = regex(r"\d{4}([-./])\d\d?\1\d\d?(?!\d)|\d\d?([-./])\d\d?\2(?:\d{4}|\d\d)(?![\d./-])")
_PHONE_SHAPE = regex(
    r"'?(?:\+\d(?:[ ()./-]{0,2}\d){7,14}|\(?0\d{1,4}[ )./-]+\d(?:[ .-]?\d){5,9}|0[1-9]\d{8,9}"
    r"|(?:1[ .-])?\(?\d{3}[ ).-]+\d{3}[ .-]\d{4})"
)


def check_columns(
    table: RequestTable,
    columns: Sequence[RequestColumn],
    kept: Sequence[Row],
    layout: RequestLayout,
    remarks: Remarks,
) -> None:
    """`kept` are the rows that are audited."""
    present = {key_of(name) for c in columns for name in (table.titles[c.index], f"column {c.index + 1}")}
    absent = [key for key, role in mapping_of(layout).items() if role in IDENTIFYING and key not in present]
    identifying = [column.index for column in columns if column.role in IDENTIFYING]
    for column in columns:
        title = table.titles[column.index]
        if column.role is None:
            if problem := _problem(key_of(title), absent, column.index, identifying, kept):
                raise table.error(table.header_row, column.label, problem)
            if any(_new_emails(cells, column.index, identifying) for _, cells in kept):
                remarks.assume(f"The email addresses in the notes of {column.label} were not searched for.")
        if column.role in (None, ColumnRole.IGNORE) and (
            title or any(c[column.index].strip() for _, c in table.rows)
        ):
            remarks.ignored_columns.append(title or f"column {column.index + 1}")
    if absent:
        remarks.assume("The config's [requests.columns] maps a title that the requests file does not have.")
    if not identifying:
        raise table.error(table.header_row, "", f"no column holds an identifier. Rename one, or {_MAP}")
    _check_above(table, columns, remarks)


def _new_emails(cells: list[str], index: int, identifying: list[int]) -> bool:
    if "@" not in cells[index]:
        return False
    known = EMAIL_SHAPE.findall(" ".join(cells[other] for other in identifying).lower())
    return not set(EMAIL_SHAPE.findall(cells[index].lower())) <= set(known)


def _problem(key: str, absent: list[str], index: int, identifying: list[int], rows: Sequence[Row]) -> str:
    filled = [cells for _, cells in rows if cells[index].strip()]
    if not key and any("@" in cells[index] for cells in filled):
        return "this column has no name. Call it `email`, or remove it."
    if nearest(key, absent):
        return "its title is close to one in the config's [requests.columns]. Correct the spelling there."
    of_contact = bool(_OF_CONTACT.search(key))
    if not of_contact and (close := nearest(key, PLAIN_TITLES)) and not re.match("request(?!i?d?$)", key):
        return f"unknown column. Did you mean `{PLAIN_TITLES[close]}`? Rename it, or {_MAP}"
    for cells in filled:
        cell = cells[index].strip()
        parts = [part.strip() for part in re.split(r"[,;|\n]", cell) if part.strip()]
        bare = (
            all(is_email(re.sub(r"^.*<|>$|^mailto:", "", part)) for part in parts) if "@" in cell else False
        )
        if (
            _OF_PERSON.search(key)
            or ((bare or of_contact) and _new_emails(cells, index, identifying))
            or (
                _is_phone(parts[0] if parts else "", of_contact)
                and all(cell != cells[i] for i in identifying)
            )
        ):
            return (
                "this column seems to hold identifiers, and would be ignored. Rename it to email, name, "
                f"phone or id, or {_MAP}"
            )
    return ""


def _is_phone(text: str, expected: bool) -> bool:
    shaped = _PHONE_SHAPE.fullmatch(text) or (expected and re.search(r"\d(?:[ ()./-]*\d){6}", text))
    return bool(shaped) and not _DATE.match(text)


def _check_above(table: RequestTable, columns: Sequence[RequestColumn], remarks: Remarks) -> None:
    """Sorting a sheet can move its header below some of the requests."""
    for number, cells in table.above:
        is_label = cells[0].rstrip().endswith(":") or is_staff(cells[0])
        for column in columns if not is_label else ():
            cell = cells[column.index].strip() if column.index < len(cells) else ""
            if (column.role is ColumnRole.EMAIL and is_email(cell)) or (
                column.role is ColumnRole.PHONE and _is_phone(cell, expected=False)
            ):
                raise table.error(number, "", "this looks like a request. Move it below the header.")
    if table.above and table.header_row:
        remarks.assume(
            f"What stands above the header in {table.place(table.header_row)} was taken as a title."
        )
