"""The drill, from inventing its people to its report."""

import secrets
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from afterdelete.auditor.audit import Audit
from afterdelete.auditor.base.clock import today
from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.secrets import without_passwords
from afterdelete.auditor.drills.commands import Step, Steps, Stopped
from afterdelete.auditor.drills.evidence import (
    SUBJECT,
    awaited,
    compared,
    for_drill,
    has_new_gaps,
    stopped,
    unseen,
)
from afterdelete.auditor.drills.people import Person, invent, take_in
from afterdelete.auditor.evidence.requests import SearchEvidence
from afterdelete.auditor.requests.subjects import Subjects
from afterdelete.auditor.search.results import Matched
from afterdelete.auditor.snapshots.digests import Digester
from afterdelete.auditor.snapshots.evidence import search_with
from afterdelete.auditor.snapshots.index import SnapshotIndex
from afterdelete.auditor.snapshots.passes import take
from afterdelete.connectors import Depth
from afterdelete.reports.model import GapReason, Report, Verdict
from afterdelete.reports.terminal import inert

DEFAULT_TIMEOUT = 300.0
_CANDIDATES = 12
_LONGEST_PAUSE = 5.0


def depth_of(word: str) -> Depth:
    if word not in set(Depth):
        raise InputError("The depth is live, history or remnant.")
    return Depth(word)


@dataclass
class DrillRun:
    audit: Audit
    plant: Step
    erase: Step
    settle: float = 0
    depth: Depth = Depth.LIVE
    timeout: float = DEFAULT_TIMEOUT
    _index: SnapshotIndex | None = field(default=None, init=False)

    def run(self) -> Report:
        if not all(isinstance(seconds, int | float) for seconds in (self.settle, self.timeout)):
            raise InputError("The settle time and the time-out are numbers of seconds.")
        if self.settle < 0 or self.timeout <= 0:
            raise InputError("The settle time must not be negative, and the time-out must be above zero.")
        if any(isinstance(step, str) and not step.strip() for step in (self.plant, self.erase)):
            raise InputError("The `plant` and `erase` commands must not be empty.")
        self.audit.config = for_drill(self.audit.config, self.depth)
        self._steps = Steps(self.timeout, self.audit.interruption)
        with self.audit.running(), closing(self._steps):
            try:
                return self._stages()
            except Stopped as stop:
                for line in stop.output.splitlines()[-15:]:
                    _tell(f"| {self._latest.readout.masker.prose(without_passwords(line))}")
                return self.audit.publish(stopped(self._latest, stop, self.depth))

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
        for planted in self._until_settled(people):
            if not (any(unseen(planted.readout)) or awaited(planted.readout)):
                break
        _tell("Taking a snapshot of the subject.")
        digester = Digester(secrets.token_bytes(32))
        taken = take(self.audit, planted.subjects, digester, only=[SUBJECT], is_stored=False)
        before = self._checked(SearchEvidence(taken.readout, planted.subjects)).readout
        self._index = SnapshotIndex(digester, taken.snapshots)
        _tell("Erasing the subject.")
        self._steps.perform("erase", self.erase, subject.for_erase())
        _tell("Auditing.")
        erased_at = time.monotonic()
        for after in self._until_settled(people):
            evidence = compared(before, after, self.depth, further, self._began - erased_at)
            if evidence.report().verdict is not Verdict.FAIL and not has_new_gaps(before, after.readout):
                break
        return self.audit.publish(evidence)

    def _strangers(self) -> list[Person]:
        """There are few phone numbers for fiction, and a fixture or an earlier drill may have left one."""
        _tell("Inventing two people who are in no store yet.")
        candidates = list({p.invented["phone"]: p for p in map(invent, [""] * _CANDIDATES)}.values())
        runs = self._read(candidates).readout.runs
        taken = {key.request for run in runs for key in run.tally.of(Matched).findings}
        free = [person for position, person in enumerate(candidates) if position not in taken]
        if len(free) < 2:
            raise Stopped(
                "The stores hold nearly all of the drill's phone numbers. Clear out earlier bystanders."
            )
        return [replace(free[0], role="subject"), replace(free[1], role="bystander")]

    def _until_settled(self, people: Sequence[Person]) -> Iterator[SearchEvidence]:
        """Audits at once, and for as long as it is asked to. The last audit begins when the time is up."""
        deadline, pause = time.monotonic() + self.settle, 0.25
        while True:
            self._began = time.monotonic()
            yield self._read(people)
            if self._began >= deadline:
                return
            wake = min(time.monotonic() + pause, deadline)
            while time.monotonic() < wake and not self.audit.interruption.signal:
                time.sleep(0.02)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _read(self, people: Sequence[Person]) -> SearchEvidence:
        subjects = Subjects([person.subject(position, today()) for position, person in enumerate(people)])
        return self._checked(search_with(self.audit, subjects, self._index))

    def _checked(self, evidence: SearchEvidence) -> SearchEvidence:
        self._latest = evidence
        if self.audit.interruption.signal:
            raise Stopped("The drill was interrupted.", reason=GapReason.INTERRUPTED)
        return self._latest


def _tell(line: str) -> None:
    print(inert(line), file=sys.stderr)
