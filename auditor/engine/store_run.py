"""One store's part in a run: what is still to read, what to try again, and when to give up."""

import hashlib
import heapq
import itertools
import pickle
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from afterdelete.auditor.config.file import Store
from afterdelete.auditor.engine.tally import Tally, add_gap
from afterdelete.auditor.engine.tasks import Failure, Task, Update
from afterdelete.auditor.matching.masker import Masker
from afterdelete.connectors import Depth, Location, Reason, Unit
from afterdelete.connectors.patterns import regex
from afterdelete.connectors.scope import Scope

_LIKELY = regex(
    "user|customer|client|account|member|person|people|contact|profile|mail|phone|message|chat|memor|order",
    re.IGNORECASE,
)
_LIKELY_FACTOR = 10
_UNITS_LOST_TO_GIVE_UP = 2
_LONGEST_PAUSE = 8
MOST_WAITING = 2000


@dataclass
class Attempt:
    task: Task
    number: int = 0
    tally: Tally = field(default_factory=Tally)
    earlier: Tally = field(default_factory=Tally)
    heard_at: float = field(default_factory=time.monotonic)


class StoreRun:
    def __init__(self, store: Store, masker: Masker) -> None:
        self.store, self._masker = store, masker
        self.name = masker.label(store.name)
        self.tally = Tally()
        self.depths: set[Depth] = set()
        self.limits: list[str] = []
        self.address = ""
        self.replicas: Sequence[str] = ()
        #: Set once the listing is complete.
        self.scope: Scope | None = None
        #: The first unit of each table that has a schema.
        self.tables: dict[Location, Unit] = {}
        self.has_content = False
        #: The listing and the units that did not run to their end, unmasked. `tally` has them as gaps.
        self.failures: list[tuple[Location, str, str, str]] = []
        self.units_planned = self.units_read = self.size_planned = self.size_done = 0
        self._units_closed = 0
        self.running: list[Attempt] = []
        self._order = itertools.count()
        self._waiting = [(-2.0, next(self._order), Attempt(Task(store.name)))]
        self._listed: set[bytes] = set()
        self._paused_until = 0.0
        self._lost_in_a_row = 0
        self._given_up: Failure | None = None

    @property
    def finished(self) -> bool:
        return not self._waiting and not self.running

    @property
    def _cap(self) -> int | None:
        """One reader at a time keeps a cap on MB/s exactly."""
        return 1 if self.store.options.max_mb_per_second else self.store.options.connections()

    @property
    def is_listed_far_enough(self) -> bool:
        """Then the listing waits, unless it has the only connection, so that memory stays flat."""
        return len(self._waiting) > MOST_WAITING and self._cap != 1

    @property
    def next_task(self) -> Task:
        return self._waiting[0][2].task

    def next_priority(self) -> float | None:
        """Lower goes first. None if nothing may start now."""
        if not self._waiting or time.monotonic() < self._paused_until or len(self.running) == self._cap:
            return None
        return self._waiting[0][0]

    def start_next(self) -> Attempt:
        attempt = heapq.heappop(self._waiting)[2]
        attempt.heard_at = time.monotonic()
        self.running.append(attempt)
        return attempt

    def hear(self, attempt: Attempt, update: Update) -> None:
        attempt.heard_at = time.monotonic()
        attempt.tally.add(update.tally)
        for reach in update.reaches:
            self.depths.update(reach.depths)
            self.limits += [limit for limit in reach.limits if limit not in self.limits]
            self.address, self.replicas = reach.address or self.address, reach.replicas or self.replicas
        for unit in update.units:
            self._plan(unit)
        self.scope = update.scope or self.scope
        if update.done:
            self.running = [other for other in self.running if other is not attempt]
            self._finish(attempt, update.failure)
        if self._given_up:
            self._drop_waiting(self._given_up.reason, "The store stopped answering before this was read.")

    def stop(self, reason: str, detail: str) -> None:
        """Keeps what was read so far. The rest becomes gaps."""
        self._waiting += [(0, next(self._order), attempt) for attempt in self.running]
        self.running = []
        self._drop_waiting(reason, detail)

    def reconcile(self) -> None:
        if lost := self.units_planned - self._units_closed:
            self._fail(Location(), Reason.ERROR, f"Parts that are not accounted for: {lost:,}.")

    def _fail(self, location: Location, reason: str, detail: str, fix: str = "") -> None:
        self.failures.append((location, reason, detail, fix))
        add_gap(self.tally, self._masker, location, reason, detail, fix)

    def _plan(self, unit: Unit) -> None:
        digest = hashlib.blake2b(pickle.dumps(unit), digest_size=16).digest()
        if digest in self._listed:  # From a listing that broke off and was started again.
            return
        self._listed.add(digest)
        self.has_content |= not unit.is_auxiliary
        self.units_planned += 1
        self.size_planned += unit.size
        if unit.columns:
            self.tables.setdefault(unit.location, unit)
        likely = _LIKELY.search(" ".join([unit.location.place, *unit.columns]))
        priority = (unit.size + 1) / (_LIKELY_FACTOR if likely else 1)
        heapq.heappush(self._waiting, (priority, next(self._order), Attempt(Task(self.store.name, unit))))

    def _finish(self, attempt: Attempt, failure: Failure | None) -> None:
        if failure and failure.retry and attempt.number < self.store.options.retries:
            attempt.tally.keep_results_of(attempt.earlier)
            again = Attempt(attempt.task, attempt.number + 1, earlier=attempt.tally)
            heapq.heappush(self._waiting, (-1, next(self._order), again))
            self._paused_until = time.monotonic() + min(0.5 * 3**attempt.number, _LONGEST_PAUSE)
            return
        if failure:
            self._close(attempt, failure.reason, failure.detail, failure.fix)
        else:
            self._close(attempt)
            self.units_read += attempt.task.unit is not None
        self._lost_in_a_row = (
            self._lost_in_a_row + 1 if failure and failure.reason is Reason.UNREACHABLE else 0
        )
        if self._lost_in_a_row >= _UNITS_LOST_TO_GIVE_UP:
            self._given_up = failure

    def _drop_waiting(self, reason: str, detail: str) -> None:
        for _, _, attempt in self._waiting:
            self._close(attempt, reason, detail)
        self._waiting = []

    def _close(self, attempt: Attempt, reason: str | None = None, detail: str = "", fix: str = "") -> None:
        """Every attempt ends here, as read or as a gap."""
        attempt.tally.keep_results_of(attempt.earlier)
        self.tally.add(attempt.tally)
        unit = attempt.task.unit
        self._units_closed += unit is not None
        self.size_done += unit.size if unit else 0
        if reason:
            self._fail(unit.location if unit else Location(), reason, detail, fix)
            # One unit may be many files.
            self.tally.has_gap_of_unknown_size |= bool(unit and unit.location.is_path)
