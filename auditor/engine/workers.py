"""Worker processes, which can be ended when a store hangs and whose libraries cannot write to the log.

They are plain subprocesses. `multiprocessing` would either import the caller's script again or fork
a process that may have threads.
"""

import gc
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from typing import Any

from afterdelete.auditor.base.scratch import remove_if_orphaned
from afterdelete.auditor.config.file import Store
from afterdelete.auditor.engine.processes import worker_process
from afterdelete.auditor.engine.tasks import Failure, Performer, Task, Update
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

    def __init__(self, pickled_job: bytes, inbox: Inbox) -> None:
        #: While it is held, its updates are not read, and so it stops at the next.
        self.is_held = False
        self._process = worker_process()
        self._outbox: queue.Queue[bytes | None] = queue.Queue()
        self._outbox.put(pickled_job)
        threading.Thread(target=self._write, args=[self._process.stdin], daemon=True).start()
        self._reader = threading.Thread(target=self._read, args=[self._process.stdout, inbox], daemon=True)
        self._reader.start()

    def start(self, task: Task) -> None:
        self._outbox.put(pickle.dumps(task))

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def end(self) -> None:
        self.is_held = False
        self._process.kill()
        self._outbox.put(None)
        with suppress(subprocess.TimeoutExpired):  # A dead network drive can hold a process for ever.
            self._process.wait(5)
        self._reader.join(1)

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


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints is dropped.
    os.umask(0o077)
    job = pickle.load(sys.stdin.buffer)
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
                tasks.put(pickle.load(sys.stdin.buffer))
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
    finally:
        with ending:
            os._exit(1)
