"""In a worker: hands the rules what one file, or one batch's cells, unfold to."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from afterdelete.auditor.engine.scanner import each_part
from afterdelete.auditor.matching.characters import decode
from afterdelete.auditor.rules import forbidden_records, text_records
from afterdelete.auditor.rules.kinds import Forbidden
from afterdelete.auditor.rules.notebook import Notebook
from afterdelete.auditor.rules.readings import Reading
from afterdelete.connectors import Depth, Gap, Limit, Location, Reason, Table
from afterdelete.connectors.formats.containers import Part
from afterdelete.connectors.formats.frames import Frame
from afterdelete.connectors.formats.parts import Plain
from afterdelete.connectors.formats.records.exports import layout_of

#: Rows that the dump's reader has passed on as text, since it does not know their columns.
_INSERT = re.compile(rb"(?im)^(?:INSERT|REPLACE)[A-Z ]{1,30}INTO ([^\s(]{1,300})[^;]{0,2000}?VALUES\s*\(")
_OF_A_WORKBOOK = re.compile(
    r"(?:xl|docProps|_rels|META-INF)/.*|(?:\[Content_Types\]|content|styles|meta|settings)\.xml|mimetype"
)


def _are_searching(readings: Sequence[Reading], wanted: bool = True) -> list[Reading]:
    return [reading for reading in readings if isinstance(reading.rule, Forbidden) == wanted]


@dataclass
class BatchContents:
    book: Notebook
    readings: Sequence[Reading]
    location: Location
    pulse: Callable[[int], None]
    #: Of the file. None for a store's own table, whose rows the rules have had.
    depth: Depth | None = None
    has_gap: bool = False
    #: By member: the rules that found text there and no record, and those members that gave a table.
    _unanswered: dict[str, list[Reading]] = field(default_factory=dict)
    _with_tables: set[str] = field(default_factory=set)

    def take(self, parts: Iterator[Part]) -> None:
        if gap := each_part(self.location, parts, self._unwrapped):
            self._gap(gap, self.readings)
        for member, readings in self._unanswered.items():
            # Around a table, text is a dump's statements or a workbook's markup.
            if member not in self._with_tables and not (
                self._with_tables and _OF_A_WORKBOOK.fullmatch(member)
            ):
                self._gap(text_records.without_records(self.location), readings)

    def _unwrapped(self, unwrapped: Part) -> None:
        part, frame = unwrapped
        # What is deeper than its file is an engine's log or dead space.
        if not frame.is_scrap and self.depth in (None, frame.depth):
            self._part(part, frame)
        self.pulse(0)

    def _gap(self, gap: Gap, readings: Sequence[Reading], frame: Frame | None = None) -> None:
        self.has_gap |= self.book.gap(gap, readings, frame.cell if frame else None)

    def _part(self, part: object, frame: Frame) -> None:
        # To any other rule, a cell is one value.
        readings = (
            forbidden_records.of_cell(_are_searching(self.readings), frame.cell)
            if frame.cell
            else self.readings
        )
        if isinstance(part, Gap):
            self._gap(part, readings, frame)
        if isinstance(part, Limit):
            self.book.tally().pictures += part.pictures
        if not isinstance(part, Table | Plain) or (isinstance(part, Table) and part.salvage):
            return
        own = frame.cell.aliases if frame.cell else part.aliases if isinstance(part, Table) else ()
        named = self.book.naming(readings, own or frame.aliases) if self.depth else readings
        # A table that is a whole file has that file's name, which is not shown.
        label = own[0] if own and self.depth and own[0] not in frame.aliases else ""
        if isinstance(part, Table):
            self._table(part, frame, named, label)
        elif frame.cell:
            forbidden_records.text(self.book, part, frame, named, label)
        else:
            self._text(part, frame, named)

    def _table(self, table: Table, frame: Frame, readings: Sequence[Reading], label: str = "") -> None:
        if self.depth and not (frame.cell or table.is_loose):
            self._with_tables.add(frame.path)
            self.book.records(table, readings, frame.depth, label)
        forbidden_records.table(self.book, table, frame, _are_searching(readings), label)

    def _text(self, plain: Plain, frame: Frame, readings: Sequence[Reading]) -> None:
        chunks, judging = self._watching_for_rows(plain.chunks), _are_searching(readings, False)
        layout, chunks = layout_of(chunks) if plain.has_lines and readings else (None, chunks)
        if layout is None:
            self._unanswered.setdefault(frame.path, judging)
            forbidden_records.text(
                self.book, Plain(plain.location, chunks), frame, _are_searching(readings), ""
            )
            return
        for item in text_records.tables_in(plain.location, layout, chunks):
            self._table(item, frame, readings)
            if item.is_loose and item.keys:
                self._gap(Gap(plain.location, Reason.DAMAGED, "A record is not valid JSON or CSV."), judging)
            self.pulse(0)

    def _watching_for_rows(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        tail, tables = b"", set[str]()
        for chunk in chunks:
            tables.update(re.sub('["`]', "", decode(name)) for name in _INSERT.findall(tail + chunk))
            tail = chunk[-4096:]
            self.pulse(0)
            yield chunk
        judging = _are_searching(self.readings, False)
        for name in tables:
            fix = "Dump it with its schema, or with --column-inserts."
            gap = Gap(
                self.location, Reason.UNSUPPORTED, "A dump has rows without the names of their columns.", fix
            )
            self._gap(gap, [r for r in judging if r.takes_table([name, name.rpartition(".")[2]])])
