"""One audit, from checked input to written evidence."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterdelete.auditor import runner
from afterdelete.auditor.baseline import Baseline
from afterdelete.auditor.clock import now
from afterdelete.auditor.config import Config, Source
from afterdelete.auditor.errors import InputError
from afterdelete.auditor.evidence import Evidence
from afterdelete.auditor.incremental.cache import CacheFile
from afterdelete.auditor.interruption import Interruption
from afterdelete.auditor.lineage import snapshot_file
from afterdelete.auditor.lineage.facts import with_resemblance
from afterdelete.auditor.lineage.settling import settle
from afterdelete.auditor.lineage.traced import Traced
from afterdelete.auditor.lineage.watch import Watch
from afterdelete.auditor.masking import Masker
from afterdelete.auditor.outputs import Outputs
from afterdelete.auditor.reveal import write_reveal
from afterdelete.auditor.scratch import scratch_folder
from afterdelete.auditor.signing_keys import private_key
from afterdelete.auditor.subjects import Requests, Subjects, load_subjects
from afterdelete.auditor.tasks import Job, masker_for
from afterdelete.reports.model import GapReason, Report

if TYPE_CHECKING:
    from afterdelete.auditor.rules.readings import Checking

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
    baseline: PathLike | None = None,
    snapshot: PathLike | None = None,
    cache: PathLike | None = None,
    scheduler: str | None = None,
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
    known = None if baseline is None else Baseline.load(Path(baseline), folder, "scan")
    settings = read_config(config, only)
    audit = Audit(
        settings, load_subjects(requests, settings.layout), max_time, strict, workers, scheduler=scheduler
    )
    audit.cache = None if cache is None else CacheFile.at(Path(cache), settings)
    audit.lineages = None if snapshot is None else snapshot_file.watch_of(Path(snapshot), audit.subjects)
    report = audit.run(Outputs(folder, exact, private_key(key) if key else None), baseline=known)
    audit.interruption.pass_on()
    return report


def read_config(config: PathLike | Mapping[str, Any], only: Sequence[str] = ()) -> Config:
    return Source.of(config).config([only] if isinstance(only, str) else only)


@dataclass
class Audit:
    config: Config
    subjects: Subjects
    max_time: float | None = None
    strict: bool = False
    workers: int | None = None
    probing: bool = False
    interruption: Interruption = field(default_factory=Interruption)
    lineages: Watch | None = None
    cache: CacheFile | None = None
    scheduler: str | None = None
    checking: "Checking | None" = None

    def run(
        self,
        outputs: Outputs | None = None,
        watch: runner.Watcher = lambda runs: None,
        record: Callable[[Report, Masker], Report] | None = None,
        baseline: Baseline | None = None,
    ) -> Report:
        """`record` adds the history to the report before it is written."""
        outputs = outputs or Outputs()
        outputs.prepare(self.config)
        with self.interruption.deferred():
            evidence = self.read(watch, reveal=outputs.reveal is not None)
            report = evidence.report()
            report = record(report, self.masker) if record else report
            report = baseline.applied_to(report) if baseline else report
            outputs.write(report)
            if outputs.reveal:
                write_reveal(outputs.reveal, evidence.matches)
        return report

    def read(self, watch: runner.Watcher = lambda runs: None, reveal: bool = False) -> Evidence:
        started_at, deadline = now(), time.monotonic() + (self.max_time or 1e12)

        def stop() -> GapReason | None:
            if self.interruption.signal:
                return GapReason.INTERRUPTED
            return GapReason.TIME_LIMIT if time.monotonic() > deadline else None

        lineages = self.lineages
        is_scan = not (self.probing or self.checking or (lineages and lineages.asked is not None))
        if self.config.paraphrases and is_scan:
            lineages = with_resemblance(lineages, self.subjects, self.config.paraphrases)
        self.masker = masker_for(
            self.subjects.identifiers, self.config.phone_region, self.config.secrets, lineages
        )
        if self.checking:
            from afterdelete.auditor.rules.forbidden import forbidden_in

            self.masker = Masker(self.masker.matcher, self.config.secrets, forbidden_in)
        stores = {store.name: store for store in self.config.stores}
        returned = {n: subject.returned for n, subject in enumerate(self.subjects.each) if subject.returned}
        erased = [subject.erased for subject in self.subjects.each] if is_scan else []
        with scratch_folder() as scratch, ExitStack() as stack:
            job = Job(
                stores,
                self.masker.matcher,
                self.masker,
                scratch,
                reveal,
                self.probing,
                returned,
                lineages,
                erased,
                self.checking,
            )
            cache = cluster = None
            if self.cache and not reveal:
                cache = stack.enter_context(
                    self.cache.opened(self.config, self.subjects, lineages, self.masker)
                )
            if self.scheduler is not None:
                from afterdelete.auditor.cluster.client import connected

                cluster = stack.enter_context(connected(self.scheduler, job))
            self.runs = runner.run(job, self.workers or runner.default_workers(), stop, watch, cache, cluster)
        traced = Traced(lineages, settle(self.runs, lineages)) if lineages else Traced()
        return Evidence(
            self.config, self.subjects, self.masker, self.runs, started_at, self.strict, traced=traced
        )

    def __post_init__(self) -> None:
        if (self.workers is not None and self.workers < 1) or (
            self.max_time is not None and self.max_time <= 0
        ):
            raise InputError("The number of workers and the time limit must be above zero.")
