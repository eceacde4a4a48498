"""Worker processes, which can be ended when a store hangs and whose libraries cannot write to the log.

A command forks them if it safely can. A program that calls us, and a cluster, get new interpreters:
`multiprocessing` would either import the caller's script again or fork a process that may have threads.
"""

import ctypes
import gc
import os
import pickle
import queue
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from typing import Any

from afterdelete.auditor.base.forks import Fork
from afterdelete.auditor.base.scratch import remove_if_orphaned
from afterdelete.auditor.config.file import Store
from afterdelete.auditor.engine.processes import worker_process
from afterdelete.auditor.engine.tasks import Failure, Job, Performer, Task, Update
from afterdelete.connectors import Reason

# On top of a store's own time-out, so that its driver can say what went wrong, and for start-up.
GRACE_SECONDS = 10
HUNG = Failure(Reason.UNREACHABLE, "The store sent nothing for longer than its `timeout`.", retry=True)
DIED = Failure(Reason.ERROR, "The process that was reading it died, perhaps for lack of memory.", retry=True)

Inbox = queue.Queue[tuple["Worker", Update | None]]


def patience_for(store: Store) -> float:
    return store.options.patience() + GRACE_SECONDS


class Worker:
    """Puts (itself, update) on `inbox`, and (itself, None) when its process has ended."""

    def __init__(self, start: Fork | bytes, inbox: Inbox) -> None:
        """`start` is a process that has the job, or else the pickled job for a new one."""
        #: While it is held, its updates are not read, and so it stops at the next.
        self.is_held = False
        self._process = start if isinstance(start, Fork) else worker_process()
        self._outbox: queue.Queue[bytes | None] = queue.Queue()
        if isinstance(start, bytes):
            self._outbox.put(start)
        self._threads = [
            threading.Thread(target=self._write, args=[self._process.stdin], daemon=True),
            threading.Thread(target=self._read, args=[self._process.stdout, inbox], daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def start(self, task: Task) -> None:
        self._outbox.put(pickle.dumps(task))

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        self.is_held = False
        self._process.kill()
        self._outbox.put(None)

    def end(self) -> None:
        self.kill()
        with suppress(subprocess.TimeoutExpired):  # A dead network drive can hold a process for ever.
            self._process.wait(5)
        for thread in self._threads:
            thread.join(1)

    def _write(self, pipe: Any) -> None:
        with suppress(OSError), pipe:
            while message := self._outbox.get():
                pipe.write(message)
                pipe.flush()

    def _read(self, pipe: Any, inbox: Inbox) -> None:
        # Only this program's own messages are unpickled. Scanned data is a string inside them.
        with suppress(Exception), pipe:
            while True:
                inbox.put((self, pickle.load(pipe)))
                while self.is_held:
                    time.sleep(0.02)
        inbox.put((self, None))


def _keep_freed_memory() -> None:
    """Else glibc gives each megabyte back to the kernel, and takes a page fault for each 4 KB of the next."""
    trim_threshold, mmap_threshold = -1, -3
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(trim_threshold, 32 << 20)
        mallopt(mmap_threshold, 8 << 20)


def serve(inherited: Job | None = None) -> None:
    orders, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints is dropped.
    os.umask(0o077)
    _keep_freed_memory()
    job: Job = inherited or pickle.load(orders)
    os.environ["TMPDIR"] = tempfile.tempdir = str(job.scratch)
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    tasks: queue.Queue[Task] = queue.Queue()
    ending = threading.Lock()

    def end_as_an_orphan() -> None:
        """A pipe closes only if the parent is gone, which may have been killed."""
        with ending:
            remove_if_orphaned(job.scratch)
            os._exit(0)

    def listen() -> None:
        try:
            while True:
                tasks.put(pickle.load(orders))
        finally:
            end_as_an_orphan()

    def send(update: Update) -> None:
        try:
            replies.write(pickle.dumps(update))
            replies.flush()
        except BrokenPipeError:
            end_as_an_orphan()

    threading.Thread(target=listen, daemon=True).start()
    performer = Performer(job, send)
    try:
        while True:
            performer.perform(tasks.get())
            gc.collect(1)  # A scanner is in a cycle, and its megabytes are too few objects to cause this.
    finally:
        with ending:
            os._exit(1)
