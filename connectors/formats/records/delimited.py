"""CSV and its relatives as people save them: with a title above the table, and perhaps a second one below."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Self

from afterdelete.connectors.formats.records.tree import Knows, Members, Node, is_heading, key_and_values
from afterdelete.connectors.patterns import regex

LONGEST_ROW = 32 << 20
#: A table that is printed with its columns aligned has two spaces or more between them.
_ALIGNED = "  "
_SEPARATORS = (*",;\t|│", _ALIGNED)
_LINES_ABOVE = 12
_QUOTED_FIELDS = 200
_LONGEST_FIELD = 1 << 18
_LONGEST_LINE = 1 << 13
_LINE = regex(r"[^\r\n]*(?:\r\n?|\n|\Z)")

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))


def rows_in(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == _ALIGNED:
        return (re.split(r" {2,}", line.strip()) for line in lines)
    return csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=not strict)


def first_row(text: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(rows_in(io.StringIO(text.replace("\0", " "), newline=""), separator), [])
    return []


@dataclass(frozen=True)
class Heading:
    separator: str
    titles: Sequence[str]
    #: The lines above it.
    line: int = 0

    @classmethod
    def of(cls, text: str, knows: Knows, lines_above: int = _LINES_ABOVE) -> Self | None:
        """Above it may only stand lines that are narrower, such as a title or `sep=;`."""
        text, widest = text.lstrip("\ufeff"), 0
        if text.lstrip().startswith(("{", "[", "<")):
            return None
        for number, line in enumerate(islice(_LINE.finditer(text), lines_above + 1)):
            rows = {separator: first_row(line[0], separator) for separator in _SEPARATORS}
            separator = max(rows, key=lambda one: min(len(rows[one]), 1.5 if one == _ALIGNED else math.inf))
            cells = [cell.strip().strip("'") for cell in rows[separator]]
            width = sum(map(bool, cells))
            if (
                width > max(widest, 1) or (width and not number and " " not in line[0].strip())
            ) and is_heading(cells, knows):
                return cls(separator, cells, number)
            widest = max(widest, width * (not line[0].startswith(("#", "sep="))))
        return None

    def _row_pattern(self, not_in_quotes: bytes = b"") -> bytes:
        """A row of this width, with every quote in its place."""
        separator = re.escape(self.separator.encode())
        cell = rb'(?: *+"(?:[^"%s]++|"")*+" *+|[^"\r\n%s]*+)' % (not_in_quotes, separator)
        width = len(self.titles) - (not self.titles[-1])
        return rb"%s(?:%s%s){%d}%s*+" % (cell, separator, cell, width - 1, separator)

    @cached_property
    def _row(self) -> re.Pattern[bytes]:
        return re.compile(self._row_pattern() + rb"(?=[\r\n]|\Z)")

    def has_a_row_to_a_line(self, data: bytes, start: int, end: int) -> bool:
        """Whether each of these lines is a well-formed row, whose cells are what their titles say."""
        if (
            len(self.separator.encode()) > 1
            or key_and_values(self.titles)
            or self.open_quote(data, start) is not None
        ):
            return False
        lines = re.compile(rb"(?:%s\r?\n)*+" % self._row_pattern(rb"\r\n"))
        return bool(lines.fullmatch(data, start, end))

    def row_at(self, data: bytes, at: int) -> tuple[int, int] | None:
        """The span of the well-formed row that holds this offset. It may have begun some lines before."""
        if len(self.separator.encode()) > 1:  # It was printed, and so nothing is quoted.
            return None
        start = line_start(data, at)
        for _ in range(_QUOTED_FIELDS):
            if (opened := self.open_quote(data, start)) is None:
                break
            start = line_start(data, opened)
        row = self._row.match(data, start)
        return row.span() if row and row.end() > at else None

    def open_quote(self, data: bytes, at: int) -> int | None:
        """Where the quoted field begins that this offset is in, if it is in one."""
        edges, unclear, low = (self.separator + " \r\n").encode(), [], max(at - _LONGEST_FIELD, 0)
        while (last := data.rfind(b'"', low, at)) >= 0:
            at = last
            while data[at - 1 : at] == b'"':
                at -= 1
            if (last - at) % 2:
                continue
            may_open, may_close = data[at - 1 : at] in edges, data[last + 1 : last + 2] in edges
            if may_open and may_close:  # The next clear one decides, since they alternate.
                unclear.append(at)
            else:
                return [*unclear, at][0] if may_open != bool(len(unclear) % 2) else None
        return unclear[0] if len(unclear) % 2 else None

    def all_named(self, text: str) -> Node:
        with suppress(csv.Error):
            rows = [self.named(row) for row in rows_in(io.StringIO(text, newline=""), self.separator) if row]
            return [row for row in rows if len(row) > 1]
        return text

    def named(self, cells: Sequence[str]) -> Node:
        """A row that is too wide has shifted somewhere, so none of its cells has a sure title."""
        lacks_a_cell = self.separator == _ALIGNED and len(cells) < len(self.titles)
        if lacks_a_cell or any(map(str.strip, cells[len(self.titles) :])):
            return Members([("", list(cells))])
        return Members(zip(self.titles, cells, strict=False))


def line_start(data: bytes, at: int) -> int:
    start = data.rfind(b"\n", 0, at) + 1
    return data.rfind(b"\r", start, max(at - 1, start)) + 1 or start


def is_in_two_rows(data: bytes, start: int, end: int, heading: Heading | None) -> bool:
    """Whether this span runs from one row of a table into the next, and is not just wrapped."""
    if (at := data.find(b"\n", start, end)) < 0:
        return False
    if not (heading and len(heading.titles) > 1 and (row := heading.row_at(data, start))):
        return _fills_two_cells(data, start, at, end)
    following = heading.row_at(data, at + 1) if row[1] <= at else None
    return bool(following and _are_compact(heading.separator, data[slice(*row)], data[slice(*following)]))


def _fills_two_cells(data: bytes, start: int, at: int, end: int) -> bool:
    """Without titles: a line's last and the next one's first, with a third line as wide if there is one."""
    separator = data[end : end + 1].decode("latin-1")
    if separator not in (*",;\t|",) or data[start - 1 : start] != separator.encode():
        return False
    before = data[max(at - _LONGEST_LINE, 0) : at].splitlines()
    after = data[at + 1 : at + _LONGEST_LINE].splitlines()
    lines = [before[-1], after[0], *filter(None, before[-2:-1] + after[1:2])]
    first, second, *others = (len(first_row(line.decode("latin-1"), separator)) for line in lines)
    is_closed = not any(line.count(b'"') % 2 for line in lines[:2])
    return (
        is_closed and first == second and first in (others or [first]) and _are_compact(separator, *lines[:2])
    )


def _are_compact(separator: str, *rows: bytes) -> bool:
    """In prose a space follows a comma, and a tab only indents."""
    unquoted = [re.sub(rb'"[^"]*"', b"q", row.lstrip()) for row in rows]
    return all(separator.encode() in row and f"{separator} ".encode() not in row for row in unquoted)


def sections(rows: Iterable[Sequence[str]], knows: Knows) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """Each row with the titles that hold for it. New ones may follow an empty row, or a title."""
    titles: Sequence[str] = ()
    may_start = True
    for row in rows:
        width = sum(bool(cell.strip()) for cell in row)
        if may_start and width > 1 and is_heading(row, knows):
            yield (), row
            titles = [cell.strip() for cell in row]
        else:
            yield titles, row
        may_start = width <= 1 or not titles


def parsed(text: str, knows: Knows) -> Node | None:
    if "\n" not in text.strip() or not (heading := Heading.of(text, knows)) or len(heading.titles) < 2:
        return None
    with suppress(csv.Error):
        rows = sections(rows_in(io.StringIO(text, newline=""), heading.separator), knows)
        return [Heading(heading.separator, titles).named(row) for titles, row in rows]
    return None
