"""Starts worker processes. It imports nothing heavy, so a command can start some before its own imports."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from afterdelete.auditor.base.forks import WORKERS_ENVIRONMENT, forks_allowed

# The modules and the job are up to millions of objects, all of which stay. `serve` resumes collecting.
_PROGRAM = "import gc; gc.disable(); import afterdelete.auditor.engine.workers as workers; workers.serve()"
#: The system libraries of macOS do not survive a fork.
CAN_FORK = sys.platform == "linux"
_early: list["subprocess.Popen[bytes]"] = []


def _started() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | WORKERS_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # Ctrl-C goes to the parent alone.
    )


def worker_process() -> "subprocess.Popen[bytes]":
    """A new interpreter, which reads its job from its input."""
    return _early.pop() if _early else _started()


@contextmanager
def head_start(workers: int | None) -> Iterator[None]:
    """For a command, whose process holds no one else's state. Where it cannot fork, two workers start now."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Else NumPy starts a busy thread for each core.
    _early.extend(_started() for _ in range(0 if CAN_FORK else min(workers or 2, 2)))
    try:
        with forks_allowed(CAN_FORK):
            yield
    finally:
        while _early:
            with _early.pop() as process:
                process.kill()
