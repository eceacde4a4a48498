"""The history's file: one encrypted line for each run, chained by hash.

Encrypted, because a location may name someone who is registered only later, and no line can be edited.
"""

import hashlib
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ValidationError

from afterdelete.auditor.errors import InputError
from afterdelete.auditor.schedule.entries import Contents
from afterdelete.auditor.sealing import Key, Unusable
from afterdelete.reports.model import Trace, Verdict

FILE = "history.jsonl"


class Broken(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The history is broken: {cause}. Restore {FILE} from a backup, or set it aside with "
            "`afterdelete register history --restart`."
        )


class Change(BaseModel):
    #: Its number in the register. A request's id may be hidden later, or be given to someone else.
    entry: int
    request: str
    verdict: Verdict
    previous: Verdict | None
    came_back: bool = False


class Sighting(Trace):
    """A finding that is not expiring. Those come and go with every backup."""

    entry: int
    fails: bool


class StoreRead(BaseModel):
    #: Differs if the config had it read otherwise.
    scope: str
    #: Without an open gap.
    in_full: bool


class Run(BaseModel):
    """Holds only what differs from the runs before it, so a quiet night costs about a kilobyte."""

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
    stores: dict[str, StoreRead]
    #: New, or with another outcome than before.
    seen: list[Sighting]
    gone: list[str]
    changes: list[Change]


def line_of(run: Run, key: Key) -> bytes:
    return key.seal("history", run.model_dump_json().encode()).rstrip()


def digest_of(line: bytes) -> str:
    return "sha256:" + hashlib.sha256(line).hexdigest()


def checked_runs(stored: bytes | None, key: Key, register: Contents) -> list[tuple[Run, str]]:
    """Each run with its digest. `register` must have been read before the history was."""
    runs: list[tuple[Run, str]] = []
    for number, line in enumerate((stored or b"").splitlines(), 1):
        try:
            run = Run.model_validate_json(key.unseal("history", line))
        except Unusable:
            raise Broken(f"line {number} was changed") from None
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
