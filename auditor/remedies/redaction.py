"""What takes the place of a match, so that the rest of its cell or line stays readable."""

import json
import re
import secrets
from collections.abc import Iterator, Sequence

from afterdelete.auditor.matching.spelling import How
from afterdelete.auditor.remedies.residue import Match
from afterdelete.connectors.changes import Column

ERASED = b"(erased)"
Replacement = tuple[int, int, bytes]

#: Between the parts of a name that stands in several fields.
_STRUCTURE = re.compile(rb"""\\*['"]?[,;|\t:]\s*\\*['"]?|\\*"|[<>&=]""")
#: PHP's serialised strings say how long they are, and so do binary formats.
_HAS_LENGTHS = re.compile(rb'[\0-\x08]|(?<![a-z])s:\d+:"')
_CANNOT_BE_CUT = (How.ARMOURED, How.NUMBERS, How.PIECES, How.HEADER)


def replacements(text: bytes, matches: Sequence[Match], column: str = "") -> list[Replacement] | None:
    """None if one of them cannot be taken out without spoiling the rest."""
    spans: list[tuple[int, int]] = []
    for match in matches:
        own = [s for s in match.mark.stretches if s.column == column and s.text == text]
        if not own or match.mark.how in _CANNOT_BE_CUT:
            return None
        for stretch in own:
            spans += _name_parts(text, *stretch[2:]) if match.kind == "name" else [stretch[2:]]
    keeps_length = bool(_HAS_LENGTHS.search(text))
    edits = [(start, end, _filler(text[start:end], keeps_length)) for start, end in _merged(spans)]
    return edits if is_json(applied(text, edits)) or not is_json(text) else None


def applied(text: bytes, edits: Sequence[Replacement]) -> bytes:
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def is_json(text: bytes) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def is_json_document(text: bytes) -> bool:
    return text[:1] in (b"{", b"[") and is_json(text)


def is_figure(cell: bytes) -> bool:
    """An amount, a date or a flag, in a column that has no type to say so."""
    return bool(re.fullmatch(rb"(?i)-?\d{1,6}(?:\.\d+)?|\d{4}-\d\d-\d\d[\d :.TZ+-]*|true|false", cell))


def can_be_emptied(column: Column) -> bool:
    return column.is_nullable or (column.blank is not None and (column.is_text or not column.is_unique))


def emptied(column: Column, old: bytes) -> bytes | None:
    if column.is_nullable:
        return None
    if is_json_document(old):  # A constraint may demand JSON of a text column.
        return b"{}" if old.startswith(b"{") else b"[]"
    if column.is_unique and not column.blank:
        return f"erased-{secrets.token_hex(6)}".encode()[-(column.length or 0) :]
    return column.blank


def _name_parts(text: bytes, start: int, end: int) -> list[tuple[int, int]]:
    breaks = [found.span() for found in _STRUCTURE.finditer(text, start, end)]
    parts = [(start, breaks[0][0]), (breaks[-1][1], end)] if breaks else []
    return [(first, last) for first, last in parts if first < last] or [(start, end)]


def _merged(spans: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    (first, last), *rest = sorted(spans)
    for start, end in rest:
        if start >= last:
            yield first, last
            first = start
        last = max(last, end)
    yield first, last


def _filler(matched: bytes, keeps_length: bool) -> bytes:
    """Never longer than the match, since a column may be full. A number stays one."""
    if matched.isdigit():
        return b"0" * (len(matched) if keeps_length else 1)
    return b"x" * len(matched) if keeps_length or len(matched) < len(ERASED) else ERASED
