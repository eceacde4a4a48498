"""Deletes forgotten threads from the application's checkpointer, and looks in the others for what went."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import sqlalchemy as sa
from langchain_core.messages import BaseMessage

from afterdelete.memory import threads
from afterdelete.memory.change import Change
from afterdelete.memory.core import Core
from afterdelete.memory.payloads import parts_of, speaker_of, text_with, whole_text
from afterdelete.memory.reach import Target
from afterdelete.memory.readings import is_telling
from afterdelete.memory.repeating import Likeness, Wording, marks_of
from afterdelete.memory.schema import records

#: Of the checkpoints, to see whether the application's runs say whose they are.
_SAMPLE = 100


def _checkpoints(checkpointer: Any, thread: str) -> list[Any]:
    return list(checkpointer.list({"configurable": {"thread_id": thread}}))


def _exists(checkpointer: Any, thread: str) -> bool:
    return bool(list(checkpointer.list({"configurable": {"thread_id": thread}}, limit=1)))


def threads_of(core: Core, target: Target) -> tuple[set[str], set[str]]:
    """The target's threads that are the user's alone, and those that they share or that show no user.

    All users' threads share one space of ids, so naming one must not be enough to delete it.
    """
    owner, checkpointer = target.owner, core.checkpointer
    if not (target.is_all or target.conversation):
        return set(), set()
    with core.database.view() as change:
        named = threads.used_by(change, owner, target.conversation)
        if checkpointer is None:
            return set(), named
        own = sa.select(records.c.conversation).where(records.c.owner == owner, records.c.conversation != "")
        named |= {target.conversation} if target.conversation else set(change.db.scalars(own.distinct()))
    for user in {owner, int(owner) if owner.isdecimal() else owner} if target.is_all else ():
        found = checkpointer.list(None, filter={"user_id": user})
        named |= {str(each.config["configurable"]["thread_id"]) for each in found}
    alone, doubtful = set(), set()
    for thread in named:
        if stored := _checkpoints(checkpointer, thread):
            users = {str(each.metadata["user_id"]) for each in stored if "user_id" in each.metadata}
            with core.database.view() as change:
                users = users | threads.users_of(change, thread) or _owners_in(change, thread)
            if users == {owner}:
                alone.add(thread)
            elif owner in users or not users:
                doubtful.add(thread)
    if threads.running() in alone:
        raise ValueError("This run would write its thread again. Forget it after the run has ended.")
    return alone, doubtful


def _owners_in(change: Change, conversation: str) -> set[str]:
    query = sa.select(records.c.owner).where(records.c.conversation == conversation).distinct()
    return set(change.db.scalars(query)) - {threads.NOBODY}


def delete_doomed(core: Core) -> None:
    """Also those that an earlier forgetting has left, since it was killed or the checkpointer failed."""
    with core.database.view() as change:
        doomed = threads.doomed(change) if core.checkpointer is not None else set()
    for thread in sorted(doomed):
        core.checkpointer.delete_thread(thread)
        with core.database.change() as change:
            threads.note_deleted(change, thread)
    if doomed:
        core.database.flush()


@dataclass(frozen=True)
class ThreadFindings:
    deleted: int = 0
    #: Those that still hold some of it, and those that may.
    holding: tuple[str, ...] = field(default=(), repr=False)
    doubtful: tuple[str, ...] = field(default=(), repr=False)
    has_checkpointer: bool = True
    #: Some name no user, so one of the person's that never used the memory may be among them.
    may_be_more: bool = False

    def lines(self) -> list[str]:
        doubt = (
            "with a word or two of it" if self.has_checkpointer else "not read, for lack of a checkpointer"
        )
        counts = {
            "deleted from the checkpointer, whose own files were not audited": self.deleted,
            "still holding some of it": len(self.holding),
            doubt: len(self.doubtful),
        }
        lines = [f"{count:,} {what}" for what, count in counts.items() if count]
        return lines + ["some have no `user_id` in their config, and may be the person's"] * self.may_be_more


@dataclass(frozen=True, repr=False)
class ThreadAudit:
    checkpointer: Any
    deleted: set[str]
    #: They should have gone, but are not the user's alone.
    spared: set[str]
    #: They have read or written one of the records.
    involved: set[str]
    #: Of each record, with the conversation that it came from.
    wordings: Sequence[tuple[Wording, str | None]]

    @classmethod
    def of(
        cls, core: Core, change: Change, rows: Sequence[Any], deleted: set[str], spared: set[str]
    ) -> "ThreadAudit":
        involved = threads.that_read(change, [row.id for row in rows])
        involved |= {row.conversation for row in rows if row.namespace and row.conversation}
        involved -= deleted | spared
        told = filter(is_telling, rows) if involved else ()
        return cls(
            core.checkpointer,
            deleted,
            spared,
            involved,
            [(Wording.of(whole_text(r)), r.conversation) for r in told],
        )

    def findings(self, is_of_a_person: bool) -> ThreadFindings:
        if self.checkpointer is None:
            return ThreadFindings(doubtful=tuple(sorted(self.spared | self.involved)), has_checkpointer=False)
        holding = {thread for thread in self.deleted | self.spared if _exists(self.checkpointer, thread)}
        likenesses = {thread: self._likeness(thread) for thread in sorted(self.involved)}
        sample = list(self.checkpointer.list(None, limit=_SAMPLE)) if is_of_a_person else []
        return ThreadFindings(
            len(self.deleted - holding),
            tuple(sorted(holding | {thread for thread, own in likenesses.items() if own >= Likeness.NAME})),
            tuple(thread for thread, own in likenesses.items() if own is Likeness.WORDS),
            may_be_more=any("user_id" not in each.metadata for each in sample),
        )

    def _likeness(self, thread: str) -> Likeness:
        """In any of its checkpoints. The user's own words explain it, unless the record was made of those."""
        states = [
            (each.checkpoint["channel_values"], each.pending_writes)
            for each in _checkpoints(self.checkpointer, thread)
        ]
        texts = set(_texts(states))
        asked = marks_of("\n".join(text for is_users, text in texts if is_users))
        return max(
            (
                wording.likeness(marks, set() if origin == thread else asked)
                for marks in (marks_of(text) for _, text in texts)
                for wording, origin in self.wordings
            ),
            default=Likeness.NONE,
        )


def _texts(value: Any) -> Iterator[tuple[bool, str]]:
    """Of a graph's state, each with whether the user has said it."""
    if isinstance(value, BaseMessage):
        yield speaker_of(value) == "human", text_with(*parts_of(value))
    elif isinstance(value, str):
        yield False, value
    elif isinstance(value, Mapping | list | tuple | set | frozenset):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(member)
    elif not isinstance(value, type | Enum):  # Models, dataclasses, items and LangGraph's own `Send`.
        names = [
            *getattr(value, "__dict__", ()),
            *(n for c in type(value).__mro__ for n in getattr(c, "__slots__", ())),
        ]
        yield from _texts([getattr(value, name, None) for name in names if not name.startswith("_")])
