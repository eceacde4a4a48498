"""Finds the named fields inside a line or a cell: JSON members, `key=value` pairs, XML and CSV."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from afterdelete.auditor.matching.characters import decode
from afterdelete.connectors.formats.titles import are_titles

_PAIR = re.compile(
    rb"""(?<![\w.-])(?P<name>[A-Za-z_][\w.-]{0,63})(?:\\*["'])?(?:\ ?[:=]\s*|>)"""
    rb"""(?:\{\\*"\$\w+\\*":\s*)?"""  # MongoDB wraps its numbers and ids.
    rb"""(?=(?P<value>\[[^\[\]{}]*\]|\\*"(?![{\[])[^"]{0,128}"|'[^']{0,128}'|[\w.@+-]+))"""
)
_DELIMITED = (
    re.compile(rb"""(?:\A|[\r\n\t,;|(\[])\s*["']?\Z"""),
    re.compile(rb"""["']?\s*(?:\Z|[\r\n\t,;|)\]])"""),
)
_WHOLE_EMAIL = re.compile(rb"""(?<![^\n\t\x1f"',;|])[\w.+-]{1,64}@[\w.-]{3,255}(?![^\r\n\t\x1e"',;|])""")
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


def is_delimited(data: bytes, start: int, end: int) -> bool:
    """Whether the span stands as a value in a list or a row does, and not as a word in a sentence."""
    left, right = _DELIMITED
    before = data[max(start - 16, 0) : start]
    return bool(left.search(b"x" + before if start > 16 else before) and right.match(data[end : end + 16]))


def whole_email(data: bytes, start: int, end: int) -> Field | None:
    found = _WHOLE_EMAIL.search(data, start, end)
    return found and Field("", *found.span())


def pairs(data: bytes, start: int, end: int) -> Iterator[Field]:
    for pair in _PAIR.finditer(data, start, end):
        yield Field(decode(pair["name"]), *pair.span("value"))


@dataclass(frozen=True)
class CsvHeader:
    names: list[str]
    cell: re.Pattern[bytes]

    @classmethod
    def of(cls, first_line: bytes) -> "CsvHeader | None":
        line = decode(first_line).lstrip("\ufeff")
        separator = max(",;\t|", key=line.count)
        names = [name.strip(' \r"') for name in line.rstrip(separator + "\r").split(separator)]
        if line.startswith(("{", "[")) or not any(name[:1].isalpha() for name in names):
            return None
        return cls(names, re.compile(rb'"(?:[^"]|"")*"|[^%s]*' % re.escape(separator.encode())))

    @cached_property
    def has_titles(self) -> bool:
        return are_titles(self.names)

    def fields(self, data: bytes, start: int, end: int) -> list[Field]:
        """The line's columns, or none if it does not have the header's number of them."""
        spans: list[tuple[int, int]] = []
        while start <= end and len(spans) <= len(self.names) and (cell := self.cell.match(data, start, end)):
            spans.append(cell.span())
            start = cell.end() + 1
        if spans[len(self.names) :] and not data[spans[-1][0] : end].strip():
            spans.pop()  # A separator that ends the line.
        if len(spans) != len(self.names):
            return []
        return [Field(name, *span) for name, span in zip(self.names, spans, strict=True)]
