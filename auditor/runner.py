"""Hands the stores' units to workers until all are read, the time is up or the user interrupts."""

import os
import pickle
import queue
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from afterdelete.auditor.store_run import Attempt, StoreRun
from afterdelete.auditor.tasks import Failure, Job, Update
from afterdelete.auditor.workers import Worker
from afterdelete.connectors import Reason
from afterdelete.reports.model import GapReason

Watcher = Callable[[Sequence[StoreRun]], None]

# On top of a store's own time-out, so that its driver can say what went wrong, and for start-up.
GRACE_SECONDS = 10
_STOPPED = {
    GapReason.INTERRUPTED: "The run was interrupted before all of this was read.",
    GapReason.TIME_LIMIT: "The time ran out before all of this was read.",
}
_HUNG = Failure(Reason.UNREACHABLE, "The store sent nothing for longer than its `timeout`.", retry=True)
_DIED = Failure(Reason.ERROR, "The process that was reading it died, perhaps for lack of memory.", retry=True)


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(2, min(cores, 16))


def run(job: Job, workers: int, stop: Callable[[], GapReason | None], watch: Watcher) -> list[StoreRun]:
    runs = [StoreRun(store, job.masker) for store in job.stores.values()]
    for name in job.stores:
        job.scratch_of(name).mkdir()
    crew = _Crew(job, workers)
    reason = None
    try:
        while not all(r.finished for r in runs) and not (reason := stop()):
            while crew.has_room() and (
                ready := [(p, r) for r in runs if (p := r.next_priority()) is not None]
            ):
                crew.start(min(ready, key=lambda pair: pair[0])[1])
            crew.listen()
            watch(runs)
    finally:
        crew.end()
    if reason:
        for store_run in runs:
            store_run.stop(reason, _STOPPED[reason])
        watch(runs)
    return runs


class _Crew:
    def __init__(self, job: Job, size: int) -> None:
        self._job, self._pickled_job, self._size = job, pickle.dumps(job), size
        self._inbox: queue.Queue[tuple[Worker, Update | None]] = queue.Queue()
        self._idle: list[Worker] = []
        self._busy: dict[Worker, tuple[StoreRun, Attempt]] = {}

    def has_room(self) -> bool:
        return len(self._busy) < self._size

    def start(self, store_run: StoreRun) -> None:
        worker = self._idle.pop() if self._idle else Worker(self._job, self._pickled_job, self._inbox)
        attempt = store_run.start_next()
        self._busy[worker] = store_run, attempt
        worker.start(attempt.task)

    def listen(self) -> None:
        with suppress(queue.Empty):
            self._hear(*self._inbox.get(timeout=0.1))
        for _ in range(self._inbox.qsize()):
            self._hear(*self._inbox.get())
        for worker, (store_run, attempt) in list(self._busy.items()):
            silent = time.monotonic() - attempt.heard_at
            if silent > store_run.store.options.patience() + GRACE_SECONDS and self._inbox.empty():
                self._lose(worker, _HUNG)

    def end(self) -> None:
        for worker in [*self._idle, *self._busy]:
            worker.end()
        while not self._inbox.empty():
            worker, update = self._inbox.get()
            if update:
                self._hear(worker, update)

    def _hear(self, worker: Worker, update: Update | None) -> None:
        if update is None:
            self._lose(worker, _DIED)
        elif worker in self._busy:
            store_run, attempt = self._busy[worker]
            store_run.hear(attempt, update)
            if update.done:
                del self._busy[worker]
                self._idle.append(worker)
            if store_run.finished:
                shutil.rmtree(self._job.scratch_of(store_run.store.name), ignore_errors=True)

    def _lose(self, worker: Worker, failure: Failure) -> None:
        worker.end()
        self._hear(worker, Update(done=True, failure=failure))
        if worker in self._idle:
            self._idle.remove(worker)
