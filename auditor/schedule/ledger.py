"""What the runs so far add up to. Requests go by their number in the register."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from afterdelete.auditor.schedule.history import Run, Sighting
from afterdelete.reports.model import Event, Verdict


class Ledger:
    def __init__(self, runs: Iterable[tuple[Run, str]] = ()) -> None:
        self.last: Run | None = None
        self.digest = ""
        #: By finding id.
        self.sightings: dict[str, Sighting] = {}
        self.timelines: dict[int, list[Event]] = defaultdict(list)
        #: By store: when it was last read, and with which scope it was last read in full.
        self.read_at: dict[str, datetime] = {}
        self.scopes: dict[str, str] = {}
        for run, digest in runs:
            self.add(run, digest)

    def add(self, run: Run, digest: str) -> None:
        self.last, self.digest = run, digest
        self.sightings |= {sighting.id: sighting for sighting in run.seen}
        for finding in run.gone:
            del self.sightings[finding]
        self.read_at |= dict.fromkeys(run.stores, run.started_at)
        self.scopes |= {name: store.scope for name, store in run.stores.items() if store.in_full}
        for change in run.changes:
            event = Event(
                run=run.number, at=run.started_at, verdict=change.verdict, came_back=change.came_back
            )
            self.timelines[change.entry].append(event)

    @property
    def runs(self) -> int:
        return self.last.number if self.last else 0

    def verdict(self, entry: int) -> Verdict | None:
        events = self.timelines.get(entry)
        return events[-1].verdict if events else None

    def has_passed(self, entry: int) -> bool:
        return any(event.verdict is Verdict.PASS for event in self.timelines.get(entry, ()))

    def came_back(self, entry: int) -> bool:
        """It stays so until the next pass, since one night's report is easily missed."""
        telling = [e for e in self.timelines.get(entry, ()) if e.came_back or e.verdict is Verdict.PASS]
        return bool(telling and telling[-1].came_back)
