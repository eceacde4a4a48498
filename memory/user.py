"""The memory as one user may see and change it."""

import asyncio
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from typing import cast

import sqlalchemy as sa
from langchain_core.messages import BaseMessage

from afterdelete.memory import forgetting, planning, readings, recalling, writing
from afterdelete.memory.access import Access, checked_name
from afterdelete.memory.core import Core
from afterdelete.memory.history import History
from afterdelete.memory.planning import Plan
from afterdelete.memory.receipts import Receipt
from afterdelete.memory.records import Recalled, Record
from afterdelete.memory.schema import LARGEST_ID, among, is_fresh, records, without_vector
from afterdelete.memory.words import storable


def _id_of(record: object) -> int:
    if isinstance(record, BaseMessage):
        record = record.response_metadata.get("record")
    if isinstance(record, Record):
        return record.id
    if isinstance(record, bool) or not isinstance(record, int) or abs(record) > LARGEST_ID:
        raise ValueError("Name a record by its `Record`, its id, or the message that a history has returned.")
    return record


def _text(text: object) -> str:
    if not isinstance(text, str):
        raise ValueError(f"This takes a string, and no {type(text).__name__}.")
    return storable(text)


def _check_flags(*flags: object) -> None:
    if not all(isinstance(flag, bool) for flag in flags):
        raise ValueError("`preference`, `confirmed` and `pinned` are True or False.")


class User:
    """From `Memory.user`. It is cheap, so make one for each request."""

    def __init__(self, core: Core, access: Access) -> None:
        self._core, self._access = core, access

    def history(self, conversation: str, sensitivity: str = "normal") -> History:
        return History(self._core, self._access, conversation, sensitivity)

    def remember(
        self,
        text: str,
        *,
        topic: str | None = None,
        scope: str = "user",
        source: str = "user",
        confidence: float = 1.0,
        preference: bool = False,
        confirmed: bool = False,
        pinned: bool = False,
        sensitivity: str | None = None,
        conversation: str | None = None,
        derived_from: Iterable[Record | BaseMessage | int] = (),
        depends_on: Mapping[str, str] | Iterable[str] = (),
    ) -> Record:
        """Returns the memory, or the one into which it was merged. Raises `Refused` and `Forgotten`."""
        _check_flags(preference, confirmed, pinned)
        is_one = isinstance(derived_from, Record | BaseMessage | int | str)
        sources = tuple(map(_id_of, [derived_from] if is_one else cast(Iterable[object], derived_from)))
        names = [depends_on] if isinstance(depends_on, str) else depends_on
        versions = {
            checked_name(name, "A dependency"): str(depends_on[name])
            if isinstance(depends_on, Mapping)
            else ""
            for name in names
        }
        draft = writing.Draft(
            text,
            topic,
            scope,
            source,
            confidence,
            preference,
            confirmed,
            pinned,
            sensitivity or ("preference" if preference else "normal"),
            None if conversation is None else checked_name(conversation, "A conversation's id"),
            sources,
            versions,
        )
        return writing.remember(self._core, self._access, draft)

    def update(
        self,
        memory: Record | int,
        *,
        text: str | None = None,
        confirmed: bool = False,
        pinned: bool | None = None,
    ) -> Record:
        """A new text is a new, confirmed memory, which supersedes this one."""
        _check_flags(confirmed, False if pinned is None else pinned)
        return writing.update(self._core, self._access, _id_of(memory), text, confirmed, pinned)

    def recall(self, query: str, *, budget: int | None = None, limit: int = 5) -> list[Recalled]:
        """The best first, in at most `budget` tokens."""
        return recalling.recall(self._core, self._access, _text(query), budget, limit)

    def memories(self, *, after: int = 0, limit: int = 100) -> list[Record]:
        """By id: all of the user's own in any state, and the active ones of their projects and teams."""
        return self._listed(records.c.id > after, limit)

    def memory(self, id: Record | int) -> Record:
        for record in self._listed(records.c.id == _id_of(id), 1):
            return record
        raise KeyError("The user can see no memory with this id.")

    def _listed(self, condition: sa.ColumnElement[bool], limit: int) -> list[Record]:
        access = self._access
        is_shared = among(records.c.space, access.spaces.values()) & (records.c.state == "active")
        is_own = records.c.owner == access.owner
        with self._core.change(access) as change:
            query = sa.select(*without_vector(records)).where(
                records.c.kind == "memory", is_own | is_shared, is_fresh(change.now)
            )
            rows = change.db.execute(query.where(condition).order_by(records.c.id).limit(limit)).all()
            change.log("READ", access, "listed", (row.id for row in rows))
            readings.note(self._core, change, access.owner, rows)
        return [Record.of(row, access.owner) for row in rows]

    def understand(self, text: str, conversation: str, *, timezone: tzinfo | None = None) -> Plan | None:
        """The plan for a message that says to forget something, and None for any other."""
        checked_name(conversation, "A conversation's id")
        if not isinstance(timezone, tzinfo | None):
            raise ValueError('A time zone is a `tzinfo`, such as ZoneInfo("Europe/Berlin").')
        plan = planning.for_instruction(self._core, self._access, _text(text), conversation, timezone)
        return plan and self._handed_out(plan)

    def plan(
        self,
        *,
        message: Record | BaseMessage | int | str | None = None,
        conversation: str | None = None,
        memory: Record | int | None = None,
        about: str | None = None,
        everything: bool = False,
    ) -> Plan:
        plan = planning.for_target(
            self._core,
            self._access,
            message if message is None or isinstance(message, str) else _id_of(message),
            None if conversation is None else checked_name(conversation, "A conversation's id"),
            None if memory is None else _id_of(memory),
            None if about is None else _text(about),
            everything,
        )
        return self._handed_out(plan)

    def _handed_out(self, plan: Plan) -> Plan:
        ids = {
            record.id for each in (plan, *plan.options) for record in each.records if record.kind == "memory"
        }
        with self._core.change(self._access) as change:
            readings.note_a_plan(change, self._access.owner, ids)
        return plan

    def forget(self, plan: Plan, *, compact: bool = False, audit: bool = True) -> Receipt:
        """Erases the records at once, and audits the folder for what is left."""
        return forgetting.forget(self._core, self._access, plan, compact, audit)

    async def aforget(self, plan: Plan, *, compact: bool = False, audit: bool = True) -> Receipt:
        """In another thread, as an asynchronous checkpointer needs it."""
        return await asyncio.to_thread(self.forget, plan, compact=compact, audit=audit)
