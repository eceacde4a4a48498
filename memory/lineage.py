"""What else has to go, or to end, with some records."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from afterdelete.memory.access import Access, is_shared
from afterdelete.memory.change import Change
from afterdelete.memory.policy import earliest
from afterdelete.memory.schema import BOTH, among, lists_any, records


def everywhere(change: Change, condition: Callable[[Any], sa.ColumnElement[bool]]) -> list[Any]:
    """In the archive too. `condition` takes a table's columns."""
    return [row for table in BOTH for row in change.rows(condition(table.c), table=table)]


def derived(change: Change, rows: Sequence[Any], with_echoes: bool = False) -> list[Any]:
    def condition(columns: Any) -> sa.ColumnElement[bool]:
        lists = (columns.sources, columns.echoes) if with_echoes else (columns.sources,)
        is_derived = sa.or_(*(lists_any(column, (row.id for row in rows)) for column in lists))
        if any(is_shared(row.scope) or row.namespace for row in rows):
            return is_derived
        return among(columns.owner, {row.owner for row in rows}) & is_derived

    return everywhere(change, condition) if with_echoes else change.rows(condition(records.c))


def versions(change: Change, rows: Sequence[Any]) -> list[Any]:
    """Their owner's duplicates of these memories, and earlier values for them."""
    by_id = {row.id: row for row in rows if row.kind == "memory"}
    earlier = change.rows(among(records.c.successor, by_id))
    kept = change.rows(among(records.c.id, (row.successor for row in rows if row.state == "merged")))
    return [row for row in earlier if row.owner == by_id[row.successor].owner] + kept


def with_all_that_follows(
    change: Change, seeds: Iterable[Any], is_forgotten: bool, with_versions: bool = False
) -> list[Any]:
    """What is derived from them, and with `with_versions` all their duplicates and earlier values.

    One that only expires leaves the duplicate that outlasts it, its echoes, and unless it is an item its
    earlier values.
    """
    found: dict[int, Any] = {}

    def goes_too(version: Any) -> bool:
        is_earlier = version.successor in found
        if not is_forgotten:
            return is_earlier and (version.state == "merged" or bool(version.namespace))
        # A duplicate stays only if it is known to come from somewhere else.
        is_duplicate = version.state == "merged" or not is_earlier
        return with_versions or (is_duplicate and not (version.conversation or version.sources))

    reached = list(seeds)
    while new := [row for row in {row.id: row for row in reached}.values() if row.id not in found]:
        found |= {row.id: row for row in new}
        reached = [*derived(change, new, is_forgotten), *filter(goes_too, versions(change, new))]
    return sorted(found.values(), key=lambda row: row.id)


def empty_summaries(change: Change, rows: Sequence[Any]) -> tuple[list[Any], list[int]]:
    """Replaces each summary among these records that has other sources too, by an empty one of those.

    Returns the records that are left to remove, and the ids of the summaries that it has removed.
    """
    ids, replaced = {row.id for row in rows}, []
    for summary in (row for row in rows if row.kind == "summary"):
        rest = change.rows(among(records.c.id, set(summary.sources) - ids), records.c.state == "active")
        if rest:
            change.delete([summary.id])
            insert_summary(change, rest, "", "stale")
            replaced.append(summary.id)
    return [row for row in rows if row.id not in replaced], replaced


def insert_summary(change: Change, messages: Sequence[Any], text: str, state: str = "active") -> Any:
    first = messages[0]
    return change.insert(
        kind="summary",
        state=state,
        **{name: getattr(first, name) for name in ("owner", "scope", "space", "conversation")},
        text=text,
        source="summariser",
        sources=[message.id for message in messages],
        expires_at=earliest(*(message.expires_at for message in messages)),
    )


def invalidate(change: Change, access: Access, rows: Sequence[Any], reason: str, spared: int = 0) -> int:
    """Them, and the memories derived from them. Returns how many that were."""
    ending: dict[int, Any] = {}

    def is_new(row: Any) -> bool:
        return (
            row.kind == "memory" and row.invalidated_at is None and row.id not in ending and row.id != spared
        )

    while rows := list(filter(is_new, rows)):
        ending |= {row.id: row for row in rows}
        duplicates = change.rows(
            among(records.c.successor, (row.id for row in rows)), records.c.state == "merged"
        )
        rows = [*duplicates, *derived(change, rows)]
    current = [row for row in ending.values() if row.state in ("active", "held")]
    change.update(ending, invalidated_at=change.now)
    change.update((row.id for row in current), state="invalid", resumes=records.c.state)
    change.log("UPDATE", access, reason, ending)
    return len(current)
