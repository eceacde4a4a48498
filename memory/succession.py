"""Which value of a topic holds once some of its values are gone."""

import math
from collections.abc import Sequence
from typing import Any

from afterdelete.memory.access import Access
from afterdelete.memory.change import Change
from afterdelete.memory.lineage import derived
from afterdelete.memory.schema import among, records


def rivals(change: Change, row: Any) -> list[Any]:
    if row.namespace:
        is_at = (records.c.namespace == row.namespace) & (records.c.item == row.item)
        return change.rows(is_at, records.c.state == "active")
    if row.topic is None:
        return []
    same = (records.c.space == row.space) & (records.c.topic == row.topic) & (records.c.id != row.id)
    rows = change.rows(same, records.c.kind == "memory", records.c.state == "active")
    # A colleague who says the same is no rival, and each copy can be forgotten alone.
    return [other for other in rows if other.owner == row.owner or other.digest != row.digest]


def outlasting(row: Any) -> tuple[float, int]:
    """The one that lasts longer comes first, and else the older."""
    return -(row.expires_at or math.inf), row.id


def lapse(change: Change, expired: Sequence[Any]) -> None:
    """A value that has run out was true in its time, so the one before it is still out of date."""
    earlier = change.rows(among(records.c.successor, (row.id for row in expired)))
    change.update((row.id for row in earlier), successor=None, state="invalid", resumes=None)


def undo(change: Change, access: Access, forgotten: Sequence[Any]) -> None:
    """Leaves the records that stay as they would be if these had never been written."""
    gone = {row.id: row for row in forgotten}
    orphans = change.rows(among(records.c.successor, gone))
    duplicates = [row for row in orphans if row.state == "merged"]
    duplicates.sort(key=lambda row: (row.invalidated_at is not None, outlasting(row)), reverse=True)
    heirs = {row.successor: row for row in duplicates}

    def standing_for(id: int | None) -> int | None:
        while id in gone and id not in heirs:
            id = gone[id].successor
        return heirs[id].id if id in heirs else id

    for row in orphans:
        if row.successor not in heirs or heirs[row.successor].id != row.id:
            change.update([row.id], successor=standing_for(row.successor))
            continue
        kept = gone[row.successor]
        change.update(
            [row.id],
            state="invalid" if row.invalidated_at and not kept.invalidated_at else kept.state,
            successor=standing_for(kept.successor),
            topic=row.topic or kept.topic,
            resumes=kept.resumes,
        )
    freed = change.rows(among(records.c.id, (row.id for row in orphans)), records.c.successor.is_(None))
    returned = [row.id for row in heirs.values()]
    for row in (row for row in freed[::-1] if row.state == "superseded"):
        returned += _bring_back(change, row)
    change.log("UPDATE", access, "restored", returned)


def _bring_back(change: Change, first: Any) -> list[int]:
    """It, and what ended only because it did."""
    returned, waiting = [], [first]
    while waiting:
        row = change.row(waiting.pop().id)
        if row.invalidated_at is None:
            continue
        if not (row.resumes and _has_valid_sources(change, row)):
            change.update([row.id], state="invalid")
        elif row.resumes == "active" and (newer := rivals(change, row)):
            change.update([row.id], state="superseded", successor=newer[-1].id)
        else:
            merged = change.rows(records.c.successor == row.id, records.c.state == "merged")
            family = [row, *(other for other in merged if _has_valid_sources(change, other))]
            change.update([row.id], state=row.resumes, resumes=None)
            change.update((each.id for each in family), invalidated_at=None)
            returned += [each.id for each in family]
            waiting += [
                each for each in derived(change, family) if each.state == "invalid" and not each.successor
            ]
    return returned


def _has_valid_sources(change: Change, row: Any) -> bool:
    return not change.rows(among(records.c.id, row.sources), records.c.invalidated_at.is_not(None))
