"""Works out, for a hit only, which record and which field it stands in."""

import re
import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeVar

import numpy as np

from afterdelete.auditor.engine.windows import Window
from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.matching.matcher import Hit
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.auditor.search.fields import (
    CsvHeader,
    Field,
    fills,
    is_delimited,
    is_filled,
    pairs,
    whole_email,
)
from afterdelete.auditor.search.id_places import IdPlaces
from afterdelete.auditor.search.status import InIdField, Outcome, PlacedHit, judge
from afterdelete.connectors import Location, Table
from afterdelete.connectors.batches import CELL_SEPARATOR, Piece

#: A line is a record only this far to either side of a hit: a whole database may be one line.
LINE_REACH = 4096

_GIVEN_NAME = re.compile(r"(?:first|given|fore)[ _-]?name|^first$|^fname$", re.IGNORECASE)
_FAMILY_NAME = re.compile(r"(?:last|family|sur)[ _-]?name|^last$|^lname$", re.IGNORECASE)

T = TypeVar("T")


@dataclass(frozen=True)
class Judged:
    hit: Hit
    outcome: Outcome | Doubt
    #: A row's index in its batch, or a line's number.
    record: int
    #: In a table, the columns that the hit spans.
    columns: Sequence[str] = ()
    #: For a name or a phone, a checksum of the record's owner, if it has one.
    owner: int | None = None


def with_names_together(table: Table) -> Table:
    """Puts `billing_last_name` right after `billing_first_name`, where a full name can match across them."""
    given = {
        rest.lower(): index
        for index, name in enumerate(table.names)
        if (rest := _GIVEN_NAME.sub("", name)) != name
    }
    places: list[float] = list(range(len(table.columns)))
    for index, name in enumerate(table.names[: len(places)]):
        if (rest := _FAMILY_NAME.sub("", name)) != name and rest.lower() in given:
            places[index] = given[rest.lower()] + 0.5
    order = sorted(range(len(places)), key=places.__getitem__)
    if order == sorted(order):
        return table
    return replace(table, names=[table.names[i] for i in order], columns=[table.columns[i] for i in order])


def names_of(location: Location, aliases: Sequence[str] = ()) -> list[str]:
    """What the config may call this table. Of one inside a file or a cell, the aliases say it all."""
    is_inside = aliases and (location.is_path and location.inner)
    return [*aliases] if is_inside else [location.place, *aliases]


class _RecordHits:
    """The hits of one row or line, indexed so that thousands of them do not take quadratic time."""

    def __init__(self, data: bytes, hits: Sequence[Hit], id_fields: Sequence[Field], reach: int) -> None:
        self._data, self._reach = data, reach
        self._id_fields = sorted(id_fields, key=_start)
        self._filled = [f for f in self._id_fields if is_filled(data[f.start : f.end])]
        self.sightings = [PlacedHit(hit, self._in_id_field(hit)) for hit in hits]
        self._alike: dict[int, dict[object, list[PlacedHit]]] = defaultdict(lambda: defaultdict(list))
        for s in self.sightings:
            self._alike[s.hit.identifier.request][s.hit.identifier, s.hit.match, s.in_id_field].append(s)

    def _in_id_field(self, hit: Hit) -> InIdField:
        around = _around(self._id_fields, hit)
        if any(fills(self._data, field, hit.start, hit.end) for field in around):
            return InIdField.WHOLLY
        return InIdField.PARTLY if around else InIdField.NO

    def _nearest(self, items: Sequence[T], at: int, start: Callable[[T], int]) -> list[T]:
        index = bisect_left(items, at, key=start)
        return [i for i in items[max(index - 1, 0) : index + 2] if abs(start(i) - at) <= self._reach]

    def judge(self, sighting: PlacedHit, places: IdPlaces) -> Outcome | Doubt:
        at, groups = sighting.hit.start, self._alike[sighting.hit.identifier.request].values()
        near = [other for group in groups for other in self._nearest(group, at, lambda s: s.hit.start)]
        return judge(sighting, near, bool(self._nearest(self._filled, at, _start)), places)

    def owner(self, hit: Hit, start: int, end: int) -> int | None:
        """By the first id field of the record at `start:end`, or else an email that fills a field."""
        if hit.identifier.kind not in (Kind.NAME, Kind.PHONE):
            return None
        start, end = max(start, hit.start - LINE_REACH), min(end, hit.end + LINE_REACH)
        ids = self._filled[bisect_left(self._filled, start, key=_start) :][:1]
        field = ids[0] if ids and ids[0].end <= end else whole_email(self._data, start, end)
        if field is None:
            return None
        for group in self._alike[hit.identifier.request].values():
            near = self._nearest(group, field.start, lambda s: s.hit.start)
            if any(field.start <= s.hit.start < field.end for s in near):
                return 0  # The subject, under whichever of their ids or addresses.
        return zlib.crc32(self._data[field.start : field.end].strip(b"\"' ").lower())


