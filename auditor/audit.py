"""One audit, from checked input to written evidence."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afterdelete.auditor import runner
from afterdelete.auditor.clock import now
from afterdelete.auditor.config import Config, load_config, parse_config
from afterdelete.auditor.errors import InputError
from afterdelete.auditor.evidence import Evidence
from afterdelete.auditor.masking import Masker
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.outputs import Outputs
from afterdelete.auditor.reveal import write_reveal
from afterdelete.auditor.scratch import scratch_folder
from afterdelete.auditor.signing_keys import private_key
from afterdelete.auditor.subjects import Requests, Subjects, load_subjects
from afterdelete.auditor.tasks import Job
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
    sign: PathLike | None = None,
) -> Report:
    """Look for the subjects of `requests` in the stores of `config`, as `afterdelete scan` does.

    `config` is a TOML file, or a mapping of the same shape. `requests` is a file, or `Request`s.
    With `out`, the reports are written there, and with `sign`, a private key's file, signed. Wrong input
    raises `InputError`; a store that cannot be read is a gap in the report. After Ctrl-C the reports are
    written, and the `KeyboardInterrupt` is raised then.
    """
    if sign is not None and out is None:
        raise InputError("`sign` needs `out`: it is the files that are signed.")
    folder, exact, key = (None if path is None else Path(path) for path in (out, reveal, sign))
    settings = read_config(config, only)
    audit = Audit(settings, load_subjects(requests, settings.layout), max_time, strict, workers)
    report = audit.run(Outputs(folder, exact, private_key(key) if key else None))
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
        self,
        outputs: Outputs | None = None,
        watch: runner.Watcher = lambda runs: None,
        amend: Callable[[Report, Masker], Report] | None = None,
    ) -> Report:
        """`amend` adds to the report before it is written."""
        outputs = outputs or Outputs()
        if (self.workers is not None and self.workers < 1) or (
            self.max_time is not None and self.max_time <= 0
        ):
            raise InputError("The number of workers and the time limit must be above zero.")
        outputs.prepare(self.config)
        started_at, deadline = now(), time.monotonic() + (self.max_time or 1e12)

        def stop() -> GapReason | None:
            if self.signal:
                return GapReason.INTERRUPTED
            return GapReason.TIME_LIMIT if time.monotonic() > deadline else None

        with self._deferring_signals():
            matcher = Matcher(self.subjects.identifiers, self.config.phone_region)
            self.masker = Masker(matcher, self.config.secrets)
            with scratch_folder() as scratch:
                stores = {store.name: store for store in self.config.stores}
                returned = {n: s.returned for n, s in enumerate(self.subjects.each) if s.returned}
                job = Job(
                    stores, matcher, self.masker, scratch, outputs.reveal is not None, self.probing, returned
                )
                self.runs = runner.run(job, self.workers or runner.default_workers(), stop, watch)
            evidence = Evidence(self.config, self.subjects, self.masker, self.runs, started_at, self.strict)
            report = evidence.report()
            report = amend(report, self.masker) if amend else report
            if outputs.folder:
                write_report(report, outputs.folder, outputs.signing_key)
            if outputs.reveal:
                write_reveal(outputs.reveal, evidence.matches)
        return report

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
