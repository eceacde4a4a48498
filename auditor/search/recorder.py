"""Notes the matches that count. This is where their locations are masked."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple

from afterdelete.auditor.config.policy import ExemptionKeys
from afterdelete.auditor.engine.tally import grouped
from afterdelete.auditor.matching.confirmation import Touch
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.matcher import Hit
from afterdelete.auditor.matching.spelling import Doubt, How
from afterdelete.auditor.search.exemptions import Cover, cover_of
from afterdelete.auditor.search.marks import Cells, Mark, Stretch, key_text
from afterdelete.auditor.search.records import Judged
from afterdelete.auditor.search.results import SHOWN_KEYS, FindingKey, Matched, Matches
from afterdelete.auditor.search.status import Outcome
from afterdelete.connectors import Location
from afterdelete.connectors.formats.frames import Frame
from afterdelete.reports.model import Status

#: Each finding's last record, and whether it failed.
Reported = dict[FindingKey, tuple[int, bool]]


class Spot(NamedTuple):
    """Where a record is."""

    location: Location
    frame: Frame
    aliases: Sequence[str] = ()
    key: Any = None
    line: int | None = None
    shows_line: bool = False
    is_in_picture: bool = False
    #: All those of its table.
    columns: Sequence[str] = ()
    #: The rest is for a `Mark`. This is a row's position in its batch.
    row: int | None = None
    fields: Cells = ()
    document: bytes | None = None


class Recorder(NamedTuple):
    masker: Masker
    exemptions: Sequence[ExemptionKeys]
    reveal: bool

    def record(
        self, matched: Matched, found: Iterable[Judged], spot: Spot, reported: Reported | None = None
    ) -> None:
        """Counts each record once."""
        reported = {} if reported is None else reported
        for judged in found:
            identifier, match, outcome = judged.hit.identifier, judged.hit.match, judged.outcome
            records = 1 + len(judged.repeats)
            if outcome is Outcome.SKIPPED:
                matched.skipped_numbers[self._column(spot.location)] += records
            if outcome in (Outcome.SKIPPED, Outcome.COVERED) or spot.frame.repeats_live():
                continue
            if spot.frame.may_be_foreign:
                outcome = Doubt.FOREIGN
            cover = self._cover(
                judged.hit, judged.columns, spot._replace(aliases=[*spot.aliases, *judged.tables])
            )
            if judged.bearer.is_stray and spot.columns:  # A kept invoice's number may equal their id.
                cover = self._cover_of_row(spot.columns, spot) or cover
            key = self._key(identifier.request, identifier.kind.reported, spot, cover, match.touch)
            if (bearer := judged.bearer).has_only_the_name:
                key = key._replace(owner=bearer.owner)
            matches, fails = matched.findings[key], outcome is Outcome.FAIL
            if self.reveal:
                status = Status.FAIL if fails else Status.REVIEW
                mark = _mark(spot, judged.stretches)
                matches.exact.add(mark._replace(status=status, how=match.how, is_stray=bearer.is_stray))
            # What was learned is not "as given".
            matches.hows.update([match.how] if identifier.step is None or match.how is not How.EXACT else ())
            matches.hows.update([How.PICTURE] * spot.is_in_picture)
            if identifier.step is not None:
                matches.hows.add(How.LEARNED)
                matches.steps.add(identifier.step)
            if bearer.owner is not None and len(matches.owners) < 2:
                matches.owners.add(bearer.owner)
            if isinstance(outcome, Doubt):
                matches.doubts.add(outcome)
            last, failed = reported.get(key, (-1, False))
            if last != (spot.line or 0):
                self._note(matches, spot)
            elif failed or not fails:
                continue
            else:
                matches.doubtful -= records
            matches.failing += records * fails
            matches.doubtful += records * (not fails)
            reported[key] = (spot.line or 0, fails)

    def linked(
        self, request: int, tie: StrEnum, spot: Spot, columns: Sequence[str], at: Sequence[Stretch] = ()
    ) -> tuple[FindingKey, Matches]:
        """For a record that a snapshot leads to. An exemption of any of these columns covers it."""
        self._note(where := Matches(exact={_mark(spot, at)} if self.reveal else set()), spot)
        return self._key(request, tie, spot, self._cover_of_row(columns, spot)), where

    def _cover_of_row(self, columns: Sequence[str], spot: Spot) -> Cover:
        exempting = {position for column in self._cover(None, columns, spot) for position in column}
        return (tuple(sorted(exempting)),) if exempting else ()

    def _column(self, location: Location) -> str:
        """Of files, their folder stands for all, since there may be millions."""
        if not location.is_path:
            return self.masker.location(location)
        return self.masker.location(replace(grouped(location), inner=location.inner[-2:], version=None))

    def _key(
        self, request: int, kind: StrEnum, spot: Spot, cover: Cover, touch: Touch | None = None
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


def _mark(spot: Spot, stretches: Sequence[Stretch]) -> Mark:
    frame, cell = spot.frame, spot.frame.cell
    row = (cell.row and cell.row[1]) if cell else spot.row
    own = frame.batch if row is not None else None
    return Mark(
        spot.location,
        key_text(cell.key if cell else spot.key),
        spot.line if spot.shows_line else None,
        frame.depth,
        cells=tuple((n, column[row or 0]) for n, column in zip(own.names, own.columns, strict=False))
        if own
        else spot.fields,
        is_a_row=bool(own),
        stretches=() if cell else tuple(stretches),
        level=frame.level,
        document=spot.document,
    )
