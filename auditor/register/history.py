"""The history's file: one encrypted line for each run, chained by hash.

Encrypted, because a location may name someone who is registered only later, and no line can be edited.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ValidationError

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.base.sealing import Key, Unusable
from afterdelete.auditor.register.entries import RegisterContents
from afterdelete.reports.model import Event, Trace, Verdict

FILE = "history.jsonl"


class Broken(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The history is broken: {cause}. Restore {FILE} from a backup, or set it aside with "
            "`afterdelete register history --restart`."
        )


class VerdictChange(BaseModel):
    #: Its number in the register. A request's id may be hidden later, or be given to someone else.
    entry: int
    request: str
    verdict: Verdict
    previous: Verdict | None
    came_back: bool = False


class SeenFinding(Trace):
    """A finding that is not expiring. Those come and go with every backup."""

    entry: int
    fails: bool


class StoreRead(BaseModel):
    #: Differs if the config had it read otherwise.
    scope: str
    #: Without an open gap.
    in_full: bool


class PastRun(BaseModel):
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
    seen: list[SeenFinding]
    gone: list[str]
    changes: list[VerdictChange]


def line_of(run: PastRun, key: Key) -> bytes:
    return key.seal("history", run.model_dump_json().encode()).rstrip()


def digest_of(line: bytes) -> str:
    return "sha256:" + hashlib.sha256(line).hexdigest()


def checked_runs(stored: bytes | None, key: Key, register: RegisterContents) -> list[tuple[PastRun, str]]:
    """Each run with its digest. `register` must have been read before the history was."""
    runs: list[tuple[PastRun, str]] = []
    for number, line in enumerate((stored or b"").splitlines(), 1):
        try:
            run = PastRun.model_validate_json(key.unseal("history", line))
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


class Ledger:
    def __init__(self, runs: Iterable[tuple[PastRun, str]] = ()) -> None:
        self.last: PastRun | None = None
        self.digest = ""
        #: By finding id.
        self.sightings: dict[str, SeenFinding] = {}
        self.timelines: dict[int, list[Event]] = defaultdict(list)
        #: By store: when it was last read, and with which scope it was last read in full.
        self.read_at: dict[str, datetime] = {}
        self.scopes: dict[str, str] = {}
        for run, digest in runs:
            self.add(run, digest)

    def add(self, run: PastRun, digest: str) -> None:
        self.last, self.digest = run, digest
        self.sightings |= {sighting.id: sighting for sighting in run.seen}
        for finding in run.gone:
            del self.sightings[finding]
        self.read_at |= dict.fromkeys(run.stores, run.started_at)
        self.scopes |= {name: store.scope for name, store in run.stores.items() if store.in_full}
        for change in run.changes:
            event = Event(
                run=run.number, at=run.started_at, verdict=change.verdict, came_back=change.came_back
            )
            self.timelines[change.entry].append(event)

    @property
    def runs(self) -> int:
        return self.last.number if self.last else 0

    def verdict(self, entry: int) -> Verdict | None:
        events = self.timelines.get(entry)
        return events[-1].verdict if events else None

    def has_passed(self, entry: int) -> bool:
        return any(event.verdict is Verdict.PASS for event in self.timelines.get(entry, ()))

    def came_back(self, entry: int) -> bool:
        """It stays so until the next pass, since one night's report is easily missed."""
        telling = [e for e in self.timelines.get(entry, ()) if e.came_back or e.verdict is Verdict.PASS]
        return bool(telling and telling[-1].came_back)
