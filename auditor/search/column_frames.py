"""Names in a data frame that JSON keeps by column, as pandas does. A row's parts may be megabytes apart."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from afterdelete.auditor.engine.windows import Window
from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.matching.matcher import Hit
from afterdelete.auditor.search.labels import name_part
from afterdelete.auditor.search.records import Placed
from afterdelete.auditor.search.split_names import SplitNames
from afterdelete.connectors.formats.records.elements import offsets_of
from afterdelete.connectors.formats.records.places import Field, Place, Record
from afterdelete.connectors.patterns import regex

_STRING = rb'"((?:[^"\\\n]|\\.){0,200}+)"'
_START = regex(rb"\s*\{\s*%s\s*:\s*\{\s*%s\s*:\s*[^\s{\[]" % (_STRING, _STRING))
_OPENING = regex(rb'"\s*:\s*\Z')
_TITLE = regex(_STRING + rb"\Z")
#: The record reader sees parts that are closer, and their row's other fields too.
_NEAR = 1 << 13
_LONGEST_CELL = 512
_SPREAD, _SLOT_BITS = np.uint64(0x9E3779B97F4A7C15), 16
_NONE = frozenset[bytes]()

#: Its value, and its offset in the stream.
_Cell = tuple[bytes, int]


def is_by_column(head: bytes) -> bool:
    return bool(_START.match(head))


class ColumnFrame:
    """It is given a stream's windows in order."""

    def __init__(self, names: SplitNames) -> None:
        self._names, self._title = names, ""
        self._ends_in = lru_cache(100_000)(lambda value: names.ends_in(_text(value)))
        #: By a column's title and a row's label, the cells that may be a part of a subject's name.
        self._parts: dict[str, dict[bytes, _Cell]] = defaultdict(dict)

    def names_in(self, window: Window) -> Iterator[Placed]:
        """Each is reported in the cell that completes it."""
        data, start, after = window.data, window.low, max(window.low - _LONGEST_CELL, 0)
        for brace in offsets_of("{", data).tolist():
            is_own = window.low <= brace < window.high
            if is_own and (opening := _OPENING.search(data, max(brace - _LONGEST_CELL, after), brace)):
                yield from self._in_column(window, start, brace)
                title = _TITLE.search(data, max(opening.start() - 100, 0), opening.start() + 1)
                start, self._title = brace, _text(title[1]) if title else ""
            after = brace
        yield from self._in_column(window, start, window.high)

    def _in_column(self, window: Window, start: int, end: int) -> Iterator[Placed]:
        if not name_part(self._title):
            return
        cells = self._cells(window, start, end)
        self._parts[self._title].update(cells)
        others = [column for title, column in self._parts.items() if title != self._title]
        for row in {row for column in others for row in cells.keys() & column.keys()}:
            parts = {title: column[row] for title, column in self._parts.items() if row in column}
            if self._names.have_a_pair(_NONE.union(*[self._ends_in(value) for value, _ in parts.values()])):
                value, at = cells[row]
                offsets = {Field((title,), _text(own)): offset for title, (own, offset) in parts.items()}
                field, first = Field((self._title,), _text(value)), at - window.offset
                for identifier, match, used in self._names.among(offsets, field):
                    if at - min(map(offsets.__getitem__, used)) > _NEAR:
                        place = Place(Record(fields=list(used)), field, is_whole=True)
                        yield Hit(identifier, first, first + len(value), match), place

    def _cells(self, window: Window, start: int, end: int) -> dict[bytes, _Cell]:
        """Those that start there and may be a part, without a step in Python for each of the others."""
        data, low = window.data, max(start - _LONGEST_CELL, 0)
        text = data[low : end + _LONGEST_CELL]
        if b'\\"' in text:  # Signs of the same length stand in for a quote inside a string.
            text = text.replace(b"\\\\", b"\\/").replace(b'\\"', b"  ")
        # Four quotes in a row: around a label, and after a colon around its value.
        quotes = low + offsets_of('"', text)
        is_cell = np.frombuffer(data, np.uint8)[quotes[1:-2] + 1] == ord(":")
        is_cell &= (quotes[2:-1] - quotes[1:-2] <= len('": ')) & (quotes[3:] - quotes[2:-1] <= _LONGEST_CELL)
        cells = np.flatnonzero(is_cell & (start <= quotes[2:-1] + 1) & (quotes[2:-1] + 1 < end))

        def strings(openings: Array) -> list[bytes]:
            spans = map(slice, (quotes[openings] + 1).tolist(), quotes[openings + 1].tolist())
            return list(map(data.__getitem__, spans))

        alike = _representatives(data, quotes[cells + 2] + 1, quotes[cells + 3])
        distinct, is_wanted = np.flatnonzero(alike == np.arange(len(cells))), np.zeros(len(cells), bool)
        is_wanted[distinct] = list(map(bool, map(self._ends_in, strings(cells[distinct] + 2))))
        cells = cells[is_wanted[alike]]
        offsets = (window.offset + quotes[cells + 2] + 1).tolist()
        return dict(zip(strings(cells), zip(strings(cells + 2), offsets, strict=True), strict=True))


def _representatives(data: bytes, starts: Array, ends: Array) -> Array:
    """For each span, the number of one with the same bytes. Short ones that are alike mostly get the same."""
    sizes, words = ends - starts, np.ndarray(len(data) + 1, "<u8", data + bytes(8), strides=[1])
    # The first and the last eight bytes are all of a short one.
    kept = ~np.uint64(0) >> (64 - 8 * np.clip(sizes, 1, 8)).astype(np.uint64)
    heads, tails = words[starts] & kept, words[starts + np.maximum(sizes - 8, 0)] & kept
    slots, own = (heads * _SPREAD + tails) * _SPREAD >> np.uint64(64 - _SLOT_BITS), np.arange(len(starts))
    holders = np.zeros(1 << _SLOT_BITS, np.int32)
    holders[slots] = own
    other = holders[slots]
    is_same = (heads == heads[other]) & (tails == tails[other]) & (sizes == sizes[other]) & (sizes <= 16)
    return np.where(is_same, other, own)


def _text(string: bytes) -> str:
    try:
        return str(json.loads(b'"%s"' % string)) if b"\\" in string else string.decode()
    except ValueError:
        return ""
