"""Adds matches and gaps to a tally. This is where their locations are masked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from afterdelete.auditor.identifiers import Kind
from afterdelete.auditor.judging import Outcome
from afterdelete.auditor.lineage.sightings import Tie
from afterdelete.auditor.masking import Masker, spelled
from afterdelete.auditor.matching.confirming import Touch
from afterdelete.auditor.matching.folding import decode
from afterdelete.auditor.matching.matcher import Hit
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.auditor.policy.entries import Exemption
from afterdelete.auditor.policy.exemptions import Cover, cover_of
from afterdelete.auditor.records import Judged
from afterdelete.auditor.tally import SHOWN_KEYS, FindingKey, Matches, Tally, Unread
from afterdelete.connectors import Location
from afterdelete.connectors.formats.frames import Frame

#: Each finding's last record, and whether it failed.
Reported = dict[FindingKey, tuple[int, bool]]


def grouped(location: Location) -> Location:
    """Files are counted by folder, so that a million of them make a few lines of evidence."""
    if not location.is_path:
        return location
    folder = location.place.rpartition("/")[0]
    return Location(f"{folder}/*" if folder else "*")


def add_gap(
    tally: Tally,
    masker: Masker,
    location: Location,
    reason: str,
    detail: str,
    fix: str = "",
    counts_file: bool = True,
) -> None:
    unread = tally.gaps[masker.location(grouped(location)), reason]
    # Masking every name of a million archived objects would take longer than listing them.
    examples = {masker.location(location)} if location.is_path and unread.count < 1000 else set()
    unread.add(Unread(1, {masker.prose(detail)}, {masker.prose(fix)} - {""}, examples))
    if not location.place or location.place.endswith("/"):
        tally.has_gap_of_unknown_size = True
    elif location.is_path:
        tally.files_with_gaps += counts_file and not location.inner
    else:
        tally.tables_with_gaps.add(masker.location(Location(location.place)))


@dataclass(frozen=True)
class Spot:
    """Where a record is."""

    location: Location
    frame: Frame
    aliases: Sequence[str] = ()
    key: Any = None
    line: int | None = None
    shows_line: bool = False


@dataclass(frozen=True)
class Recorder:
    masker: Masker
    exemptions: Sequence[Exemption]
    reveal: bool

    def record(
        self, tally: Tally, found: Iterable[Judged], spot: Spot, reported: Reported | None = None
    ) -> None:
        """Counts each record once."""
        reported = {} if reported is None else reported
        for judged in found:
            identifier, match, outcome = judged.hit.identifier, judged.hit.match, judged.outcome
            tally.skipped_numbers += outcome is Outcome.SKIPPED
            if outcome in (Outcome.SKIPPED, Outcome.COVERED) or spot.frame.repeats_live():
                continue
            if spot.frame.may_be_foreign:
                outcome = Doubt.FOREIGN
            cover = self._cover(judged.hit, judged.columns, spot)
            key = self._key(identifier.request, identifier.kind, spot, cover, match.touch)
            matches, fails = tally.findings[key], outcome is Outcome.FAIL
            matches.hows.add(match.how)
            if judged.owner is not None and len(matches.owners) < 2:
                matches.owners.add(judged.owner)
            if isinstance(outcome, Doubt):
                matches.doubts.add(outcome)
            last, failed = reported.get(key, (-1, False))
            if last != (spot.line or 0):
                self._note(matches, spot)
            elif failed or not fails:
                continue
            else:
                matches.doubtful -= 1
            matches.failing += fails
            matches.doubtful += not fails
            reported[key] = (spot.line or 0, fails)

    def linked(
        self, request: int, tie: Tie, spot: Spot, columns: Sequence[str]
    ) -> tuple[FindingKey, Matches]:
        """For a record that a lineage leads to. An exemption of any of these columns covers it."""
        exempting = {position for column in self._cover(None, columns, spot) for position in column}
        self._note(where := Matches(), spot)
        return self._key(request, tie, spot, (tuple(sorted(exempting)),) if exempting else ()), where

    def _key(
        self, request: int, kind: Kind | Tie, spot: Spot, cover: Cover, touch: Touch | None = None
    ) -> FindingKey:
        location = spot.location
        masked, advice = self.masker.location(location), self.masker.advice(location.advice)
        return FindingKey(request, masked, spot.frame.depth, kind, touch, cover, location.lifetime, advice)

    def _cover(self, hit: Hit | None, columns: Sequence[str], spot: Spot) -> Cover:
        """Inside a cell, it is the cell's own column that counts."""
        if not self.exemptions:
            return ()
        location, cell = spot.location, spot.frame.cell
        aliases, columns = (cell.aliases, cell.location.inner[-1:]) if cell else (spot.aliases, columns)
        if location.is_path:
            return cover_of(self.exemptions, hit, location.place, aliases, columns)
        return cover_of(
            self.exemptions, hit, None, [location.place, *aliases], columns or location.inner[-1:]
        )

    def _note(self, matches: Matches, spot: Spot) -> None:
        row = spot.frame.cell.key if spot.frame.cell else spot.key
        line = spot.line if spot.shows_line else None
        if line and len(matches.lines) < SHOWN_KEYS:
            matches.lines.add(line)
        if row is not None and len(matches.rows) < SHOWN_KEYS and (shown := self.masker.row_key(row)):
            matches.rows.add(shown)
        if self.reveal:
            key = decode(row) if isinstance(row, bytes) else row
            matches.exact.add(
                (spelled(spot.location), f"line {line}" if line else "" if key is None else f"row {key}")
            )
