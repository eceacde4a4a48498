"""What the runs so far add up to, and what a new report changes about it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from afterdelete.auditor.clock import now
from afterdelete.auditor.schedule.history import Change, Run
from afterdelete.reports.model import Event, Finding, Refusal, Report, RequestResult, Status, Trace, Verdict

#: The data was there all along, and only its excuse has gone.
_LAPSES = {Refusal.EXEMPTION_ENDED, Refusal.OVERDUE, Refusal.DISMISSAL_ENDED, Refusal.LEGAL_HOLD}


class Ledger:
    def __init__(self, runs: Iterable[tuple[Run, str]] = ()) -> None:
        self.last: Run | None = None
        self.digest = ""
        self.failing: dict[str, Trace] = {}
        self.timelines: dict[str, list[Event]] = defaultdict(list)
        self._retained: set[str] = set()
        self._read_at: dict[str, datetime] = {}
        self._read_in_full: set[str] = set()
        for run, digest in runs:
            self.add(run, digest)

    def add(self, run: Run, digest: str) -> None:
        self.last, self.digest = run, digest
        self.failing |= {trace.id: trace for trace in run.opened}
        for finding in run.closed:
            del self.failing[finding]
        self._retained.update(run.retained)
        self._read_at |= dict.fromkeys(run.stores, run.started_at)
        self._read_in_full.update(store for store, in_full in run.stores.items() if in_full)
        for change in run.changes:
            event = Event(
                run=run.number, at=run.started_at, verdict=change.verdict, came_back=change.came_back
            )
            self.timelines[change.request].append(event)

    def verdict(self, request: str) -> Verdict | None:
        events = self.timelines.get(request)
        return events[-1].verdict if events else None

    def came_back(self, request: str) -> bool:
        """It stays so until the next pass, since one night's report is easily missed."""
        since_pass, _ = self._since_last_pass(request)
        return any(event.came_back for event in since_pass)

    def _since_last_pass(self, request: str) -> tuple[list[Event], bool]:
        """And whether there was one."""
        events = self.timelines.get(request, [])
        passes = [position for position, event in enumerate(events) if event.verdict is Verdict.PASS]
        return events[passes[-1] + 1 if passes else 0 :], bool(passes)

    def next_run(self, report: Report, token: str, revised_after_run: Mapping[str, int]) -> Run:
        number = self.last.number + 1 if self.last else 1
        unread = {gap.store for gap in report.gaps if gap.accepted is None and gap.requests is None}
        # Of two runs at once, the one that started later knows better, unless its clock was ahead.
        stores = {
            store.name: store.name not in unread
            for store in report.stores
            if not report.started_at < self._read_at.get(store.name, report.started_at) <= now()
        }
        found = {f.id: f for f in report.findings if f.fails(report.strict) and f.store in stores}
        requests = {request.id: request for request in report.requests}
        declared = {*report.stores_left_out, *(store.name for store in report.stores)}
        still_failing = {
            trace.id: trace
            for trace in self.failing.values()
            if trace.request not in requests or (trace.store in declared and not stores.get(trace.store))
        }
        returning = {
            f.request
            for f in found.values()
            if revised_after_run.get(f.request, 0) < number - 1 and self._is_a_return(f, requests[f.request])
        }
        failing = {f.request for f in found.values()} | {trace.request for trace in still_failing.values()}
        return Run(
            number=number,
            previous=self.digest,
            token=token,
            started_at=report.started_at,
            verdict=report.verdict,
            requests=len(requests),
            config_digest=report.config_digest,
            stores=stores,
            opened=[
                Trace.model_validate(f, from_attributes=True)
                for f in found.values()
                if f.id not in self.failing
            ],
            closed=sorted(self.failing.keys() - found.keys() - still_failing.keys()),
            retained=sorted({f.id for f in report.findings if f.status is Status.RETAINED} - self._retained),
            changes=list(
                self._changes(
                    report, failing, returning, saw_all=stores.keys() == declared, saw_any=bool(stores)
                )
            ),
        )

    def _is_a_return(self, finding: Finding, request: RequestResult) -> bool:
        since_pass, has_passed = self._since_last_pass(request.id)
        is_old_backup = finding.made and request.erased and finding.made <= request.erased
        return (
            has_passed
            and not any(event.came_back for event in since_pass)
            and finding.store in self._read_in_full
            and finding.id not in self.failing
            and not (is_old_backup or finding.id in self._retained or _LAPSES.intersection(finding.refusals))
        )

    def _changes(
        self, report: Report, failing: set[str], returning: set[str], saw_all: bool, saw_any: bool
    ) -> Iterator[Change]:
        """A run that left a store out can show a fail, but no pass."""
        for request in report.requests if saw_any else ():
            previous = self.verdict(request.id)
            if request.id in failing:
                verdict = Verdict.FAIL
            elif saw_all or request.verdict is Verdict.INCOMPLETE:
                verdict = request.verdict
            else:
                verdict = Verdict.PASS if previous is Verdict.PASS else Verdict.INCOMPLETE
            if verdict is not previous or request.id in returning:
                yield Change(
                    request=request.id, verdict=verdict, previous=previous, came_back=request.id in returning
                )
