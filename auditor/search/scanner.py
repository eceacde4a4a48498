"""The scanner that searches a store's batches for the subjects' identifiers."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any, ClassVar, Self

from afterdelete.auditor.config.file import Config, Store
from afterdelete.auditor.engine.cached import Cached
from afterdelete.auditor.engine.scanner import Brief, Pulse, Scanner, each_part
from afterdelete.auditor.engine.tally import Amount, add_gap, grouped
from afterdelete.auditor.engine.windows import Window, windows
from afterdelete.auditor.matching.characters import encode
from afterdelete.auditor.matching.confirmation import Match, Touch
from afterdelete.auditor.matching.identifiers import CONTROL, Identifier, Kind
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.matcher import SPAN, Blob, Hit, Matcher
from afterdelete.auditor.matching.rewritings import SURROUNDINGS
from afterdelete.auditor.matching.row_search import RowSearch
from afterdelete.auditor.matching.spelling import Doubt, How
from afterdelete.auditor.requests.subjects import Subjects
from afterdelete.auditor.search.id_places import IdPlaces
from afterdelete.auditor.search.marks import document_in, fields_at, in_line
from afterdelete.auditor.search.misreadings import Misreadings, PictureText
from afterdelete.auditor.search.recorder import Recorder, Reported, Spot
from afterdelete.auditor.search.records import LINE_REACH, Judged, RecordJudge, names_of
from afterdelete.auditor.search.results import FindingKey, Matched, Matches, Presumption
from afterdelete.auditor.search.rows import (
    PartsSoFar,
    Rows,
    cells_at,
    is_in_live_cells,
    stretches_at,
    with_names_together,
    without_live_copies,
)
from afterdelete.auditor.search.screen import Screen
from afterdelete.auditor.search.split_names import SplitNames
from afterdelete.auditor.search.status import Outcome
from afterdelete.auditor.search.texts import Text
from afterdelete.connectors import Advice, Depth, Gap, Limit, Location, Name, Stream, Table, Unit
from afterdelete.connectors.batches import CHUNK_BYTES, Salvage
from afterdelete.connectors.formats.containers import Part, parts_of_blob, parts_of_table
from afterdelete.connectors.formats.frames import Cell, Frame
from afterdelete.connectors.formats.parts import Label, Plain
from afterdelete.connectors.formats.signatures import HEAD_BYTES, recognise

#: How far short of a window's end a token may stop, because an escape or a group of letters was cut.
_CUT_TOKEN = 1024
_MOST_REMEMBERED = 100_000
_CONTEXT = 4096
_NOT_READ = (
    "Backups from before a request's erasure were not read for it: the config sets skip_older_backups."
)
_PRESUMED = Advice("It was made before the erasure and was not read, so it is presumed to hold the person.")


@dataclass(repr=False, kw_only=True)
class SearchBrief(Brief):
    identifiers: Sequence[Identifier]
    phone_region: str | None = None
    #: By request, the day on which the person signed up again.
    returned: Mapping[int, date] = field(default_factory=dict)
    #: By request. Without any, no backup is too old to be read.
    erased: Sequence[date | None] = ()
    probing: bool = False
    _places: dict[str, IdPlaces] = field(default_factory=dict, init=False)
    _split_names: SplitNames | None = field(default=None, init=False)
    _misreadings: Misreadings | None = field(default=None, init=False)

    result_parts: ClassVar[Sequence[type]] = (Matched, FindingKey, Matches, Touch, Kind, How, Doubt)

    @classmethod
    def of(
        cls,
        subjects: Subjects,
        config: Config,
        reads_all: bool = False,
        learned: Iterable[Identifier] = (),
        **more: Any,
    ) -> Self:
        """`reads_all` overrides `skip_older_backups`."""
        return cls(
            identifiers=[*subjects.identifiers, *learned, *config.controls],
            phone_region=config.phone_region,
            returned={n: subject.returned for n, subject in enumerate(subjects.each) if subject.returned},
            erased=() if reads_all else [subject.erased for subject in subjects.each],
            **more,
        )

    def masker(self, secrets: Iterable[str]) -> Masker:
        return Masker(Matcher(self.identifiers, self.phone_region), secrets)

    def scanner(self, store: Store, masker: Masker, pulse: Pulse, reveal: bool) -> Scanner:
        return IdentifierScanner(store, masker, pulse, reveal, self)

    def places_in(self, store: Store) -> IdPlaces:
        """Kept between tasks, since it indexes every id."""
        if store.name not in self._places:
            self._places[store.name] = IdPlaces(store.keys, self.identifiers)
        return self._places[store.name]

    def split_names(self, matcher: Matcher) -> SplitNames:
        """Made in a worker, only once it meets a labelled name, and kept between tasks."""
        if self._split_names is None:
            self._split_names = SplitNames(matcher)
        return self._split_names

    def misreadings(self) -> Misreadings:
        if self._misreadings is None:
            self._misreadings = Misreadings(self.identifiers, self.phone_region)
        return self._misreadings

    def sought(self) -> Sequence[str]:
        own = defaultdict(list)
        for identifier in self.identifiers:
            own[identifier.request].append((identifier.kind.value, identifier.value, identifier.shared))
        return [json.dumps([sorted(own[n]), str(self.returned.get(n))]) for n in range(len(self.erased))]


@dataclass
class IdentifierScanner(Scanner):
    brief: SearchBrief

    #: Its hooks need every text at once, and every record with a hit, however many are alike.
    judges_each: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.matcher, self.places = self.masker.matcher, self.brief.places_in(self.store)
        self.recorder = Recorder(self.masker, self.store.exemptions, self.reveal)
        self.window_bytes, self._has_gap = CHUNK_BYTES, False
        self._controls = list(dict.fromkeys(self.store.keys.controls))
        self._names, self._parts_so_far = partial(self.brief.split_names, self.matcher), PartsSoFar()
        self._over_rows = RowSearch(self.matcher)
        self._columns_seen: set[tuple[Location, str]] = set()
        self._may_thin = not (self.judges_each or self.reveal)
        self._screen = Screen(self.matcher, self._is_simple)

    def take_gap(self, gap: Gap) -> None:
        add_gap(self.tally, self.masker, gap.location, gap.reason, gap.detail, gap.fix)

    def take_limit(self, limit: Limit) -> None:
        if limit.text:
            about = f"{self.masker.location(limit.location)}: " if limit.location else ""
            self.tally.limits.add(about + self.masker.label(limit.text))
        self.tally.deleted_vectors += limit.deleted_vectors
        self.tally.pictures += limit.pictures

    def take_name(self, name: Name) -> None:
        part = Label(name.location, name.texts), self.frame(name.depth)
        if self.judges_each:
            self._whole(name.location, iter([part]))
        elif self._screen.hold(name.location, part):
            self.catch_up()

    def take_table(self, table: Table) -> None:
        size = table.size
        frame = self.frame(table.depth, size)._replace(batch=None if table.salvage else table)
        self._take_parts(table.location, self._screen.passed(table.location, parts_of_table(table, frame)))
        if not table.salvage:
            self.count(table.location, Amount(rows=len(table), size=size))
        self.pulse(size)

    def take_stream(self, stream: Stream) -> None:
        location = stream.location
        cell = None if stream.key is None else Cell(location, stream.key, ())
        self._whole(location, self.parts_of(stream, cell, self.brief.probing), is_file=True)

    def catch_up(self) -> None:
        for location, part, _ in self._screen.waiting():
            self._take_parts(location, iter([part]), is_file=isinstance(part[0], Plain))

    def take_empty(self, unit: Unit) -> None:
        self._columns(unit.location, unit.aliases, unit.columns, Depth.LIVE)
        super().take_empty(unit)

    def may_skip(self, made: date | None, cached: Cached | None) -> bool:
        skips_older, days = self.store.keys.skip_older_backups, self.brief.erased
        if not (cached or skips_older):
            return False
        missing = (days[request] for request in self._missing(cached))
        return bool(days) and all(skips_older and made and day and made <= day for day in missing)

    def skip(self, stream: Stream, cached: Cached | None) -> None:
        super().skip(stream, cached)
        location, missing = stream.location, self._missing(cached)
        if not missing or (stream.piece and stream.piece.lead):
            return
        place, findings = self.masker.location(grouped(location)), self.tally.of(Matched).findings
        key = FindingKey(0, place, stream.depth, Presumption.NOT_READ, None, (), location.lifetime, _PRESUMED)
        for request in missing:
            findings[key._replace(request=request)].failing += 1
        self.tally.limits.add(_NOT_READ)
        self.tally.files_with_gaps += 1
        self.tally.files_read_in_part += bool(cached)

    def _missing(self, cached: Cached | None) -> Sequence[int]:
        return cached.missing if cached else range(len(self.brief.erased))

    @property
    def longest(self) -> int:
        """The most bytes that one match can span."""
        return self.matcher.longest

    def reconsidered(self, judged: Judged, location: Location, frame: Frame, table: Table | None) -> Judged:
        """For a scanner that knows more of whose a record is."""
        return judged

    def is_someone_else(self, judged: Judged, location: Location, frame: Frame, table: Table | None) -> bool:
        """Of a person's own record, with an id and an address that are none of the request's."""
        return judged.hit.identifier.request in self.places.requests_with_id

    def _reconsidered(self, judged: Judged, location: Location, frame: Frame, table: Table | None) -> Judged:
        request, person = judged.hit.identifier.request, judged.bearer.person
        is_comparable = (
            person and request in self.places.requests_with_email and not (table and table.salvage)
        )
        if is_comparable and self.is_someone_else(judged, location, frame, table):
            self.tally.of(Matched).namesakes.update((request, checksum) for checksum in person)
        return self.reconsidered(judged, location, frame, table)

    def after_rows(
        self, table: Table, data: bytes, frame: Frame, keys: Sequence[Hit], judged: Sequence[Judged]
    ) -> None:
        """For a scanner that builds on this one. `keys` are the hits of the matcher's further keys."""

    def after_window(
        self,
        plain_bytes: Plain,
        window: Window,
        frame: Frame,
        keys: Sequence[Hit],
        judged: Sequence[Judged],
        text: Text,
    ) -> None:
        """The same for text."""

    def _columns(
        self, location: Location, aliases: Sequence[str], names: Sequence[str], depth: Depth
    ) -> None:
        """A column's name is content too."""
        tables, seen = names_of(location, aliases), self.tally.of(Matched).id_fields_seen
        seen.update(pattern for name in names for pattern in self.places.patterns_for(tables, name))
        self._rows(Table(location, ["column names"], [list(map(encode, names))]), self.frame(depth))

    def _whole(self, location: Location, parts: Iterator[Part], is_file: bool = False) -> None:
        """All that a name or a stream unfolds to. If that is one small text, it waits for others."""
        self._take_parts(location, self._screen.passed(location, parts, not self.judges_each), is_file)
        if self._screen.is_full:
            self.catch_up()

    def _take_parts(self, location: Location, parts: Iterator[Part], is_file: bool = False) -> None:
        self._has_gap = False
        if gap := each_part(location, parts, self._part):
            self._gap(gap, None)
        if self._has_gap and is_file and location.is_path:
            self.tally.files_read_in_part += 1
            self.tally.files_with_gaps += 1

    def _is_simple(self, unwrapped: Part) -> bool:
        """Without a match in its text, a person may still be in an id's path, in tags, or misread."""
        part = unwrapped[0]
        if self.judges_each:
            return False
        if isinstance(part, Label):
            return part.texts.keys() == {"name"} and not self.store.keys.id_paths
        return isinstance(part, Plain) and part.unsure is None and part.piece is None

    def _part(self, unwrapped: Part) -> None:
        part, frame = unwrapped
        if isinstance(part, Gap):
            if not (frame.is_scrap or frame.repeats_live()):
                self._gap(part, frame.cell)
        elif isinstance(part, Limit):
            self.take_limit(part)
        elif isinstance(part, Label):
            self._label(part, frame)
        elif isinstance(part, Table):
            self._table(part, frame)
        else:
            self._plain(part, frame)
        self.pulse(0)

    def _blob(self, location: Location, data: bytes, frame: Frame, cell: Cell | None = None) -> None:
        for part in parts_of_blob(location, data, frame, cell):
            self._part(part)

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
                self.recorder.record(
                    self.tally.of(Matched), [found], Spot(label.location.inside("name"), frame)
                )

    def _table(self, table: Table, frame: Frame) -> None:
        if not table.columns:  # It only brings foreign keys.
            self.after_rows(table, b"", frame, (), ())
            return
        if table.salvage:
            self.tally.recovered_bytes += table.size
            self._rows(with_names_together(table), frame)
            return
        if len(self._columns_seen) > _MOST_REMEMBERED:
            self._columns_seen.clear()
        if new := [name for name in table.names if (table.location, name) not in self._columns_seen]:
            self._columns_seen.update((table.location, name) for name in new)
            self._columns(table.location, table.aliases, new, frame.depth)
        table = with_names_together(table)
        self._rows(table, frame, (RowSearch(self.matcher) if frame.cell else self._over_rows).hits(table))

    def _rows(self, table: Table, frame: Frame, over_rows: Sequence[Hit] = ()) -> None:
        data, cells, blobs = table.joined, defaultdict(list), list[Blob]()
        hits, keys = self._search(data, table.location, frame, blobs, None, table.salvage, over_rows)
        judge = self._judge(table.location, table.aliases)
        may_thin = self._may_thin and not table.salvage
        rows = Rows(table, judge, self.matcher, self._names, self._parts_so_far, may_thin)
        counts = partial(self._counts, location=table.location, frame=frame, salvage=table.salvage)
        each = list(rows.judged(without_live_copies(table, hits), counts)) if len(table) else []
        if self.reveal:
            stretches = stretches_at(table, [(judged.hit.start, judged.hit.end) for judged in each])
            each = [judged._replace(stretches=at) for judged, at in zip(each, stretches, strict=True)]
        for judged in each:
            if not is_in_live_cells(table, data, judged):
                own = self._reconsidered(judged, table.location, frame, table)
                cells[judged.record, judged.columns[0]].append(own)
        around = (
            frame._replace(may_be_foreign=True) if table.salvage and table.salvage.may_be_foreign else frame
        )
        for (row, column), found in cells.items():
            key = table.keys[row] if table.keys else None
            spot = Spot(
                table.location.inside(column), around, table.aliases, key, columns=table.names, row=row
            )
            self.recorder.record(self.tally.of(Matched), found, spot)
        self.after_rows(table, data, frame, keys, [j for found in cells.values() for j in found])
        for blob, (row, column, at) in zip(blobs, cells_at(table, [b.start for b in blobs]), strict=True):
            key = table.keys[row] if table.keys else None
            cell = Cell(table.location.inside(column), key, table.aliases, (table, row))
            around = frame.in_row(table, row, at, at + blob.end - blob.start, column)
            self._blob(cell.location.inside(blob.encoding), blob.data, around, cell)

    def _plain(self, plain: Plain, frame: Frame) -> None:
        location = plain.location
        text = Text(self._judge(location, frame.aliases), self.matcher, self._names, plain.piece)
        own = (plain.piece.lead, plain.piece.size) if plain.piece else (0, None)
        margin = self.longest + LINE_REACH + _CONTEXT
        reported: Reported = {}
        last, hits, keys, blobs, opened = None, list[Hit](), list[Hit](), list[Blob](), 0
        for window in windows(plain.chunks, self.window_bytes, margin, *own, around=SURROUNDINGS):
            if window != last:  # A bomb is the same megabyte over and over.
                last, blobs = window, []
                hits, keys = self._search(window.data, location, frame, blobs, window)
            picture = None if plain.unsure is None else PictureText.of(window, plain.unsure)
            if picture:
                hits = self._with_misreadings(hits, picture, location, frame)
            text.move_to(window)
            counts = partial(self._counts, location=location, frame=frame)
            may_thin = self._may_thin and not (picture or frame.cell)
            each = text.judged(hits, counts, may_thin, needs_fields=bool(self.store.exemptions))
            found = [self._reconsidered(judged, location, frame, None) for judged in each]
            found = list(map(picture.reconsidered, found)) if picture else found
            for judged in found:
                place = location.inside(column) if (column := text.shown_column(judged)) else location
                # A blob is one record, however many lines it has.
                line = None if frame.cell else judged.record
                spot = Spot(place, frame, frame.aliases, line=line, shows_line=plain.has_lines)
                if self.reveal and judged.place and not picture:
                    spot = spot._replace(fields=fields_at(judged.place), document=document_in(window))
                    judged = judged._replace(stretches=in_line(window, judged.hit.start, judged.hit.end))
                spot = spot._replace(is_in_picture=True) if picture else spot
                self.recorder.record(self.tally.of(Matched), [judged], spot, reported)
            self.after_window(plain, window, frame, keys, found, text)
            for blob in sorted(blobs):
                if max(window.low, opened - window.offset) <= blob.start < window.high:
                    whole = self._completed(blob, window)
                    self._blob(location.inside(blob.encoding), whole.data, frame)
                    opened = window.offset + whole.end if whole is not blob else opened
            self.pulse(0)

    def _with_misreadings(
        self, hits: list[Hit], picture: PictureText, location: Location, frame: Frame
    ) -> list[Hit]:
        more = (
            hit for hit in self.brief.misreadings().hits(picture, hits) if self._counts(hit, location, frame)
        )
        return sorted([*hits, *more], key=SPAN)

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
        frame: Frame,
        blobs: list[Blob],
        window: Window | None = None,
        salvage: Salvage | None = None,
        more: Sequence[Hit] = (),
    ) -> tuple[list[Hit], list[Hit]]:
        """The matches of identifiers, and those of a snapshot's keys."""
        if self._screen.cleared and not (salvage or more) and data in self._screen.cleared:
            return [], []
        hits, window = [], window or Window(data, 0, len(data))
        if salvage and salvage.tokenizer:
            found = self.matcher.search_tokens(data, salvage.tokenizer)
        else:
            found = self.matcher.search(data, blobs, bool(salvage and salvage.undecoded), window.around)
            found = sorted([*found, *more], key=SPAN) if more else found
        for hit in found:
            if not self._counts(hit, location, frame, salvage):
                continue
            if not (hit.match.touch and hit.match.is_lookalike) or hit.identifier.unique:
                hits.append(hit)
            elif hit.match.touch and window.low <= hit.start < window.high:
                self.tally.of(Matched).lookalikes.add(
                    (hit.identifier.request, hit.identifier.kind.reported, hit.match.touch)
                )
        return hits, [hit for hit in found if hit.identifier.key is not None]

    def _counts(self, hit: Hit, location: Location, frame: Frame, salvage: Salvage | None = None) -> bool:
        """Whether it can be a finding. A control is noted here."""
        if hit.identifier.request == CONTROL:
            is_certain = not (salvage or hit.match.is_lookalike or hit.match.doubt)
            if is_certain and frame.depth is Depth.LIVE and hit.identifier in self._controls:
                self.tally.of(Matched).controls.add(self._controls.index(hit.identifier))
            return False
        is_new = self.brief.returned and self._is_of_a_new_account(hit, location)
        return hit.identifier.key is None and not is_new

    def _judge(self, location: Location, aliases: Sequence[str]) -> RecordJudge:
        return RecordJudge(self.places, names_of(location, aliases))

    def _is_of_a_new_account(self, hit: Hit, location: Location) -> bool:
        """Of someone who has returned, only the old id and files from before that day are residue."""
        returned, made = self.brief.returned.get(hit.identifier.request), location.lifetime.made
        return bool(returned and not hit.identifier.ends_with_account and not (made and made < returned))
