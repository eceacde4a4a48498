"""A conversation's rolling summary. The summariser runs outside any transaction, since it may be slow."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from afterdelete.memory.access import Access
from afterdelete.memory.change import Change
from afterdelete.memory.core import Core
from afterdelete.memory.errors import Refused
from afterdelete.memory.lineage import insert_summary
from afterdelete.memory.schema import among, is_live, records
from afterdelete.memory.words import storable


def summary_of(change: Change, owner: str, conversation: str) -> Any:
    own = (
        (records.c.owner == owner) & (records.c.conversation == conversation) & (records.c.kind == "summary")
    )
    return next(iter(change.rows(own)), None)


def is_usable(summary: Any, now: float) -> bool:
    return bool(summary and summary.state == "active" and (summary.expires_at or now + 1) > now)


def roll(core: Core, access: Access, owner: str, conversation: str, more: Sequence[int] = ()) -> None:
    """Extends it by these messages. One that has lost a source is made anew from the rest."""
    with core.view(access) as change:
        old = summary_of(change, owner, conversation)
        messages = change.rows(
            among(records.c.id, [*more, *(old.sources if old else ())]), is_live(change.now, "message")
        )
        covered = set(old.sources) if is_usable(old, change.now) else set()
    if not (new := [row for row in messages if row.id not in covered]):
        return
    texts = ([old.text] if covered else []) + [f"{row.source}: {row.text}" for row in new]
    text = storable(str(core.summarise(texts, core.policy.summary_tokens)))
    try:
        core.policy.admit("normal", text)
    except Refused:
        text = ""
    with core.change(access) as change:
        current = summary_of(change, owner, conversation)
        still = change.rows(among(records.c.id, (row.id for row in messages)), is_live(change.now, "message"))
        if len(still) < len(messages) or (current and current.id) != (old and old.id):
            return  # Something was forgotten meanwhile. The next call starts from what is left.
        change.delete([old.id] if old else [])
        change.log("DELETE", access, "summary replaced", [old.id] if old else [])
        change.log("WRITE", access, "summary", [insert_summary(change, messages, text).id])


def rebuild_stale(core: Core, access: Access) -> None:
    with core.database.view() as change:
        # As a literal, or SQLite would not use the index.
        stale = change.rows(records.c.state == sa.literal_column("'stale'"))
    for summary in stale:
        try:
            roll(core, access, summary.owner, summary.conversation)
        except Exception:  # A broken summariser must not stop a deletion. `context` tries again, and raises.
            continue
