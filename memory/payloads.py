"""A LangChain message as a record's text and payload, and back."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage, message_to_dict, messages_from_dict

from afterdelete.memory.records import moment
from afterdelete.memory.words import storable

#: What a message needs to be one of its sort, and to pair up.
FRAME = ("id", "tool_call_id", "role", "name")
_SPEAKERS = {"user": "human", "assistant": "ai", "function": "tool", "developer": "system"}
_ATTACHMENT = re.compile(r"(?:data:[^,]{0,100},)?[A-Za-z0-9+/=]{400,}")
_MEDIA = ("image", "image_url", "audio", "input_audio", "video", "file", "document")


def parts_of(message: BaseMessage) -> tuple[str, dict[str, Any]]:
    data = message_to_dict(message)["data"]
    data = {name: value for name, value in data.items() if value or (name in FRAME and value == "")}
    data.pop("type", None)
    if isinstance(message.content, str):
        data.pop("content", None)
    text, payload = message.text, json.loads(storable(json.dumps(data, ensure_ascii=False, default=str)))
    with suppress(Exception):  # Its errors quote the content.
        _built(message.type, text, payload)
        return storable(text), payload
    raise ValueError(
        f"LangChain could not load this {type(message).__name__} again. Use one of its own classes."
    )


def speaker_of(message: BaseMessage) -> str:
    """Usually human, ai, tool or system."""
    name = str(getattr(message, "role", "") or message.type).removesuffix("MessageChunk").casefold()
    return _SPEAKERS.get(name, name)


def _built(sort: str, text: str, payload: dict[str, Any]) -> BaseMessage:
    return messages_from_dict([{"type": sort, "data": {"content": text, **payload}}])[0]


def as_message(row: Any) -> BaseMessage:
    message = _built(row.role, row.text, {"id": str(row.id), **row.payload})
    message.response_metadata = message.response_metadata | {
        "record": row.id,
        "owner": row.owner,
        "conversation": row.conversation,
        "created_at": moment(row.created_at).isoformat(),
    }
    return message


def whole_text(row: Any) -> str:
    return text_with(row.text, None if row.namespace else row.payload)


def text_with(text: str, payload: dict[str, Any] | None) -> str:
    """With a tool call's arguments and the like, and without JSON's escapes."""
    return "\n".join(dict.fromkeys(_texts([text, payload], has_own_keys=False)))


def _texts(value: Any, has_own_keys: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for name, member in value.items():
            if has_own_keys or name not in ("id", "tool_call_id", "type", "status", "usage_metadata"):
                yield from [name] * has_own_keys
                yield from _texts(member, has_own_keys or name in ("args", "artifact"))
    elif isinstance(value, list):
        for member in value:
            yield from _texts(member, has_own_keys)
    elif isinstance(value, str) and value[:1] in ("{", "[") and "\\" in value:
        try:
            yield from list(_texts(json.loads(value), has_own_keys=True))
        except (ValueError, RecursionError):
            yield value
    elif value is not None and not _ATTACHMENT.fullmatch(str(value)):
        yield str(value)


def for_the_model(row: Any) -> tuple[str, int]:
    """The text that a model is sent, and the number of images and files."""
    blocks = [block for block in row.payload.get("content", ()) if isinstance(block, dict)]
    media = [block for block in blocks if block.get("type") in _MEDIA]
    more = [block for block in blocks if block.get("type") not in ("text", *_MEDIA)]
    more += row.payload.get("tool_calls", ())
    return f"{row.text} {json.dumps(more, ensure_ascii=False)}" if more else row.text, len(media)
