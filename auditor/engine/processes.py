"""Starts worker processes. It imports nothing heavy, so a command can start some before its own imports."""

import gc
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "ANONYMIZED_TELEMETRY": "False"}
# The modules and the job are up to millions of objects, all of which stay. `serve` resumes collecting.
_PROGRAM = "import gc; gc.disable(); import afterdelete.auditor.engine.workers as workers; workers.serve()"
#: The system libraries of macOS do not survive a fork.
CAN_FORK = sys.platform == "linux"
_early: list["subprocess.Popen[bytes]"] = []
_may_fork = False


def _started() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # Ctrl-C goes to the parent alone.
    )


def worker_process() -> "subprocess.Popen[bytes]":
    """A new interpreter, which reads its job from its input."""
    return _early.pop() if _early else _started()


@contextmanager
def head_start(workers: int | None) -> Iterator[None]:
    """For a command, whose process holds no one else's state. Where it cannot fork, two workers start now."""
    global _may_fork
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Else NumPy starts a busy thread for each core.
    _may_fork = CAN_FORK
    _early.extend(_started() for _ in range(0 if CAN_FORK else min(workers or 2, 2)))
    try:
        yield
    finally:
        _may_fork = False
        while _early:
            with _early.pop() as process:
                process.kill()


def forks(count: int, serve: Callable[[], None]) -> list["Fork"]:
    """None while there is a second thread, a library's too: a lock that it holds would never be freed."""
    made = []
    with suppress(OSError):
        if _may_fork and len(os.listdir("/proc/self/task")) == 1:
            gc.freeze()  # A collection writes to every object, and so copies the memory that they share.
            for _ in range(count):
                made.append(Fork(serve))
    return made


class Fork:
    """A copy of this process, with its modules and its job. It has as much of `Popen` as a worker needs."""

    def __init__(self, serve: Callable[[], None]) -> None:
        (its_input, stdin), (stdout, its_output) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(stdin, "wb"), os.fdopen(stdout, "rb")
        self._code: int | None = None
        try:
            self.pid = os.fork()
            if not self.pid:
                try:
                    _part_from_parent(its_input, its_output)
                    serve()
                finally:
                    os._exit(1)
        finally:
            os.close(its_input)
            os.close(its_output)

    def poll(self) -> int | None:
        if self._code is None:
            try:
                pid, status = os.waitpid(self.pid, os.WNOHANG)
            except ChildProcessError:  # SIGCHLD is ignored, so the system has taken it away.
                pid, status = self.pid, 0
            self._code = os.waitstatus_to_exitcode(status) if pid else None
        return self._code

    def kill(self) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def wait(self, timeout: float) -> int:
        deadline = time.monotonic() + timeout
        while (code := self.poll()) is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired("worker", timeout)
            time.sleep(0.001)
        return code


def _part_from_parent(its_input: int, its_output: int) -> None:
    """Leaves a fork with the session, signals, files and variables that a new interpreter would have."""
    os.setsid()
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(its_input, 0)
    os.dup2(its_output, 1)
    # Not closed, since the parent's objects still have these numbers. One is the scratch folder's lock.
    for descriptor in {*map(int, os.listdir("/proc/self/fd")), 2} - {0, 1, nowhere}:
        os.dup2(nowhere, descriptor, inheritable=descriptor == 2)
    os.environ.update(_ENVIRONMENT)
