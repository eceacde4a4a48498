"""The hits of a table's batch: their rows, their columns and their outcomes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, pairwise

import numpy as np

from afterdelete.auditor.matching.characters import decode, encode
from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.matching.matcher import Hit, Matcher
from afterdelete.auditor.search.labels import name_part
from afterdelete.auditor.search.marks import Stretch
from afterdelete.auditor.search.records import Judged, Placed, RecordJudge
from afterdelete.auditor.search.repeats import Grid, HitColumns, Thinned, thinned, with_likeness_of_rows
from afterdelete.auditor.search.results import SHOWN_KEYS
from afterdelete.auditor.search.split_names import SplitNames
from afterdelete.auditor.search.status import Outcome
from afterdelete.connectors import Location, Table
from afterdelete.connectors.batches import CELL_SEPARATOR
from afterdelete.connectors.formats.records.places import Field, Place
from afterdelete.connectors.formats.records.reader import Span, places_in_row
from afterdelete.connectors.formats.records.tree import ENTITY, key_and_values
from afterdelete.connectors.patterns import regex

_GIVEN_NAME = regex(r"(?:first|given|fore)[ _-]?name|^first$|^fname$", re.IGNORECASE)
_FAMILY_NAME = regex(r"(?:last|family|sur)[ _-]?name|^last$|^lname$", re.IGNORECASE)
_MOST_ENTITIES = 100_000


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
    if order == sorted(order) or table.labels:
        return table
    return replace(table, names=[table.names[i] for i in order], columns=[table.columns[i] for i in order])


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


def stretches_at(table: Table, spans: Sequence[Span]) -> Iterator[list[Stretch]]:
    """For each span, its part of every cell that it touches."""
    starts, width = _cell_starts(table) if spans else np.zeros(0, np.int64), len(table.columns)
    for start, end in spans:
        first, last = (np.searchsorted(starts, [start, max(end - 1, start)], "right") - 1).tolist()
        own = []
        for cell in range(first, last + 1):
            text, at = table.columns[cell % width][cell // width], int(starts[cell])
            own.append(Stretch(table.names[cell % width], text, max(start - at, 0), min(end - at, len(text))))
        yield [stretch for stretch in own if stretch.matched]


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


@dataclass
class PartsSoFar:
    """Of tables of keys and values: by entity, the rows so far that may hold a part of a subject's name."""

    fields: dict[tuple[Location, tuple[bytes, ...]], list[Field]] = field(default_factory=dict)

    def add(self, location: Location, entity: tuple[bytes, ...], new: Field) -> list[Field]:
        if len(self.fields) > _MOST_ENTITIES:
            self.fields.clear()
        earlier = [one for one in self.fields.get((location, entity), ()) if one.path != new.path]
        self.fields[location, entity] = [*earlier, new]
        return self.fields[location, entity]


