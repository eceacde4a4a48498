"""The write policy: what is refused, held, kept short, merged or superseded."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import sqlalchemy as sa

from afterdelete.memory import lineage, tombstones
from afterdelete.memory.access import Access, checked_name
from afterdelete.memory.change import Change
from afterdelete.memory.core import Core
from afterdelete.memory.errors import Forgotten, Refused
from afterdelete.memory.policy import Policy, earliest
from afterdelete.memory.records import Record
from afterdelete.memory.schema import among, is_fresh, is_live, records
from afterdelete.memory.succession import outlasting, rivals
from afterdelete.memory.vectors import as_cell
from afterdelete.memory.words import digest_of, held_terms, storable, terms_of

CURRENT = ("active", "held")


@dataclass(frozen=True)
class Draft:
    text: str = field(repr=False)
    topic: str | None = field(repr=False)
    scope: str
    source: str
    confidence: float
    is_preference: bool
    confirmed: bool
    pinned: bool
    sensitivity: str
    conversation: str | None
    sources: tuple[int, ...]
    depends_on: Mapping[str, str]
    #: The memory that it corrects.
    replaces: int | None = None


def topic_key(topic: str) -> str:
    return " ".join(topic.casefold().split())


def remember(core: Core, access: Access, draft: Draft) -> Record:
    if not isinstance(draft.text, str) or not draft.text.strip():
        raise ValueError("A memory is a text that is not empty.")
    if not (isinstance(draft.confidence, Real) and 0 < draft.confidence <= 1):
        raise ValueError("A confidence is above 0, and at most 1.")
    text, space = storable(draft.text), access.space_of(draft.scope)
    topic = None if draft.topic is None else topic_key(checked_name(draft.topic, "A topic"))
    labels = [checked_name(draft.source, "A source"), *(f"{k} {v}" for k, v in draft.depends_on.items())]
    core.policy.admit(draft.sensitivity, text, topic or "", *labels)
    with core.view(access) as change:
        clock, alike = tombstones.clock(change), _alike(change, access.owner, text, topic)
    vector = core.model.embed([text])[0]
    with core.change(access) as change:
        core.model.check(change)
        sources = _sources(change, access, draft)
        replaced = [own_memory(change, access, draft.replaces)] if draft.replaces else []
        for stone in tombstones.since(change, clock, access.owner):
            if not alike.isdisjoint(stone.ids) or _may_be_its_topic(core, stone, f"{text} {topic or ''}"):
                raise Forgotten("This was forgotten while it was being written.")
        if draft.conversation is not None:
            _check_conversation(change, access, draft.conversation, clock)
        row = change.insert(
            kind="memory",
            state="held",
            owner=access.owner,
            scope=draft.scope,
            space=space,
            conversation=draft.conversation,
            text=text,
            digest=digest_of(text),
            topic=topic,
            source=draft.source,
            sources=[source.id for source in sources],
            depends_on=dict(draft.depends_on) or None,
            sensitivity=draft.sensitivity,
            confidence=draft.confidence,
            confirmed=draft.confirmed,
            pinned=draft.pinned,
            vector=as_cell(vector),
        )
        change.update([row.id], expires_at=_expiry(change, core.policy, row))
        change.log("WRITE", access, "corrected" if replaced else "remembered", [row.id])
        row = change.row(row.id)
        is_due = row.confirmed or not (draft.is_preference or _yields(change, core.policy, row))
        if not replaced and (twin := _duplicate_of(change, row)):
            is_due |= twin.state == "active"
            row = merge(change, access, *sorted([twin, row], key=outlasting))
        if is_due:
            activate(change, access, row, replaced)
        return Record.of(change.row(row.id))


def _alike(change: Change, owner: str, text: str, topic: str | None) -> set[int]:
    """The records whose forgetting stops this write."""
    is_same = records.c.digest == digest_of(text)
    is_alike = is_same if topic is None else is_same | (records.c.topic == topic)
    return set(change.db.scalars(sa.select(records.c.id).where(records.c.owner == owner, is_alike)))


def _may_be_its_topic(core: Core, stone: Any, text: str) -> bool:
    if not (stone.is_topic and (order := core.recent.orders.get(stone.id))):
        return bool(stone.is_topic)
    return held_terms(terms := terms_of(order.about), text) == terms


def _check_conversation(change: Change, access: Access, conversation: str, clock: int) -> None:
    """Even a new `User` may be a late job's, so one without messages stays closed."""
    own = (records.c.owner == access.owner) & (records.c.conversation == conversation)
    since = clock if change.rows(own, is_live(change.now, "message")) else 0
    if tombstones.is_closed(change, access.owner, conversation, since):
        raise Forgotten("This conversation has been forgotten, and has had no new message since.")


