"""Copies of this process, which have its modules and its objects. Only a command may make them."""

import gc
import os
import pickle
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

T = TypeVar("T")

WORKERS_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "ANONYMIZED_TELEMETRY": "False"}
#: A fork takes as long to make as some hundred items do to work through.
_SMALLEST_PART, _MOST_PARTS = 1000, 8
_may_fork = False


@contextmanager
def forks_allowed(are_allowed: bool) -> Iterator[None]:
    global _may_fork
    _may_fork = are_allowed
    try:
        yield
    finally:
        _may_fork = False


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parts(work: Callable[[range], T], count: int) -> list[T]:
    """Its results for ranges that make up `range(count)`. What no fork delivers is worked out here."""
    parts = max(min(count // _SMALLEST_PART, cores(), _MOST_PARTS), 1) if may_fork() else 1
    first, *others = (range(*ends) for ends in pairwise(count * n // parts for n in range(parts + 1)))
    helpers = [forks(1, partial(_deliver, work, own)) for own in others]
    try:
        results = [work(first)]
        for own, made in zip(others, helpers, strict=True):
            delivered = [result for fork in made for result in _delivered(fork)]
            results += delivered or [work(own)]
        return results
    finally:
        for fork in (fork for made in helpers for fork in made):
            with fork.stdin, fork.stdout:
                fork.kill()
                fork.wait(5)


def _deliver(work: Callable[[range], object], own: range) -> None:
    with open(1, "wb") as pipe:
        pipe.write(pickle.dumps(work(own)))


def _delivered(fork: "Fork") -> list[Any]:
    try:
        return [pickle.load(fork.stdout)]
    except (EOFError, pickle.UnpicklingError):
        return []


def may_fork() -> bool:
    """Not while there is a second thread, a library's too: a lock that it holds would never be freed."""
    try:
        return _may_fork and len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False


def forks(count: int, serve: Callable[[], None]) -> list["Fork"]:
    """As many of them as can be made."""
    made = []
    with suppress(OSError):
        if may_fork():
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
    os.environ.update(WORKERS_ENVIRONMENT)
