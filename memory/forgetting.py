"""Carries out a plan. The records and their vectors go in one transaction, and the rest can be done again."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from afterdelete.memory import (
    checkpoints,
    lineage,
    reach,
    readings,
    succession,
    summaries,
    threads,
    tombstones,
)
from afterdelete.memory.access import SYSTEM, Access
from afterdelete.memory.change import Change
from afterdelete.memory.checkpoints import ThreadAudit
from afterdelete.memory.core import Core
from afterdelete.memory.payloads import whole_text
from afterdelete.memory.planning import Plan
from afterdelete.memory.reach import Target
from afterdelete.memory.receipts import Audit, Receipt
from afterdelete.memory.recent_words import Order
from afterdelete.memory.schema import BOTH, among, log, records
from afterdelete.memory.vectors import vectors_of
from afterdelete.memory.words import digest_of

_NOBODY = "forgotten"
_MOST_TOLD = 500


def forget(core: Core, access: Access, plan: Plan, compact: bool, audit: bool) -> Receipt:
    if not isinstance(plan, Plan) or not (target := plan._target):
        raise ValueError("Give a plan that has no open question, such as one of its `options`.")
    if target.owner != access.owner:
        raise PermissionError("This plan is another user's.")
    doomed, spared = checkpoints.threads_of(core, target)
    with core.change(access) as change:
        every = reach.doomed(change, target)
        vectors = vectors_of(change, (row.id for row in every)) if audit else {}
        in_threads = ThreadAudit.of(core, change, every, doomed, spared)
        _leave_a_tombstone(core, change, target, every, doomed)
        if target.is_all or target.conversation:
            threads.doom(change, target.owner, target.conversation, doomed)
        rows = _erase(change, access, target, every)
        if compact:
            change.request_compaction()
    core.database.flush()
    summaries.rebuild_stale(core, SYSTEM)
    checkpoints.delete_doomed(core)
    if compact:
        with core.database.maintenance():
            core.database.compact()
    is_due = audit and (rows or doomed or spared)
    proof = Audit.of(core, rows, vectors, target, in_threads) if is_due else None
    return Receipt(tuple(row.id for row in rows), None, proof).recheck()


def _leave_a_tombstone(
    core: Core, change: Change, target: Target, rows: Sequence[Any], doomed: set[str]
) -> None:
    closed = {*doomed, *filter(None, [target.conversation])}
    closed |= threads.used_by(change, target.owner) if target.is_all else set()
    conversation, words = target.instruction or (None, None)
    stone = tombstones.leave(
        change,
        target.owner,
        closed,
        ids=[row.id for row in rows],
        is_all=target.is_all,
        is_topic=bool(target.about),
        ordered_in=conversation and change.alias(target.owner, conversation),
        awaits_order=not reach.instruction_of(change, target),
    )
    instruction = words and digest_of(words)
    told = [row for row in rows if readings.is_telling(row) and row.digest != instruction][-_MOST_TOLD:]
    core.recent.keep(told, change.now)
    removed = list(map(whole_text, told)) if instruction else []
    core.recent.orders.put(
        stone, Order(target.about, instruction, removed), sum(map(len, removed)), change.now
    )


def _erase(change: Change, access: Access, target: Target, every: Sequence[Any]) -> list[Any]:
    """Returns the records without the summaries that are only replaced."""
    if target.is_all:
        actor = _NOBODY if _names(access.actor, access.owner) else access.actor
        access = replace(access, actor=actor, task=None)
    rows, replaced = lineage.empty_summaries(change, every)
    for table in BOTH:
        change.delete((row.id for row in rows), table)
    succession.undo(change, access, rows)
    change.log("DELETE", access, "summary replaced", replaced)
    if target.is_all:
        _take_out_of_the_log(change, access, rows)
    else:
        reason = "forget record" if target.conversation is None else "forget conversation"
        change.log("DELETE", access, reason, (row.id for row in rows))
    return rows


def _names(text: str, owner: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(owner)}(?![^\W_])", text))


def _take_out_of_the_log(change: Change, access: Access, rows: Sequence[Any]) -> None:
    """Without a name, their entries would still say when they did what. One entry keeps their deletions."""
    theirs = change.db.execute(log.select().where(log.c.actor == access.owner)).all()
    deleted = {id for entry in theirs if entry.action == "DELETE" for id in entry.ids}
    # First, so that no later entry is given the id of one of theirs.
    change.log("DELETE", access, "forget person", deleted | {row.id for row in rows})
    change.delete((entry.id for entry in theirs), log)
    for column, values in ((log.c.actor, {"actor": _NOBODY, "task": None}), (log.c.task, {"task": None})):
        # The user "1" is not the user "user-1".
        is_a_user = sa.exists().where(records.c.owner == column)
        naming = sa.select(column).where(sa.func.instr(column, access.owner) > 0, ~is_a_user).distinct()
        texts = [text for text in change.db.scalars(naming) if _names(text, access.owner)]
        change.db.execute(log.update().where(among(column, texts)).values(values))
