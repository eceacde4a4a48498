"""Recognises the tables of agent frameworks, so that a finding can name the call that removes it."""

import hashlib
import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from afterdelete.connectors.batches import ROW_KEYS, Advice, Depth, Table
from afterdelete.connectors.sql_text import quoted


class Removal(NamedTuple):
    """How to delete through a framework. In a step, `{table}` is the table and `{rows}` the found rows."""

    remedy: str
    #: Selects the variables of `steps`.
    lookup: str = ""
    steps: tuple[str, ...] = ()
    warning: str = ""
    #: In place of `steps`, where SQLite needs more.
    sqlite_steps: tuple[str, ...] = ()


class FrameworkTable(NamedTuple):
    """One table of a framework: how to know it, and which of its columns names a row's thread."""

    name: str
    what: str
    removal: Removal
    #: It has at least these.
    columns: frozenset[str]
    #: Where the columns alone could be anyone's: the table's name, text that a column always holds, or a
    #: column that holds the MD5 of another.
    table: str = ""
    marker: tuple[str, bytes] | None = None
    digest: tuple[str, str] | None = None
    thread: str = ""
    #: Its primary key, outside SQLite, where a row's key is its rowid.
    key: tuple[str, ...] = ("id",)


_WHOLE = "This removes the whole {0}. Check whose it is: someone else's {0} may only mention the person."
_ROWIDS = "SQLite reuses row keys, so stop the application and take them from a fresh audit."

_CLEAR_SESSION = Removal(
    "Clear the session with its history's clear(). In someone else's session, delete just the row.",
    "session_id",
    ("get_session_history(str(session_id)).clear()",),
    _WHOLE.format("session"),
)
_DELETE_THREAD = Removal(
    "Delete the thread with checkpointer.delete_thread(thread_id). RemoveMessage and update_state only add a "
    "checkpoint, and the earlier ones keep the text.",
    "thread_id",
    ("checkpointer.delete_thread(thread_id)",),
    _WHOLE.format("thread"),
)
_DELETE = 'store.delete(tuple(prefix.split(".")), key)'
_DELETE_ITEM = Removal(
    "Delete the item with store.delete(namespace, key). An expired item stays until it is swept.",
    "prefix, key",
    (_DELETE,),
    # The vectors' foreign key cascades, but the store never turns foreign keys on.
    sqlite_steps=('store.conn.execute("PRAGMA foreign_keys = ON")', _DELETE),
)
_DELETE_VECTOR = _DELETE_ITEM._replace(
    remedy="Delete the item with store.delete(namespace, key). On SQLite its vectors outlive it, and only "
    "SQL removes them.",
    sqlite_steps=(
        _DELETE,
        "DELETE FROM {table} WHERE (prefix, key) NOT IN (SELECT prefix, key FROM store);",
    ),
)
_DELETE_MEMORY = Removal(
    "Delete the memory with memory.delete(memory_id), or all of a person's with "
    "memory.delete_all(user_id=...). Both copy the text to mem0's history database: run the SQL there.",
    steps=(
        f"for memory_id in filter(memory.get, [{ROW_KEYS}]): memory.delete(memory_id)",
        f"DELETE FROM history WHERE memory_id IN ({ROW_KEYS});",
    ),
)
_DELETE_HISTORY = Removal(
    "mem0 has no call that deletes one person's history, and memory.delete adds to it. Delete the memories "
    "first, then run the SQL.",
    steps=("DELETE FROM {table} WHERE memory_id IN (SELECT memory_id FROM {table} WHERE {rows});",),
    warning="This removes every entry of those memories.",
)
_DELETE_MESSAGES = Removal(
    "mem0 has no call that deletes one person's messages, and puts them into its next prompt. Run the SQL.",
    steps=("DELETE FROM {table} WHERE session_scope IN (SELECT session_scope FROM {table} WHERE {rows});",),
    warning=_WHOLE.format("session"),
)


def _columns(names: str) -> frozenset[str]:
    return frozenset(names.split())


