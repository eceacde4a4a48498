"""One audit: read the stores with a brief's scanners, then judge and write what they found."""

import math
import time
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from afterdelete.auditor.base.clock import now
from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.base.interruption import Interruption
from afterdelete.auditor.config.file import Config
from afterdelete.auditor.engine.runner import Engine
from afterdelete.auditor.engine.scanner import Brief
from afterdelete.auditor.evidence.baseline import Baseline
from afterdelete.auditor.evidence.outputs import Outputs
from afterdelete.auditor.evidence.report import Evidence, Readout
from afterdelete.auditor.matching.masker import Masker
from afterdelete.reports.model import GapReason, Report


@dataclass
class Audit:
    """Inside `running`, a feature reads once or several times, and then publishes its evidence."""

    config: Config
    engine: Engine = field(default_factory=Engine)
    outputs: Outputs = field(default_factory=Outputs)
    baseline: Baseline | None = None
    strict: bool = False
    #: In seconds, for all readings together.
    max_time: float | None = None
    #: Have the workers say where exactly each match stands, as they do for `--reveal`.
    exact: bool = False
    interruption: Interruption = field(default_factory=Interruption, init=False)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Ctrl-C ends the reading in hand, and then waits until the evidence is written."""
        if min(1 if n is None else n for n in (self.engine.workers, self.max_time)) <= 0:
            raise InputError("The number of workers and the time limit must be above zero.")
        self.outputs.prepare(self.config)
        self._started_at, self._deadline = now(), time.monotonic() + (self.max_time or math.inf)
        with self.interruption.deferred():
            yield

    def reason_to_stop(self) -> GapReason | None:
        if self.interruption.signal:
            return GapReason.INTERRUPTED
        return GapReason.TIME_LIMIT if time.monotonic() > self._deadline else None

    def read(self, brief: Brief, only: Container[str] | None = None) -> Readout:
        stores = [store for store in self.config.stores if only is None or store.name in only]
        config, masker = replace(self.config, stores=stores), brief.masker(self.config.secrets)
        exact = self.exact or self.outputs.reveal is not None
        runs = self.engine.run(config, brief, masker, exact, self.reason_to_stop, self.outputs.warm_up())
        return Readout(config, masker, runs, self._started_at, self.strict)

    def publish(
        self, evidence: Evidence, history: Callable[[Report, Masker], Report] | None = None
    ) -> Report:
        """`history` adds what earlier runs have shown."""
        report = evidence.report()
        report = history(report, evidence.readout.masker) if history else report
        report = self.baseline.applied_to(report) if self.baseline else report
        self.outputs.write(report, evidence.matches)
        return report
