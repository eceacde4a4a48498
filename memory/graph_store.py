"""The memory as LangGraph's `BaseStore`."""

import asyncio
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from langchain_core.runnables import ensure_config
from langgraph.runtime import get_runtime
from langgraph.store.base import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    get_text_at_path,
)
from langgraph.store.memory import InMemoryStore
from pydantic_core import PydanticSerializationError, to_jsonable_python

from afterdelete.memory import items, threads
from afterdelete.memory.access import Access
from afterdelete.memory.core import Core
from afterdelete.memory.items import SEPARATOR, Caller, Draft
from afterdelete.memory.records import moment
from afterdelete.memory.schema import is_live, records
from afterdelete.memory.vectors import cosines
from afterdelete.memory.words import storable

Namespace = tuple[str, ...]
Owner = Namespace | Callable[[Namespace], str | None]

_USER = "{user}"


def _user_of_the_run() -> str | None:
    user = ensure_config()["configurable"].get("user_id")
    try:
        context: Any = get_runtime().context
    except (RuntimeError, KeyError, AttributeError):  # No graph is running.
        context = None
    if user is None:
        user = context.get("user_id") if isinstance(context, Mapping) else getattr(context, "user_id", None)
    return None if user is None else str(user)


def _by_pattern(pattern: Namespace) -> Callable[[Namespace], str | None]:
    if not isinstance(pattern, tuple) or pattern.count(_USER) != 1:
        raise ValueError(
            f'An owner is a function, or the start of a namespace, such as ("memories", "{_USER}").'
        )

    def owner_of(namespace: Namespace) -> str | None:
        fits = all(own in (_USER, "*", label) for own, label in zip(pattern, namespace, strict=False))
        return namespace[pattern.index(_USER)] if fits and len(namespace) >= len(pattern) else None

    return owner_of


def _joined(namespace: Namespace) -> str:
    """`batch` can be called without LangGraph's own checks."""
    if not all(isinstance(label, str) and label and SEPARATOR not in label for label in namespace):
        raise InvalidNamespaceError(
            "Each label of a namespace is a string that is not empty, without a period."
        )
    return SEPARATOR.join(namespace)


def _fields_of(row: Any) -> dict[str, Any]:
    return {
        "namespace": tuple(row.namespace.split(SEPARATOR)),
        "key": row.item,
        "value": row.payload["value"],
        "created_at": moment(row.payload["created_at"]),
        "updated_at": moment(row.updated_at),
    }


def _answered_by_langgraph(op: Op, puts: Iterable[PutOp]) -> Any:
    """So filters and patterns mean just what they mean in its own store."""
    (scratch := InMemoryStore()).batch(puts)
    return scratch.batch([op])[0]


class GraphStore(BaseStore):
    """From `Memory.store`."""

    supports_ttl = True

    def __init__(
        self,
        core: Core,
        owner: Owner | None,
        sensitivity: str,
        ttl: TTLConfig | None,
        fields: Sequence[str] | None,
    ) -> None:
        core.policy.expiry(sensitivity, 0)
        self._core, self._sensitivity, self.ttl_config = core, sensitivity, ttl
        self._fields = [fields] if isinstance(fields, str) else fields
        self._owner_of = owner if owner is None or callable(owner) else _by_pattern(owner)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._run(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _run(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            return self._get(op)
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)
        if op.value is None:
            items.delete(self._core, self._caller(op.namespace), _joined(op.namespace), op.key)
        else:
            self._put(op)
        return None

    def _owner(self, namespace: Namespace) -> str | None:
        return self._owner_of(namespace) if self._owner_of else None

    def _access(self, user: str | None) -> Access:
        return Access.of(user or threads.NOBODY, (), (), None, None, self._core.clock())

    def _caller(self, namespace: Namespace) -> Caller:
        return Caller(self._access(_user_of_the_run() or self._owner(namespace)), threads.running())

    def _put(self, op: PutOp) -> None:
        if not op.namespace:
            raise InvalidNamespaceError("An item needs a namespace.")
        if not (self._owner_of or _user_of_the_run()):
            raise ValueError(
                "Nothing says whose this item is. Give the run a `user_id`, or the store a pattern, as in "
                f'memory.store(owner=("memories", "{_USER}")).'
            )
        try:
            value = to_jsonable_python(dict(op.value or {}))
        except (PydanticSerializationError, TypeError, ValueError):
            raise ValueError("An item's value is a mapping that can be written as JSON.") from None
        value = json.loads(storable(json.dumps(value, ensure_ascii=False)))
        paths = self._fields if op.index is None else op.index or ()
        texts = (
            items.leaves(value) if paths is None else (t for p in paths for t in get_text_at_path(value, p))
        )
        caller = self._caller(op.namespace)
        draft = Draft(
            self._access(owner) if (owner := self._owner(op.namespace)) else caller.access,
            _joined(op.namespace),
            op.key,
            value,
            storable("\n".join(texts)),
            None if op.ttl is None else op.ttl * 60,
            self._sensitivity,
        )
        items.put(self._core, caller, draft)

    def _live(self, prefix: Namespace, *columns: sa.Column[Any]) -> list[Any]:
        """The latest first. They are sorted here, or SQLite would copy every vector to do it."""
        query = sa.select(records.c.updated_at, records.c.id, records.c.namespace, *columns)
        with self._core.database.view() as change:
            self._core.model.check(change)
            query = query.where(items.is_under(_joined(prefix)), is_live(change.now, "memory"))
            return sorted(change.db.execute(query), key=lambda row: row[:2], reverse=True)

    def _get(self, op: GetOp) -> Item | None:
        place = _joined(op.namespace), op.key
        rows = items.handed_out(self._core, self._caller(op.namespace), [place], op.refresh_ttl)
        return Item(**_fields_of(rows[0])) if rows else None

    def _search(self, op: SearchOp) -> list[SearchItem]:
        columns = [
            records.c.item,
            *[records.c.payload] * bool(op.filter),
            *[records.c.vector] * bool(op.query),
        ]
        rows = self._live(op.namespace_prefix, *columns)
        if op.filter:
            puts = (PutOp(("item",), str(number), row.payload["value"]) for number, row in enumerate(rows))
            fitting = _answered_by_langgraph(SearchOp((), op.filter, len(rows)), puts)
            rows = [rows[number] for number in sorted(int(item.key) for item in fitting)]
        scores: dict[tuple[str, str], float] = {}
        if op.query and (cells := {(row.namespace, row.item): row.vector for row in rows if row.vector}):
            vector = self._core.model.embed([storable(op.query)])[0]
            scores = dict(zip(cells, cosines(list(cells.values()), vector).tolist(), strict=True))
        places = sorted(
            ((row.namespace, row.item) for row in rows), key=lambda at: -scores.get(at, -math.inf)
        )
        caller, page = self._caller(op.namespace_prefix), places[op.offset : op.offset + op.limit]
        found = items.handed_out(self._core, caller, page, op.refresh_ttl)
        return [SearchItem(**_fields_of(row), score=scores.get((row.namespace, row.item))) for row in found]

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        names = {row.namespace for row in self._live(())}
        return list(
            _answered_by_langgraph(op, (PutOp(tuple(name.split(SEPARATOR)), "", {}) for name in names))
        )