LAYOUTS = (
    FrameworkTable(
        "langchain.history",
        "A message in a LangChain chat history.",
        _CLEAR_SESSION,
        _columns("id session_id message"),
        marker=("message", b'"data"'),
        thread="session_id",
    ),
    FrameworkTable(
        "langgraph.checkpoints",
        "A checkpoint of a LangGraph thread. It may be an old one, which the thread's state no longer shows.",
        _DELETE_THREAD,
        _columns("thread_id checkpoint_ns checkpoint_id checkpoint"),
        thread="thread_id",
        key=("thread_id", "checkpoint_ns", "checkpoint_id"),
    ),
    FrameworkTable(
        "langgraph.writes",
        "What a step of a LangGraph thread wrote, kept with one of its checkpoints.",
        _DELETE_THREAD,
        _columns("thread_id checkpoint_ns checkpoint_id task_id idx channel"),
        thread="thread_id",
        key=("thread_id", "checkpoint_ns", "checkpoint_id", "task_id", "idx"),
    ),
    FrameworkTable(
        "langgraph.blobs",
        "A version of a LangGraph thread's state. It may be an old one, which only earlier checkpoints use.",
        _DELETE_THREAD,
        _columns("thread_id checkpoint_ns channel version blob"),
        thread="thread_id",
        key=("thread_id", "checkpoint_ns", "channel", "version"),
    ),
    FrameworkTable(
        "langgraph.store",
        "An item in a LangGraph store.",
        _DELETE_ITEM,
        _columns("prefix key value created_at updated_at"),
        table="store",
        key=("prefix", "key"),
    ),
    FrameworkTable(
        "langgraph.store_vectors",
        "The vector of an item in a LangGraph store. The item itself may be deleted already.",
        _DELETE_VECTOR,
        _columns("prefix key field_name"),
        table="store_vectors",
        key=("prefix", "key", "field_name"),
    ),
    FrameworkTable(
        "mem0.memories",
        "A mem0 memory.",
        _DELETE_MEMORY,
        _columns("id data hash created_at"),
        digest=("hash", "data"),
        thread="run_id",
    ),
    FrameworkTable(
        "mem0.history",
        "An entry in mem0's history, which keeps the text of changed and deleted memories.",
        _DELETE_HISTORY,
        _columns("memory_id old_memory new_memory event"),
    ),
    FrameworkTable(
        "mem0.messages",
        "A recent message that mem0 keeps for its next prompt.",
        _DELETE_MESSAGES,
        _columns("id session_scope role content"),
        thread="session_scope",
    ),
)


def layout_of(table: Table) -> FrameworkTable | None:
    """Looks at the names, and at the first row at most."""
    if not len(table):
        return None

    def first(column: str) -> bytes:
        return table.columns[table.names.index(column)][0]

    for layout in _candidates(tuple(table.names), tuple(table.aliases)):
        if layout.marker and layout.marker[1] not in first(layout.marker[0]):
            continue
        if layout.digest:
            digest, text = map(first, layout.digest)
            if hashlib.md5(text, usedforsecurity=False).hexdigest().encode() != digest:
                continue
        return layout
    return None


@lru_cache(maxsize=4096)
def _candidates(columns: tuple[str, ...], aliases: tuple[str, ...]) -> tuple[FrameworkTable, ...]:
    names = {"", *(alias.rpartition(".")[2].strip('"`') for alias in aliases)}
    return tuple(layout for layout in LAYOUTS if layout.columns.issubset(columns) and layout.table in names)


def advice_for(table: Table) -> Advice:
    location, own = table.location, table.location.advice
    if not (layout := layout_of(table)):
        return own
    if location.is_path or table.depth is not Depth.LIVE:
        return replace(own, what=f"{layout.what} {own.what}".strip())
    return _live_advice(layout, location.place, tuple(table.aliases))


@lru_cache(maxsize=4096)
def _live_advice(layout: FrameworkTable, place: str, aliases: tuple[str, ...]) -> Advice:
    removal, is_sqlite = layout.removal, f"main.{place}" in aliases
    remedy, steps = removal.remedy, (is_sqlite and removal.sqlite_steps) or removal.steps
    if removal.lookup and (is_sqlite or len(layout.key) == 1):
        remedy += " Make the call for each row that the query returns."
        steps = (f"SELECT DISTINCT {removal.lookup} FROM {{table}} WHERE {{rows}};", *steps)
    elif removal.lookup:
        remedy += f" Each row that --reveal lists begins with its {removal.lookup.replace(', ', ' and ')}."
    table = quoted(place) if is_sqlite else _qualified(place, aliases[0] if aliases else place)
    rows = f"{'rowid' if is_sqlite else layout.key[0]} IN ({ROW_KEYS})"
    warning = f"{removal.warning} {_ROWIDS if is_sqlite else ''}".strip()
    return Advice(layout.what, remedy, tuple(step.format(table=table, rows=rows) for step in steps), warning)


def _qualified(place: str, name: str) -> str:
    """Quotes only what needs it, since MySQL has other quotes than PostgreSQL."""
    parts = filter(None, [place.removesuffix(name).removesuffix("."), name])
    return ".".join(part if re.fullmatch(r"[a-z_][a-z0-9_]*", part) else quoted(part) for part in parts)
