"""Where an audit saw one of the drill's people, and what the bystander lost between two audits."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from afterdelete.auditor.identifiers import Kind
from afterdelete.auditor.store_run import StoreRun
from afterdelete.connectors import Depth
from afterdelete.reports.model import GapReason, Loss

SUBJECT, BYSTANDER = 0, 1
_NAME = " › name"
#: A store that is gone or empty has lost its data. With other gaps, it may only be out of sight.
_ABSENCES = {GapReason.EMPTY, GapReason.MISSING}


@dataclass(frozen=True)
class Presence:
    """Certain matches in one store, by location and kind."""

    records: Counter[tuple[str, Kind]]

    @classmethod
    def of(cls, run: StoreRun, person: int, live_only: bool = False) -> Self:
        records: Counter[tuple[str, Kind]] = Counter()
        for key, matches in run.tally.settled_findings().items():
            if key.request == person and matches.failing and (key.depth is Depth.LIVE or not live_only):
                records[key.location, key.kind] += matches.failing
        return cls(records)

    @property
    def places(self) -> set[str]:
        return {location for location, _ in self.records}

    def of_kind(self, kind: Kind) -> Counter[str]:
        return Counter({location: count for (location, own), count in self.records.items() if own is kind})


def losses(before: StoreRun, after: StoreRun, store: str) -> Iterator[Loss]:
    """Only live data counts: a routine may well clear the bystander's old versions and log entries."""
    if any(reason not in _ABSENCES for _, reason in after.tally.gaps.keys() - before.tally.gaps.keys()):
        return
    had, has = (Presence.of(run, BYSTANDER, live_only=True) for run in (before, after))
    with_subject = Presence.of(before, SUBJECT).places if before.store.is_backup else set()
    # Two files that are named after their people look like one, once masked.
    own_files = {
        spelling
        for place in had.places
        if place.endswith(_NAME)
        for spelling in (place, place.removesuffix(_NAME))
    }
    shared_backups = with_subject - own_files
    for kind in Kind:
        old, new = had.of_kind(kind), has.of_kind(kind)
        lost = old - new
        # Several backups that held both people may be replaced by one.
        shared = [old[place] for place in old.keys() & shared_backups]
        spare = sum(shared) - max(shared, default=0)
        moved = sum(count for place, count in new.items() if place not in old)
        if lost.total() > moved + spare:
            # A rewritten backup is a new place, and is no loss itself.
            culprits = lost.keys() - shared_backups if moved and lost.keys() - shared_backups else lost.keys()
            for place in sorted(culprits):
                yield Loss(store=store, location=place, kind=kind.value, before=old[place], after=new[place])
