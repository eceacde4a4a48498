"""The SQLite file's tables."""

import json
from collections.abc import Iterable
from functools import cache
from typing import Any

import sqlalchemy as sa

FORMAT_VERSION = 2
LARGEST_ID = 2**63 - 1
metadata = sa.MetaData()
#: A message's `source` is its speaker. A tool both replies and brings news.
TELLING, REPLYING = ("human", "tool"), ("ai", "tool")


def _columns() -> list[sa.Column[Any]]:
    return [
        # Never reused, and meaningless, so that the log may keep it.
        sa.Column("id", sa.Integer, primary_key=True),
        # Random. An audit looks for it.
        sa.Column("key", sa.Text, nullable=False, unique=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        # Who may read it: the scope, with the owner unless it is shared.
        sa.Column("space", sa.Text, nullable=False),
        sa.Column("conversation", sa.Text),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("digest", sa.Text),
        sa.Column("topic", sa.Text),
        # A message's type, and the rest of it as LangChain writes it.
        sa.Column("role", sa.Text),
        sa.Column("payload", sa.JSON(none_as_null=True)),
        sa.Column("source", sa.Text, nullable=False),
        # Ids. It ends when one of its `sources` does, and is forgotten with those or with what it `echoes`.
        sa.Column("sources", sa.JSON, nullable=False, default=[]),
        sa.Column("echoes", sa.JSON, nullable=False, default=[]),
        sa.Column("successor", sa.Integer),
        sa.Column("depends_on", sa.JSON(none_as_null=True)),
        sa.Column("sensitivity", sa.Text, nullable=False, default="normal"),
        sa.Column("confidence", sa.Float, nullable=False, default=1.0),
        sa.Column("confirmed", sa.Boolean, nullable=False, default=False),
        sa.Column("pinned", sa.Boolean, nullable=False, default=False),
        sa.Column("uses", sa.Integer, nullable=False, default=0),
        # Seconds since 1970.
        sa.Column("created_at", sa.Float, nullable=False),
        sa.Column("updated_at", sa.Float, nullable=False),
        sa.Column("collected_at", sa.Float),
        sa.Column("expires_at", sa.Float),
        sa.Column("invalidated_at", sa.Float),
        # The state to which it returns if what superseded it, or its source, is forgotten.
        sa.Column("resumes", sa.Text),
        # Of an item of a LangGraph store.
        sa.Column("namespace", sa.Text),
        sa.Column("item", sa.Text),
        # A memory's. It is the last, so that SQLite reads the other columns without it.
        sa.Column("vector", sa.LargeBinary),
    ]


records = sa.Table(
    "memory_records",
    metadata,
    *_columns(),
    sa.Index("by_space", "space", "kind", "state", "topic"),
    sa.Index("by_owner", "owner", "conversation"),
    sa.Index("by_digest", "digest"),
    sa.Index("by_successor", "successor", sqlite_where=sa.text("successor is not null")),
    sa.Index("by_expiry", "expires_at", sqlite_where=sa.text("expires_at is not null")),
    sa.Index("stale_summaries", "id", sqlite_where=sa.text("state = 'stale'")),
    sa.Index("by_item", "namespace", "item", sqlite_where=sa.text("namespace is not null")),
    sqlite_autoincrement=True,
)
archive = sa.Table("memory_archive", metadata, *_columns(), sa.Index("archive_by_owner", "owner"))
BOTH = (records, archive)

log = sa.Table(
    "memory_log",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", sa.Float, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("task", sa.Text),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("ids", sa.JSON, nullable=False),
)
threads = sa.Table(
    "memory_threads",
    metadata,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("conversation", sa.Text, primary_key=True, index=True),
    # The ids of the records that it has read.
    sa.Column("shown", sa.JSON, nullable=False),
)
# These two hold aliases in place of users and conversations.
readings = sa.Table(
    "memory_readings",
    metadata,
    # The same reading again takes the place of the earlier one.
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("at", sa.Float, nullable=False, index=True),
    sa.Column("clock", sa.Integer, nullable=False),
    sa.Column("reader", sa.Text, nullable=False, index=True),
    # Empty if it may be for any.
    sa.Column("conversation", sa.Text, nullable=False),
    sa.Column("memories", sa.JSON, nullable=False),
    sa.Column("messages", sa.JSON, nullable=False),
    sa.Column("answered_in", sa.Text),
)
tombstones = sa.Table(
    "memory_tombstones",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", sa.Float, nullable=False, index=True),
    sa.Column("person", sa.Text, nullable=False, index=True),
    sa.Column("conversations", sa.JSON, nullable=False),
    sa.Column("ids", sa.JSON, nullable=False),
    sa.Column("is_all", sa.Boolean, nullable=False),
    sa.Column("is_topic", sa.Boolean, nullable=False),
    # Where the user asked for it, until that is answered, and whether their words are still to be stored.
    sa.Column("ordered_in", sa.Text),
    sa.Column("awaits_order", sa.Boolean, nullable=False),
    sqlite_autoincrement=True,
)
settings = sa.Table(
    "afterdelete_memory",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
)


def create_missing(db: sa.Connection) -> None:
    """Tables, columns and indexes."""
    metadata.create_all(db)
    for table in metadata.tables.values():
        present = {column["name"] for column in sa.inspect(db).get_columns(table.name)}
        for column in (column for column in table.c if column.name not in present):
            db.exec_driver_sql(
                f"alter table {table.name} add column {sa.schema.CreateColumn(column).compile(db)}"
            )
        for index in table.indexes:
            index.create(db, checkfirst=True)


@cache
def without_vector(table: sa.Table) -> list[sa.Column[Any]]:
    return [column for column in table.c if column.name != "vector"]


def among(column: sa.ColumnElement[Any], values: Iterable[int | str]) -> sa.ColumnElement[bool]:
    """For any number of values, where SQLite takes only so many variables."""
    return column.in_(sa.select(sa.func.json_each(json.dumps(list(values))).table_valued("value").c.value))


def lists_any(column: sa.ColumnElement[Any], ids: Iterable[int]) -> sa.ColumnElement[bool]:
    listed = sa.func.json_each(column).table_valued("value")
    return sa.exists(sa.select(listed.c.value).where(among(listed.c.value, ids)))


def is_fresh(now: float) -> sa.ColumnElement[bool]:
    return records.c.expires_at.is_(None) | (records.c.expires_at > now)


def is_live(now: float, kind: str) -> sa.ColumnElement[bool]:
    return (records.c.kind == kind) & (records.c.state == "active") & is_fresh(now)
