"""A table on a database server, and the key ranges in which it is read."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import pairwise
from typing import Any

import sqlalchemy as sa

from afterdelete.connectors.batches import Advice, Location
from afterdelete.connectors.scope import Scope

_LONGEST_TEXT_BOUND = 4


class Holds(Enum):
    """What a column holds, as far as selecting it and ranging over it are concerned."""

    INTEGER = auto()
    UUID = auto()
    TEXT = auto()
    BYTES = auto()
    #: MySQL's own type, which its drivers take for text.
    VECTOR = auto()
    OTHER = auto()


#: These read the same from a page as from a SELECT, and can bound a range.
PLAIN_KEYS = (Holds.INTEGER, Holds.UUID, Holds.TEXT)


@dataclass(frozen=True)
class SqlColumn:
    name: str
    holds: Holds = Holds.OTHER

    @property
    def sql(self) -> sa.ColumnClause[Any]:
        return sa.column(sa.quoted_name(self.name, True))


@dataclass(frozen=True)
class Relation:
    schema: str | None
    name: str
    columns: tuple[SqlColumn, ...]
    #: The primary key's columns.
    key: tuple[SqlColumn, ...] = ()
    size: int = 0
    rows: int = 0
    foreign_keys: tuple[tuple[str, str, str], ...] = ()
    #: Its partitions are read through it.
    partitioned: bool = False
    #: Row-level security hides rows, and a gap already says so.
    filtered: bool = False
    advice: Advice = field(default=Advice(), compare=False)

    @property
    def location(self) -> Location:
        return Location(f"{self.schema}.{self.name}" if self.schema else self.name, advice=self.advice)

    @property
    def shown_key(self) -> SqlColumn | None:
        """The column whose values name a row in a finding."""
        return self.key[0] if len(self.key) == 1 and self.key[0].holds in PLAIN_KEYS else None

    def within(self, scope: Scope) -> "Relation":
        """Without its excluded columns."""
        place = self.location.place
        kept = (c for c in self.columns if not scope.excludes(f"{place}.{c.name}", f"{self.name}.{c.name}"))
        return replace(self, columns=tuple(kept))

    @property
    def sql(self) -> sa.TableClause:
        schema = sa.quoted_name(self.schema, True) if self.schema else None
        return sa.table(sa.quoted_name(self.name, True), schema=schema)


@dataclass(frozen=True)
class KeyRange:
    """Rows whose first key column is at least `low` and below `high`. None leaves that end open."""

    relation: Relation
    low: int | str | None = None
    high: int | str | None = None
    #: Set if the range is of the table's history rows: the SQL condition that tells them from live ones.
    history: str = ""

    def restrict(self, query: sa.Select[Any]) -> sa.Select[Any]:
        for bound, is_low in ((self.low, True), (self.high, False)):
            if bound is not None:
                # Untyped, so that the server reads it as the column's own type.
                column, value = self.relation.key[0].sql, sa.bindparam(None, bound, sa.types.NullType())
                query = query.where(column >= value if is_low else column < value)
        return query


def in_text(sql: str) -> str:
    """SQLAlchemy's `text` would take a colon in a name for a parameter."""
    return sql.replace(":", "\\:")


def key_ranges(connection: sa.Connection, relation: Relation, rows: int) -> Iterator[KeyRange]:
    """Ranges of about so many rows. The outer ends are open, so they cover the table whatever happens."""
    if bounds := _even_bounds(connection, relation, rows):
        yield from (KeyRange(relation, *ends) for ends in pairwise([None, *bounds, None]))
        return
    low, step = None, rows
    while relation.key and relation.key[0].holds in PLAIN_KEYS:
        column = relation.key[0]
        query = sa.select(column.sql).select_from(relation.sql).order_by(column.sql).limit(1).offset(step)
        (value,) = _row_of(connection, KeyRange(relation, low).restrict(query)) or (None,)
        if value is None:
            break
        high = _bound_near(value, column.holds)
        if high == low or high == "":
            step *= 4
            continue
        yield KeyRange(relation, low, high)
        low, step = high, rows
    yield KeyRange(relation, low)


def _even_bounds(connection: sa.Connection, relation: Relation, rows: int) -> list[int]:
    """If few numbers are missing among a large table's keys. Counting rows would read its whole index."""
    if not (key := relation.shown_key) or key.holds is not Holds.INTEGER or relation.rows <= 2 * rows:
        return []
    query = sa.select(sa.func.min(key.sql), sa.func.max(key.sql)).select_from(relation.sql)
    first, last = _row_of(connection, query) or (None, None)
    if first is None or last is None or int(last) - int(first) > 2 * relation.rows:
        return []
    return [*range(int(first) + rows, int(last) - 1, rows), int(last) - 1]


def _row_of(connection: sa.Connection, query: sa.Select[Any]) -> Sequence[Any] | None:
    try:
        return connection.execute(query).first()
    except sa.exc.DBAPIError as error:
        if error.connection_invalidated:
            raise
        return None  # Reading the rest will meet the same error, and report it.
    finally:
        connection.rollback()


def _bound_near(value: Any, holds: Holds) -> int | str:
    """Bounds end up in the server's log, and a key may be the subject's. So no key is ever sent."""
    if holds is Holds.INTEGER:
        return int(value) - 1
    if holds is Holds.UUID:
        return str(uuid.UUID(int=uuid.UUID(str(value)).int >> 64 << 64))
    return str(value[: min(len(value) // 2, _LONGEST_TEXT_BOUND)])
