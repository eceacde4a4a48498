"""Tells which rows are not erasures to audit. Whatever is not understood is audited."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from afterdelete.auditor.config.request_layout import ColumnRole, key_of
from afterdelete.auditor.requests.files.columns import RequestColumn
from afterdelete.auditor.requests.files.table import LeftOutRow, Remarks, RequestTable, Row
from afterdelete.auditor.requests.files.titles import words_of
from afterdelete.auditor.requests.request import is_blank
from afterdelete.connectors.patterns import regex


def _reasons(phrases: dict[str, str]) -> dict[str, str]:
    return {key_of(phrase): reason for reason, listed in phrases.items() for phrase in listed.split(",")}


_TEST, _ACCESS, _OTHER = "test request", "access request", "not an erasure request"
_TYPES = _reasons(
    {
        _ACCESS: "access, sar, know, Auskunft, Auskunftsersuchen, accès, acceso, 访问, 查阅, 開示",
        _OTHER: """portability, rectification, correction, update, consent, restriction, objection, opt out,
            opt in, do not sell, business purpose, place on legal hold, Berichtigung, Widerspruch,
            Datenübertragbarkeit, portabilité, opposition, rectificación, portabilidad, oposición, 更正""",
        _TEST: "test, 测试",
    }
)
_STATUSES = _reasons(
    {
        "denied request": """denied, rejected, refused, declined, abgelehnt, refusé, refusée, rejeté, rejetée,
            denegado, denegada, rechazado, rechazada, 已拒绝, 拒绝, 已驳回""",
        "cancelled request": """canceled, cancelled, withdrawn, revoked, storniert, zurückgezogen, annulé,
            annulée, cancelado, cancelada, 已取消, 已撤回""",
        "duplicate request": "duplicate, Duplikat, doublon, duplicado, duplicada, 重复",
        "failed verification": "failed verification, verification failed",
        _TEST: "test, 测试",
    }
)
_FILLER = regex(
    r"\b(?:request|right|to|of|data|subject|gdpr|ccpa|default|example|policy|action type|droit d|demande d|"
    r"derecho de|solicitud de)\b"
)
_OPTING = regex(
    r"(?:sale|contact|tracking|custom|automated decision making|use sensitive information) opt (?:out|in)"
)
_YES = {"true", "yes", "y", "1", "1.0", "x", "✓", "wahr", "ja", "vrai", "oui", "sí", "si", "是"}
_NO = {"false", "no", "n", "0", "0.0", "falsch", "nein", "faux", "non", "否"}


def yes_or_no(cell: str) -> bool | None:
    word = cell.strip().casefold()
    return True if word in _YES else False if word in _NO else None


@lru_cache(maxsize=1024)
def _type_reason(cell: str) -> str | None:
    """Every type in a cell such as "access+erasure" must be known to be no erasure."""
    reasons = []
    for part in re.split(r"[+,;/&|]|\band\b", cell):
        words = " ".join(_FILLER.sub("", words_of(part)).split())
        reasons.append(_OTHER if _OPTING.fullmatch(words) else _TYPES.get(key_of(words)))
    return reasons[0] if all(reasons) else None


@lru_cache(maxsize=1024)
def _status_reason(cell: str) -> str | None:
    return _STATUSES.get(key_of(_FILLER.sub("", words_of(cell))))


def erasures(
    table: RequestTable, rows: Sequence[Row], columns: Sequence[RequestColumn], remarks: Remarks
) -> list[Row]:
    """A request's rows are left out together, and only if none of them speaks for auditing it."""
    deciding = [
        column for column in columns if column.role in (ColumnRole.TYPE, ColumnRole.STATUS, ColumnRole.TEST)
    ]
    naming = [column.index for column in columns if column.role is ColumnRole.REQUEST_ID]
    keys = [
        next((cells[i].strip() for i in naming if not is_blank(cells[i])), number) for number, cells in rows
    ]
    reasons: dict[str | int, list[str | None]] = defaultdict(list)
    for key, (_, cells) in zip(keys, rows, strict=True):
        if any(cells[column.index].strip() for column in deciding):
            reasons[key].append(_reason_to_leave_out(cells, deciding))
    kept = []
    for key, row in zip(keys, rows, strict=True):
        if all(own := reasons.get(key, [None])) and own[0]:
            remarks.left_out.append(LeftOutRow(table.place(row[0]), own[0]))
        else:
            kept.append(row)
    return kept


def _reason_to_leave_out(cells: list[str], columns: Sequence[RequestColumn]) -> str | None:
    if any(column.role is ColumnRole.TEST and yes_or_no(cells[column.index]) for column in columns):
        return _TEST
    for role, reason_of in ((ColumnRole.TYPE, _type_reason), (ColumnRole.STATUS, _status_reason)):
        # Where two columns disagree, the row is audited.
        reasons = [reason_of(cells[c.index]) for c in columns if c.role is role and cells[c.index].strip()]
        if reasons and all(reasons):
            return reasons[0]
    return None
