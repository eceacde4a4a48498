"""Runs the team's `plant` and `erase`. The person goes to standard input, and never into the command line."""

import asyncio
import inspect
import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Any
from uuid import UUID

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.base.interruption import Interruption
from afterdelete.reports.model import GapReason

#: A shell command, or a function that takes the person as a dict.
Step = str | Callable[[dict[str, Any]], Any]

_KEPT_BYTES = 1 << 20
_LOG_KEYS = {"level", "levelname", "severity", "event", "msg", "message"}
_OUR_SECRETS = ("AFTERDELETE_KEY", "AFTERDELETE_SIGNING_KEY", "AFTERDELETE_WEBHOOK")


class Stopped(Exception):
    """The drill cannot go on. `output` is the command's own, and is not masked."""

    def __init__(self, detail: str, output: str = "", reason: GapReason = GapReason.COMMAND_FAILED) -> None:
        super().__init__(detail)
        self.detail, self.output, self.reason = detail, output, reason


class Steps:
    def __init__(self, timeout: float, interruption: Interruption) -> None:
        self._timeout, self._interruption = timeout, interruption
        # One for all steps: a pool of connections belongs to its loop.
        self._loop: asyncio.AbstractEventLoop | None = None

    def perform(self, name: str, step: Step, person: Mapping[str, Any]) -> Mapping[str, Any]:
        """What `plant` printed or returned. A function's own exceptions pass through."""
        if isinstance(step, str):
            result: Any = _run(
                name, step, json.dumps(person).encode() + b"\n", self._timeout, self._interruption
            )
        else:
            with self._interruption.immediate():
                result = step(dict(person))
                result = self._awaited(result) if inspect.iscoroutine(result) else result
            is_an_id = type(result) in (int, UUID) or (
                isinstance(result, str) and re.fullmatch(r"[\w-]+", result)
            )
            result = {"id": result} if is_an_id else result
        if isinstance(result, Mapping):
            result = json.dumps(dict(result), default=str)
        return _printed_object(result) if name == "plant" and isinstance(result, str) else {}

    def close(self) -> None:
        if self._loop:
            self._loop.close()

    def _awaited(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        with suppress(RuntimeError):
            asyncio.get_running_loop()
            coroutine.close()
            raise InputError(
                "A drill runs asynchronous steps in its own loop. Start it from a plain function."
            )
        self._loop = self._loop or asyncio.new_event_loop()
        return self._loop.run_until_complete(coroutine)


def _run(name: str, command: str, person: bytes, timeout: float, interruption: Interruption) -> str:
    environment = {key: value for key, value in os.environ.items() if key not in _OUR_SECRETS}
    # Files, since a background process that the command leaves would hold a pipe open.
    with TemporaryFile() as given, TemporaryFile() as output, TemporaryFile() as errors:
        given.write(person)
        given.seek(0)
        # As a workflow's `run:` does, so that a line that fails is not hidden by the next.
        bash = shutil.which("bash")
        process = subprocess.Popen(
            [bash, "-eo", "pipefail", "-c", command] if bash else command,
            shell=not bash,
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
    """The last JSON object that starts a line and is no log record. Other lines are the command's log."""
    for start in reversed([found.start() for found in re.finditer(r"(?m)^\{", output)]):
        try:
            printed = json.JSONDecoder().raw_decode(output, start)[0]
        except (ValueError, RecursionError):
            # Passing over it could leave an id unsearched.
            raise Stopped("`plant` printed something that starts with { and is not JSON.", output) from None
        if _LOG_KEYS.isdisjoint(printed):
            return dict(printed)
    return {}