def _start(field: Field) -> int:
    return field.start


def _around(fields: Sequence[Field], hit: Hit) -> list[Field]:
    """Of fields in order. There may be two: a CSV column, and a pair inside it."""
    last = bisect_right(fields, hit.start, key=_start)
    return [field for field in fields[max(last - 2, 0) : last] if hit.end <= field.end]


def _cell_starts(table: Table) -> Array:
    """In `table.joined`."""
    lengths = np.array([np.fromiter(map(len, column), np.int64, len(table)) for column in table.columns])
    steps = lengths.T.ravel() + len(CELL_SEPARATOR)
    starts: Array = np.cumsum(steps) - steps
    return starts


def cells_at(table: Table, offsets: Sequence[int]) -> list[tuple[int, str, int]]:
    """The row and the column of each offset, and how far into that cell it is."""
    if not offsets:
        return []
    starts, width = _cell_starts(table), len(table.columns)
    cells = (np.searchsorted(starts, offsets, "right") - 1).tolist()
    return [
        (cell // width, table.names[cell % width], offset - int(starts[cell]))
        for cell, offset in zip(cells, offsets, strict=True)
    ]


def without_live_copies(table: Table, hits: list[Hit]) -> list[Hit]:
    if not (table.salvage and (repeats_live := table.salvage.repeats_live)):
        return hits
    spots = zip(hits, cells_at(table, [hit.start for hit in hits]), strict=True)
    return [hit for hit, (row, _, at) in spots if not repeats_live(row, at, at + hit.end - hit.start)]


def is_in_live_cells(table: Table, data: bytes, judged: Judged) -> bool:
    asked = table.salvage and table.salvage.cell_repeats_live
    if not asked or judged.outcome in (Outcome.SKIPPED, Outcome.COVERED):
        return False
    matched = data[judged.hit.start : judged.hit.end] if len(judged.columns) == 1 else b""
    return all(asked(judged.record, column, matched) for column in judged.columns)


def judge_rows(table: Table, data: bytes, hits: Sequence[Hit], places: IdPlaces) -> Iterator[Judged]:
    width, tables = len(table.columns), names_of(table.location, table.aliases)
    starts = _cell_starts(table)
    first = (np.searchsorted(starts, [hit.start for hit in hits], "right") - 1).tolist()
    last = (np.searchsorted(starts, [hit.end - 1 for hit in hits], "right") - 1).tolist()
    is_id_field = places.field_test(tables)
    id_columns = [column for column, name in enumerate(table.names) if is_id_field(name)]

    def field(cell: int) -> Field:
        start = int(starts[cell])
        return Field(
            table.names[cell % width], start, start + len(table.columns[cell % width][cell // width])
        )

    rows: dict[int, list[tuple[Hit, int, int]]] = defaultdict(list)
    for hit, cell, last_cell in zip(hits, first, last, strict=True):
        if cell // width == last_cell // width:  # A name may span two columns, but not two rows.
            rows[cell // width].append((hit, cell, last_cell))
    for row, found in rows.items():
        id_fields = [field(row * width + column) for column in id_columns]
        for outer in map(field, {cell for _, cell, _ in found} if places.has_fields else ()):
            inner = pairs(data, outer.start, outer.end)
            id_fields += [f for f in inner if is_id_field(f"{outer.name}.{f.name}")]
        record = _RecordHits(data, [hit for hit, _, _ in found], id_fields, reach=len(data))
        span = field(row * width).start, field(row * width + width - 1).end
        for sighting, (hit, cell, last_cell) in zip(record.sightings, found, strict=True):
            columns = table.names[cell % width : last_cell % width + 1]
            yield Judged(hit, record.judge(sighting, places), row, columns, record.owner(hit, *span))


class Lines:
    """Follows one stream, window by window."""

    def __init__(
        self, location: Location, aliases: Sequence[str], places: IdPlaces, piece: Piece | None = None
    ) -> None:
        self._places, self.line = places, piece.line if piece else 1
        self.header: CsvHeader | None = None
        self._is_array = False
        self._is_id_field = places.field_test(names_of(location, aliases))
        if piece:
            self._take_head(piece.head)

    def _take_head(self, data: bytes) -> None:
        header = CsvHeader.of(data[:LINE_REACH].partition(b"\n")[0])
        # A first row of data must not pass for titles: every number under it would count as no id.
        is_header = header and (header.has_titles or any(map(self._is_id_field, header.names)))
        self.header = header if is_header else None
        self._is_array = bool(re.match(rb"\[ ?\{", data))

    def judge(self, window: Window, hits: Sequence[Hit]) -> Iterator[Judged]:
        data, counted = window.data, window.low
        if window.low == 0:
            self._take_head(data)
        breaks = [-1, *self._breaks(data), len(data)] if hits else []
        for index, group in groupby(hits, key=lambda hit: bisect_left(breaks, hit.start)):
            start, end = breaks[index - 1] + 1, breaks[index]
            named = self._fields(data, start, end)
            record = _RecordHits(
                data, list(group), [f for f in named if self._is_id_field(f.name)], LINE_REACH
            )
            for sighting in record.sightings:
                hit = sighting.hit
                if window.low <= hit.start < window.high:
                    self.line += data.count(b"\n", counted, hit.start)
                    counted = hit.start
                    outcome = record.judge(sighting, self._places)
                    if outcome is Outcome.SKIPPED and self._may_be_an_id(hit, data, named):
                        outcome = Doubt.WEAK
                    columns = self._columns(hit, data, start, end)
                    yield Judged(hit, outcome, self.line, columns, record.owner(hit, start, end))
        self.line += int(np.count_nonzero(np.frombuffer(data, np.uint8)[counted : window.high] == 10))

    def _columns(self, hit: Hit, data: bytes, start: int, end: int) -> list[str]:
        """In a CSV file that has a row of titles."""
        if self.line == 1 or not (self.header and self.header.has_titles) or end - start > 2 * LINE_REACH:
            return []
        return [
            f.name for f in self.header.fields(data, start, end) if f.start < hit.end and hit.start < f.end
        ]

    def _breaks(self, data: bytes) -> list[int]:
        """Where records end: with their line, or in a file that is one JSON array, with their element."""
        if self._is_array:
            return [found.start() for found in re.finditer(rb"\n|\}, ?\{", data)]
        ends: list[int] = np.flatnonzero(np.frombuffer(data, np.uint8) == 10).tolist()
        return ends

    def _fields(self, data: bytes, start: int, end: int) -> list[Field]:
        if not self._places.has_fields:
            return []
        header = self.header if end - start <= 2 * LINE_REACH else None
        return sorted(
            [*pairs(data, start, end), *(header.fields(data, start, end) if header else ())], key=_start
        )

    def _may_be_an_id(self, hit: Hit, data: bytes, named: Sequence[Field]) -> bool:
        """A value whose column is unknown, as in a dump, could be in one of the `id_fields`."""
        is_named = any(fills(data, field, hit.start, hit.end) for field in _around(named, hit))
        return self._places.has_fields and not is_named and is_delimited(data, hit.start, hit.end)
