"""Searches a store's batches, and adds what it reads and finds to a masked tally."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from afterdelete.auditor.id_places import IdPlaces
from afterdelete.auditor.judging import Outcome
from afterdelete.auditor.masking import Masker, spelled
from afterdelete.auditor.matching.confirming import Match
from afterdelete.auditor.matching.folding import decode, encode
from afterdelete.auditor.matching.matcher import Hit, Matcher
from afterdelete.auditor.matching.spelling import Doubt, How
from afterdelete.auditor.policy.entries import Exemption
from afterdelete.auditor.policy.exemptions import Cover, cover_of
from afterdelete.auditor.records import (
    LINE_REACH,
    Judged,
    Lines,
    joined,
    judge_rows,
    names_of,
    with_names_together,
)
from afterdelete.auditor.tally import SHOWN_KEYS, Amount, FindingKey, Matches, Tally, Unread
from afterdelete.auditor.windows import windows
from afterdelete.connectors import Batch, Depth, Gap, Location, Name, Stream, Table, Unreadable
from afterdelete.connectors.formats.opening import opened, split_off_blobs
from afterdelete.connectors.sizes import CHUNK_BYTES

_CONTEXT = 4096


def grouped(location: Location) -> Location:
    """Files are counted by folder, so that a million of them make a few lines of evidence."""
    if not location.is_path:
        return location
    folder = location.place.rpartition("/")[0]
    return Location(f"{folder}/*" if folder else "*")


def add_gap(
    tally: Tally, masker: Masker, location: Location, reason: str, detail: str, fix: str = ""
) -> None:
    unread = tally.gaps[masker.location(grouped(location)), reason]
    # Masking every name of a million archived objects would take longer than listing them.
    examples = {masker.location(location)} if location.is_path and unread.count < 1000 else set()
    unread.add(Unread(1, {masker.prose(detail)}, {masker.prose(fix)} - {""}, examples))
    if not location.place or location.place.endswith("/"):
        tally.has_gap_of_unknown_size = True
    elif location.is_path:
        tally.files_with_gaps += not location.inner
    else:
        tally.tables_with_gaps.add(masker.location(Location(location.place)))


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

    def __post_init__(self) -> None:
        self.tally = Tally()
        self._columns_seen: set[tuple[Location, str]] = set()

    def take(self, item: Batch | Gap) -> None:
        if isinstance(item, Gap):
            add_gap(self.tally, self.masker, item.location, item.reason, item.detail, item.fix)
        elif isinstance(item, Name):
            self._name(item)
        elif isinstance(item, Table):
            self._table(item)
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
        self._rows(Table(location, ["column names"], [list(map(encode, names))], depth=depth))

    def _name(self, name: Name) -> None:
        texts = {"name": name.location.place, **name.attributes}
        if name.attributes:
            texts["attribute names"] = " / ".join(name.attributes)
        cells = [[encode(text)] for text in texts.values()]
        self._rows(Table(name.location, list(texts), cells, depth=name.depth))
        for identifier in set(self.places.ids_in_path(name.location.place)) if name.location.is_path else ():
            is_counted = not identifier.weak and any(
                hit.identifier == identifier and not hit.match.is_lookalike
                for hit in self.matcher.search(cells[0][0])
            )
            if not is_counted:
                found = Judged(Hit(identifier, 0, 0, Match(How.PATH)), Outcome.FAIL, 0)
                self._record([found], name.location.inside("name"), name.depth, None, None)

    def _table(self, table: Table) -> None:
        if new := [name for name in table.names if (table.location, name) not in self._columns_seen]:
            self._columns_seen.update((table.location, name) for name in new)
            self.columns(table.location, table.aliases, new, table.depth)
        plain, blobs = split_off_blobs(table)
        size = self._rows(with_names_together(plain))
        self.count(table.location, Amount(rows=len(table), size=size))
        self.pulse(size)
        for blob in blobs:
            self._stream(blob, is_cell=True, aliases=table.aliases)

    def _rows(self, table: Table) -> int:
        data = joined(table)
        cells = defaultdict(list)
        if hits := self._search(data, table.location, table.depth):
            for judged in judge_rows(table, data, hits, self.places):
                cells[judged.record, judged.columns[0]].append(judged)
        for (row, column), found in cells.items():
            key = table.keys[row] if table.keys else None
            self._record(found, table.location.inside(column), table.depth, key, None, aliases=table.aliases)
        return max(len(data) - 2 * (len(table) * len(table.columns) - 1), 0) if data else 0

    def _stream(self, stream: Stream, is_cell: bool = False, aliases: Sequence[str] = ()) -> None:
        def stored() -> Iterator[bytes]:
            for chunk in stream.chunks:
                self.count(stream.location, Amount(size=len(chunk)))
                self.pulse(len(chunk))
                yield chunk

        self.count(stream.location, Amount(files=not is_cell))
        lines = Lines(stream.location, self.places)
        margin = self.matcher.longest + LINE_REACH + _CONTEXT
        reported: dict[FindingKey, tuple[int, bool]] = {}
        try:
            for window in windows(opened(stored(), head_only=self.probing), self.window_bytes, margin):
                hits = self._search(window.data, stream.location, stream.depth, window.low, window.high)
                for judged in lines.judge(window, hits):
                    # A blob is one record, however many lines it has.
                    line = None if is_cell or stream.key is not None else judged.record
                    self._record([judged], stream.location, stream.depth, stream.key, line, reported, aliases)
                self.pulse(0)
        except Unreadable as error:
            if error.retry:
                raise
            self.tally.files_read_in_part += stream.location.is_path and not is_cell
            self.take(error.at(stream.location))

    def _search(
        self, data: bytes, location: Location, depth: Depth, low: int = 0, high: int | None = None
    ) -> list[Hit]:
        hits = []
        for hit in self.matcher.search(data):
            if self._is_of_a_new_account(hit, location):
                continue
            if not hit.match.is_lookalike or hit.identifier.unique:
                hits.append(hit)
            elif hit.match.touch and depth is Depth.LIVE and low <= hit.start < (high or len(data)):
                self.tally.lookalikes.add((hit.identifier.request, hit.identifier.kind, hit.match.touch))
        return hits

    def _is_of_a_new_account(self, hit: Hit, location: Location) -> bool:
        """Of someone who has returned, only the old id and files from before that day are residue."""
        returned, made = self.returned.get(hit.identifier.request), location.lifetime.made
        return bool(returned and not hit.identifier.ends_with_account and not (made and made < returned))

    def _record(
        self,
        found: Iterable[Judged],
        location: Location,
        depth: Depth,
        row_key: Any,
        line: int | None,
        reported: dict[FindingKey, tuple[int, bool]] | None = None,
        aliases: Sequence[str] = (),
    ) -> None:
        """Counts each record once. `reported` holds each finding's last record, and whether it failed."""
        reported = {} if reported is None else reported
        for judged in found:
            identifier, match, outcome = judged.hit.identifier, judged.hit.match, judged.outcome
            self.tally.skipped_numbers += outcome is Outcome.SKIPPED
            if outcome in (Outcome.SKIPPED, Outcome.COVERED):
                continue
            cover: Cover = ()
            if self.exemptions:
                cover = cover_of(self.exemptions, judged.hit, location, aliases, judged.columns)
            masked = self.masker.location(location)
            key = FindingKey(
                identifier.request, masked, depth, identifier.kind, match.touch, cover, location.lifetime
            )
            matches, fails = self.tally.findings[key], outcome is Outcome.FAIL
            matches.hows.add(match.how)
            if judged.owner is not None and len(matches.owners) < 2:
                matches.owners.add(judged.owner)
            if isinstance(outcome, Doubt):
                matches.doubts.add(outcome)
            last, failed = reported.get(key, (-1, False))
            if last != (line or 0):
                self._note_record(matches, location, row_key, line)
            elif failed or not fails:
                continue
            else:
                matches.doubtful -= 1
            matches.failing += fails
            matches.doubtful += not fails
            reported[key] = (line or 0, fails)

    def _note_record(self, matches: Matches, location: Location, row_key: Any, line: int | None) -> None:
        if line and len(matches.lines) < SHOWN_KEYS:
            matches.lines.add(line)
        if row_key is not None and len(matches.rows) < SHOWN_KEYS and (shown := self.masker.row_key(row_key)):
            matches.rows.add(shown)
        if self.reveal:
            key = decode(row_key) if isinstance(row_key, bytes) else row_key
            matches.exact.add(
                (spelled(location), f"line {line}" if line else "" if key is None else f"row {key}")
            )
