"""Stands in for `python -P -c PROGRAM`, by forking a process that has done the program's imports already.

Importing is most of a small scan's cost. A forked worker is still a process of its own, with the pipes,
environment, folder and path of the moment. Linux only, since a pidfd is the handle on it.
"""

import ast
import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from importlib import import_module

# Others' code only. Ours is left to each worker, so that a module which it forgets to import is missed.
LIBRARIES = [
    "azure.storage.blob",
    "boto3",
    "google.cloud.storage",
    "numpy.ma",
    "phonenumbers",
    "psycopg",
    "pymysql",
    "sqlalchemy.dialects.mysql",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
]
_LONGEST_ORDER = 1 << 20


def _read_at_start(environment):
    """A module can only be shadowed from the front of the path."""
    variables = {k: v for k, v in environment.items() if k.startswith(("PYTHON", "LANG", "LC_", "TZ", "LD_"))}
    return variables | {"PYTHONPATH": environment.get("PYTHONPATH", "").split(os.pathsep)[0]}


class ForkServer:
    def __init__(self):
        self._usual = _read_at_start(os.environ | {"PYTHONPATH": next(filter(None, sys.path))})
        self._process, self._lock = None, threading.Lock()

    def popen(self, arguments, env, **options):
        assert (arguments[1:3], options.keys()) == (
            ["-P", "-c"],
            {"stdin", "stdout", "stderr", "start_new_session"},
        )
        if _read_at_start(env) != self._usual:
            return subprocess.Popen(arguments, env=env, **options)
        with self._lock:
            if not self._process:
                self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                with theirs:
                    command = [sys.executable, "-P", __file__, arguments[3]]
                    self._process = subprocess.Popen(
                        command, stdin=theirs, env=env, cwd="/", start_new_session=True
                    )
            (their_in, stdin), (stdout, their_out) = os.pipe(), os.pipe()
            socket.send_fds(self._line, [json.dumps([os.getcwd(), env]).encode()], [their_in, their_out])
            os.close(their_in)
            os.close(their_out)
            pid, (pidfd,), *_ = socket.recv_fds(self._line, 16, 1)
        return Forked(int(pid), pidfd, stdin, stdout)

    def close(self):
        if self._process:
            self._line.close()
            self._process.wait(60)


class Forked:
    """As much of `Popen` as a worker needs. It is not our child, so its exit code is unknown."""

    def __init__(self, pid, pidfd, stdin, stdout):
        self.pid, self._pidfd = pid, pidfd
        self.stdin, self.stdout = os.fdopen(stdin, "wb"), os.fdopen(stdout, "rb")
        weakref.finalize(self, os.close, pidfd)

    def _ends_within(self, seconds):
        (poller := select.poll()).register(self._pidfd, select.POLLIN)
        return bool(poller.poll(None if seconds is None else seconds * 1000))

    def poll(self):
        return -1 if self._ends_within(0) else None

    def wait(self, timeout=None):
        if not self._ends_within(timeout):
            raise subprocess.TimeoutExpired("worker", timeout)
        return -1

    def kill(self):
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._pidfd, signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stdout.close()
        self.stdin.close()
        self.wait()


def _serve(program):
    """Returns in each child."""
    gc.disable()
    imports = [node for node in ast.parse(program).body if isinstance(node, ast.Import | ast.ImportFrom)]
    exec(compile(ast.Module(imports, []), "<imports>", "exec"), {})
    for name in LIBRARIES:
        import_module(name)
    # Every worker has this module already. It compiles the signs here, for all of them.
    sys.modules["afterdelete.auditor.matching.rewritings"].SIGNS.compile()
    gc.freeze()
    line = socket.socket(fileno=os.dup(0))
    while True:
        order, pipes, *_ = socket.recv_fds(line, _LONGEST_ORDER, 2)
        if not order:
            os._exit(0)
        if not (pid := os.fork()):
            break
        pidfd = os.pidfd_open(pid)
        socket.send_fds(line, [b"%d" % pid], [pidfd])
        for descriptor in (*pipes, pidfd):
            os.close(descriptor)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    line.close()
    os.setsid()
    for number, descriptor in enumerate([*pipes, os.open(os.devnull, os.O_WRONLY)]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdin = os.fdopen(0, closefd=False)
    folder, environment = json.loads(order)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:] = dict.fromkeys([*environment["PYTHONPATH"].split(os.pathsep), *sys.path])


if __name__ == "__main__":
    _serve(sys.argv[1])
    exec(sys.argv[1], {})
