"""Names in a data frame that JSON keeps by column, as pandas does. A row's parts may be megabytes apart."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from afterdelete.auditor.engine.windows import Window
from afterdelete.auditor.matching.matcher import Hit
from afterdelete.auditor.search.labels import name_part
from afterdelete.auditor.search.records import Placed
from afterdelete.auditor.search.split_names import SplitNames
from afterdelete.connectors.formats.records.places import Field, Place, Record

_STRING = rb'"((?:[^"\\\n]|\\.){0,200}+)"'
_START = re.compile(rb"\s*\{\s*%s\s*:\s*\{\s*%s\s*:\s*[^\s{\[]" % (_STRING, _STRING))
_OPENING = re.compile(rb'"\s*:\s*\{')
_TITLE = re.compile(_STRING + rb"\Z")
_CELL = re.compile(rb"[{,]\s*%s\s*:\s*%s" % (_STRING, _STRING))
_VALUE = re.compile(rb'":\s?' + _STRING)
#: The record reader sees parts that are closer, and their row's other fields too.
_NEAR = 1 << 13
_LONGEST_CELL = 512


def is_by_column(head: bytes) -> bool:
    return bool(_START.match(head))


class ColumnFrame:
    """It is given a stream's windows in order."""

    def __init__(self, names: SplitNames) -> None:
        self._names, self._title = names, ""
        self._is_a_part = lru_cache(100_000)(lambda value: names.could_be_a_part(_text(value)))
        #: By a row's label, its cells that may be a part of a subject's name, with their offsets.
        self._parts: dict[bytes, dict[Field, int]] = defaultdict(dict)

    def names_in(self, window: Window) -> Iterator[Placed]:
        """Each is reported in the cell that completes it."""
        data, start = window.data, window.low
        for opening in _OPENING.finditer(data, max(window.low - _LONGEST_CELL, 0)):
            if window.low <= (brace := opening.end() - 1) < window.high:
                yield from self._in_column(window, start, brace)
                title = _TITLE.search(data, max(opening.start() - 100, 0), opening.start() + 1)
                start, self._title = brace, _text(title[1]) if title else ""
        yield from self._in_column(window, start, window.high)

    def _in_column(self, window: Window, start: int, end: int) -> Iterator[Placed]:
        stretch = window.data, max(start - _LONGEST_CELL, 0), end + _LONGEST_CELL
        values = set(_VALUE.findall(*stretch)) if name_part(self._title) else ()
        if not (wanted := set(filter(self._is_a_part, values))):
            return
        for cell in _CELL.finditer(*stretch):
            if cell[2] in wanted and start <= (at := cell.start(2)) < end:
                parts, field = self._parts[cell[1]], Field((self._title,), _text(cell[2]))
                parts[field] = window.offset + at
                for identifier, match, used in self._names.among(parts, field) if len(parts) > 1 else ():
                    if parts[field] - min(map(parts.__getitem__, used)) > _NEAR:
                        place = Place(Record(fields=list(used)), field, is_whole=True)
                        yield Hit(identifier, *cell.span(2), match), place


def _text(string: bytes) -> str:
    try:
        return str(json.loads(b'"%s"' % string))
    except ValueError:
        return ""