def _sources(change: Change, access: Access, draft: Draft) -> list[Any]:
    """A summary is replaced as it rolls, so its messages stand for it."""
    rows = change.rows(among(records.c.id, draft.sources), among(records.c.space, access.spaces.values()))
    wanted = {*draft.sources} - {row.id for row in rows if row.kind == "summary"}
    wanted |= {message for row in rows if row.kind == "summary" for message in row.sources}
    rows = change.rows(
        among(records.c.id, wanted),
        among(records.c.space, access.spaces.values()),
        records.c.invalidated_at.is_(None),
        is_fresh(change.now),
    )
    if len(rows) < len(wanted):
        raise Forgotten("A record in `derived_from` is gone, has ended, or is not open to this user.")
    return rows


def _is_guess(policy: Policy, row: Any) -> bool:
    return bool(row.confidence < policy.min_confidence and not row.confirmed)


def _expiry(change: Change, policy: Policy, row: Any) -> float | None:
    """Nothing outlives what it was derived from."""
    return earliest(
        policy.expiry(row.sensitivity, change.now),
        change.now + policy.short_term.total_seconds() if _is_guess(policy, row) else None,
        *(source.expires_at for source in change.rows(among(records.c.id, row.sources))),
    )


def _yields(change: Change, policy: Policy, row: Any) -> bool:
    """A guess does not displace what is known."""
    known = (
        r for r in rivals(change, row) if (r.expires_at or math.inf) > change.now and not _is_guess(policy, r)
    )
    return _is_guess(policy, row) and any(known)


def _duplicate_of(change: Change, row: Any) -> Any:
    """Only the owner's, so that forgetting one person takes nothing of another."""
    alike = change.rows(records.c.digest == row.digest, is_fresh(change.now))
    return next((other for other in alike if other.id != row.id and may_merge(other, row)), None)


def may_merge(one: Any, other: Any) -> bool:
    return (
        all(row.kind == "memory" and row.state in CURRENT and not row.namespace for row in (one, other))
        and (one.owner, one.space) == (other.owner, other.space)
        and (one.topic == other.topic or None in (one.topic, other.topic))
    )


def merge(change: Change, access: Access, kept: Any, other: Any) -> Any:
    """Returns the kept one."""
    change.update(
        [kept.id],
        topic=kept.topic or other.topic,
        confidence=max(kept.confidence, other.confidence),
        confirmed=kept.confirmed or other.confirmed,
        pinned=kept.pinned or other.pinned,
        uses=kept.uses + other.uses + 1,
        updated_at=max(kept.updated_at, other.updated_at),
        depends_on={
            name: version
            for row in sorted([kept, other], key=lambda r: r.id)
            for name, version in (row.depends_on or {}).items()
        }
        or None,
    )
    change.update((row.id for row in change.rows(records.c.successor == other.id)), successor=kept.id)
    change.update([other.id], state="merged", successor=kept.id)
    change.log("MERGE", access, "duplicate", [kept.id, other.id])
    return change.row(kept.id)


def activate(change: Change, access: Access, row: Any, replaced: Iterable[Any] = ()) -> None:
    """It supersedes its topic's value so far."""
    if row.state != "active":
        change.update([row.id], state="active")
    if old := list({other.id: other for other in (*rivals(change, row), *replaced)}.values()):
        # The new value may have been derived from the old one, and must not end with it.
        ending = {other.id for other in lineage.with_all_that_follows(change, old, is_forgotten=False)} - {
            row.id
        }
        kept = [source for source in row.sources if source not in ending]
        change.update([row.id], sources=kept, echoes=[*row.echoes, *(s for s in row.sources if s in ending)])
        lineage.invalidate(change, access, old, "superseded", spared=row.id)
        change.update((other.id for other in old), state="superseded", successor=row.id)


def own_memory(change: Change, access: Access, memory: int) -> Any:
    own = (records.c.id == memory) & (records.c.owner == access.owner) & (records.c.kind == "memory")
    open_to = among(records.c.space, access.spaces.values())
    for row in change.rows(own, open_to, records.c.state.in_(CURRENT), is_fresh(change.now)):
        return row
    raise KeyError("The user has no current memory with this id.")


def update(
    core: Core, access: Access, memory: int, text: str | None, confirmed: bool, pinned: bool | None
) -> Record:
    with core.view(access) as change:
        row = own_memory(change, access, memory)
    pinned = row.pinned if pinned is None else pinned
    if row.namespace and (confirmed or text not in (None, row.text)):
        raise Refused("This is an item of a LangGraph store. Change it there.")
    if text is not None and text != row.text:
        fields = (
            row.topic,
            row.scope,
            "correction",
            1.0,
            False,
            True,
            pinned,
            row.sensitivity,
            row.conversation,
        )
        return remember(core, access, Draft(text, *fields, tuple(row.sources), row.depends_on or {}, row.id))
    with core.change(access) as change:
        change.update([own_memory(change, access, memory).id], pinned=pinned)
        if confirmed:
            change.update([memory], confirmed=True, confidence=1.0, updated_at=change.now)
            change.update([memory], expires_at=_expiry(change, core.policy, change.row(memory)))
            activate(change, access, change.row(memory))
        change.log(
            "UPDATE", access, "confirmed" if confirmed else "pinned" if pinned else "unpinned", [memory]
        )
        return Record.of(change.row(memory))
