"""Stores LangChain's messages, each with what it replies to and what it repeats."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, message_to_dict, messages_from_dict

from afterdelete.memory.access import Access
from afterdelete.memory.core import Core
from afterdelete.memory.errors import Forgotten, Refused
from afterdelete.memory.policy import earliest
from afterdelete.memory.records import Record, moment
from afterdelete.memory.schema import among, is_live, records
from afterdelete.memory.stores import Change
from afterdelete.memory.words import digest_of, terms_of
from afterdelete.memory.writing import storable

_REPLIES = ("ai", "AIMessageChunk", "tool", "function")


def live_messages(change: Change, owner: str, conversation: str) -> list[Any]:
    own = (records.c.owner == owner) & (records.c.conversation == conversation)
    return change.rows(own, is_live(change.now, "message"))


def as_message(row: Any) -> BaseMessage:
    data = {"content": row.text, "id": str(row.id), **row.payload}
    (message,) = messages_from_dict([{"type": row.role, "data": data}])
    message.response_metadata = message.response_metadata | {
        "record": row.id,
        "owner": row.owner,
        "conversation": row.conversation,
        "created_at": moment(row.created_at).isoformat(),
    }
    return message


def whole_text(row: Any) -> str:
    """With a tool call's arguments and the like."""
    return f"{row.text} {json.dumps(row.payload, ensure_ascii=False)}" if row.payload else str(row.text)


def _parts(message: BaseMessage) -> tuple[str, dict[str, Any]]:
    data = {
        name: value for name, value in message_to_dict(message)["data"].items() if value and name != "type"
    }
    if isinstance(message.content, str):
        data.pop("content", None)
    return storable(message.text), json.loads(storable(json.dumps(data, ensure_ascii=False, default=str)))


def _admitted(core: Core, message: BaseMessage, sensitivity: str) -> tuple[str, dict[str, Any]]:
    """A refused message leaves a note in its place, so that the turns and tool calls still pair up."""
    text, payload = _parts(message)
    try:
        core.policy.admit(sensitivity, text, json.dumps(payload, ensure_ascii=False))
    except Refused as refusal:
        kept: dict[str, Any] = {
            name: payload[name] for name in ("id", "tool_call_id", "role", "name") if name in payload
        }
        if isinstance(message, AIMessage) and message.tool_calls:
            kept["tool_calls"] = [{**call, "args": {}} for call in message.tool_calls]
        return f"[Withheld. {refusal}]", kept
    return text, payload


def add(
    core: Core,
    access: Access,
    conversation: str,
    since: int,
    messages: Sequence[BaseMessage],
    sensitivity: str,
    pinned: bool,
) -> list[Record]:
    """All or none. An instruction that was just carried out is left out."""
    if not all(isinstance(message, BaseMessage) for message in messages):
        raise ValueError("A history takes LangChain's messages, such as HumanMessage(text).")
    owner, in_flight, added = access.owner, core.in_flight, []
    parts = [_admitted(core, message, sensitivity) for message in messages]
    with core.change(access, needs_vectors=False) as change:
        in_flight.check(access, conversation, since)
        for message, (text, payload) in zip(messages, parts, strict=True):
            if message.type == "human" and in_flight.takes_instruction(owner, conversation, text):
                continue
            is_reply = message.type in _REPLIES
            question = _question(change, owner, conversation) if is_reply else []
            said = terms_of(f"{text} {payload.get('tool_calls', '')}") - terms_of(
                " ".join(q.text for q in question)
            )
            echoes = _echoes(core, change, owner, conversation, said) if is_reply else []
            classes = [
                sensitivity,
                *(row.sensitivity for row in echoes if row.sensitivity in core.policy.ttls),
            ]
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
                source=message.type,
                sources=[row.id for row in question],
                echoes=[row.id for row in echoes],
                sensitivity=min([*classes, *(q.sensitivity for q in question)], key=lambda c: _ttl(core, c)),
                pinned=pinned,
                expires_at=earliest(
                    *(core.policy.expiry(c, change.now) for c in classes), *(q.expires_at for q in question)
                ),
            )
            added.append(Record.of(row))
            if is_reply and message.type != "tool" and not payload.get("tool_calls"):
                in_flight.end_turn(owner, conversation)
        change.log("WRITE", access, "message", (record.id for record in added))
    return added


def _ttl(core: Core, sensitivity: str) -> float:
    ttl = core.policy.ttls.get(sensitivity)
    return ttl.total_seconds() if ttl else float("inf")


def _question(change: Change, owner: str, conversation: str) -> list[Any]:
    """The user's message of this turn, and the tool calls since. Empty if it has had its answer."""
    own = (
        (records.c.owner == owner) & (records.c.conversation == conversation) & is_live(change.now, "message")
    )
    last = change.db.execute(records.select().where(own).order_by(records.c.id.desc()).limit(1)).first()
    if last is None or not (last.role in ("human", "tool") or last.payload.get("tool_calls")):
        return []
    return [*change.rows(among(records.c.id, last.sources), is_live(change.now, "message")), last]


def _echoes(core: Core, change: Change, owner: str, conversation: str, said: set[str]) -> list[Any]:
    ids = core.in_flight.echoed(owner, conversation, said)
    if core.in_flight.was_forgotten(owner, conversation, ids):
        core.in_flight.end_turn(owner, conversation)
        raise Forgotten("This reply repeats something that was forgotten after the model had read it.")
    # Not messages: each reply shares words with many, and forgetting one would take them all.
    return change.rows(among(records.c.id, ids), records.c.kind == "memory")
