"""Where an audit saw one of the drill's people, and what the bystander lost between two audits."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.search.results import Matched
from afterdelete.connectors import Depth
from afterdelete.connectors.scope import matches
from afterdelete.reports.model import GapReason, Loss, series_of

SUBJECT, BYSTANDER = 0, 1
_NAME = " › name"
#: A store that is gone or empty has lost its data. With other gaps, it may only be out of sight.
_ABSENCES = {GapReason.EMPTY, GapReason.MISSING}


@dataclass(frozen=True)
class Presence:
    """Certain matches in one store, by location and kind."""

    records: Counter[tuple[str, str]]

    @classmethod
    def of(cls, run: StoreRun, person: int, live_only: bool = False) -> Self:
        records: Counter[tuple[str, str]] = Counter()
        for key, found in run.tally.of(Matched).settled().items():
            if key.request == person and found.failing and (key.depth is Depth.LIVE or not live_only):
                records[key.location, key.kind] += found.failing
        return cls(records)

    @property
    def places(self) -> set[str]:
        return {location for location, _ in self.records}

    def by_series(self, kind: Kind) -> Counter[str]:
        counts: Counter[str] = Counter()
        for (location, own), count in self.records.items():
            counts[series_of(location)] += count * (own is kind)
        return +counts


def losses(before: StoreRun, after: StoreRun, store: str, transient: Sequence[str]) -> Iterator[Loss]:
    """Only live data counts: a routine may well clear the bystander's old versions and log entries."""
    if any(reason not in _ABSENCES for _, reason in after.tally.gaps.keys() - before.tally.gaps.keys()):
        return
    had, has = (Presence.of(run, BYSTANDER, live_only=True) for run in (before, after))
    shared = _shared_backups(before, had)
    examples = {series_of(place): place for place in sorted(had.places)}
    for kind in Kind:
        old, new = had.by_series(kind), has.by_series(kind)
        lost = old - new
        moved = sum(count for series, count in new.items() if series not in old)
        own = [
            s
            for s in lost
            if s not in shared and not any(matches(p, s.partition(" › ")[0]) for p in transient)
        ]
        culprits = own if sum(lost[series] for series in own) > moved else []
        if not (moved or shared & new.keys()):  # Backups that held both may be replaced by a single one.
            culprits += shared & lost.keys()
        for series in sorted(culprits):
            yield Loss(
                store=store, location=examples[series], kind=kind.value, before=old[series], after=new[series]
            )


def _shared_backups(before: StoreRun, bystander: Presence) -> set[str]:
    both = Presence.of(before, SUBJECT).places & bystander.places if before.store.is_backup else set()
    # Two files that are named after their people look like one, once masked.
    own = {place for place in both if "‹" in place and (place.endswith(_NAME) or place + _NAME in both)}
    return set(map(series_of, both - own))
