"""The snapshot's scanner: finds the records of a batch that it leads to, and says what it sees of each."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import ClassVar

from afterdelete.auditor.config.file import Store
from afterdelete.auditor.engine.scanner import Pulse, Scanner
from afterdelete.auditor.engine.windows import Window
from afterdelete.auditor.matching.identifiers import Identifier, Kind, Origin
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.matcher import Hit, Matcher
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.auditor.search.field_roles import is_people_table
from afterdelete.auditor.search.marks import document_in, fields_at, in_line
from afterdelete.auditor.search.recorder import Spot
from afterdelete.auditor.search.records import Judged
from afterdelete.auditor.search.results import Tie
from afterdelete.auditor.search.rows import cells_at, stretches_at
from afterdelete.auditor.search.scanner import IdentifierScanner, SearchBrief
from afterdelete.auditor.search.status import Outcome
from afterdelete.auditor.search.texts import Text
from afterdelete.auditor.snapshots import fields
from afterdelete.auditor.snapshots.index import FRAMEWORK, SnapshotIndex, Use
from afterdelete.auditor.snapshots.leads import Lead, Leads
from afterdelete.auditor.snapshots.learning.holders import Holders, needs_its_record
from afterdelete.auditor.snapshots.named_tables import NamedTable
from afterdelete.auditor.snapshots.own_files import OwnFiles
from afterdelete.auditor.snapshots.ownership import Owner
from afterdelete.auditor.snapshots.passages import WordRuns
from afterdelete.auditor.snapshots.person_keys import PersonKeys
from afterdelete.auditor.snapshots.sightings import Clue, Item, Sighting, Traces
from afterdelete.auditor.snapshots.vector_records import VectorRecords
from afterdelete.connectors import Depth, Location, Stream, Table, frameworks
from afterdelete.connectors.batches import CELL_SEPARATOR
from afterdelete.connectors.formats.frames import Cell, Frame
from afterdelete.connectors.formats.parts import Plain
from afterdelete.connectors.formats.records.delimited import line_start
from afterdelete.connectors.formats.records.places import Place, Record
from afterdelete.connectors.formats.records.stretches import line_end
from afterdelete.connectors.formats.vector_files import is_vector_file

Span = tuple[int, int, list[Item]]
_PARTS_OF_TRACES = (Traces, Sighting, Clue, Item, Tie, Owner)
#: Of a line, or of an object in it.
_FIRST_WORD = re.compile(rb"(?:^|\{)[^\w\x80-\xff\n{]*+([\w\x80-\xff]+)", re.MULTILINE)
_LONGEST_LINE = 1 << 16
_BREAK = re.compile(rb"\n|" + CELL_SEPARATOR)


@dataclass(repr=False, kw_only=True)
class SnapshotBrief(SearchBrief):
    index: SnapshotIndex

    result_parts: ClassVar[Sequence[type]] = (*SearchBrief.result_parts, *_PARTS_OF_TRACES)

    def masker(self, secrets: Iterable[str]) -> Masker:
        matcher = Matcher(self.identifiers, self.phone_region, self.index.keys())
        return Masker(matcher, secrets, self.index.passages_in)

    def scanner(self, store: Store, masker: Masker, pulse: Pulse, reveal: bool) -> Scanner:
        return Tracer(store, masker, pulse, reveal, self, self.index)

    def sought(self) -> Sequence[str]:
        known = {
            n: own.model_dump_json(exclude={"taken_at", "expires"}) for n, own in self.index.snapshots.items()
        }
        return [identifiers + known.get(n, "") for n, identifiers in enumerate(super().sought())]

    def obstacle_to_cluster(self) -> str | None:
        return "[paraphrases]" if self.index.resemblance else None


@dataclass
class Tracer(IdentifierScanner):
    """It extends the search for identifiers, so that a snapshot's keys share the one pass over the bytes."""

    index: SnapshotIndex

    judges_each: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.leads = Leads(self.index, self.recorder, self.places, self.store.keys.common)
        self._holders, self._person_keys = Holders(self.leads), PersonKeys(self.index, self.places)
        self._vector_records = VectorRecords(self.index, self.store.name, self.masker)
        self._own_files = OwnFiles(self.leads, self.store.name, lambda: self.tally.of(Traces))

    def frame(self, depth: Depth, stored: int = 0, cell: Cell | None = None, path: str = "") -> Frame:
        frame = super().frame(depth, stored, cell, path)
        return frame._replace(watch=self._own_files.watched) if self._own_files else frame

    @property
    def longest(self) -> int:
        return max(super().longest, self.index.vectors.longest)

    def take_stream(self, stream: Stream) -> None:
        if self.index.asked is None or not stream.beside or stream.piece:
            super().take_stream(stream)
            return
        heads: list[bytes] = []

        def chunks() -> Iterator[bytes]:
            for chunk in stream.chunks:
                heads.extend([] if heads else [chunk[:256]])
                yield chunk

        super().take_stream(replace(stream, chunks=chunks()))
        if heads and is_vector_file(heads[0]):
            self._vector_records.add(traces := Traces(), stream, heads[0])
            self.tally.of(Traces).add(traces)

    def reconsidered(self, judged: Judged, location: Location, frame: Frame, table: Table | None) -> Judged:
        if not needs_its_record(judged) or judged.outcome in (Outcome.SKIPPED, Outcome.COVERED):
            return judged
        place, read = self._table_of(location, frame, table), partial(_record_of, judged, frame, table)
        judged = self._holders.reconsidered(self.tally.of(Traces), judged, place, read)
        return (
            judged._replace(outcome=Outcome.COVERED)
            if judged.hit.identifier.origin is Origin.PROBED
            else judged
        )

    def is_someone_else(self, judged: Judged, location: Location, frame: Frame, table: Table | None) -> bool:
        """The snapshot knows the subject's id, if it found their own row."""
        request = judged.hit.identifier.request
        snapshot = self.index.snapshots.get(request)
        if not (snapshot and any(is_people_table(anchor.home.table) for anchor in snapshot.anchors)):
            return super().is_someone_else(judged, location, frame, table)
        claims = self.leads.claims(_record_of(judged, frame, table), self._table_of(location, frame, table))
        return self.index.circles[request].owner_of(claims) is Owner.OTHER

    def _table_of(self, location: Location, frame: Frame, table: Table | None) -> NamedTable:
        if table:
            return NamedTable.of_table(table, frame, self.store, self.index.digester)
        return NamedTable.of_text(location, frame)

    def after_rows(
        self, table: Table, data: bytes, frame: Frame, keys: Sequence[Hit], judged: Sequence[Judged]
    ) -> None:
        traces, found = Traces(), defaultdict[int, Lead](Lead)
        if table.salvage and table.salvage.may_be_foreign:
            return
        place = NamedTable.of_table(table, frame, self.store, self.index.digester)
        is_own = bool(place.database) or not (table.location.is_path or frame.cell)
        self._count_values(traces, table, place)
        if not table.columns:
            self.tally.of(Traces).add(traces)
            return

        def repeats_live(row: int, column: str, start: int = 0, end: int = 0) -> bool:
            return bool(table.salvage) and frame.in_row(table, row, start, end, column).repeats_live()

        spans = list(self._spans(data, keys))
        stretches = stretches_at(table, [span[:2] for span in spans] if self.reveal else [])
        for (start, end, items), (row, column, at) in zip(
            spans, cells_at(table, [s[0] for s in spans]), strict=True
        ):
            own_stretches = next(stretches, ())
            if not repeats_live(row, column, at, at + end - start):
                found[row].items[column] += items
                for request, tie in {(item.request, item.tie) for item in items}:
                    found[row].stretches[request, tie, column] += own_stretches
        vectors = cache(table.vectors or list)
        for column, cells in self._vector_cells(table, vectors):
            for row, item in self.index.vectors.in_cells(cells):
                if not repeats_live(row, column):
                    found[row].items[column].append(item)
        for row, column, use, is_exact in self._uses(table, place):
            if not repeats_live(row, column):
                found[row].uses.append((column, use, is_exact and is_own))
        for row, column, item in self._resembling(table, place):
            found[row].items[column].append(item)
        for row, column, use in self._person_keys.in_rows(table, data, place) if self._person_keys else ():
            if not repeats_live(row, column):
                found[row].mentions.append((column, use))
        for own in (own for own in judged if own.outcome is Outcome.FAIL):
            found[own.record].identifiers.update([own.hit.identifier] * _is_certain(own))
            found[own.record].named_columns.update(map(str.lower, own.columns))
        for own in (own for own in judged if own.outcome is Doubt.UNDECLARED and own.record in found):
            found[own.record].undeclared_columns.update(map(str.lower, own.columns))
        for row, lead in found.items():
            key = table.keys[row] if table.keys else None
            spot = Spot(table.location, frame, table.aliases, key, row=row)
            self.leads.follow(
                traces, lead, place, spot, partial(fields.of_row, table, row), partial(_at, vectors, row)
            )
        self.tally.of(Traces).add(traces)

    def after_window(
        self,
        plain_bytes: Plain,
        window: Window,
        frame: Frame,
        keys: Sequence[Hit],
        judged: Sequence[Judged],
        text: Text,
    ) -> None:
        traces, data, location = Traces(), window.data, plain_bytes.location
        place = NamedTable.of_text(location, frame)
        marks: list[tuple[int, int, Item | Identifier | Use | None]] = [
            *(self._person_keys.in_text(data, text.titles, place) if self._person_keys else ()),
            *((start, end, item) for start, end, items in self._spans(data, keys) for item in items),
            *((j.hit.start, j.hit.end, j.hit.identifier) for j in judged if _is_certain(j)),
            *self._resembling_records(window, text, place),
            *((start, end, None) for start, end in self._watched_values(data, place)),
        ]
        marks = sorted((mark for mark in marks if window.low <= mark[0] < window.high), key=lambda m: m[:2])
        records: dict[Record, tuple[int, fields.Fields, Lead, Place]] = {}
        for (at, end, mark), found in zip(marks, text.places([mark[:2] for mark in marks]), strict=True):
            if (row := found.record.row) not in records:
                own = fields.of_place(found, _line_at(data, at))
                tables = [*place.names, *row.path]
                mentions = [("", use) for _, use in self._person_keys.in_fields(own, tables, place.table)]
                records[row] = at, own, Lead(uses=list(self._uses_in(own, place)), mentions=mentions), found
            if self.reveal:
                records[row][2].note(mark, in_line(window, at, end))
            if isinstance(mark, Use):
                records[row][2].mentions.append(("", mark))
            elif isinstance(mark, Item):
                records[row][2].items[""].append(mark)
            elif mark:
                records[row][2].identifiers.add(mark)
        line, counted = text.line, window.low
        for at, own, lead, found in records.values():
            line, counted = line + data.count(b"\n", counted, at), at
            spot = Spot(location, frame, frame.aliases, line=line, shows_line=plain_bytes.has_lines)
            if self.reveal:
                spot = spot._replace(fields=fields_at(found), document=document_in(window))
            self.leads.follow(traces, lead, place, spot, lambda own=own: own)  # type: ignore[misc]
        self.tally.of(Traces).add(traces)

    def _spans(self, data: bytes, keys: Sequence[Hit]) -> Iterator[Span]:
        index = self.index
        for hit in keys:
            if hit.identifier.key is not None and not hit.match.is_lookalike and not hit.match.doubt:
                yield hit.start, hit.end, [index.key_item(hit.identifier.request, hit.identifier.key)]
        yield from self._passages(data)
        if index.vectors:
            yield from ((start, end, [item]) for start, end, item in index.vectors.in_buffer(data))

    def _passages(self, data: bytes) -> list[Span]:
        """Runs that follow each other in one line or cell are one span."""
        (sieve, items), spans, last = self.index.passages, list[Span](), -2
        if sieve and (chosen := (runs := WordRuns(data, self.index.digester)).among(sieve)):
            for run, (start, end) in zip(chosen, runs.spans(chosen), strict=True):
                known = items.get(runs.digest(run), ())
                if not (own := [item for item in known if item not in self.leads.shared]):
                    continue
                if run == last + 1 and not _BREAK.search(data, spans[-1][0], start):
                    start, _, earlier = spans.pop()
                    earlier += own
                    own = earlier
                spans.append((start, end, own))
                last = run
        return spans

    def _vector_cells(
        self, table: Table, vectors: Callable[[], Sequence[bytes]]
    ) -> Iterator[tuple[str, Sequence[bytes]]]:
        if self.index.vectors:
            yield "vector", vectors()
            yield from zip(table.names, table.columns, strict=False)

    def _uses(self, table: Table, place: NamedTable) -> Iterator[tuple[int, str, Use, bool]]:
        """Each row with a watched key, and whether this is the very table and not one of the same name."""
        if not self.index.columns or (table.salvage and table.salvage.undecoded):
            return
        by_name = dict(zip(map(str.lower, table.names), table.columns, strict=False))
        layout = frameworks.layout_of(table) if FRAMEWORK in self.index.columns else None
        for name in {place.table, "", *([FRAMEWORK] if layout else [])}:
            for columns, values in self.index.columns.get(name, ()):
                wanted = (layout.thread,) if layout and name == FRAMEWORK else columns.names
                if not by_name.keys() >= set(wanted):
                    continue
                cells = list(zip(*(by_name[column] for column in wanted), strict=True))
                is_exact = place.has(columns, self.store)
                for row in (
                    (row for row, value in enumerate(cells) if value in values)
                    if not values.keys().isdisjoint(cells)
                    else ()
                ):
                    yield from ((row, wanted[0], use, is_exact) for use in values[cells[row]])

    def _resembling(self, table: Table, place: NamedTable) -> Iterator[tuple[int, str, Item]]:
        if self.index.resemblance and not table.salvage:
            rows = ((row, fields.of_row(table, row)) for row in range(len(table)))
            yield from self.index.resemblance.among(self.leads.unclaimed(rows, place), self._beat)

    def _resembling_records(
        self, window: Window, text: Text, place: NamedTable
    ) -> Iterator[tuple[int, int, Item]]:
        if not self.index.resemblance:
            return
        spans = [
            word.span(1)
            for word in _FIRST_WORD.finditer(window.data)
            if window.low <= word.start(1) < window.high
        ]
        firsts = {
            found.record.row: (at, found) for (at, _), found in zip(spans, text.places(spans), strict=True)
        }
        records = ((at, fields.of_place(found, _line_at(window.data, at))) for at, found in firsts.values())
        among = self.index.resemblance.among(self.leads.unclaimed(records, place), self._beat)
        yield from ((at, at + 1, item) for at, _, item in among)

    def _watched_values(self, data: bytes, place: NamedTable) -> Iterator[tuple[int, int]]:
        """In the export of a table that the snapshot knows: where a row may have one of its keys."""
        if values := place.table in self.index.columns and place.table and self.index.values_in(place.table):
            yield from values.whole_words(data)

    def _uses_in(self, own: fields.Fields, place: NamedTable) -> Iterator[tuple[str, Use, bool]]:
        row = Table(place.location, [name for name, _ in own.own], [[cell] for _, cell in own.own])
        for _, column, use, _ in self._uses(row, place) if place.table and not own.is_loose else ():
            yield column, use, False

    def _beat(self) -> None:
        self.pulse(0)

    def _count_values(self, traces: Traces, table: Table, place: NamedTable) -> None:
        if self.index.asked is None or not place.is_current:
            return
        own, asked = (place.database, place.own_name), self.index.asked.get(place.own_name, {})
        traces.foreign_keys.update([(*own, tuple(table.foreign_keys))] if table.foreign_keys else ())
        traces.values[*own, "", b""] += len(table)
        for name, cells in zip(map(str.lower, table.names), table.columns, strict=False):
            traces.columns_seen.add((*own, name))
            if wanted := asked.get(name):
                counted = Counter(filter(wanted.__contains__, cells))
                traces.values.update({(*own, name, cell): count for cell, count in counted.items()})


def _record_of(judged: Judged, frame: Frame, table: Table | None) -> fields.Fields:
    if judged.place:
        return fields.with_outer_row(fields.of_place(judged.place, b""), frame)
    assert table is not None
    return fields.with_outer_row(fields.of_row(table, judged.record), frame)


def _line_at(data: bytes, at: int) -> bytes:
    return data[max(line_start(data, at), at - _LONGEST_LINE) : min(line_end(data, at), at + _LONGEST_LINE)]


def _at(vectors: Callable[[], Sequence[bytes]], row: int) -> bytes:
    return vectors()[row] if vectors() else b""


def _is_certain(judged: Judged) -> bool:
    """An IP or postal address fails only in a record that something else shows to be theirs."""
    hit = judged.hit
    return (
        judged.outcome is Outcome.FAIL
        and not (hit.match.touch or judged.bearer.is_stray)
        and hit.identifier.kind not in (Kind.IP, Kind.ADDRESS)
    )