@dataclass
class Rows:
    table: Table
    judge: RecordJudge
    matcher: Matcher
    names: Callable[[], SplitNames]
    parts: PartsSoFar
    #: Rows that are like others need only be counted.
    may_thin: bool = False

    def __post_init__(self) -> None:
        self._width = len(self.table.columns)
        self._titles = [*(self.table.labels or self.table.names)][: self._width]

    @cached_property
    def _starts(self) -> Array:
        return np.append(_cell_starts(self.table), len(self.table.joined) + len(CELL_SEPARATOR))

    def _cell(self, at: int) -> int:
        return int(self._starts.searchsorted(at, "right")) - 1

    def _extents(self, offsets: Array) -> Array:
        edges = self._starts[:: self._width]
        rows = edges.searchsorted(offsets, "right")
        return np.column_stack([edges[rows - 1], edges[rows]])

    def judged(self, hits: Sequence[Hit], counts: Callable[[Hit], bool]) -> Iterator[Judged]:
        """`counts` decides on the names that are put together here."""
        table, data = self.table, self.table.joined
        titles = encode(" " + ": ".join([*self._titles, ""]))
        has_labels = any(map(self.matcher.may_have_labels, (titles, data)))
        looks = (
            has_labels
            and not (table.is_loose or (table.salvage and table.salvage.tokenizer))
            and self.names()
        )
        suspects = sorted({span for span, _ in self.names().suspects(data, self._extents)}) if looks else []
        if not (hits or looks):
            return
        hits, repeats = self._thinned(hits, suspects)
        placed = self.judge.placed(hits, suspects, self._places, self.names)
        placed = sorted([*placed, *(self._in_key_rows() if looks else ())], key=lambda pair: pair[0].start)
        kept = {
            *hits,
            *without_live_copies(table, [h for h in {h for h, _ in placed} - {*hits} if counts(h)]),
        }
        placed = [pair for pair in placed if pair[0] in kept]
        for (hit, place), (outcome, bearer) in zip(placed, self.judge.judged(placed, len(data)), strict=True):
            (row, first), last = (
                divmod(self._cell(hit.start), self._width),
                self._cell(hit.end - 1) % self._width,
            )
            columns = [*table.names[first : last + 1]]
            if place.last and place.last.path[:1] and (title := place.last.path[0]) in self._titles:
                columns.append(table.names[self._titles.index(title)])
            yield Judged(
                hit, outcome, row, list(dict.fromkeys(columns)), bearer, repeats=repeats.get(row, ())
            )

    def _thinned(self, hits: Sequence[Hit], suspects: Sequence[Span]) -> Thinned:
        """Also without those that leave their row. A name may span two columns, but not two rows."""
        if not hits:
            return Thinned(hits, {})
        each = HitColumns.of(hits)
        if not (is_in_one_row := each.ends <= self._extents(each.starts)[:, 1]).all():
            return self._thinned(list(compress(hits, is_in_one_row)), suspects)
        # In a table of keys and values, one cell names another.
        if not self.may_thin or len(hits) <= SHOWN_KEYS or key_and_values(self._titles):
            return Thinned(hits, {})
        grid = Grid(self.table.joined, self._starts, np.arange(len(self.table) + 1) * self._width)
        suspected = {self._cell(at) // self._width for at, _ in suspects}
        return thinned(with_likeness_of_rows(grid, each, self.judge.id_columns(self._titles), suspected))

    def _places(self, spans: Sequence[Span]) -> list[Place]:
        by_row = defaultdict(list)
        for span in spans:
            by_row[self._cell(span[0]) // self._width].append(span)
        places = []
        for row, own in by_row.items():
            starts = self._starts[row * self._width : (row + 1) * self._width + 1].tolist()
            cells = [(start, end - len(CELL_SEPARATOR)) for start, end in pairwise(starts)]
            places += places_in_row(self.table.joined, self._titles, cells, own, self.judge.knows)
        return places

    def _in_key_rows(self) -> Iterator[Placed]:
        """Names whose parts are rows of their own. Each is reported in the row that completes it."""
        if not (found := key_and_values(self._titles)):
            return
        table, (key, values), names = self.table, found, self.names()
        labels = {cell for cell in set(table.columns[key]) if len(cell) < 100 and name_part(decode(cell))}
        entities = [
            column
            for title, column in zip(self._titles, table.columns, strict=False)
            if ENTITY.fullmatch(title) and not (len(column) > 2 and len(set(column)) == len(column))
        ]
        for row in (row for row, cell in enumerate(table.columns[key]) if cell in labels):
            for column in values:
                text = decode(table.columns[column][row])
                new = Field((self._titles[column], decode(table.columns[key][row])), text)
                if names.ends_in(text) or not entities:
                    fields = self.parts.add(table.location, tuple(own[row] for own in entities), new)
                    for identifier, match, _ in names.among(fields, new):
                        start = int(self._starts[row * self._width + column])
                        span = start, start + len(table.columns[column][row])
                        yield Hit(identifier, *span, match), self._places([span])[0]
