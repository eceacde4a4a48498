"""Decides what each column holds, from the config's mapping, its title and the columns beside it."""

import re
from dataclasses import dataclass

from afterdelete.auditor.config.request_layout import ColumnRole, RequestLayout, key_of
from afterdelete.auditor.requests.files.header import mapping_of
from afterdelete.auditor.requests.files.names import is_full_name
from afterdelete.auditor.requests.files.table import RequestTable, is_email
from afterdelete.auditor.requests.files.titles import role_of
from afterdelete.auditor.requests.request import is_blank
from afterdelete.connectors.patterns import regex

_FIDES = {"timereceived", "timeapproveddenied", "denialreason", "requestid", "completedon"}
_PERSON = {
    "datasubject",
    "person",
    "requester",
    "requestor",
    "betroffeneperson",
    "personneconcernee",
    "申请人",
}
_REQUESTER = regex("request[eo]r|申请人")


@dataclass(frozen=True)
class RequestColumn:
    index: int
    #: None is a column that nothing is known about.
    role: ColumnRole | None
    #: Whether the user chose the role, by our title or by a mapping.
    chosen: bool
    #: For an error. A title is never quoted, since a file without a header has data there.
    label: str


def columns_of(table: RequestTable, layout: RequestLayout) -> list[RequestColumn]:
    mapped = mapping_of(layout)
    keys = [key_of(title) for title in table.titles]
    columns = []
    for index, key in enumerate(keys):
        place = f"column {index + 1}" if table.header_row else f"key {index + 1}"
        given = mapped.get(key) or mapped.get(key_of(place))
        role = given or _role_in_context(table, keys, index)
        ours = role is not None and key == key_of(role)
        label = place if role is None else f"`{role}`" if ours else f"{place} (`{role}`)"
        columns.append(RequestColumn(index, role, ours or bool(given), label))
    return columns


def _role_in_context(table: RequestTable, keys: list[str], index: int) -> ColumnRole | None:
    key, role = keys[index], role_of(table.titles[index])
    cells = (row[index].strip() for _, row in table.rows if not is_blank(row[index]))
    if role is ColumnRole.EXTENSION and any(re.fullmatch(r"x?\d{2,6}", cell) for cell in cells):
        return None  # Of a phone number.
    if role is ColumnRole.REQUEST_ID and key != "requestid" and "requestid" in keys:
        return None
    if _REQUESTER.search(key):
        # Beside the subject's own column, the requester may be a parent or a lawyer.
        own = {
            role_of(t) for t, other in zip(table.titles, keys, strict=True) if not _REQUESTER.search(other)
        }
        if own & ({role} if role else {ColumnRole.NAME, ColumnRole.LAST_NAME}):
            return None
    if key in _PERSON and all(is_email(cell) or is_full_name(cell) for cell in cells):
        return ColumnRole.IDENTIFIER
    # After "Completed On", Fides has a column for each kind of identity, and then its custom fields.
    if role is None and key and set(keys[:index]) >= _FIDES and not key.startswith("customfield"):
        return ColumnRole.IDENTIFIER
    return role
