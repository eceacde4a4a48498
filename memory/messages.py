"""Stores LangChain's messages, each with what it replies to and what it repeats."""

import json
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

import sqlalchemy as sa
from langchain_core.messages import AIMessage, BaseMessage

from afterdelete.memory import tombstones
from afterdelete.memory.access import Access
from afterdelete.memory.acknowledgements import PendingOrders
from afterdelete.memory.change import Change
from afterdelete.memory.core import Core
from afterdelete.memory.errors import Forgotten, Refused
from afterdelete.memory.payloads import FRAME, parts_of, speaker_of, text_with, whole_text
from afterdelete.memory.policy import earliest
from afterdelete.memory.readings import Reply, Turn
from afterdelete.memory.records import Record
from afterdelete.memory.repeating import Likeness, Wording, marks_of
from afterdelete.memory.schema import REPLYING, TELLING, is_live, records
from afterdelete.memory.words import digest_of

_LONGEST_TURN = 100


def _is_in(change: Change, owner: str, conversation: str) -> sa.ColumnElement[bool]:
    own = (records.c.owner == owner) & (records.c.conversation == conversation)
    return own & is_live(change.now, "message")


def live_messages(change: Change, owner: str, conversation: str) -> list[Any]:
    return change.rows(_is_in(change, owner, conversation))


def _admitted(core: Core, message: BaseMessage, sensitivity: str) -> tuple[str, dict[str, Any]]:
    """A refused message leaves a note in its place, so that the turns and tool calls still pair up."""
    text, payload = parts_of(message)
    try:
        core.policy.admit(sensitivity, text, json.dumps(payload, ensure_ascii=False))
    except Refused as refusal:
        kept: dict[str, Any] = {name: payload[name] for name in FRAME if name in payload}
        if isinstance(message, AIMessage) and message.tool_calls:
            kept["tool_calls"] = [{**call, "args": {}} for call in message.tool_calls]
        return f"[Withheld. {refusal}]", kept
    return text, payload


def add(
    core: Core,
    access: Access,
    conversation: str,
    since: int,
    messages: Iterable[BaseMessage],
    sensitivity: str,
    pinned: bool,
) -> list[Record]:
    """All or none. An instruction that was just carried out is left out, as is a reply that repeats it."""
    messages = list(messages)
    if not all(isinstance(message, BaseMessage) for message in messages):
        raise ValueError("A history takes LangChain's messages, such as HumanMessage(text).")
    owner, added = access.owner, []
    parts = [_admitted(core, message, sensitivity) for message in messages]
    with core.change(access) as change:
        if tombstones.is_closed(change, owner, conversation, since):
            raise Forgotten("This conversation has been forgotten. To start anew, call `history()` again.")
        turn, orders = (
            Turn(core, change, owner, conversation),
            PendingOrders(core, change, owner, conversation),
        )
        own = _is_in(change, owner, conversation)
        for message, (text, payload) in zip(messages, parts, strict=True):
            speaker, question, echoed, repeated = speaker_of(message), [], [], []
            if speaker == "human" and orders.is_the_order(text):
                continue
            if speaker in REPLYING:
                question, said = _question(change, own), marks_of(text_with(text, payload))
                if orders.may_be_told_by(said):
                    continue
                asking = [row for row in question if row.source == "human"]
                # A question that is stored only with its reply was asked at some time before.
                asked_at = max((row.created_at for row in asking if row.created_at < change.now), default=0)
                asked, known = _marks(asking), cache(partial(_told_by_the_user, change, own))
                echoed = turn.echoes(Reply(said, asked, asked_at, known))
                echoed = [row for row in echoed if row.kind == "memory" or row.conversation != conversation]
                repeated = echoed + _of_other_classes(change, own, sensitivity, said, asked)
            classes = [sensitivity, *({row.sensitivity for row in repeated} & core.policy.ttls.keys())]
            row = change.insert(
                kind="message",
                state="active",
                owner=owner,
                scope="user",
                space=access.spaces["user"],
                conversation=conversation,
                text=text,
                digest=digest_of(text),
                role=message.type,
                payload=payload,
                source=speaker,
                sources=[row.id for row in question],
                echoes=[row.id for row in echoed],
                sensitivity=min([*classes, *(q.sensitivity for q in question)], key=lambda c: _ttl(core, c)),
                pinned=bool(pinned),
                expires_at=earliest(
                    *(core.policy.expiry(c, change.now) for c in classes), *(q.expires_at for q in question)
                ),
            )
            added.append(Record.of(row))
            if _is_answer(row):
                turn.end()
                orders.end()
        change.log("WRITE", access, "message", (record.id for record in added))
    return added


def _ttl(core: Core, sensitivity: str) -> float:
    ttl = core.policy.ttls.get(sensitivity)
    return ttl.total_seconds() if ttl else float("inf")


def _is_answer(row: Any) -> bool:
    return row.source == "ai" and not row.payload.get("tool_calls")


def _question(change: Change, own: sa.ColumnElement[bool]) -> list[Any]:
    """The user's messages and the tool calls since the last answer."""
    latest, found = records.select().where(own).order_by(records.c.id.desc()).limit(_LONGEST_TURN), []
    for row in change.db.execute(latest).all():
        if _is_answer(row):
            break
        found += [row] * (row.source != "system")
    return found[::-1]


def _marks(rows: Iterable[Any]) -> set[str]:
    return marks_of("\n".join(map(whole_text, rows)))


def _told_by_the_user(change: Change, own: sa.ColumnElement[bool]) -> set[str]:
    return _marks(change.rows(own, records.c.source == "human"))


def _of_other_classes(
    change: Change, own: sa.ColumnElement[bool], sensitivity: str, said: set[str], asked: set[str]
) -> list[Any]:
    """The earlier messages that it repeats, and that may expire sooner than it would."""
    is_other = (records.c.sensitivity != sensitivity) & records.c.expires_at.is_not(None)
    rows = change.rows(own, is_other, records.c.source.in_(TELLING))
    return [row for row in rows if Wording.of(whole_text(row)).likeness(said, asked) >= Likeness.NAME]
