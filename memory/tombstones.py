"""Keeps work that began before a forgetting from writing it back, in whichever process it runs.

Each forgetting leaves a tombstone for a week. It holds ids of records, aliases, and no content.
"""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from afterdelete.memory.access import Access
from afterdelete.memory.change import Change
from afterdelete.memory.errors import Forgotten
from afterdelete.memory.schema import tombstones

_LIFETIME = 7 * 86_400
_CLOCK = sa.select(sa.func.max(tombstones.c.id))
_SINCE = tombstones.select().where(tombstones.c.id > sa.bindparam("clock")).order_by(tombstones.c.id)
_OWN_SINCE = _SINCE.where(tombstones.c.person == sa.bindparam("person"))


def clock(change: Change) -> int:
    """Tombstones with a higher id are from after this moment."""
    return change.db.scalar(_CLOCK) or 0


def since(change: Change, clock: int, owner: str | None = None) -> list[Any]:
    if owner is None:
        return list(change.db.execute(_SINCE, {"clock": clock}))
    return list(change.db.execute(_OWN_SINCE, {"clock": clock, "person": change.alias(owner)}))


def leave(change: Change, owner: str, conversations: Iterable[str], **values: Any) -> int:
    prune(change)
    closed = [change.alias(owner, conversation) for conversation in conversations]
    row = {"at": change.now, "person": change.alias(owner), "conversations": closed, **values}
    return int(change.db.execute(tombstones.insert().returning(tombstones.c.id), row).scalar_one())


def prune(change: Change) -> None:
    change.db.execute(tombstones.delete().where(tombstones.c.at < change.now - _LIFETIME))


def check_user(change: Change, access: Access) -> None:
    if any(stone.is_all for stone in since(change, access.granted_at, access.owner)):
        raise Forgotten("This user has been forgotten. To start anew, call `user()` again.")


def is_closed(change: Change, owner: str, conversation: str, clock: int = 0) -> bool:
    """Whether the conversation has been forgotten since."""
    alias = change.alias(owner, conversation)
    return any(alias in stone.conversations for stone in since(change, clock, owner))
