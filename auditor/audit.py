"""One audit, from checked input to written evidence."""

import os
import signal
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from afterdelete.auditor import runner
from afterdelete.auditor.config import Config, load_config, parse_config
from afterdelete.auditor.errors import InputError
from afterdelete.auditor.evidence import Evidence
from afterdelete.auditor.masking import Masker
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.reveal import write_reveal
from afterdelete.auditor.scratch import scratch_folder
from afterdelete.auditor.subjects import Requests, Subjects, load_subjects
from afterdelete.auditor.tasks import Job
from afterdelete.connectors.scope import Scope
from afterdelete.reports.model import GapReason, Report
from afterdelete.reports.writing import write_report

PathLike = str | os.PathLike[str]


def scan(
    config: PathLike | Mapping[str, Any],
    requests: Requests,
    *,
    out: PathLike | None = None,
    only: Sequence[str] = (),
    max_time: float | None = None,
    strict: bool = False,
    reveal: PathLike | None = None,
    workers: int | None = None,
) -> Report:
    """Look for the subjects of `requests` in the stores of `config`, as `afterdelete scan` does.

    `config` is a TOML file, or a mapping of the same shape. `requests` is a CSV file, or `Request`s.
    With `out`, report.json and report.html are written there. Wrong input raises `InputError`; a store
    that cannot be read is a gap in the report. After Ctrl-C the reports are written, and the
    `KeyboardInterrupt` is raised then.
    """
    audit = Audit(read_config(config, only), load_subjects(requests), max_time, strict, workers)
    report = audit.run(None if out is None else Path(out), None if reveal is None else Path(reveal))
    if audit.signal:
        signal.raise_signal(audit.signal)
    return report


def read_config(config: PathLike | Mapping[str, Any], only: Sequence[str] = ()) -> Config:
    only = [only] if isinstance(only, str) else only
    if isinstance(config, Mapping):
        return parse_config(config, "config", Path.cwd(), repr(config), only)
    return load_config(Path(config), only)


@dataclass
class Audit:
    config: Config
    subjects: Subjects
    max_time: float | None = None
    strict: bool = False
    workers: int | None = None
    probing: bool = False
    #: The signal that cut the run short, if one did.
    signal: int | None = None

    def run(
        self, out: Path | None, reveal: Path | None = None, watch: runner.Watcher = lambda runs: None
    ) -> Report:
        if (self.workers is not None and self.workers < 1) or (
            self.max_time is not None and self.max_time <= 0
        ):
            raise InputError("The number of workers and the time limit must be above zero.")
        self._prepare_outputs(out, reveal)
        started_at, deadline = (
            datetime.now(UTC).replace(microsecond=0),
            time.monotonic() + (self.max_time or 1e12),
        )

        def stop() -> GapReason | None:
            if self.signal:
                return GapReason.INTERRUPTED
            return GapReason.TIME_LIMIT if time.monotonic() > deadline else None

        with self._deferring_signals():
            matcher = Matcher(self.subjects.identifiers, self.config.phone_region)
            self.masker = Masker(matcher, self.config.secrets)
            with scratch_folder() as scratch:
                stores = {store.name: store for store in self.config.stores}
                job = Job(stores, matcher, self.masker, scratch, reveal is not None, self.probing)
                self.runs = runner.run(job, self.workers or runner.default_workers(), stop, watch)
            evidence = Evidence(self.config, self.subjects, self.masker, self.runs, started_at, self.strict)
            report = evidence.report()
            if out:
                write_report(report, out)
            if reveal:
                write_reveal(reveal, evidence.matches)
        return report

    def _prepare_outputs(self, out: Path | None, reveal: Path | None) -> None:
        """Before the scan, so that hours of reading are not lost to a typo."""
        if out and reveal and reveal.resolve().is_relative_to(out.resolve()):
            raise InputError(
                "--reveal holds identifiers, and the report's folder gets shared. Put it elsewhere."
            )
        if reveal and reveal.is_dir():
            raise InputError("--reveal names a folder. Name a file.")
        for option, path in (("--out", out and out / "report.json"), ("--reveal", reveal)):
            if path is None:
                continue
            for store in self.config.stores:
                local = store.options.local_path()
                if local and path.resolve().is_relative_to(local.resolve()):
                    name = path.resolve().relative_to(local.resolve()).as_posix()
                    if Scope(store.options.include, store.options.exclude).admits(name):
                        raise InputError(
                            f"{option} lies inside a {store.keys.kind} store, and an audit changes no store. "
                            "Choose a place outside it, or add this one to the store's `exclude`."
                        )
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"{option}: the folder cannot be made ({error.strerror}).") from None
            if not os.access(path.parent, os.W_OK):
                raise InputError(f"{option}: the folder is not writable. Choose another.")

    @contextmanager
    def _deferring_signals(self) -> Iterator[None]:
        """Ctrl-C and SIGTERM end the reading, and wait until the evidence is written."""

        def note(number: int, _frame: object) -> None:
            self.signal = number

        numbers = (
            [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []
        )
        previous = {n: signal.signal(n, note) for n in numbers if signal.getsignal(n) is not None}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
