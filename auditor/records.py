"""Works out, for a hit only, which record and which field it stands in."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from pathlib import PurePosixPath

import numpy as np

from afterdelete.auditor.fields import CsvHeader, Field, fills, is_filled, pairs
from afterdelete.auditor.id_places import IdPlaces
from afterdelete.auditor.judging import InIdField, Outcome, Sighting, judge
from afterdelete.auditor.matching.confirming import CELL_SEPARATOR
from afterdelete.auditor.matching.matcher import Hit
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.auditor.windows import Window
from afterdelete.connectors import Location, Table

#: A line is a record only this far to either side of a hit: a whole database may be one line.
LINE_REACH = 4096


@dataclass(frozen=True)
class Judged:
    hit: Hit
    outcome: Outcome | Doubt
    #: A row's index in its batch, or a line's number.
    record: int
    column: int = 0


def joined(table: Table) -> bytes:
    return CELL_SEPARATOR.join(chain.from_iterable(zip(*table.columns, strict=True)))


def names_of(location: Location, aliases: Sequence[str] = ()) -> list[str]:
    """What `id_fields` may call this table. `exports/users.csv.gz` is also `users`."""
    stem = [PurePosixPath(location.place).name.partition(".")[0]] if location.is_path else []
    return [location.place, *aliases, *stem]


def _sighting(hit: Hit, data: bytes, id_fields: Sequence[Field]) -> Sighting:
    around = [field for field in id_fields if field.start <= hit.start and hit.end <= field.end]
    if any(fills(data, field, hit.start, hit.end) for field in around):
        return Sighting(hit, InIdField.WHOLLY)
    return Sighting(hit, InIdField.PARTLY if around else InIdField.NO)


def _has_owner(data: bytes, id_fields: Sequence[Field]) -> bool:
    return any(is_filled(data[field.start : field.end]) for field in id_fields)


def judge_rows(table: Table, data: bytes, hits: Sequence[Hit], places: IdPlaces) -> Iterator[Judged]:
    width, tables = len(table.columns), names_of(table.location, table.aliases)
    lengths = np.array([np.fromiter(map(len, column), np.int64, len(table)) for column in table.columns])
    steps = lengths.T.ravel() + len(CELL_SEPARATOR)
    starts = np.cumsum(steps) - steps
    first = (np.searchsorted(starts, [hit.start for hit in hits], "right") - 1).tolist()
    last = (np.searchsorted(starts, [hit.end - 1 for hit in hits], "right") - 1).tolist()
    is_id_field: Callable[[str], bool] = cache(lambda name: bool(places.patterns_for(tables, name)))
    id_columns = [column for column, name in enumerate(table.names) if is_id_field(name)]

    def field(cell: int) -> Field:
        start = int(starts[cell])
        return Field(
            table.names[cell % width], start, start + len(table.columns[cell % width][cell // width])
        )

    records: dict[tuple[int, int], list[tuple[Hit, int]]] = defaultdict(list)
    for hit, cell, last_cell in zip(hits, first, last, strict=True):
        if cell // width == last_cell // width:  # A name may span two columns, but not two rows.
            records[cell // width, hit.identifier.request].append((hit, cell))
    for (row, _), found in records.items():
        id_fields = [field(row * width + column) for column in id_columns]
        for outer in map(field, {cell for _, cell in found} if places.has_fields else ()):
            inner = pairs(data, outer.start, outer.end)
            id_fields += [f for f in inner if is_id_field(f"{outer.name}.{f.name}") or is_id_field(f.name)]
        record = [_sighting(hit, data, id_fields) for hit, _ in found]
        others, has_owner = _condensed(record), partial(_has_owner, data, id_fields)
        for sighting, (hit, cell) in zip(record, found, strict=True):
            yield Judged(hit, judge(sighting, others, has_owner, places), row, cell % width)


def _condensed(record: Sequence[Sighting]) -> Sequence[Sighting]:
    """Keeps a record with thousands of hits from taking quadratic time."""
    if len(record) <= 64:
        return record
    return list({(s.hit.identifier, s.hit.match, s.in_id_field): s for s in record}.values())


class Lines:
    """Follows one stream, window by window."""

    def __init__(self, location: Location, places: IdPlaces) -> None:
        self._places, self._line = places, 1
        self._header: CsvHeader | None = None
        self._started = False
        tables = names_of(location)
        self._is_id_field: Callable[[str], bool] = cache(lambda name: bool(places.patterns_for(tables, name)))

    def judge(self, window: Window, hits: Sequence[Hit]) -> Iterator[Judged]:
        data, counted = window.data, window.low
        if not self._started and self._places.has_fields:
            self._header = CsvHeader.of(data[:LINE_REACH].partition(b"\n")[0])
        self._started = True
        by_request: dict[int, list[Hit]] = defaultdict(list)
        for hit in hits:
            by_request[hit.identifier.request].append(hit)
        for hit in hits:
            if window.low <= hit.start < window.high:
                self._line += data.count(b"\n", counted, hit.start)
                counted = hit.start
                yield Judged(hit, self._judge(hit, by_request[hit.identifier.request], data), self._line)
        self._line += int(np.count_nonzero(np.frombuffer(data, np.uint8)[counted : window.high] == 10))

    def _judge(self, hit: Hit, same_request: Sequence[Hit], data: bytes) -> Outcome | Doubt:
        low, high = max(hit.start - LINE_REACH, 0), min(hit.start + LINE_REACH, len(data))
        start, end = data.rfind(b"\n", low, hit.start) + 1 or low, data.find(b"\n", hit.start, high)
        end = high if end < 0 else end
        id_fields = []
        if self._places.has_fields:
            named = [
                *pairs(data, start, end),
                *(self._header.fields(data, start, end) if self._header else ()),
            ]
            id_fields = [field for field in named if self._is_id_field(field.name)]
        first, last = (bisect_left(same_request, at, key=lambda h: h.start) for at in (start, end))
        others = [other for other in same_request[first:last] if other.identifier is not hit.identifier]
        record = [_sighting(other, data, id_fields) for other in others]
        return judge(
            _sighting(hit, data, id_fields), record, partial(_has_owner, data, id_fields), self._places
        )
