"""Qdrant's points as documents, the same for a server's answer and for a pickle of the local mode."""

import datetime
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from afterdelete.connectors.documents import Document
from afterdelete.connectors.formats.pickles import exact_value
from afterdelete.connectors.formats.values import Pairs
from afterdelete.connectors.qdrant.script_functions import as_fields

_MARK = b"PointStruct"
_TIMES: dict[str, Any] = {"datetime": datetime.datetime, "date": datetime.date}
#: How much longer than its pickle a payload may get, once the parts that it shares are written out.
_MOST_GROWTH = 20


def as_document(key: int | str, payload: Mapping[str, Any] | None, vectors: Any) -> Document:
    return Document(key, as_fields(payload or {}), next(_dense(vectors), b""))


def _dense(vectors: Any) -> Iterator[bytes]:
    """A point has one vector or several by name. Each is sparse, a list of numbers, or a list of those."""
    named = dict(vectors.items()) if isinstance(vectors, Mapping) else {"": vectors}
    for _, vector in sorted(named.items()):
        if isinstance(vector, list) and vector:
            own = vector[0] if isinstance(vector[0], list) else vector
            if set(map(type, own)) <= {float, int}:
                yield np.array(own, "<f4").tobytes()


def from_pickle(data: bytes) -> Document | None:
    """None if it is not wholly a point. Nothing in it is run."""
    if _MARK not in data[:200]:
        return None
    with suppress(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
        state = dict(exact_value(data).items())
        point = dict(state["__dict__"].items())
        is_whole = point.keys() == {"id", "vector", "payload"} and not state.get("__pydantic_extra__")
        if is_whole and isinstance(key := _plain(point["id"], len(data)), int | str):
            return as_document(key, _plain(point["payload"], len(data)), point["vector"])
    return None


def _plain(whole: Any, size: int) -> Any:
    room = size * _MOST_GROWTH

    def plain(value: Any) -> Any:
        nonlocal room
        if (room := room - (len(value) + 1 if isinstance(value, str | bytes) else 1)) < 0:
            raise ValueError("The pickle repeats its parts too often.")
        # Older clients stored ids and times as the objects that they were given.
        match value:
            case [["datetime", "datetime" | "date" as name], [bytes(state), *_]]:
                return _TIMES[name](state).isoformat()
            case Pairs() if value.items()[:1] == [("", [["uuid", "UUID"], []])]:
                return str(uuid.UUID(int=dict(value.items())["int"]))
            case Pairs():
                fields = {str(plain(key)): plain(inner) for key, inner in value.items()}
                if len(fields) < len(value.items()):
                    raise ValueError("Two keys are written alike.")
                return fields
            case list():
                return [plain(inner) for inner in value]
        return value

    return plain(whole)
