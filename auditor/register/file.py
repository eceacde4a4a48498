"""The encrypted register, in which people are kept so that they can be looked for again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from pydantic import ValidationError

from afterdelete.auditor.base.clock import now, today
from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.base.sealing import Key
from afterdelete.auditor.register import history
from afterdelete.auditor.register.entries import RegisterContents
from afterdelete.auditor.state import open_state
from afterdelete.auditor.state.interface import State

FILE = "register.json"
T = TypeVar("T")


@dataclass
class Register:
    state: State
    key: Key
    warn: Callable[[str], None]

    @classmethod
    def at(cls, place: str | None, warn: Callable[[str], None]) -> "Register":
        key = Key.from_environment()
        return cls(
            open_state("afterdelete-state" if place is None else place), key, cache(warn)
        )  # Each warning once.

    def read(self) -> RegisterContents:
        """Writes only if someone has expired."""
        contents = self._opened(self.state.read(FILE))
        return self.edit(lambda current: current) if _expire(contents) else contents

    def edit(self, action: Callable[[RegisterContents], T], create: bool = False) -> T:
        """`action` changes the contents in place. It is repeated if another run got there first."""
        results = []

        def change(stored: bytes | None) -> bytes | None:
            contents = RegisterContents() if create and stored is None else self._opened(stored)
            before = contents.model_dump_json()
            _expire(contents)
            results.append(action(contents))
            _expire(contents)
            after = contents.model_dump_json()
            return None if after == before else self.key.seal("register", after.encode())

        self.state.update(FILE, change)
        if not self.state.drop_old_versions(FILE):
            self.warn(
                "Old versions of the register could not be removed. If the bucket keeps versions, they "
                "still hold people who have expired: allow s3:ListBucketVersions and s3:DeleteObjectVersion."
            )
        return results[-1]

    def runs(self, contents: RegisterContents) -> list[tuple[history.PastRun, str]]:
        return history.checked_runs(self.state.read(history.FILE), self.key, contents)

    def restart_history(self) -> str:
        """Returns the name under which the broken one is kept."""
        contents = self.read()
        try:
            self.runs(contents)
        except history.Broken:
            name, broken = f"history-broken-{now():%Y%m%dT%H%M%S}.jsonl", self.state.read(history.FILE)
        else:
            raise InputError("The history is whole, so there is nothing to set aside.")

        def forget(current: RegisterContents) -> None:
            current.runs, current.last_digest, current.announced = 0, "", 0
            for entry in current.entries:
                entry.added_after_run, entry.snapshot_after_run = {}, 0

        # In this order, the command can be run again after a kill.
        self.state.update(name, lambda _: broken or b"")
        self.state.update(history.FILE, lambda _: b"")
        self.edit(forget)
        return name

    def _opened(self, stored: bytes | None) -> RegisterContents:
        if stored is None:
            raise InputError(
                "There is no register under --state. Check it, or start one with `afterdelete register add`."
            )
        try:
            return RegisterContents.model_validate_json(self.key.unseal("register", stored))
        except ValidationError:
            raise InputError("The register was written by a later release. Upgrade afterdelete.") from None


def _expire(contents: RegisterContents) -> bool:
    """The id stays, so that importing the same spreadsheet again does not bring the person back in."""
    day = today()
    due = [entry for entry in contents.entries if entry.identifiers and entry.keep_until < day]
    for entry in due:
        entry.identifiers, entry.snapshot = [], ""
    return bool(due)
