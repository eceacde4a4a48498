"""A scan of the register: whom it looks for, and what it adds to the history."""

import hashlib
import json
import secrets
from dataclasses import dataclass, field
from datetime import timedelta

from afterdelete.auditor.base.clock import today
from afterdelete.auditor.base.errors import InputError, StateError
from afterdelete.auditor.config.file import Config, Store
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.register import history, snapshots, webhook
from afterdelete.auditor.register.comparison import Comparison
from afterdelete.auditor.register.entries import RegisterContents, RegisterEntry
from afterdelete.auditor.register.file import Register
from afterdelete.auditor.register.history import Ledger, PastRun
from afterdelete.auditor.requests.subjects import LeftOutRow, Subjects
from afterdelete.auditor.snapshots.index import SnapshotIndex
from afterdelete.reports.model import History, Report

_EXPIRY_IS_NEWS_FOR = timedelta(30)


@dataclass
class RegisterScan:
    register: Register
    config: Config
    skip_pending: bool = False
    #: Why the run is not in the history, if it is not.
    failure: str | None = None
    _runs: list[PastRun] = field(default_factory=list)

    def subjects(self) -> Subjects:
        """Also checks the key and the history, before anything is read."""
        self.register.state.keep_out_of(self.config)
        self._contents = self.register.read()
        self.register.runs(self._contents)
        watched, left_out = [], []
        for entry in self._contents.entries:
            if not entry.identifiers:
                if today() - entry.keep_until <= _EXPIRY_IS_NEWS_FOR:
                    left_out.append(LeftOutRow(entry.id, "expired from the register"))
            elif self.skip_pending and self._is_pending(entry):
                left_out.append(LeftOutRow(entry.id, "not erased yet, and its deadline is ahead"))
            else:
                watched.append(entry)
        self._watched = watched
        if not watched:
            raise InputError(
                "The register has nobody to look for: it is empty, or all have expired or are pending."
            )
        return Subjects(
            [entry.subject(position) for position, entry in enumerate(watched)], left_out=left_out
        )

    def index(self) -> SnapshotIndex | None:
        return snapshots.index_of(self._watched, self.register.key)

    def _is_pending(self, entry: RegisterEntry) -> bool:
        due = entry.deadline(self.config.controller.regime)
        return not entry.erased and due is not None and today() <= due

    def record(self, report: Report, masker: Masker) -> Report:
        """The report with its history. If that cannot be written, the evidence still is."""
        try:
            comparison, run, digest = self._append(report)
            summary = _summary(comparison, run, digest, masker)

            def count(contents: RegisterContents) -> None:
                if run.number > contents.runs:
                    contents.runs, contents.last_digest = run.number, digest

            self.register.edit(count)
        except (StateError, InputError) as error:
            self.failure = str(error)
            return report.model_copy(
                update={"limits": [*report.limits, "This run may be missing from the history."]}
            )
        return report.model_copy(update={"history": summary})

    def announce(self, url: str) -> str | None:
        """Sends all that no webhook has accepted yet, so a kill or an outage delays news and loses none."""
        if self.failure or not (body := webhook.message(self._runs[self.register.read().announced :])):
            return None
        if problem := webhook.post(url, body):
            return f"The webhook failed ({problem}). The next run will send these changes again."

        def note(contents: RegisterContents) -> None:
            contents.announced = max(contents.announced, len(self._runs))

        self.register.edit(note)
        return None

    def _append(self, report: Report) -> tuple[Comparison, PastRun, str]:
        """Also returns the run's digest. The comparison's ledger ends before the run."""
        key, token = self.register.key, secrets.token_hex(8)
        entries = {request.id: entry for request, entry in zip(report.requests, self._watched, strict=True)}
        scopes = {
            shown.name: _scope(store) for shown, store in zip(report.stores, self.config.stores, strict=True)
        }
        runs: list[tuple[PastRun, str]] = []

        def change(stored: bytes | None) -> bytes | None:
            runs[:] = history.checked_runs(stored, key, self._contents)
            for position, (run, _) in enumerate(runs):
                if run.token == token:  # It was written, and the server's answer was lost.
                    del runs[position + 1 :]
                    return None
            run = Comparison(Ledger(runs), report, entries, scopes).run(token)
            line = history.line_of(run, key)
            runs.append((run, history.digest_of(line)))
            return b"\n".join([*(stored or b"").splitlines(), line, b""])

        self.register.state.update(history.FILE, change)
        self._runs = [run for run, _ in runs]
        return Comparison(Ledger(runs[:-1]), report, entries, scopes), *runs[-1]


def _scope(store: Store) -> str:
    """What decides whether a record of the store is looked at."""
    keys = [
        store.source,
        store.options.include,
        store.options.exclude,
        store.keys.id_fields,
        store.keys.id_paths,
        *([store.keys.decrypt_paths] if store.keys.decrypt else []),
        *([store.keys.not_id_fields] if store.keys.not_id_fields else []),
    ]
    return hashlib.sha256(json.dumps(keys).encode()).hexdigest()[:16]


def _summary(comparison: Comparison, run: PastRun, digest: str, masker: Masker) -> History:
    ledger, numbers = comparison.ledger, {id: entry.number for id, entry in comparison.entries.items()}
    previous, new = ledger.last, [sighting.id for sighting in comparison.new]
    # Masked again: someone who was registered since may be named in it.
    fixed = [
        trace.model_copy(update={"location": masker.label(trace.location)}) for trace in comparison.fixed()
    ]
    ledger.add(run, digest)
    return History(
        run=run.number,
        previous_run_at=previous.started_at if previous else None,
        digest=digest,
        came_back=[id for id, number in numbers.items() if ledger.came_back(number)],
        new=new,
        fixed=fixed,
        timelines={
            id: ledger.timelines[number] for id, number in numbers.items() if number in ledger.timelines
        },
    )
