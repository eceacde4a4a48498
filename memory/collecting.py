"""The upkeep: expiry, decay, invalidation and merging."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from afterdelete.memory import lineage, readings, succession, summaries, tombstones, writing
from afterdelete.memory.access import SYSTEM
from afterdelete.memory.change import Change
from afterdelete.memory.core import Core
from afterdelete.memory.recalling import LEAST_CONFIDENCE
from afterdelete.memory.schema import among, archive, is_live, records
from afterdelete.memory.vectors import vectors_of
from afterdelete.memory.words import restates

_DUPLICATE = 0.9
_COMPARED_AT_ONCE = 256


def purge_expired(core: Core) -> int:
    with core.database.change() as change:
        old = change.rows(archive.c.expires_at <= change.now, table=archive)
        change.delete((row.id for row in old), archive)
        change.log("EXPIRE", SYSTEM, "archive period ended", (row.id for row in old))
        count = len(old) + _remove(
            core, change, change.rows(records.c.expires_at <= change.now), "time to live"
        )
        readings.prune(change)
        tombstones.prune(change)
    core.database.flush()
    summaries.rebuild_stale(core, SYSTEM)
    return count


def _remove(core: Core, change: Change, seeds: Sequence[Any], reason: str) -> int:
    every = lineage.with_all_that_follows(change, seeds, is_forgotten=False)
    rows, replaced = lineage.empty_summaries(change, every)
    archived = set()
    for row in (row for row in rows if row.kind == "message" and row.sensitivity in core.policy.archive):
        # From its expiry, so that a late purge does not prolong it.
        until = (row.expires_at or change.now) + core.policy.archive[row.sensitivity].total_seconds()
        if until > change.now:
            change.db.execute(archive.insert(), {**row._mapping, "state": "archived", "expires_at": until})
            archived.add(row.id)
    change.delete(row.id for row in rows)
    succession.lapse(change, rows)
    change.log("EXPIRE", SYSTEM, "archived", archived)
    change.log("EXPIRE", SYSTEM, reason, {*replaced, *(row.id for row in rows)} - archived)
    return len(rows)


def collect(core: Core, changed: Mapping[str, str] | Iterable[str]) -> dict[str, int]:
    counts = {"expired": purge_expired(core)}
    with core.database.change() as change:
        outdated = _depending(change, changed)
        counts["invalidated"] = lineage.invalidate(change, SYSTEM, outdated, "dependency changed")
        change.update((row.id for row in outdated), resumes=None)
        current = change.rows(records.c.kind == "memory", records.c.state.in_(writing.CURRENT))
        counts["decayed"], faded = _decay(core, change, current)
        counts["expired"] += _remove(core, change, faded, "decayed")
    groups: dict[tuple[str, str], set[int]] = defaultdict(set)
    for row in current:
        groups[row.owner, row.space] |= {row.id} if row.collected_at is None else set()
    counts["merged"] = sum(_merge(core, *group, new) for group, new in groups.items() if new)
    core.database.flush()
    return counts


def _depending(change: Change, changed: Mapping[str, str] | Iterable[str]) -> list[Any]:
    names = [changed] if isinstance(changed, str) else list(changed)
    versions = {name: str(changed[name]) if isinstance(changed, Mapping) else None for name in names}
    may_hold = records.c.state.in_(writing.CURRENT) | records.c.resumes.is_not(None)
    rows = change.rows(records.c.depends_on.is_not(None), may_hold) if names else []
    return [
        row for row in rows if any(versions.get(name, own) != own for name, own in row.depends_on.items())
    ]


def _decay(core: Core, change: Change, rows: Sequence[Any]) -> tuple[int, list[Any]]:
    """By the time that has passed, so that it makes no difference how often this runs."""
    half_life, lowered, faded = core.policy.half_life.total_seconds(), [], []
    for row in (row for row in rows if not (row.confirmed or row.pinned)):
        passed = max(change.now - max(row.updated_at, row.collected_at or 0), 0)
        lowered.append({"record": row.id, "lower": (lower := row.confidence * 0.5 ** (passed / half_life))})
        faded += [row] * (lower < LEAST_CONFIDENCE)
    if lowered:
        statement = records.update().where(records.c.id == sa.bindparam("record"))
        change.db.execute(statement.values(confidence=sa.bindparam("lower")), lowered)
    change.update((row.id for row in rows), collected_at=change.now)
    change.log("UPDATE", SYSTEM, "decayed", (each["record"] for each in lowered))
    return len(lowered), faded


def _merge(core: Core, owner: str, space: str, new: set[int]) -> int:
    """Compares each memory that is new since the last run with the owner's others in its scope."""
    with core.database.view() as change:
        rows = change.rows(records.c.space == space, records.c.owner == owner, is_live(change.now, "memory"))
        known = vectors_of(change, (row.id for row in rows)) if len(rows) > 1 else {}
    if len(rows := [row for row in rows if row.id in known]) < 2:
        return 0
    vectors, pairs = np.stack([known[row.id] for row in rows]), set()
    positions = [position for position, row in enumerate(rows) if row.id in new]
    for start in range(0, len(positions), _COMPARED_AT_ONCE):
        own = positions[start : start + _COMPARED_AT_ONCE]
        for one, other in np.argwhere(vectors[own] @ vectors.T >= _DUPLICATE):
            longer, shorter = sorted([rows[own[one]], rows[other]], key=lambda row: (-len(row.text), row.id))
            if longer is not shorter and restates(longer.text, shorter.text):
                pairs.add((longer.id, shorter.id))
    count = 0
    for pair in sorted(pairs):
        with core.database.change() as change:
            now = {
                row.id: row for row in change.rows(among(records.c.id, pair), is_live(change.now, "memory"))
            }
            kept, other = map(now.get, pair)
            # The fuller one stays, unless the other would have outlasted it.
            if (
                kept
                and other
                and writing.may_merge(kept, other)
                and (kept.expires_at or np.inf) >= (other.expires_at or np.inf)
            ):
                writing.merge(change, SYSTEM, kept, other)
                count += 1
    return count
