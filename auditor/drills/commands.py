"""Runs the team's `plant` and `erase`. The person goes to standard input, and never into the command line."""

import asyncio
import inspect
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Any

from afterdelete.auditor.interruption import Interruption
from afterdelete.reports.model import GapReason

#: A shell command, or a function that takes the person as a dict.
Step = str | Callable[[dict[str, Any]], Any]

_KEPT_BYTES = 1 << 20
_OUR_SECRETS = ("AFTERDELETE_KEY", "AFTERDELETE_SIGNING_KEY", "AFTERDELETE_WEBHOOK")


class Stopped(Exception):
    """The drill cannot go on. `output` is the command's own, and is not masked."""

    def __init__(self, detail: str, output: str = "", reason: GapReason = GapReason.COMMAND_FAILED) -> None:
        super().__init__(detail)
        self.detail, self.output, self.reason = detail, output, reason


def perform(
    name: str, step: Step, person: Mapping[str, Any], timeout: float, interruption: Interruption
) -> Mapping[str, Any]:
    """What `plant` printed or returned. A function's own exceptions pass through."""
    if isinstance(step, str):
        output = _run(name, step, json.dumps(person).encode() + b"\n", timeout, interruption)
        return _printed_object(output) if name == "plant" else {}
    with interruption.immediate():
        result = step(dict(person))
        if inspect.iscoroutine(result):
            result = asyncio.run(result)
    return json.loads(json.dumps(dict(result), default=str)) if isinstance(result, Mapping) else {}


def _run(name: str, command: str, person: bytes, timeout: float, interruption: Interruption) -> str:
    environment = {key: value for key, value in os.environ.items() if key not in _OUR_SECRETS}
    # Files, since a background process that the command leaves would hold a pipe open.
    with TemporaryFile() as given, TemporaryFile() as output, TemporaryFile() as errors:
        given.write(person)
        given.seek(0)
        process = subprocess.Popen(
            command,
            shell=True,
            stdin=given,
            stdout=output,
            stderr=errors,
            env=environment,
            start_new_session=True,
        )
        deadline = time.monotonic() + timeout
        while process.poll() is None and not interruption.signal and time.monotonic() < deadline:
            time.sleep(0.02)
        if (code := process.poll()) is None:
            _kill(process)
        printed = _tail(output)
        said = _tail(errors).strip() or printed
    if interruption.signal:
        raise Stopped(f"The drill was interrupted during `{name}`.", reason=GapReason.INTERRUPTED)
    if code is None:
        raise Stopped(
            f"`{name}` did not finish in {timeout:g} s, and was ended. --timeout allows more.", said
        )
    if code:
        how = f"was ended by signal {-code}" if code < 0 else f"exited with {code}"
        raise Stopped(f"`{name}` {how}{': the shell did not find the command' * (code == 127)}.", said)
    return printed


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)  # With whatever it has started.
        process.kill()
    process.wait()


def _tail(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - _KEPT_BYTES, 0))
    return file.read(_KEPT_BYTES).decode("utf-8", "replace").removeprefix("\ufeff")


def _printed_object(output: str) -> Mapping[str, Any]:
    """The last JSON object that starts a line. Other lines are the command's log."""
    decoder, starts = json.JSONDecoder(), [m.end() - 1 for m in re.finditer(r"(?m)^\{", output)]
    if not starts:
        return {}
    try:
        return dict(decoder.raw_decode(output, starts[-1])[0])
    except (ValueError, RecursionError):
        # Passing over it could leave an id unsearched.
        raise Stopped("`plant` printed something that starts with { and is not JSON.", output) from None
