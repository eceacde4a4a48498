"""The drill, from inventing its people to its report."""

import secrets
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from afterdelete.auditor.audit import Audit
from afterdelete.auditor.baseline import Baseline
from afterdelete.auditor.clock import now, today
from afterdelete.auditor.config import Config
from afterdelete.auditor.drills import outcome
from afterdelete.auditor.drills.commands import Step, Steps, Stopped
from afterdelete.auditor.drills.people import Person, invent, take_in
from afterdelete.auditor.drills.presence import SUBJECT
from afterdelete.auditor.errors import InputError
from afterdelete.auditor.evidence import Evidence
from afterdelete.auditor.interruption import Interruption
from afterdelete.auditor.lineage.digests import Digester
from afterdelete.auditor.lineage.taking import take
from afterdelete.auditor.lineage.watch import Watch
from afterdelete.auditor.outputs import Outputs
from afterdelete.auditor.secrets import without_passwords
from afterdelete.auditor.subjects import Subjects
from afterdelete.connectors import Depth
from afterdelete.reports.model import GapReason, Report, Verdict
from afterdelete.reports.terminal import inert

DEFAULT_TIMEOUT = 300.0
_CANDIDATES = 12
_LONGEST_PAUSE = 5.0


@dataclass
class Drill:
    config: Config
    plant: Step
    erase: Step
    settle: float = 0
    depth: Depth = Depth.LIVE
    timeout: float = DEFAULT_TIMEOUT
    workers: int | None = None
    interruption: Interruption = field(default_factory=Interruption)
    _lineages: Watch | None = field(default=None, init=False)

    def run(self, outputs: Outputs, baseline: Baseline | None = None) -> Report:
        if not all(isinstance(seconds, int | float) for seconds in (self.settle, self.timeout)):
            raise InputError("The settle time and the time-out are numbers of seconds.")
        if self.settle < 0 or self.timeout <= 0:
            raise InputError("The settle time must not be negative, and the time-out must be above zero.")
        if any(isinstance(step, str) and not step.strip() for step in (self.plant, self.erase)):
            raise InputError("The `plant` and `erase` commands must not be empty.")
        outputs.prepare(self.config)
        self.config, started_at = outcome.for_drill(self.config, self.depth), now()
        self._steps = Steps(self.timeout, self.interruption)
        with self.interruption.deferred(), closing(self._steps):
            try:
                report = self._stages()
            except Stopped as stop:
                report = outcome.stopped(self._latest, stop, self.depth)
                for line in stop.output.splitlines()[-15:]:
                    _tell(f"| {self._latest.masker.prose(without_passwords(line))}")
            report = report.model_copy(update={"started_at": started_at})
            report = baseline.applied_to(report) if baseline else report
            outputs.write(report)
        return report

    def _stages(self) -> Report:
        subject, bystander = people = self._strangers()
        # The bystander first, whom a routine then hits if it takes the first row that it finds.
        for person in (bystander, subject):
            _tell(f"Planting the {person.role}.")
            person.printed = self._steps.perform("plant", self.plant, person.invented)
        try:
            further = take_in(subject, bystander)
        except ValueError as error:
            raise Stopped(f"What `plant` printed cannot be used: {error}.") from None
        _tell(f"Further identifiers from `plant`: {', '.join(further) or 'none'}.")

        _tell("Checking that both can be seen.")
        for before in self._until_settled(people):
            if not (outcome.unseen(before) or outcome.awaited(before)):
                break
        _tell("Taking a snapshot of the subject.")
        digester = Digester(secrets.token_bytes(32))
        taken = take(self._audit(people), digester, only=[SUBJECT], is_stored=False)
        before, self._lineages = self._checked(taken.evidence), Watch(digester, taken.lineages)
        _tell("Erasing the subject.")
        self._steps.perform("erase", self.erase, subject.for_erase())
        _tell("Auditing.")
        erased_at = time.monotonic()
        for after in self._until_settled(people):
            report = outcome.compared(before, after, self.depth, further, self._began - erased_at)
            if report.verdict is not Verdict.FAIL and not outcome.has_new_gaps(before, after):
                break
        return report

    def _strangers(self) -> list[Person]:
        """There are few phone numbers for fiction, and a fixture or an earlier drill may have left one."""
        _tell("Inventing two people who are in no store yet.")
        candidates = list({p.invented["phone"]: p for p in map(invent, [""] * _CANDIDATES)}.values())
        taken = {key.request for run in self._read(candidates).runs for key in run.tally.findings}
        free = [person for position, person in enumerate(candidates) if position not in taken]
        if len(free) < 2:
            raise Stopped(
                "The stores hold nearly all of the drill's phone numbers. Clear out earlier bystanders."
            )
        return [replace(free[0], role="subject"), replace(free[1], role="bystander")]

    def _until_settled(self, people: Sequence[Person]) -> Iterator[Evidence]:
        """Audits at once, and for as long as it is asked to. The last audit begins when the time is up."""
        deadline, pause = time.monotonic() + self.settle, 0.25
        while True:
            self._began = time.monotonic()
            yield self._read(people)
            if self._began >= deadline:
                return
            wake = min(time.monotonic() + pause, deadline)
            while time.monotonic() < wake and not self.interruption.signal:
                time.sleep(0.02)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _audit(self, people: Sequence[Person]) -> Audit:
        subjects = Subjects([person.subject(position, today()) for position, person in enumerate(people)])
        return Audit(
            self.config,
            subjects,
            workers=self.workers,
            interruption=self.interruption,
            lineages=self._lineages,
        )

    def _read(self, people: Sequence[Person]) -> Evidence:
        return self._checked(self._audit(people).read())

    def _checked(self, evidence: Evidence) -> Evidence:
        self._latest = evidence
        if self.interruption.signal:
            raise Stopped("The drill was interrupted.", reason=GapReason.INTERRUPTED)
        return self._latest


def _tell(line: str) -> None:
    print(inert(line), file=sys.stderr)
