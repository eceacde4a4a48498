"""The rules' scanner: hands each batch of a store to the rules that are about it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from afterdelete.auditor.config.file import Store
from afterdelete.auditor.engine.scanner import Brief, Pulse, Scanner
from afterdelete.auditor.engine.tally import Amount
from afterdelete.auditor.matching.characters import encode
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.rules import forbidden_records
from afterdelete.auditor.rules.contents import BatchContents
from afterdelete.auditor.rules.forbidden import forbidden_in
from afterdelete.auditor.rules.kinds import FILE, Forbidden
from afterdelete.auditor.rules.notebook import Notebook
from afterdelete.auditor.rules.readings import Checklist, Reading, RuleScope, lists_tables
from afterdelete.connectors import (
    Depth,
    Gap,
    Limit,
    Location,
    Name,
    Planned,
    Reach,
    Reason,
    Stream,
    Table,
    Unit,
)
from afterdelete.connectors.formats.containers import parts_of_table
from afterdelete.connectors.scope import Scope


@dataclass(frozen=True)
class RuleBrief(Checklist, Brief):
    """Without readings, the stores are only listed."""

    rows_only: ClassVar[bool] = True

    def masker(self, secrets: Iterable[str]) -> Masker:
        return Masker(Matcher(self.controls), secrets, forbidden_in)

    def scanner(self, store: Store, masker: Masker, pulse: Pulse, reveal: bool) -> Scanner:
        return RuleScanner(store, masker, pulse, reveal, self)

    @property
    def lists_only(self) -> bool:
        return not self.readings

    def narrowed(self, planned: Iterable[Planned], store: Store) -> Iterator[Planned]:
        """Without the logs and remnants that an engine keeps by itself."""
        below = store.connector.engine_depths_of(store.options)
        for item in planned:
            if isinstance(item, Reach) and below:
                yield Reach([depth for depth in item.depths if depth not in below])
            elif not (isinstance(item, Unit) and item.is_auxiliary and Depth.HISTORY in below):
                yield item

    def scope_for(self, store: Store) -> Scope:
        return RuleScope(store, self.of(store.name) if self.readings else None)


@dataclass
class RuleScanner(Scanner):
    checklist: Checklist

    def __post_init__(self) -> None:
        super().__post_init__()
        self._readings = self.checklist.of(self.store.name)
        self._book = Notebook(self.checklist, self.masker, self.reveal, lambda: self.tally)
        self._dated: Location | None = None

    def take_gap(self, gap: Gap) -> None:
        self._book.gap(gap, [r for r in self._readings if self._is_hidden_by(r, gap)])

    def take_limit(self, limit: Limit) -> None:
        """A store's limits are about what a search can find there."""

    def _is_hidden_by(self, reading: Reading, gap: Gap) -> bool:
        location = gap.location
        if location.is_path and lists_tables(self.store) and reading.tables:
            return False
        if location.is_path and location.inner:  # Its tags or its metadata.
            has_tags = any(name.startswith(FILE) and name.count(".") > 1 for name in reading.fields)
            return reading.may_lie_in(location) and (has_tags or isinstance(reading.rule, Forbidden))
        if reading.is_of_files and gap.reason is Reason.ARCHIVED:
            return False
        # A database that cannot be listed is named like none of its tables.
        may_be_a_database = self.store.connector.traits.has_databases and not location.is_path
        return may_be_a_database or reading.may_lie_in(location)

    def _about(self, location: Location, depth: Depth, of_files: bool) -> list[Reading]:
        return [
            reading
            for reading in self._readings
            if reading.is_of_files == of_files
            and reading.takes_depth(depth)
            and reading.takes_path(location.place)
            if not lists_tables(self.store) or reading.takes_table([location.place])
        ]

    def take_name(self, name: Name) -> None:
        if not name.location.is_path:
            return
        location, self._dated = name.location, name.location if name.modified else None
        for reading in self._readings:
            self._book.of(reading).paths.update(reading.paths_for(location.place))
        if location.place.endswith("/"):  # A folder, or the empty object that stands for one.
            return
        own, inner = (self._about(location, name.depth, of_files) for of_files in (True, False))
        fields = {"path": location.place.removeprefix(own[0].prefix if own else "").lstrip("/")}
        fields |= {f"attribute {k}" if k == "path" else k: text for k, text in name.attributes.items()}
        fields |= {"modified": name.modified.isoformat()} if name.modified else {}
        table = Table(location, [FILE + key for key in fields], [[encode(v)] for v in fields.values()])
        if own and name.modified:
            self._book.records(table, own, name.depth)
            self.count(location, Amount(files=int(not inner)))
        wanting = [r for r in (*own, *inner) if isinstance(r.rule, Forbidden) and not r.tables]
        forbidden_records.table(self._book, table, self.frame(name.depth), wanting, "")

    def take_table(self, table: Table) -> None:
        if table.salvage:
            return
        names, size = [table.location.place, *table.aliases], table.size
        if readings := self._book.naming([r for r in self._readings if r.takes_depth(table.depth)], names):
            self._book.records(table, readings, table.depth)
            if wanting := [r for r in readings if isinstance(r.rule, Forbidden)]:
                parts = parts_of_table(table, self.frame(table.depth, size))
                BatchContents(self._book, wanting, table.location, self.pulse).take(parts)
            self.count(table.location, Amount(rows=len(table), size=size))
        self.pulse(size)

    def take_stream(self, stream: Stream) -> None:
        location = stream.location
        if self._dated != location:
            gap = Gap(location, Reason.UNSUPPORTED, "The store does not say when it was written.")
            self._book.gap(gap, self._about(location, stream.depth, of_files=True))
        if not (readings := self._about(location, stream.depth, of_files=False)):
            return
        contents = BatchContents(self._book, readings, location, self.pulse, stream.depth)
        contents.take(self.parts_of(stream))
        self.tally.files_read_in_part += contents.has_gap
        self.tally.files_with_gaps += contents.has_gap
