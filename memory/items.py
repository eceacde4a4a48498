"""The items of a LangGraph store, kept as memories. Each thread's write to one is a value of its own."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from afterdelete.memory import lineage, readings, threads, tombstones
from afterdelete.memory.access import Access
from afterdelete.memory.change import Change
from afterdelete.memory.core import Core
from afterdelete.memory.errors import Forgotten
from afterdelete.memory.policy import earliest
from afterdelete.memory.repeating import Likeness, Wording, marks_of
from afterdelete.memory.schema import among, is_live, records
from afterdelete.memory.vectors import as_cell
from afterdelete.memory.words import digest_of, storable, terms_of

#: LangGraph allows none in a label.
SEPARATOR = "."


@dataclass(frozen=True, repr=False)
class Caller:
    #: For the user of the run, or else for the owner of the namespace.
    access: Access
    thread: str | None


@dataclass(frozen=True, repr=False)
class Draft:
    owner: Access
    namespace: str
    key: str
    value: dict[str, Any]
    #: What is embedded. Empty if nothing is.
    indexed: str
    #: In seconds.
    ttl: float | None
    sensitivity: str


def leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from leaves(member)
    elif not isinstance(value, bool | None):
        yield str(value)


def is_at(namespace: str, key: str) -> sa.ColumnElement[bool]:
    return (records.c.namespace == namespace) & (records.c.item == key)


def is_under(prefix: str) -> sa.ColumnElement[bool]:
    column, beyond = records.c.namespace, chr(ord(SEPARATOR) + 1)
    if not prefix:
        return column > ""
    return (column == prefix) | ((column > prefix + SEPARATOR) & (column < prefix + beyond))


def put(core: Core, caller: Caller, draft: Draft) -> None:
    access, text = caller.access, storable("\n".join(leaves(draft.value)))
    core.policy.admit(draft.sensitivity, json.dumps(draft.value, ensure_ascii=False), text)
    vector = as_cell(core.model.embed([draft.indexed])[0]) if draft.indexed else b""
    with core.change(access) as change:
        core.model.check(change)
        old = next(iter(change.rows(is_at(draft.namespace, draft.key), records.c.state == "active")), None)
        _check_in_time(core, change, caller, draft, text)
        echoes = _echoes(change, caller, draft, old)
        payload = {
            "value": draft.value,
            "ttl": draft.ttl,
            "created_at": old.payload["created_at"] if old else change.now,
        }
        values: dict[str, Any] = {
            "text": text,
            "digest": digest_of(text),
            "payload": payload | ({"indexed": draft.indexed} if draft.indexed != text else {}),
            "vector": vector,
            "sensitivity": draft.sensitivity,
            "updated_at": change.now,
            "expires_at": _expiry(core, draft.sensitivity, change.now, draft.ttl, change.now),
        }
        if old and (old.owner, old.conversation) == (draft.owner.owner, caller.thread):
            change.update([id := old.id], echoes=sorted({*old.echoes, *echoes} - {id}), **values)
        else:
            id = change.insert(
                kind="memory",
                state="active",
                owner=draft.owner.owner,
                scope="user",
                space=draft.owner.spaces["user"],
                conversation=caller.thread,
                source="langgraph",
                confirmed=True,
                namespace=draft.namespace,
                item=draft.key,
                echoes=echoes,
                **values,
            ).id
            if old:
                lineage.invalidate(change, access, [old], "superseded")
                change.update([old.id], state="superseded", successor=id)
        change.log("WRITE", access, "item", [id])
        if caller.thread:
            threads.note(change, access.owner, caller.thread)


def _check_in_time(core: Core, change: Change, caller: Caller, draft: Draft, text: str) -> None:
    user = caller.access.owner
    tombstones.check_user(change, draft.owner)
    if caller.thread is None:
        return
    # Nothing tells a run that was under way from a new one.
    if tombstones.is_closed(change, user, caller.thread):
        raise Forgotten("This thread has been forgotten. To start anew, use another `thread_id`.")
    # It raises if the item repeats what has been forgotten since the thread read it.
    turn = readings.Turn(core, change, user, caller.thread)
    turn.echoes(readings.Reply(marks_of(text), least=Likeness.NAME))


def _echoes(change: Change, caller: Caller, draft: Draft, old: Any) -> list[int]:
    """What the thread has read, and the item repeats. Values such as a date or a type are not compared."""
    shown = change.rows(among(records.c.id, threads.shown_to(change, caller.thread))) if caller.thread else []
    values, said = set(leaves(draft.value)), marks_of(_prose(draft.value))

    def is_repeated(row: Any) -> bool:
        if old and row.id == old.id and not values.isdisjoint(leaves(row.payload["value"])):
            return True
        text = _prose(row.payload["value"]) if row.namespace else row.text
        least = Likeness.NAME if row.owner == draft.owner.owner else Likeness.QUOTE
        return Wording.of(text).likeness(said, set()) >= least

    return [row.id for row in shown if is_repeated(row)]


def _prose(value: Any) -> str:
    return "\n".join(
        leaf for leaf in leaves(value) if "@" in leaf or sum(map(str.isalpha, terms_of(leaf))) > 1
    )


def _expiry(core: Core, sensitivity: str, written: float, ttl: float | None, now: float) -> float | None:
    return earliest(core.policy.expiry(sensitivity, written), None if ttl is None else now + ttl)


def delete(core: Core, caller: Caller, namespace: str, key: str) -> None:
    """With its earlier values. It is a graph's own housekeeping, so nothing else goes."""
    with core.change(caller.access) as change:
        ids = [row.id for row in change.rows(is_at(namespace, key))]
        change.delete(ids)
        change.log("DELETE", caller.access, "item", ids)
    core.database.flush()


def handed_out(core: Core, caller: Caller, places: Iterable[tuple[str, str]], refreshes: bool) -> list[Any]:
    """What these namespaces and keys hold now, in this order."""
    with core.change(access := caller.access) as change:
        rows = [row for place in places for row in change.rows(is_at(*place), is_live(change.now, "memory"))]
        for row in (row for row in rows if refreshes and row.payload["ttl"] is not None):
            expiry = _expiry(core, row.sensitivity, row.updated_at, row.payload["ttl"], change.now)
            change.update([row.id], expires_at=expiry)
        change.log("READ", access, "item", (row.id for row in rows))
        readings.note(core, change, access.owner, rows, caller.thread)
    return rows
