"""In a worker: hands each batch of a store to the rules that are about it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from afterdelete.auditor.config import Store
from afterdelete.auditor.masking import Masker
from afterdelete.auditor.matching.folding import encode
from afterdelete.auditor.rules import searching
from afterdelete.auditor.rules.contents import Contents
from afterdelete.auditor.rules.entries import FILE, Forbidden
from afterdelete.auditor.rules.notebook import Notebook
from afterdelete.auditor.rules.readings import Checking, Reading, lists_tables
from afterdelete.auditor.rules.rows import place_of
from afterdelete.auditor.tally import Amount, Tally
from afterdelete.connectors import Batch, Depth, Gap, Location, Name, Reason, Stream, Table
from afterdelete.connectors.batches import Limit
from afterdelete.connectors.formats import limits, pg_dump
from afterdelete.connectors.formats.containers import parts_of_stream, parts_of_table
from afterdelete.connectors.formats.frames import Frame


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
        self._book = Notebook(self.checking, self.masker, self.reveal, lambda: self.tally)
        self._dated: Location | None = None

    def take(self, item: Batch | Gap | Limit) -> None:
        if isinstance(item, Gap):
            self._book.gap(item, [r for r in self._readings if self._is_hidden_by(r, item)])
        elif isinstance(item, Name) and item.location.is_path:
            self._file(item)
        elif isinstance(item, Table) and not item.salvage:
            self._table(item)
        elif isinstance(item, Stream):
            self._stream(item)
        self.pulse(0)

    def count(self, location: Location, amount: Amount) -> None:
        self.tally.read[place_of(location, "", self.masker)].add(amount)

    def columns(self, location: Location, aliases: Sequence[str], names: Sequence[str], depth: Depth) -> None:
        """A table without rows has nothing to judge."""

    def _frame(self, depth: Depth, stored: int = 0) -> Frame:
        return Frame(limits.Budget(lambda: self.pulse(0), stored), depth=depth)

    def _is_hidden_by(self, reading: Reading, gap: Gap) -> bool:
        location = gap.location
        if location.is_path and lists_tables(self.store) and reading.tables:
            return False
        if location.is_path and location.inner:  # Its tags or its metadata.
            has_tags = any(name.startswith(FILE) and name.count(".") > 1 for name in reading.fields)
            return reading.may_lie_in(location) and (has_tags or isinstance(reading.rule, Forbidden))
        if reading.is_of_files and gap.reason is Reason.ARCHIVED:
            return False
        # A Chroma tenant that cannot be listed is named like no collection.
        return (self.store.keys.kind == "chroma" and not location.is_path) or reading.may_lie_in(location)

    def _about(self, location: Location, depth: Depth, of_files: bool) -> list[Reading]:
        return [
            reading
            for reading in self._readings
            if reading.is_of_files == of_files
            and reading.takes_depth(depth)
            and reading.takes_path(location.place)
            if not lists_tables(self.store) or reading.takes_table([location.place])
        ]

    def _file(self, name: Name) -> None:
        location, self._dated = name.location, name.location if name.modified else None
        for reading in self._readings:
            self._book.of(reading).paths.update(reading.paths_for(location.place))
        if location.place.endswith("/"):  # A folder, or the empty object that stands for one.
            return
        own, inner = (self._about(location, name.depth, of_files) for of_files in (True, False))
        fields = {
            "path": location.place.removeprefix(own[0].prefix if own else "").lstrip("/"),
            **name.attributes,
        }
        fields |= {"modified": name.modified.isoformat()} if name.modified else {}
        table = Table(location, [FILE + key for key in fields], [[encode(v)] for v in fields.values()])
        if own and name.modified:
            self._book.records(table, own, name.depth)
            self.count(location, Amount(files=int(not inner)))
        wanting = [r for r in (*own, *inner) if isinstance(r.rule, Forbidden) and not r.tables]
        searching.table(self._book, table, self._frame(name.depth), wanting, "")

    def _table(self, table: Table) -> None:
        names, size = [table.location.place, *table.aliases], table.size
        if readings := self._book.naming([r for r in self._readings if r.takes_depth(table.depth)], names):
            self._book.records(table, readings, table.depth)
            if wanting := [r for r in readings if isinstance(r.rule, Forbidden)]:
                parts = parts_of_table(table, self._frame(table.depth, size))
                Contents(self._book, wanting, table.location, self.pulse).take(parts)
            self.count(table.location, Amount(rows=len(table), size=size))
        self.pulse(size)

    def _stream(self, stream: Stream) -> None:
        def stored() -> Iterator[bytes]:
            for chunk in stream.chunks:
                self.count(location, Amount(size=len(chunk)))
                self.pulse(len(chunk))
                yield chunk

        location = stream.location
        if self._dated != location:
            gap = Gap(location, Reason.UNSUPPORTED, "The store does not say when it was written.")
            self._book.gap(gap, self._about(location, stream.depth, of_files=True))
        if not (readings := self._about(location, stream.depth, of_files=False)):
            return
        path = location.place if location.is_path else ""
        frame = replace(self._frame(stream.depth), path=path)
        if stream.beside and pg_dump.DATA_FILE.fullmatch(path):
            frame = replace(frame, rows_reader=pg_dump.Directory(stream.beside("toc.dat")).reader_of(path))
        self.count(location, Amount(files=1))
        contents = Contents(self._book, readings, location, self.pulse, stream.depth)
        contents.take(parts_of_stream(location, self.decrypt(path, stored()) if path else stored(), frame))
        self.tally.files_read_in_part += contents.has_gap
        self.tally.files_with_gaps += contents.has_gap
