"""Compares a report with the ledger: what is new, what was fixed, and who came back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from afterdelete.auditor.base.clock import now
from afterdelete.auditor.register.entries import RegisterEntry
from afterdelete.auditor.register.history import Ledger, PastRun, SeenFinding, StoreRead, VerdictChange
from afterdelete.reports.model import Finding, Refusal, Report, Status, Trace, Verdict


@dataclass
class Comparison:
    ledger: Ledger
    report: Report
    #: By the report's request ids.
    entries: Mapping[str, RegisterEntry]
    #: By the report's store names.
    scopes: Mapping[str, str]

    def run(self, token: str) -> PastRun:
        return PastRun(
            number=self.ledger.runs + 1,
            previous=self.ledger.digest,
            token=token,
            started_at=self.report.started_at,
            verdict=self.report.verdict,
            requests=len(self.entries),
            config_digest=self.report.config_digest,
            stores=self._stores,
            seen=[new for id, new in self._sightings.items() if new != self.ledger.sightings.get(id)],
            gone=[old.id for old in self._gone],
            changes=list(self._changes()) if self._stores else [],
        )

    @cached_property
    def new(self) -> list[SeenFinding]:
        failed = {(old.id, old.entry) for old in self.ledger.sightings.values() if old.fails}
        return [new for new in self._sightings.values() if new.fails and (new.id, new.entry) not in failed]

    def fixed(self) -> list[Trace]:
        """Not what has only moved, as a rotated log does, nor what is no longer looked at."""
        present = {finding.id for finding in self.report.findings}
        moved = {(new.entry, new.store, new.kind) for new in self.new}
        ids = {entry.number: id for id, entry in self.entries.items() if not entry.returned}
        return [
            Trace(id=old.id, request=ids[old.entry], store=old.store, location=old.location, kind=old.kind)
            for old in self._gone
            if old.fails
            and old.id not in present
            and old.entry in ids
            and (old.entry, old.store, old.kind) not in moved
            and old.store in self._stores
            and self.ledger.scopes.get(old.store, self.scopes[old.store]) == self.scopes[old.store]
        ]

    @cached_property
    def _stores(self) -> dict[str, StoreRead]:
        """Of two runs at once, the one that started later knows better, unless its clock was ahead."""
        report = self.report
        unread = {gap.store for gap in report.gaps if gap.accepted is None and gap.requests is None}
        return {
            name: StoreRead(scope=scope, in_full=name not in unread)
            for name, scope in self.scopes.items()
            if not report.started_at < self.ledger.read_at.get(name, report.started_at) <= now()
        }

    @cached_property
    def _declared(self) -> set[str]:
        return {*self.report.stores_left_out, *self.scopes}

    @cached_property
    def _sightings(self) -> dict[str, SeenFinding]:
        return {
            f.id: SeenFinding(
                **f.model_dump(include=set(Trace.model_fields)),
                entry=self.entries[f.request].number,
                fails=f.fails(self.report.strict),
            )
            for f in self.report.findings
            if f.store in self._stores and (f.status is not Status.EXPIRING or self.report.strict)
        }

    @cached_property
    def _gone(self) -> list[SeenFinding]:
        searched = {entry.number for entry in self.entries.values()}
        unsettled = self._declared - {name for name, store in self._stores.items() if store.in_full}
        return [
            old
            for old in self.ledger.sightings.values()
            if old.id not in self._sightings and old.entry in searched and old.store not in unsettled
        ]

    def _is_a_return(self, finding: Finding) -> bool:
        """Only if the last run would have found it, and did not."""
        entry, ledger = self.entries[finding.request], self.ledger
        is_old_backup = finding.made and entry.erased and finding.made <= entry.erased
        return (
            finding.status is Status.FAIL
            and (finding.depth == "live" or finding.made is not None)  # Remnants may only now be in reach.
            and finding.id in self._sightings
            and finding.id not in ledger.sightings
            and ledger.has_passed(entry.number)
            and not ledger.came_back(entry.number)
            and ledger.scopes.get(finding.store) == self.scopes[finding.store]
            and entry.watched_after_run(finding.kind) < ledger.runs
            and not (is_old_backup or Refusal.OVERDUE in finding.refusals)
        )

    def _changes(self) -> Iterator[VerdictChange]:
        """A run that left a store out can show a fail, but no first pass."""
        gone = {old.id for old in self._gone}
        failing = {
            s.entry
            for id, s in (self.ledger.sightings | self._sightings).items()
            if s.fails and id not in gone
        }
        returning = {finding.request for finding in self.report.findings if self._is_a_return(finding)}
        saw_all = self._stores.keys() == self._declared
        for request in self.report.requests:
            entry, came_back = self.entries[request.id].number, request.id in returning
            previous = self.ledger.verdict(entry)
            if entry in failing:
                verdict = Verdict.FAIL
            elif saw_all or request.verdict is Verdict.INCOMPLETE:
                verdict = request.verdict
            else:
                verdict = Verdict.PASS if previous is Verdict.PASS else Verdict.INCOMPLETE
            if verdict is not previous or came_back:
                yield VerdictChange(
                    entry=entry, request=request.id, verdict=verdict, previous=previous, came_back=came_back
                )
