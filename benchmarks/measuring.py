"""Times a whole command, and watches its memory."""

import subprocess
import threading
import time
from contextlib import suppress

import psutil


def megabytes(family):
    """A page that a command shares with its workers counts once."""
    return sum(each.memory_full_info().pss for each in family) / 1e6


def measure(*command, limit=None):
    """Seconds, exit code, and the highest resident memory of all its processes together, in MB.

    Past `limit` seconds the command is ended, and its exit code is None.
    """
    started, peak = time.perf_counter(), [0]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def watch():
        while process.returncode is None:
            used = time.thread_time()
            with suppress(psutil.Error):
                peak[0] = max(peak[0], megabytes([process, *process.children(recursive=True)]))
            time.sleep(max(0.1, 30 * (time.thread_time() - used)))  # Looking must not slow it down.

    threading.Thread(target=watch, daemon=True).start()
    timer = threading.Timer(limit or 1e6, process.kill)
    timer.start()
    code = process.wait()
    timer.cancel()
    code = None if limit and code == -9 else code
    return time.perf_counter() - started, code, peak[0]


def measure_cpu(*command, limit, most_mb=4000):
    """The CPU seconds and highest memory of all its processes, and whether it ended within the limits."""
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    seconds, peak = {}, 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            seconds |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            peak = max(peak, megabytes(family))
        if sum(seconds.values()) > limit or peak > most_mb:
            process.terminate()
            process.wait()
            return sum(seconds.values()), peak, False
        time.sleep(0.05)
    return sum(seconds.values()), peak, True
