"""The LangGraph threads that have used the memory: whose each is, and which records it has read."""

from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa
from langchain_core.runnables import ensure_config

from afterdelete.memory import tombstones
from afterdelete.memory.change import Change
from afterdelete.memory.schema import among, lists_any, threads

#: In place of the owner of a thread that is still to be deleted from the checkpointer.
_DOOMED = ""
#: The owner of an item that is no user's.
NOBODY = "(no user)"


def running() -> str | None:
    """The thread of the graph that is calling, if any."""
    thread = ensure_config()["configurable"].get("thread_id")
    return None if thread is None else str(thread)


def note(change: Change, user: str, thread: str, ids: Iterable[int] = ()) -> None:
    if not tombstones.is_closed(change, user, thread):
        row = {"owner": user, "conversation": thread, "shown": sorted({*shown_to(change, thread), *ids})}
        change.db.execute(threads.insert().prefix_with("or replace"), row)


def shown_to(change: Change, thread: str) -> set[int]:
    lists = change.db.scalars(sa.select(threads.c.shown).where(threads.c.conversation == thread))
    return {id for own in lists for id in own}


def users_of(change: Change, thread: str) -> set[str]:
    return _values(change, threads.c.owner, threads.c.conversation == thread) - {_DOOMED, NOBODY}


def used_by(change: Change, user: str, conversation: str | None = None) -> set[str]:
    own = _values(change, threads.c.conversation, threads.c.owner == user)
    return own if conversation is None else own & {conversation}


def that_read(change: Change, ids: Collection[int]) -> set[str]:
    return _values(change, threads.c.conversation, lists_any(threads.c.shown, ids))


def doom(change: Change, user: str, conversation: str | None, doomed: Collection[str]) -> None:
    """Drops the user's part in the conversation or in all, and notes what the checkpointer must delete."""
    is_theirs = (threads.c.owner == user) & among(threads.c.conversation, used_by(change, user, conversation))
    change.db.execute(threads.delete().where(is_theirs | among(threads.c.conversation, doomed)))
    for thread in doomed:
        change.db.execute(threads.insert(), {"owner": _DOOMED, "conversation": thread, "shown": []})


def doomed(change: Change) -> set[str]:
    return used_by(change, _DOOMED)


def note_deleted(change: Change, thread: str) -> None:
    change.db.execute(threads.delete().where(threads.c.conversation == thread))


def _values(change: Change, column: sa.Column[Any], condition: sa.ColumnElement[bool]) -> set[str]:
    return set(change.db.scalars(sa.select(column).where(condition)))
