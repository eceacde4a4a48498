"""MariaDB and MySQL. Their catalogue hides what a user was not granted, so the grants are probed."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import sqlalchemy as sa

from afterdelete.connectors.batches import Advice, Depth, Gap, Location, Name, Reason, Unreadable, summary
from afterdelete.connectors.interface import Planned, Reach, Unit
from afterdelete.connectors.sql.mysql import history
from afterdelete.connectors.sql.relations import (
    Holds,
    KeyRange,
    Relation,
    SqlColumn,
    comment_removal,
    in_text,
    row_deletion,
)
from afterdelete.connectors.sql.server import DEFINITIONS_LIMIT, Server
from afterdelete.connectors.sql_text import backquoted

_ABSENT = "afterdelete_grant_probe"
_DENIED = {1044, 1045, 1142, 1143, 1698}
_NOT_THERE = {1049, 1146}
_LOCKED, _TOO_SLOW = {1205, 1213}, {1317, 1969, 3024}
_NO_ROW_LIMIT = 2**64 - 1

_IN_SCOPE = """(table_schema = DATABASE() OR (DATABASE() IS NULL
    AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')))"""
_TABLES = f"""SELECT table_schema, table_name, table_type, data_length, table_rows, table_comment
    FROM information_schema.tables WHERE {_IN_SCOPE} ORDER BY 1, 2"""
# This lists invisible columns too, which `SELECT *` leaves out.
_COLUMNS = f"""SELECT table_schema, table_name, column_name, data_type, privileges, generation_expression
    FROM information_schema.columns WHERE {_IN_SCOPE} ORDER BY ordinal_position"""
_KEYS = f"""SELECT table_schema, table_name, column_name, constraint_name,
    concat(referenced_table_schema, '.', referenced_table_name), referenced_column_name
    FROM information_schema.key_column_usage WHERE {_IN_SCOPE} ORDER BY ordinal_position"""


def _holds(data_type: str) -> Holds:
    if data_type.endswith("int") and not data_type.endswith("point"):
        return Holds.INTEGER
    if data_type.endswith(("char", "text")):
        return Holds.TEXT
    binary = ("blob", "binary", "geometry", "point", "linestring", "polygon", "collection", "vector", "bit")
    return Holds.BYTES if data_type.endswith(binary) else Holds.OTHER


def _uncommenting(relation: Relation) -> Advice:
    return comment_removal(
        f"ALTER TABLE {backquoted(relation.schema, relation.name)} COMMENT = '';",
        "It waits for the table's open transactions, and holds up new ones meanwhile.",
    )


def _number(error: sa.exc.DBAPIError) -> Any:
    return error.orig.args[0] if error.orig is not None and error.orig.args else None


class MySql(Server):
    drivers: ClassVar = {"pymysql": "pymysql", "mysqldb": "MySQLdb"}
    install = "Run: pip install pymysql"

    def connect_arguments(self, url: sa.URL) -> dict[str, Any]:
        return {
            "connect_timeout": math.ceil(min(self.options.timeout, 10)),
            "read_timeout": math.ceil(self.options.patience()) + 1,
            "charset": "utf8mb4",
        }

    def prepare(self, connection: sa.Connection) -> None:
        wait = math.ceil(self.options.lock_timeout)
        # For the session: START TRANSACTION READ ONLY still lets DDL through.
        connection.exec_driver_sql("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY")
        # A global sql_select_limit would cut every result short without a word.
        connection.exec_driver_sql(
            f"SET SESSION sql_select_limit = {_NO_ROW_LIMIT}, lock_wait_timeout = {wait}, "
            f"innodb_lock_wait_timeout = {wait}"
        )
        self._limit_statements(connection, self.options.statement_seconds)
        connection.rollback()

    def _limit_statements(self, connection: sa.Connection, seconds: float) -> None:
        if getattr(connection.dialect, "is_mariadb", False):
            connection.exec_driver_sql(f"SET SESSION max_statement_time = {seconds:f}")
        else:
            connection.exec_driver_sql(f"SET SESSION max_execution_time = {math.ceil(seconds * 1000)}")

    def _refusal(self, connection: sa.Connection, relation: Relation) -> Any:
        try:
            connection.execute(sa.select(sa.text("*")).select_from(relation.sql).limit(0)).all()
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise
            return _number(error)
        return None

    def catalogue(self, connection: sa.Connection) -> Iterator[Relation | Planned]:
        limits = ["Binary logs, redo and undo logs, and data files were not examined.", DEFINITIONS_LIMIT]
        database = connection.exec_driver_sql("SELECT DATABASE()").scalar()
        if database:
            limits.append("Only the database in the URL was read. Leave it out of the URL to read them all.")
        is_mariadb = getattr(connection.dialect, "is_mariadb", False)
        yield Reach([Depth.LIVE, Depth.HISTORY] if is_mariadb else [Depth.LIVE], limits)

        grant = f"Run: GRANT SELECT ON {backquoted(database) if database else '*'}.* TO the audit's user."
        # Only a user who may read every table is told that one does not exist.
        sees_all = self._refusal(connection, Relation(database or _ABSENT, _ABSENT, ())) in _NOT_THERE
        if not sees_all:
            yield from self.unproven_listing(
                "Tables that the user was not granted are hidden from it.", grant
            )

        columns: dict[tuple[str, str], dict[str, SqlColumn]] = defaultdict(dict)
        keys, links = defaultdict(list), defaultdict(list)
        periods: dict[tuple[str, str], history.Period] = defaultdict(history.Period)
        self._periods: dict[tuple[str | None, str], history.Period] = {}
        for schema, name, column, data_type, privileges, made in connection.exec_driver_sql(_COLUMNS).all():
            periods[schema, name].note(column, data_type, made)
            if sees_all or "select" in privileges:
                columns[schema, name][column] = SqlColumn(column, _holds(data_type.lower()))
        for schema, name, column, constraint, table, target in connection.exec_driver_sql(_KEYS).all():
            if table:
                links[schema, name].append((column, table, target))
            elif constraint == "PRIMARY":
                keys[schema, name].append(column)
        for schema, name, kind, size, rows, comment in connection.exec_driver_sql(_TABLES).all():
            end = None
            if kind == "SYSTEM VERSIONED":
                self._periods[schema, name] = periods[schema, name]
                end = periods[schema, name].end  # The server adds it to the primary key.
            key = [columns[schema, name].get(column) for column in keys[schema, name] if column != end]
            relation = Relation(
                schema,
                name,
                tuple(columns[schema, name].values()),
                tuple(filter(None, key)) if all(key) else (),
                size or 0,
                rows or 0,
                tuple(links[schema, name]),
            )
            if not self.admits(relation):
                continue
            if kind in ("VIEW", "SEQUENCE"):
                yield Name(relation.location)
                continue
            if comment:
                yield Name(replace(relation.location, advice=_uncommenting(relation)), {"comment": comment})
            if not sees_all and self._refusal(connection, relation) in _DENIED:
                yield Gap(relation.location, Reason.DENIED, "The user may not read all its columns.", grant)
            elif not relation.columns:
                yield Gap(relation.location, Reason.ERROR, "The server could not list its columns.")
            yield replace(relation, advice=row_deletion(relation, backquoted(schema, name), backquoted))

    def _units(self, connection: sa.Connection, relation: Relation) -> Iterator[Planned]:
        period = self._periods.get((relation.schema, relation.name))
        for item in super()._units(connection, relation):
            yield item
            if period and isinstance(item, Unit):
                advice = period.advice(relation, connection.dialect.server_version_info or ())
                location = Location(item.location.place, ("history rows",), advice=advice)
                part = replace(item.detail, history=period.has_ended)
                yield Unit(location, part, aliases=item.aliases, is_auxiliary=True)

    def selected(self, column: SqlColumn) -> sa.ColumnElement[Any]:
        # Text is not cast: a cast of more than max_allowed_packet gives NULL and only a warning.
        return sa.cast(column.sql, sa.CHAR) if column.holds is Holds.OTHER else column.sql

    def query(
        self, connection: sa.Connection, part: KeyRange, columns: Sequence[SqlColumn]
    ) -> sa.Select[Any]:
        if part.low is None and part.high is None and not self.options.statement_timeout:
            # The limit counts the time in which rows stream, and this table may be large and have no key.
            self._limit_statements(connection, 0)
        query = super().query(connection, part, columns)
        if not part.history:
            return query
        query = query.with_hint(query.get_final_froms()[0], "FOR SYSTEM_TIME ALL")
        return query.where(sa.text(in_text(part.history)))

    def explain(self, error: sa.exc.DBAPIError) -> Unreadable:
        number = _number(error)
        if number in _LOCKED:
            return Unreadable(Reason.TIMEOUT, "Another session kept it locked.", retry=True)
        if number in _TOO_SLOW:
            return Unreadable(Reason.TIMEOUT, "The statement was cancelled or timed out.", retry=True)
        if number in _DENIED:
            return Unreadable(Reason.DENIED, summary(error.orig or error))
        if number in _NOT_THERE:
            return Unreadable(Reason.MISSING, "The database or the table does not exist.")
        return super().explain(error)
