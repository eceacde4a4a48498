"""Carries out a plan: hide, take a snapshot, erase, compact, audit.

Hiding is one commit. Whatever is hidden when the memory is opened is erased then.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from afterdelete.memory import lineage, reach, receipts, summaries
from afterdelete.memory.access import SYSTEM, Access
from afterdelete.memory.core import Core
from afterdelete.memory.planning import Plan
from afterdelete.memory.reach import Target
from afterdelete.memory.receipts import Receipt
from afterdelete.memory.schema import BOTH, among, log
from afterdelete.memory.stores import Change

_NOBODY = "forgotten"


def forget(core: Core, access: Access, plan: Plan, compact: bool, audit: bool) -> Receipt:
    if not isinstance(plan, Plan) or not (target := plan._target):
        raise ValueError("Give a plan that has no open question, such as one of its `options`.")
    if target.owner != access.owner:
        raise PermissionError("This plan is another user's.")
    if target.is_all:  # The log must not keep the person either.
        access = replace(
            access, actor=_NOBODY if _names(access.actor, access.owner) else access.actor, task=None
        )
    rows = _hide(core, access, target, compact)
    reason = "person" if target.is_all else "record" if target.conversation is None else "conversation"
    with core.maintenance:
        try:
            erasure = receipts.snapshot(core, rows, target) if audit else None
        finally:
            core.claimed.difference_update(row.id for row in rows)
            _erase(core, access, rows, f"forget {reason}")
        summaries.rebuild_stale(core, SYSTEM)
        receipt = Receipt(tuple(row.id for row in rows), None, core, erasure, core.stores.compactions)
        if compact:
            core.stores.compact()
        return receipt.recheck()


def _hide(core: Core, access: Access, target: Target, compact: bool) -> list[Any]:
    with core.stores.lock:
        with core.change(access, needs_vectors=False) as change:
            every = reach.doomed(change, target)
            is_instruction_stored = bool(reach.instruction_of(change, target))
            rows, replaced = lineage.let_go(change, every)
            for table in BOTH:
                change.update((row.id for row in rows), table, state="forgotten", invalidated_at=change.now)
            change.log("DELETE", access, "summary replaced", replaced)
            if target.is_all:
                _take_out_of_the_log(change, target.owner)
            if compact:
                change.set(must_compact=True)
        core.claimed.update(row.id for row in rows)
        core.in_flight.forget(target.owner, every, target.conversation, target.about, target.is_all)
        if target.instruction:
            turn = core.in_flight.turn(target.owner, target.instruction[0])
            turn.carried_out(target.instruction[1], is_instruction_stored, target.about, rows)
        core.stores.flush()
    return rows


def _names(text: str, owner: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(owner)}(?![^\W_])", text))


def _take_out_of_the_log(change: Change, owner: str) -> None:
    for column, values in ((log.c.actor, {"actor": _NOBODY, "task": None}), (log.c.task, {"task": None})):
        texts = change.db.scalars(sa.select(column).where(sa.func.instr(column, owner) > 0).distinct())
        naming = [text for text in texts if _names(text, owner)]
        change.db.execute(log.update().where(among(column, naming)).values(values))


def _erase(core: Core, access: Access, rows: Sequence[Any], reason: str) -> None:
    """`rows` are as they were before they were hidden."""
    with core.stores.change(needs_vectors=False) as change:
        for table in BOTH:
            change.delete((row.id for row in rows), table)
        change.unindex(rows)
        change.dropped += [row.key for row in rows if (row.kind, row.state) == ("memory", "forgotten")]
        change.log("DELETE", access, reason, (row.id for row in rows))
    core.stores.flush()
    core.stores.bring_in_step()


def finish(core: Core) -> bool:
    """Erases what an interrupted call has left hidden. Returns whether a compaction was left too."""
    with core.maintenance:
        with core.stores.change(needs_vectors=False) as change:
            hidden = lineage.everywhere(change, lambda columns: columns.state == "forgotten")
            rows = [row for row in hidden if row.id not in core.claimed]
            must_compact = change.setting("must_compact")
        if rows:
            _erase(core, SYSTEM, rows, "forget resumed")
        summaries.rebuild_stale(core, SYSTEM)
        return bool(must_compact)
