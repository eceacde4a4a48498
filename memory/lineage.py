"""What else has to go, or to end, with some records."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from afterdelete.memory.access import Access, is_shared
from afterdelete.memory.policy import earliest
from afterdelete.memory.schema import BOTH, among, lists_any, records
from afterdelete.memory.stores import Change


def everywhere(change: Change, condition: Callable[[Any], sa.ColumnElement[bool]]) -> list[Any]:
    """In the archive too. `condition` takes a table's columns."""
    return [row for table in BOTH for row in change.rows(condition(table.c), table=table)]


def _derived(change: Change, rows: Sequence[Any], with_echoes: bool) -> list[Any]:
    def condition(columns: Any) -> sa.ColumnElement[bool]:
        lists = (columns.sources, columns.echoes) if with_echoes else (columns.sources,)
        is_derived = sa.or_(*(lists_any(column, (row.id for row in rows)) for column in lists))
        if any(is_shared(row.scope) for row in rows):
            return is_derived
        return among(columns.owner, {row.owner for row in rows}) & is_derived

    return everywhere(change, condition) if with_echoes else change.rows(condition(records.c))


def with_all_that_follows(change: Change, seeds: Iterable[Any], is_forgotten: bool) -> list[Any]:
    """What is derived from them, their duplicates, and their owner's earlier values.

    One that only expires leaves the duplicate that outlasts it, its earlier values and its echoes.
    """
    found: dict[int, Any] = {}
    reached = list(seeds)
    while new := [row for row in {row.id: row for row in reached}.values() if row.id not in found]:
        found |= {row.id: row for row in new}
        earlier = change.rows(among(records.c.successor, (row.id for row in new)))
        reached = _derived(change, new, is_forgotten) + [
            r
            for r in earlier
            if r.owner == found[r.successor].owner and (is_forgotten or r.state == "merged")
        ]
        if is_forgotten:
            reached += change.rows(
                among(records.c.id, (row.successor for row in new if row.state == "merged"))
            )
    return sorted(found.values(), key=lambda row: row.id)


def let_go(change: Change, rows: Sequence[Any]) -> tuple[list[Any], list[int]]:
    """Frees what outlives these records, and empties each summary that has other sources too.

    Returns the records that are left to remove, and the ids of the summaries that it has removed.
    """
    ids, replaced = {row.id for row in rows}, []
    for summary in (row for row in rows if row.kind == "summary"):
        rest = change.rows(among(records.c.id, set(summary.sources) - ids), records.c.state == "active")
        if rest:
            change.delete([summary.id])
            insert_summary(change, rest, "", "stale")
            replaced.append(summary.id)
    others = change.rows(among(records.c.successor, ids), records.c.state != "forgotten")
    change.update((row.id for row in others if row.id not in ids), successor=None, state="invalid")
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
        rows = [*duplicates, *_derived(change, rows, with_echoes=False)]
    current = [row for row in ending.values() if row.state in ("active", "held")]
    change.update(ending, invalidated_at=change.now)
    change.update((row.id for row in current), state="invalid")
    change.unindex(current)
    change.log("UPDATE", access, reason, ending)
    return len(current)
