"""Runs one step of a scrub in a process of its own.

So no step inherits the memory of one that saw deleted data, a crash on a damaged store is an error like
any other, and what a library prints is dropped.
"""

import errno
import json
import os
import pkgutil
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.base.scratch import remove_if_orphaned
from afterdelete.auditor.remedies.outcome import DISK_FULL, ScrubError


def isolated(step: Callable[..., list[str]], *paths: Path, scratch: Path, doing: str) -> list[str]:
    """The lines that `step(*paths)` has for the user. `doing` completes the words "failed while"."""
    # Chroma's engine takes settings from these, among them where to send traces.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("CHROMA_", "OTEL_"))
    }
    environment |= {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, filter(None, sys.path))),
        "OPENBLAS_NUM_THREADS": "1",
        "TMPDIR": str(scratch),
        "SQLITE_TMPDIR": str(scratch),
    }
    code = f"import {__name__} as isolation; isolation.serve()"
    with subprocess.Popen(
        [sys.executable, "-P", "-c", code, f"{step.__module__}:{step.__name__}", *paths],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        cwd=scratch,
        start_new_session=True,  # Ctrl-C goes to the parent alone.
    ) as process:
        try:
            assert process.stdout
            reply = json.loads(process.stdout.read() or "{}")
        finally:
            process.kill()
            process.wait()
    if "lines" in reply:
        return list(reply["lines"])
    if "refusal" in reply:
        raise InputError(reply["refusal"])
    cause = reply.get("failure", "The process died, from a damaged store or for lack of memory.")
    raise ScrubError(f"Failed while {doing}. {cause}")


def explained(error: OSError) -> str:
    """Without the file's name, which may be an identifier."""
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return DISK_FULL if is_full else f"The system reported: {error.strerror or type(error).__name__}."


def serve() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    os.umask(0o077)

    def end_with_the_parent() -> None:
        os.read(0, 1)  # Returns when the pipe closes, even if the parent was killed.
        remove_if_orphaned(Path.cwd())
        os._exit(1)

    threading.Thread(target=end_with_the_parent, daemon=True).start()
    reply: dict[str, Any]
    try:
        reply = {"lines": pkgutil.resolve_name(sys.argv[1])(*map(Path, sys.argv[2:]))}
    except InputError as error:
        reply = {"refusal": str(error)}
    except ScrubError as error:
        reply = {"failure": str(error)}
    except OSError as error:
        reply = {"failure": explained(error)}
    except BaseException as error:  # A panic in Rust is no `Exception`. A message may quote a record.
        reply = {"failure": f"The error was {type(error).__name__}. The store may be damaged."}
    with replies:
        json.dump(reply, replies)
    os._exit(0)
