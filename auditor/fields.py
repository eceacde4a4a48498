"""Finds the named fields inside a line or a cell: JSON members, `key=value` pairs and CSV columns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from afterdelete.auditor.matching.folding import decode

_PAIR = re.compile(
    rb"""(?:\\*["'](?P<quoted>[\w.-]{1,64})\\*["']\s*:\s*|(?<![\w.-])(?P<bare>[\w.-]{1,64})=)"""
    rb"""(?P<value>\[[^\[\]{}]*\]|\\*"(?![{\[])[^"]{0,128}"|'[^']{0,128}'|[\w.@+-]+)"""
)
_HEADER_CELL = re.compile(r"[^\W\d][\w .-]*|")
_NO_VALUE = {b"", b"null", b"none", b"\\n", b"nan"}
_AROUND = b" \t\r\"'\\[]{}"


@dataclass(frozen=True)
class Field:
    name: str
    start: int
    end: int


def is_filled(value: bytes) -> bool:
    return value.lower() not in _NO_VALUE and value.strip(_AROUND).lower() not in _NO_VALUE


def fills(data: bytes, field: Field, start: int, end: int) -> bool:
    """Whether the span is all of the field, or one element of a list in it."""
    before = data[field.start : start].rstrip(_AROUND)
    after = re.sub(rb"^\.0+", b"", data[end : field.end]).lstrip(_AROUND)
    return before[-1:] in (b"", b",") and after[:1] in (b"", b",")


def pairs(data: bytes, start: int, end: int) -> Iterator[Field]:
    for pair in _PAIR.finditer(data, start, end):
        yield Field(decode(pair["quoted"] or pair["bare"]), *pair.span("value"))


@dataclass(frozen=True)
class CsvHeader:
    names: list[str]
    cell: re.Pattern[bytes]

    @classmethod
    def of(cls, first_line: bytes) -> "CsvHeader | None":
        line = decode(first_line).lstrip("\ufeff")
        separator = max(",;\t|", key=line.count)
        names = [name.strip(' \r"') for name in line.split(separator)]
        if not all(map(_HEADER_CELL.fullmatch, names)):
            return None
        return cls(names, re.compile(rb'"(?:[^"]|"")*"|[^%s]*' % re.escape(separator.encode())))

    def fields(self, data: bytes, start: int, end: int) -> list[Field]:
        """The line's columns, or none if it does not have the header's number of them."""
        spans: list[tuple[int, int]] = []
        while start <= end and len(spans) <= len(self.names) and (cell := self.cell.match(data, start, end)):
            spans.append(cell.span())
            start = cell.end() + 1
        if len(spans) != len(self.names):
            return []
        return [Field(name, *span) for name, span in zip(self.names, spans, strict=True)]
