"""In a worker: hands each batch of a store to the rules that are about it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from afterdelete.auditor.config import Store
from afterdelete.auditor.masking import Masker
from afterdelete.auditor.matching.folding import encode
from afterdelete.auditor.recording import grouped
from afterdelete.auditor.rules.entries import FILE, Forbidden
from afterdelete.auditor.rules.observed import Observed
from afterdelete.auditor.rules.observing import observe
from afterdelete.auditor.rules.readings import Checking, Reading, lists_tables
from afterdelete.auditor.rules.rows import Rows, close_name, place_of
from afterdelete.auditor.rules.searching import Search
from afterdelete.auditor.rules.text_records import tables_in, without_records
from afterdelete.auditor.tally import Amount, Tally
from afterdelete.connectors import Batch, Depth, Gap, Location, Name, Reason, Stream, Table, Unreadable
from afterdelete.connectors.batches import Limit
from afterdelete.connectors.formats import limits, pg_dump
from afterdelete.connectors.formats.frames import Cell, Frame
from afterdelete.connectors.formats.opening import Part, parts_of_stream, parts_of_table
from afterdelete.connectors.formats.parts import Plain, ended


@dataclass
class Examiner:
    """Stands where a scan has its `Inspector`."""

    checking: Checking
    store: Store
    masker: Masker
    pulse: Callable[[int], None]
    reveal: bool
    decrypt: Callable[[str, Iterable[bytes]], Iterable[bytes]]

    def __post_init__(self) -> None:
        self.tally, self._readings = Tally(), self.checking.of(self.store.name)
        self._search = Search(self._observed, self.masker, self.reveal)
        self._dated: Location | None = None

    def take(self, item: Batch | Gap | Limit) -> None:
        if isinstance(item, Gap):
            self._gap(item, [r for r in self._readings if self._is_hidden_by(r, item)])
        elif isinstance(item, Name):
            self._file(item)
        elif isinstance(item, Table):
            self._stored_table(item)
        elif isinstance(item, Stream):
            self._stream(item)
        self.pulse(0)

    def count(self, location: Location, amount: Amount) -> None:
        self.tally.read[place_of(location, "", self.masker)].add(amount)

    def columns(self, location: Location, aliases: Sequence[str], names: Sequence[str], depth: Depth) -> None:
        """A table without rows has nothing to judge."""

    def _observed(self, reading: Reading) -> Observed:
        """Looked up for each use, since a pulse may have sent the tally off."""
        return self.tally.observed.setdefault(reading.side, Observed())

    def _frame(self, depth: Depth, stored: int = 0) -> Frame:
        return Frame(limits.Budget(lambda: self.pulse(0), stored), depth=depth)

    def _is_hidden_by(self, reading: Reading, gap: Gap) -> bool:
        location = gap.location
        if location.is_path and lists_tables(self.store) and reading.tables:
            return False
        if location.is_path and location.inner:  # Its tags or its metadata.
            return reading.may_lie_in(location) and any(
                name.startswith(FILE) and name.count(".") > 1 for name in reading.fields
            )
        if reading.is_of_files and gap.reason is Reason.ARCHIVED:
            return False
        is_of_tenant = gap.reason is not Reason.UNSUPPORTED and self.store.keys.kind == "chroma"
        return is_of_tenant or reading.may_lie_in(location)

    def _gap(self, gap: Gap, readings: Sequence[Reading], cell: Cell | None = None) -> None:
        location = cell.location if cell and not gap.location.is_path else gap.location
        place = self.masker.location(grouped(location))
        detail, fix = self.masker.prose(gap.detail), self.masker.prose(gap.fix)
        for reading in readings:
            self._observed(reading).gap(place, gap.reason, detail, fix)
        if readings and (not location.place or location.place.endswith("/")):
            self.tally.has_gap_of_unknown_size = True
        elif readings and not location.is_path:
            self.tally.tables_with_gaps.add(place_of(location, "", self.masker))

    def _of_files(self, location: Location, depth: Depth) -> list[Reading]:
        return [
            r
            for r in self._readings
            if r.is_of_files and r.takes_path(location.place) and r.takes_depth(depth)
        ]

    def _file(self, name: Name) -> None:
        if not (name.modified and (readings := self._of_files(name.location, name.depth))):
            return
        self._dated = name.location
        fields = {"path": name.location.place.removeprefix(readings[0].prefix).lstrip("/")}
        fields |= {"modified": name.modified.isoformat(), **name.attributes}
        table = Table(name.location, [FILE + key for key in fields], [[encode(v)] for v in fields.values()])
        self._records(table, readings, name.depth, "")
        if not self._opening(name.location, name.depth):
            self.count(name.location, Amount(files=1))

    def _stored_table(self, table: Table) -> None:
        names, size = [table.location.place, *table.aliases], table.size
        if not table.salvage and (
            readings := [r for r in self._readings if r.takes_depth(table.depth) and self._names(r, names)]
        ):
            self._records(table, readings, table.depth, "")
            if searching := [r for r in readings if isinstance(r.rule, Forbidden)]:
                self._parts(table.location, parts_of_table(table, self._frame(table.depth, size)), searching)
            self.count(table.location, Amount(rows=len(table), size=size))
        self.pulse(size)

    def _opening(self, location: Location, depth: Depth) -> list[Reading]:
        return [
            reading
            for reading in self._readings
            if reading.takes_depth(depth) and not reading.is_of_files and reading.takes_path(location.place)
            if not lists_tables(self.store) or reading.takes_table([location.place])
        ]

    def _stream(self, stream: Stream) -> None:
        def stored() -> Iterator[bytes]:
            for chunk in stream.chunks:
                self.count(location, Amount(size=len(chunk)))
                self.pulse(len(chunk))
                yield chunk

        location = stream.location
        if undated := [r for r in self._of_files(location, stream.depth) if self._dated != location]:
            self._gap(
                Gap(location, Reason.UNSUPPORTED, "The store does not say when it was written."), undated
            )
        if not (readings := self._opening(location, stream.depth)):
            return
        path = location.place if location.is_path else ""
        frame = replace(self._frame(stream.depth), path=path)
        if stream.beside and pg_dump.DATA_FILE.fullmatch(path):
            frame = replace(frame, rows_reader=pg_dump.Directory(stream.beside("toc.dat")).reader_of(path))
        self.count(location, Amount(files=1))
        chunks = self.decrypt(path, stored()) if path else stored()
        has_gap = self._parts(location, parts_of_stream(location, chunks, frame), readings, stream.depth)
        self.tally.files_read_in_part += has_gap
        self.tally.files_with_gaps += has_gap

    def _parts(
        self, location: Location, parts: Iterator[Part], readings: list[Reading], depth: Depth | None = None
    ) -> bool:
        """Whether there was a gap. `depth` is that of the file in which they lie, if they do."""
        has_gap = has_prose = has_table = False
        try:
            with ended(parts):
                for part, frame in parts:
                    # What is deeper than its file is an engine's log or dead space.
                    if not (frame.is_scrap or frame.depth != (depth or frame.depth)):
                        has_gap |= self._part(part, frame, readings, is_in_file=depth is not None)
                    has_prose |= isinstance(part, Plain) and not part.has_lines
                    has_table |= isinstance(part, Table)
                    self.pulse(0)
        except Unreadable as error:
            if error.retry:
                raise
            self._gap(error.at(location), readings)
            return True
        if has_prose and not has_table:  # A document. Around a table, such text is a dump's statements.
            self._gap(
                without_records(location),
                [r for r in readings if not (r.tables or isinstance(r.rule, Forbidden))],
            )
        return has_gap

    def _part(self, part: object, frame: Frame, readings: list[Reading], is_in_file: bool) -> bool:
        if frame.cell:  # To any other rule, a cell is one value.
            readings = [r for r in readings if isinstance(r.rule, Forbidden)]
        if isinstance(part, Gap):
            readings = [r for r in readings if self._search.takes_cell(r, frame.cell)]
            self._gap(part, readings, frame.cell)
            return bool(readings)
        if not isinstance(part, Table | Plain) or (isinstance(part, Table) and part.salvage):
            return False
        own = frame.cell.aliases if frame.cell else part.aliases if isinstance(part, Table) else ()
        if is_in_file:
            readings = [r for r in readings if self._names(r, own or frame.aliases)]
        label = own[0] if own and is_in_file else ""
        searching = [r for r in readings if isinstance(r.rule, Forbidden)]
        if isinstance(part, Table):
            if is_in_file and not (frame.cell or part.is_loose):
                self._records(part, readings, frame.depth, label)
            self._search.table(part, frame, searching, label)
            return False
        chunks = self._search.passing(part, frame, searching, label)
        judging = [r for r in readings if r not in searching] if part.has_lines else []
        has_gap = False
        for item in tables_in(part.location, chunks) if judging else ():
            if isinstance(item, Gap):
                self._gap(item, judging)
                has_gap = True
            else:
                self._records(item, judging, frame.depth, "")
        for _ in chunks:
            self.pulse(0)
        return has_gap

    def _names(self, reading: Reading, names: Sequence[str]) -> bool:
        """Whether the rule names this table. If it nearly does, an error may have to say so."""
        observed = self._observed(reading)
        observed.tables.update(patterns := reading.patterns_for(names))
        for pattern in () if patterns else reading.tables:
            if close := close_name(pattern, names):
                observed.near.add((pattern, self.masker.name(close)))
        return bool(patterns) or not reading.tables

    def _records(self, table: Table, readings: Sequence[Reading], depth: Depth, label: str) -> None:
        place = place_of(table.location, label, self.masker)
        for reading in readings:
            rest = self.checking, self._observed(reading), self.masker, self.reveal, place, depth
            observe(Rows(table, reading, *rest))
