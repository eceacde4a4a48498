"""A row or a line as named fields, for the few records that a snapshot leads to."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from afterdelete.auditor.matching.characters import decode, encode
from afterdelete.auditor.search.fields import CsvHeader, is_filled, pairs
from afterdelete.connectors import Table

_WORD = re.compile(rb"[\w\x80-\xff]+")
_DEEPEST = 3
_LONGEST_MEMBER = 320
_LONGEST_JSON = 1 << 20
_TRIED_OBJECTS = 30
_REACH = 1 << 16
#: LangGraph's state quotes tool calls and their results, which may be about anyone.
_STATE = ("checkpoint", "blob")


class Fields(NamedTuple):
    #: Its cells, or the top-level members of its JSON.
    own: tuple[tuple[str, bytes], ...]
    #: Short members of the JSON objects in those, such as `metadata.user_id`.
    inner: tuple[tuple[str, bytes], ...] = ()
    #: They were picked out of free text. They can show a line to be someone else's, and no more.
    is_loose: bool = False

    def filled(self) -> Iterator[tuple[str, bytes]]:
        return ((name, value) for name, value in (*self.own, *self.inner) if value and is_filled(value[:80]))


def of_row(table: Table, row: int) -> Fields:
    own = tuple((name, column[row]) for name, column in zip(table.names, table.columns, strict=False))
    return _with_members(own)


def _with_members(own: tuple[tuple[str, bytes], ...]) -> Fields:
    inner = [
        member
        for name, value in own
        if value.startswith(b"{") and name not in _STATE and (found := _object(decode(value)))
        for member in _members(name, found[0], 1)
    ]
    return Fields(own, tuple(inner))


def _object(text: str, start: int = 0) -> tuple[Mapping[str, Any], int] | None:
    with suppress(ValueError, RecursionError):
        if len(text) - start <= _LONGEST_JSON:
            return json.JSONDecoder(strict=False).raw_decode(text, start)
    return None


def _written(value: Any) -> bytes:
    if isinstance(value, dict) and len(value) == 1 and next(iter(value)).startswith("$"):
        (value,) = value.values()  # MongoDB wraps its ids.
    return (
        b""
        if value is None
        else encode(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    )


def _members(path: str, members: Mapping[str, Any], level: int) -> Iterator[tuple[str, bytes]]:
    for name, value in members.items():
        if isinstance(value, dict):
            yield from _members(f"{path}.{name}", value, level + 1) if level < _DEEPEST else ()
        elif not isinstance(value, list) and len(written := _written(value)) <= _LONGEST_MEMBER:
            yield f"{path}.{name}", written


def around(data: bytes, at: int, header: CsvHeader | None) -> tuple[int, int, Fields]:
    """The span and the fields of the record with this offset: a JSON object, a CSV row, or else its line."""
    start, end = data.rfind(b"\n", 0, at) + 1, data.find(b"\n", at) % (len(data) + 1)
    if header and header.has_titles and (cells := header.fields(data, start, end)):
        values = (data[cell.start : cell.end].rstrip(b"\r") for cell in cells)
        unquoted = (value[1:-1].replace(b'""', b'"') if value.startswith(b'"') else value for value in values)
        return start, end, _with_members(tuple(zip(header.names, unquoted, strict=True)))
    for first in _object_starts(data, start, at):
        text = decode(data[first : end if first == start and data[end - 1 : end] == b"}" else at + _REACH])
        if (found := _object(text)) and (last := first + len(encode(text[: found[1]]))) > at:
            members = tuple((name, _written(value)) for name, value in found[0].items())
            return first, last, _with_members(members)
    start, end = max(start, at - _REACH), min(end, at + _REACH)
    loose = tuple(
        (pair.name, data[pair.start : pair.end].strip(b"\\\"'")) for pair in pairs(data, start, end)
    )
    return start, end, Fields((("", data[start:end]),), loose, is_loose=True)


def records_in(data: bytes, low: int, high: int, header: CsvHeader | None) -> Iterator[tuple[int, Fields]]:
    """Each with an offset inside it, from `low` up to `high`."""
    while (word := _WORD.search(data, low, high)) is not None:
        _, end, own = around(data, word.start(), header)
        yield word.start(), own
        low = max(end, word.end())


def _object_starts(data: bytes, line: int, at: int) -> Iterator[int]:
    """A JSON line, a whole small file, an element of a list, or else the nearest object."""
    if data[line : line + 1] == b"{":
        yield line
    nearest, first = list[int](), at
    while len(nearest) < _TRIED_OBJECTS and (first := data.rfind(b"{", max(at - _REACH, 0), first)) >= 0:
        nearest.append(first)
    yield from sorted(nearest, key=lambda first: data[max(first - 64, 0) : first].rstrip().endswith(b":"))
