"""Hands the stores' units to workers until all are read, the time is up or the user interrupts."""

import pickle
import queue
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib import import_module
from itertools import islice
from typing import TYPE_CHECKING, Any

from afterdelete.auditor.base.forks import cores, forks, may_fork
from afterdelete.auditor.base.scratch import scratch_folder
from afterdelete.auditor.config.file import Config
from afterdelete.auditor.engine.scanner import Brief
from afterdelete.auditor.engine.store_run import Attempt, StoreRun
from afterdelete.auditor.engine.tasks import Failure, Job, Task, Update
from afterdelete.auditor.engine.workers import DIED, HUNG, Inbox, Worker, patience_for, serve
from afterdelete.auditor.matching.masker import Masker
from afterdelete.connectors.formats.pictures.memo import carried_over
from afterdelete.reports.model import GapReason

if TYPE_CHECKING:
    from afterdelete.auditor.engine.cache import Cache, CacheFile
    from afterdelete.auditor.engine.cluster.client import Cluster

OnProgress = Callable[[Sequence[StoreRun]], None]

_MOST_FORKS = 32
_STOPPED = {
    GapReason.INTERRUPTED: "The run was interrupted before all of this was read.",
    GapReason.TIME_LIMIT: "The time ran out before all of this was read.",
}


@dataclass(frozen=True)
class Engine:
    """How the stores are read. None of it changes what is found."""

    workers: int | None = None
    cache: "CacheFile | None" = None
    #: The address of a Dask scheduler.
    scheduler: str | None = None
    on_progress: OnProgress = lambda runs: None
    #: From one reading to the next, so that a snapshot's passes read each picture once.
    picture_memo: dict[str, bytes] = field(default_factory=dict, repr=False, compare=False)

    def run(
        self,
        config: Config,
        brief: Brief,
        masker: Masker,
        reveal: bool,
        stop: Callable[[], GapReason | None],
        chores: Iterable[None] = (),
    ) -> list[StoreRun]:
        """`chores` is work in short steps, which are taken while the workers need nothing."""
        with scratch_folder() as scratch, ExitStack() as stack:
            sought = brief.sought() if self.cache and not reveal else ()
            job = Job({own.name: own for own in config.stores}, brief, masker, scratch, reveal, bool(sought))
            cache = cluster = None
            if self.cache and sought:
                cache = stack.enter_context(self.cache.opened(config, job, sought))
            if self.scheduler is not None:
                from afterdelete.auditor.engine.cluster.client import connected

                cluster = stack.enter_context(connected(self.scheduler, job))
            # First, since masking their names compiles patterns that the workers need too.
            runs = [StoreRun(store, masker) for store in config.stores]
            crew = _Crew(job, self.workers or max(2, min(cores(), 16)), cache, cluster)
            stack.enter_context(carried_over(self.picture_memo, job.picture_memo))
            return _until_read(runs, crew, stop, self.on_progress, iter(chores))


def _until_read(
    runs: list[StoreRun],
    crew: "_Crew",
    stop: Callable[[], GapReason | None],
    on_progress: OnProgress,
    chores: Iterator[None],
) -> list[StoreRun]:
    reason = None
    try:
        while not all(r.finished for r in runs) and not (reason := stop()):
            while ready := [
                (p, r) for r in runs if (p := r.next_priority()) is not None and crew.has_room(r.next_task)
            ]:
                crew.start(min(ready, key=lambda pair: pair[0])[1])
            on_progress(runs)
            crew.listen(chores)
    finally:
        crew.end()
    for store_run in runs:
        if reason:
            store_run.stop(reason, _STOPPED[reason])
        store_run.reconcile()
    on_progress(runs)
    return runs


class _Crew:
    def __init__(self, job: Job, size: int, cache: "Cache | None", cluster: "Cluster | None") -> None:
        job.make_folders()
        self._job, self._size = job, size
        self._cache, self._cluster, self._inbox = cache, cluster, Inbox()
        for store in job.stores.values() if may_fork() else ():
            with suppress(Exception):  # It recurs in a worker, and is then a gap.
                list(map(import_module, store.connector.modules_for(store.options)))
        # Only now can we fork, since each worker brings threads. Of new interpreters, the second starts up
        # while the first is listing.
        forked = forks(min(size, _MOST_FORKS), partial(serve, job))
        self._idle = [Worker(fork, self._inbox) for fork in forked]
        self._idle += [Worker(self._pickled_job, self._inbox) for _ in range(len(forked), min(size, 2))]
        self._busy: dict[Worker, tuple[StoreRun, Attempt]] = {}
        self._away: list[tuple[Any, StoreRun, Attempt]] = []

    @cached_property
    def _pickled_job(self) -> bytes:
        return pickle.dumps(self._job)

    def _cluster_for(self, task: Task) -> "Cluster | None":
        return self._cluster if task.unit and task.unit.is_portable else None

    def has_room(self, task: Task) -> bool:
        if cluster := self._cluster_for(task):
            return len(self._away) < cluster.room()
        return sum(not worker.is_held for worker in self._busy) < self._size

    def start(self, store_run: StoreRun) -> None:
        attempt = store_run.start_next()
        task = attempt.task
        if self._cache and task.unit and task.unit.identities:
            task = task._replace(cached=self._cache.cached(task.store, task.unit.identities))
        if cluster := self._cluster_for(task):
            self._away.append((cluster.start(task), store_run, attempt))
            return
        worker = self._idle.pop() if self._idle else Worker(self._pickled_job, self._inbox)
        self._busy[worker] = store_run, attempt
        worker.start(task)

    def listen(self, chores: Iterator[None]) -> None:
        if self._inbox.empty() and not list(islice(chores, 1)):
            with suppress(queue.Empty):
                self._hear(*self._inbox.get(timeout=0.01 if self._away else 0.1))
        for _ in range(self._inbox.qsize()):
            self._hear(*self._inbox.get())
        for worker, (store_run, attempt) in list(self._busy.items()):
            worker.is_held = attempt.task.unit is None and store_run.is_listed_far_enough
            if worker.is_held:
                attempt.heard_at = time.monotonic()
            elif time.monotonic() - attempt.heard_at > patience_for(store_run.store) and self._inbox.empty():
                self._lose(worker, HUNG)
        away, self._away = self._away, []
        for future, store_run, attempt in away:
            if self._cluster and (update := self._cluster.outcome(future)):
                self._pass_on(store_run, attempt, update)
            else:
                self._away.append((future, store_run, attempt))

    def end(self) -> None:
        for step in (Worker.kill, Worker.end):  # They all give back their memory at once.
            for worker in [*self._idle, *self._busy]:
                step(worker)
        while not self._inbox.empty():
            worker, update = self._inbox.get()
            if update:
                self._hear(worker, update)

    def _hear(self, worker: Worker, update: Update | None) -> None:
        if update is None:
            self._lose(worker, DIED)
        elif worker in self._busy:
            store_run, attempt = self._busy[worker]
            if update.done:
                del self._busy[worker]
                worker.is_held = False
                self._idle.append(worker)
            self._pass_on(store_run, attempt, update)

    def _pass_on(self, store_run: StoreRun, attempt: Attempt, update: Update) -> None:
        if self._cache:
            self._cache.keep(store_run.store.name, update.fresh)
        store_run.hear(attempt, update)
        if store_run.finished:
            shutil.rmtree(self._job.scratch_of(store_run.store.name), ignore_errors=True)

    def _lose(self, worker: Worker, failure: Failure) -> None:
        worker.end()
        self._hear(worker, Update(done=True, failure=failure))
        if worker in self._idle:
            self._idle.remove(worker)
