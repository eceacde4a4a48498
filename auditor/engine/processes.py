"""Starts worker processes. It imports nothing heavy, so a command can start some before its own imports."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "ANONYMIZED_TELEMETRY": "False",
    # Else glibc gives each megabyte back to the kernel, and takes a page fault for every 4 KB of the next.
    "MALLOC_MMAP_THRESHOLD_": str(8 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(32 << 20),
}
# The modules and the job are up to millions of objects, all of which stay. `serve` resumes collecting.
_PROGRAM = "import gc; gc.disable(); import afterdelete.auditor.engine.workers as workers; workers.serve()"
_early: list["subprocess.Popen[bytes]"] = []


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
    return _early.pop() if _early else _started()


@contextmanager
def head_start(count: int) -> Iterator[None]:
    _early.extend(_started() for _ in range(count))
    try:
        yield
    finally:
        while _early:
            with _early.pop() as process:
                process.kill()
