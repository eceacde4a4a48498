"""Searches a store's batches, and adds what it reads and finds to a masked tally."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from afterdelete.auditor.id_places import IdPlaces
from afterdelete.auditor.judging import Outcome
from afterdelete.auditor.lineage.tracer import Tracer
from afterdelete.auditor.masking import Masker
from afterdelete.auditor.matching.confirming import Match
from afterdelete.auditor.matching.folding import encode
from afterdelete.auditor.matching.matcher import Blob, Hit, Matcher
from afterdelete.auditor.matching.spelling import How
from afterdelete.auditor.policy.entries import Exemption
from afterdelete.auditor.recording import Recorder, Reported, Spot, add_gap, grouped
from afterdelete.auditor.records import (
    LINE_REACH,
    Judged,
    Lines,
    cells_at,
    is_in_live_cells,
    judge_rows,
    names_of,
    with_names_together,
    without_live_copies,
)
from afterdelete.auditor.tally import Amount, Tally
from afterdelete.auditor.windows import Window, windows
from afterdelete.connectors import Batch, Depth, Gap, Location, Name, Stream, Table, Unreadable
from afterdelete.connectors.batches import CHUNK_BYTES, Limit, Salvage
from afterdelete.connectors.formats import limits, pg_dump
from afterdelete.connectors.formats.containers import (
    Part,
    parts_of_blob,
    parts_of_piece,
    parts_of_stream,
    parts_of_table,
)
from afterdelete.connectors.formats.frames import Cell, Frame
from afterdelete.connectors.formats.parts import Label, Plain, ended
from afterdelete.connectors.formats.signatures import HEAD_BYTES, recognise

#: How far short of a window's end a token may stop, because an escape or a group of letters was cut.
_CUT_TOKEN = 1024
_MOST_REMEMBERED = 100_000
_CONTEXT = 4096


@dataclass
class Inspector:
    matcher: Matcher
    masker: Masker
    places: IdPlaces
    #: Called with each amount of stored bytes, and with 0 after each piece of work.
    pulse: Callable[[int], None] = lambda size: None
    reveal: bool = False
    #: Read only the start of each stream.
    probing: bool = False
    window_bytes: int = CHUNK_BYTES
    exemptions: Sequence[Exemption] = ()
    #: By request, the day on which the person signed up again.
    returned: Mapping[int, date] = field(default_factory=dict)
    #: Takes a file's path and its chunks.
    decrypt: Callable[[str, Iterable[bytes]], Iterable[bytes]] = lambda path, chunks: chunks
    tracer: Tracer | None = None

    def __post_init__(self) -> None:
        self.tally, self._has_gap = Tally(), False
        self._recorder = Recorder(self.masker, self.exemptions, self.reveal)
        self._columns_seen: set[tuple[Location, str]] = set()

    def take(self, item: Batch | Gap | Limit) -> None:
        if isinstance(item, Gap):
            add_gap(self.tally, self.masker, item.location, item.reason, item.detail, item.fix)
        elif isinstance(item, Limit):
            if item.text:
                about = f"{self.masker.location(item.location)}: " if item.location else ""
                self.tally.limits.add(about + self.masker.label(item.text))
            self.tally.deleted_vectors += item.deleted_vectors
        elif isinstance(item, Name):
            self._name(item)
        elif isinstance(item, Table):
            size = item.size
            self._parts(item.location, parts_of_table(item, self._frame(item.depth, size)))
            if not item.salvage:
                self.count(item.location, Amount(rows=len(item), size=size))
            self.pulse(size)
        else:
            self._stream(item)
        self.pulse(0)

    def count(self, location: Location, amount: Amount) -> None:
        place = grouped(location) if location.is_path else Location(location.place)
        self.tally.read[self.masker.location(place)].add(amount)

    def columns(self, location: Location, aliases: Sequence[str], names: Sequence[str], depth: Depth) -> None:
        """A column's name is content too."""
        tables = names_of(location, aliases)
        self.tally.id_fields_seen.update(p for name in names for p in self.places.patterns_for(tables, name))
        self._rows(Table(location, ["column names"], [list(map(encode, names))]), self._frame(depth))

    def _frame(self, depth: Depth, stored: int = 0) -> Frame:
        return Frame(limits.Budget(lambda: self.pulse(0), stored), depth=depth)

    def _name(self, name: Name) -> None:
        texts = {"name": name.location.place, **name.attributes}
        if name.attributes:
            texts["attribute names"] = " / ".join(name.attributes)
        self._parts(name.location, iter([(Label(name.location, texts), self._frame(name.depth))]))

    def _stream(self, stream: Stream) -> None:
        def stored() -> Iterator[bytes]:
            at, low = 0, piece.lead if piece else 0
            high = low + piece.size if piece and piece.size else math.inf
            for chunk in stream.chunks:
                self.count(location, Amount(size=int(max(min(at + len(chunk), high) - max(at, low), 0))))
                at += len(chunk)
                self.pulse(len(chunk))
                yield chunk

        location, is_cell, piece = stream.location, stream.key is not None, stream.piece
        path = location.place if location.is_path else ""
        frame = replace(
            self._frame(stream.depth), path=path, cell=Cell(location, stream.key, ()) if is_cell else None
        )
        if stream.beside and pg_dump.DATA_FILE.fullmatch(path) and not self.probing:
            frame = replace(frame, rows_reader=pg_dump.Directory(stream.beside("toc.dat")).reader_of(path))
        self.count(location, Amount(files=int(not (piece and piece.lead))))
        chunks = self.decrypt(path, stored()) if path else stored()
        self._has_gap = False
        if piece:
            self._parts(location, parts_of_piece(location, chunks, piece, frame))
        else:
            self._parts(location, parts_of_stream(location, chunks, frame, self.probing))
        self.tally.files_read_in_part += self._has_gap and location.is_path
        self.tally.files_with_gaps += self._has_gap and location.is_path

    def _parts(self, location: Location, parts: Iterator[Part]) -> None:
        """All that one of the store's batches unfolds to."""
        try:
            with ended(parts):
                self._each(parts)
        except Unreadable as error:
            if error.retry:
                raise
            self._gap(error.at(location), None)

    def _each(self, parts: Iterator[Part]) -> None:
        for part, frame in parts:
            if isinstance(part, Gap):
                if not (frame.is_scrap or frame.repeats_live()):
                    self._gap(part, frame.cell)
            elif isinstance(part, Limit):
                self.take(part)
            elif isinstance(part, Label):
                self._label(part, frame)
            elif isinstance(part, Table):
                self._table(part, frame)
            else:
                self._plain(part, frame)
            self.pulse(0)

    def _gap(self, gap: Gap, cell: Cell | None) -> None:
        """A database's gaps are grouped by column, whatever lies inside its cells."""
        location = cell.location if cell and not gap.location.is_path else gap.location
        add_gap(self.tally, self.masker, location, gap.reason, gap.detail, gap.fix, counts_file=False)
        self._has_gap = True

    def _label(self, label: Label, frame: Frame) -> None:
        cells = [[encode(text)] for text in label.texts.values()]
        self._rows(Table(label.location, list(label.texts), cells), frame)
        path = label.texts.get("name", "") if label.location.is_path else ""
        for identifier in set(self.places.ids_in_path(path)):
            hits = () if identifier.weak else self.matcher.search(encode(path))
            if not any(hit.identifier == identifier and not hit.match.is_lookalike for hit in hits):
                found = Judged(Hit(identifier, 0, 0, Match(How.PATH)), Outcome.FAIL, 0)
                self._recorder.record(self.tally, [found], Spot(label.location.inside("name"), frame))

    def _table(self, table: Table, frame: Frame) -> None:
        if table.salvage:
            self.tally.recovered_bytes += table.size
            self._rows(with_names_together(table), frame)
            return
        if len(self._columns_seen) > _MOST_REMEMBERED:
            self._columns_seen.clear()
        if new := [name for name in table.names if (table.location, name) not in self._columns_seen]:
            self._columns_seen.update((table.location, name) for name in new)
            self.columns(table.location, table.aliases, new, frame.depth)
        self._rows(with_names_together(table), frame)

    def _rows(self, table: Table, frame: Frame) -> None:
        data, cells, blobs = table.joined, defaultdict(list), list[Blob]()
        hits, keys = self._search(data, table.location, blobs, salvage=table.salvage)
        if hits := without_live_copies(table, hits):
            for judged in judge_rows(table, data, hits, self.places):
                if not is_in_live_cells(table, data, judged):
                    cells[judged.record, judged.columns[0]].append(judged)
        own = replace(frame, may_be_foreign=True) if table.salvage and table.salvage.may_be_foreign else frame
        for (row, column), found in cells.items():
            key = table.keys[row] if table.keys else None
            self._recorder.record(
                self.tally, found, Spot(table.location.inside(column), own, table.aliases, key)
            )
        if self.tracer:
            trail = self.tracer.table(
                table, data, frame, keys, [j for found in cells.values() for j in found]
            )
            self.tally.trail.add(trail)
        for blob, (row, column, at) in zip(blobs, cells_at(table, [b.start for b in blobs]), strict=True):
            key = table.keys[row] if table.keys else None
            cell = Cell(table.location.inside(column), key, table.aliases, (table, row))
            around = frame.in_row(table, row, at, at + blob.end - blob.start, column)
            self._each(parts_of_blob(cell.location.inside(blob.encoding), blob.data, around, cell))

    def _plain(self, plain: Plain, frame: Frame) -> None:
        location, lines = plain.location, Lines(plain.location, frame.aliases, self.places, plain.piece)
        own = (plain.piece.lead, plain.piece.size) if plain.piece else ()
        margin = max(self.matcher.longest, self.tracer.longest if self.tracer else 0) + LINE_REACH + _CONTEXT
        reported: Reported = {}
        last, hits, keys, blobs, opened = None, list[Hit](), list[Hit](), list[Blob](), 0
        for window in windows(plain.chunks, self.window_bytes, margin, *own):
            if window != last:  # A bomb is the same megabyte over and over.
                last, blobs = window, []
                hits, keys = self._search(window.data, location, blobs, window.low, window.high)
            first_line, found = lines.line, list(lines.judge(window, hits))
            for judged in found:
                place = location.inside(judged.columns[0]) if judged.columns else location
                # A blob is one record, however many lines it has.
                spot = Spot(
                    place,
                    frame,
                    frame.aliases,
                    line=None if frame.cell else judged.record,
                    shows_line=plain.has_lines,
                )
                self._recorder.record(self.tally, [judged], spot, reported)
            if self.tracer:
                trail = self.tracer.window(plain, window, frame, keys, found, lines.header, first_line)
                self.tally.trail.add(trail)
            for blob in sorted(blobs):
                if max(window.low, opened - window.offset) <= blob.start < window.high:
                    whole = self._completed(blob, window)
                    self._each(parts_of_blob(location.inside(blob.encoding), whole.data, frame))
                    opened = window.offset + whole.end if whole is not blob else opened
            self.pulse(0)

    def _completed(self, blob: Blob, window: Window) -> Blob:
        """A container in base64 or hex may go on past the window."""
        is_cut = blob.end > len(window.data) - _CUT_TOKEN and recognise(blob.data[:HEAD_BYTES])
        if not (is_cut and (rest := window.rest_of_token())):
            return blob
        longer = self.matcher.blobs_in(window.data[max(blob.start - _CUT_TOKEN, 0) :] + rest)
        same = (other for other in longer if other.data[:64] == blob.data[:64])
        whole = max(same, key=lambda other: len(other.data), default=blob)
        return whole._replace(start=blob.start, end=blob.start + whole.end - whole.start)

    def _search(
        self,
        data: bytes,
        location: Location,
        blobs: list[Blob],
        low: int = 0,
        high: int | None = None,
        salvage: Salvage | None = None,
    ) -> tuple[list[Hit], list[Hit]]:
        """The matches of identifiers, and those of a snapshot's keys."""
        hits = []
        if salvage and salvage.tokenizer:
            found = self.matcher.search_tokens(data, salvage.tokenizer)
        else:
            found = self.matcher.search(data, blobs, bool(salvage and salvage.undecoded))
        for hit in found:
            if hit.identifier.key is not None or self._is_of_a_new_account(hit, location):
                continue
            if not hit.match.is_lookalike or hit.identifier.unique:
                hits.append(hit)
            elif hit.match.touch and low <= hit.start < (high or len(data)):
                self.tally.lookalikes.add((hit.identifier.request, hit.identifier.kind, hit.match.touch))
        return hits, [hit for hit in found if hit.identifier.key is not None]

    def _is_of_a_new_account(self, hit: Hit, location: Location) -> bool:
        """Of someone who has returned, only the old id and files from before that day are residue."""
        returned, made = self.returned.get(hit.identifier.request), location.lifetime.made
        return bool(returned and not hit.identifier.ends_with_account and not (made and made < returned))
