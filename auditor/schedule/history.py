"""The history's file: one line for each run, chained by hash and authenticated with the key."""

import hashlib
import hmac
import re
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ValidationError

from afterdelete.auditor.errors import InputError
from afterdelete.auditor.schedule.entries import Contents
from afterdelete.auditor.sealing import Key
from afterdelete.reports.model import Trace, Verdict

FILE = "history.jsonl"
_LINE = re.compile(rb'\{"hmac":"([0-9a-f]{64})","run":(.*)\}')


class Broken(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The history is broken: {cause}. Restore {FILE} from a backup, or set it aside with "
            "`afterdelete register history --restart`."
        )


class Change(BaseModel):
    request: str
    verdict: Verdict
    previous: Verdict | None
    came_back: bool = False


class Run(BaseModel):
    """Holds only what differs from the runs before it, so a quiet night costs a few hundred bytes."""

    format_version: Literal[1] = 1
    number: int
    #: The digest of the line before.
    previous: str
    #: Random, so that a run can tell whether its line was written.
    token: str
    started_at: datetime
    verdict: Verdict
    requests: int
    config_digest: str
    #: Those that were read, and whether without an open gap.
    stores: dict[str, bool]
    opened: list[Trace]
    closed: list[str]
    retained: list[str]
    changes: list[Change]


def line_of(run: Run, key: Key) -> bytes:
    text = run.model_dump_json().encode()
    return b'{"hmac":"%s","run":%s}' % (key.mac("history", text).encode(), text)


def digest_of(line: bytes) -> str:
    return "sha256:" + hashlib.sha256(line).hexdigest()


def checked_runs(stored: bytes | None, key: Key, register: Contents) -> list[tuple[Run, str]]:
    """Each run with its digest. `register` must have been read before the history was."""
    runs: list[tuple[Run, str]] = []
    for number, line in enumerate((stored or b"").splitlines(), 1):
        found = _LINE.fullmatch(line)
        if not found or not hmac.compare_digest(found[1].decode(), key.mac("history", found[2])):
            raise Broken(f"line {number} was changed")
        try:
            run = Run.model_validate_json(found[2])
        except ValidationError:
            raise InputError("The history was written by a later release. Upgrade afterdelete.") from None
        if (run.number, run.previous) != (number, runs[-1][1] if runs else ""):
            raise Broken(f"line {number} does not follow the one before it")
        runs.append((run, digest_of(line)))
    if len(runs) < register.runs:
        raise Broken(f"it has {len(runs):,} of the {register.runs:,} runs that the register counted")
    if register.runs and runs[register.runs - 1][1] != register.last_digest:
        raise Broken("it is not this register's")
    return runs
