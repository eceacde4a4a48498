"""MariaDB and MySQL. Their catalogue hides what a user was not granted, so the grants are probed."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar

import sqlalchemy as sa

from afterdelete.connectors.batches import (
    Advice,
    Batch,
    Depth,
    Gap,
    Limit,
    Location,
    Name,
    Reason,
    Unreadable,
    summary,
)
from afterdelete.connectors.interface import Planned, Reach, Unit
from afterdelete.connectors.sql.mysql import grants, history, statistics
from afterdelete.connectors.sql.mysql.catalogue import holds_of, in_scope
from afterdelete.connectors.sql.mysql.grants import DENIED, NOT_THERE, Grants, is_mariadb, number_of
from afterdelete.connectors.sql.mysql.objects import ALTER_WAITS, Objects
from afterdelete.connectors.sql.mysql.script import MySqlScript
from afterdelete.connectors.sql.relations import Holds, KeyRange, Relation, SqlColumn, in_text
from afterdelete.connectors.sql.schema_texts import comment_removal
from afterdelete.connectors.sql.server import Server
from afterdelete.connectors.sql_text import backquoted

_LOCKED, _TOO_SLOW = {1205, 1213}, {1317, 1969, 3024}
_PAST_THE_PACKET = 1301
_NO_ROW_LIMIT = 2**64 - 1
_UNEXAMINED = "Binary, redo, undo and query logs, performance_schema and data files were not examined."

_IN_SCOPE = in_scope()
_TABLES = f"""SELECT table_schema, table_name, table_type, data_length, table_rows, table_comment
    FROM information_schema.tables WHERE {_IN_SCOPE} ORDER BY 1, 2"""
# This lists invisible columns too, which `SELECT *` leaves out.
_COLUMNS = f"""SELECT table_schema, table_name, column_name, data_type, privileges, generation_expression
    FROM information_schema.columns WHERE {_IN_SCOPE} ORDER BY ordinal_position"""
_KEYS = f"""SELECT table_schema, table_name, column_name, constraint_name,
    concat(referenced_table_schema, '.', referenced_table_name), referenced_column_name
    FROM information_schema.key_column_usage WHERE {_IN_SCOPE} ORDER BY ordinal_position"""


def _uncommenting(relation: Relation) -> Advice:
    step = f"ALTER TABLE {backquoted(relation.schema, relation.name)} COMMENT = '';"
    return comment_removal(step, ALTER_WAITS)


def _granting(schema: str | None) -> str:
    return f"Run: GRANT SELECT ON {backquoted(schema) if schema else '*'}.* TO the audit's user."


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
            f"innodb_lock_wait_timeout = {wait}, sql_notes = 0"
        )
        if is_mariadb(connection) and (connection.dialect.server_version_info or ()) >= (10, 3, 4):
            # A global one would show every versioned table as it was at that time.
            connection.exec_driver_sql("SET SESSION system_versioning_asof = DEFAULT")
        self._limit_statements(connection, self.options.statement_seconds)
        connection.rollback()

    def _limit_statements(self, connection: sa.Connection, seconds: float) -> None:
        if is_mariadb(connection):
            connection.exec_driver_sql(f"SET SESSION max_statement_time = {seconds:f}")
        else:
            connection.exec_driver_sql(f"SET SESSION max_execution_time = {math.ceil(seconds * 1000)}")

    def writer(self, connection: sa.Connection) -> MySqlScript:
        return MySqlScript(connection)

    def check_warnings(self, connection: sa.Connection) -> None:
        # Counted, since max_error_count may keep the list empty. Their texts quote values.
        if not connection.exec_driver_sql("SHOW COUNT(*) WARNINGS").scalar():
            return
        numbers = {number for _, number, _ in connection.exec_driver_sql("SHOW WARNINGS").all()}
        if _PAST_THE_PACKET in numbers:
            detail = "The server left out a value that is longer than its max_allowed_packet."
            raise Unreadable(Reason.LIMIT, detail, "Raise max_allowed_packet on the server.")
        said = ", ".join(map(str, sorted(numbers))) or "unknown, since max_error_count is zero"
        raise Unreadable(
            Reason.ERROR,
            f"The server warned while it sent the rows, so a value may be cut or blank. Codes: {said}.",
            "Select the table's columns and run SHOW WARNINGS. Then mend that column, or exclude it.",
        )

    def catalogue(self, connection: sa.Connection) -> Iterator[Relation | Planned]:
        limits = [_UNEXAMINED]
        database = connection.exec_driver_sql("SELECT DATABASE()").scalar()
        if database:
            limits.append("Only the database in the URL was read. Leave it out of the URL to read them all.")
        yield Reach([Depth.LIVE, Depth.HISTORY] if is_mariadb(connection) else [Depth.LIVE], limits)

        held, reads_schema = Grants.of(connection), cache(partial(grants.reads_schema, connection))
        if not reads_schema(database):
            detail = "Tables that the user was not granted are hidden from it."
            yield from self.unproven_listing(detail, _granting(database))
        for schema in () if database else held.taken_from("SELECT"):
            if not (reads_schema(schema) or self.context.scope.excludes(f"{schema}.*")):
                detail = "A partial revoke hides this database's tables from the user."
                yield from self.unproven_listing(detail, _granting(schema), schema)

        admitted: dict[tuple[str, str], bool] = {}
        yield from self._tables(connection, reads_schema, admitted)
        self._sampled: set[tuple[str | None, str]] = set()
        if not self.context.rows_only:
            objects = Objects(connection, self.context.scope, database, admitted)
            yield from self.or_gap(connection, "names, comments and definitions", objects.texts(held))
            if (sampled := statistics.sampled_tables(connection)) is None:
                yield Limit(statistics.HIDDEN)
            self._sampled = sampled or set()

    def _tables(
        self,
        connection: sa.Connection,
        reads_schema: Callable[[str], bool],
        admitted: dict[tuple[str, str], bool],
    ) -> Iterator[Relation | Planned]:
        columns: dict[tuple[str, str], dict[str, SqlColumn]] = defaultdict(dict)
        keys, links = defaultdict(list), defaultdict(list)
        periods: dict[tuple[str, str], history.Period] = defaultdict(history.Period)
        self._periods: dict[tuple[str | None, str], history.Period] = {}
        for schema, name, column, data_type, privileges, made in connection.exec_driver_sql(_COLUMNS).all():
            periods[schema, name].note(column, data_type, made)
            if "select" in privileges or reads_schema(schema):
                columns[schema, name][column] = SqlColumn(column, holds_of(data_type.lower()))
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
            admitted[schema, name] = self.admits(relation)
            if not admitted[schema, name]:
                continue
            if kind in ("VIEW", "SEQUENCE"):
                yield Name(relation.location)
                continue
            if comment:
                yield Name(replace(relation.location, advice=_uncommenting(relation)), {"comment": comment})
            if not (reads_schema(schema) or grants.reads_table(connection, schema, name)):
                detail = "The user has no grant on the whole table, so columns may be hidden from it."
                yield Gap(relation.location, Reason.DENIED, detail, _granting(schema))
            elif not relation.columns:
                yield Gap(relation.location, Reason.ERROR, "The server could not list its columns.")
            yield relation

    def _units(self, connection: sa.Connection, relation: Relation) -> Iterator[Planned]:
        period = self._periods.get((relation.schema, relation.name))
        for item in super()._units(connection, relation):
            yield item
            if (
                isinstance(item, Unit)
                and item.detail.low is None
                and (relation.schema, relation.name) in self._sampled
            ):
                location = Location(item.location.place, (statistics.PART,))
                yield Unit(location, statistics.Sampled(item.detail.relation), is_auxiliary=True)
            if period and isinstance(item, Unit):
                advice = period.advice(relation, connection.dialect.server_version_info or ())
                location = Location(item.location.place, ("history rows",), advice=advice)
                part = replace(item.detail, history=period.has_ended)
                yield Unit(location, part, aliases=item.aliases, is_auxiliary=True)

    def read(self, unit: Unit) -> Iterator[Batch | Gap | Limit]:
        if not isinstance(unit.detail, statistics.Sampled):
            yield from super().read(unit)
            return
        with self.connection() as connection:
            self._limit_streaming(connection)
            yield from statistics.read(connection, unit.detail.relation, self)

    def _limit_streaming(self, connection: sa.Connection) -> None:
        """For a whole table, which may be large: the limit counts the time in which rows stream."""
        self._limit_statements(connection, self.options.statement_timeout or 0)

    def selected(self, column: SqlColumn) -> sa.ColumnElement[Any]:
        if column.holds is Holds.VECTOR:
            return sa.cast(column.sql, sa.LargeBinary)
        # Text is not cast: a cast of more than max_allowed_packet gives NULL and only a warning.
        return sa.cast(column.sql, sa.CHAR) if column.holds is Holds.OTHER else column.sql

    def query(
        self, connection: sa.Connection, part: KeyRange, columns: Sequence[SqlColumn]
    ) -> sa.Select[Any]:
        if part.low is None and part.high is None:
            self._limit_streaming(connection)
        query = super().query(connection, part, columns)
        if not part.history:
            return query
        query = query.with_hint(query.get_final_froms()[0], "FOR SYSTEM_TIME ALL")
        return query.where(sa.text(in_text(part.history)))

    def explain(self, error: sa.exc.DBAPIError) -> Unreadable:
        number = number_of(error)
        if number in _LOCKED:
            return Unreadable(Reason.TIMEOUT, "Another session kept it locked.", retry=True)
        if number in _TOO_SLOW:
            return Unreadable(Reason.TIMEOUT, "The statement was cancelled or timed out.", retry=True)
        if number in DENIED:
            return Unreadable(Reason.DENIED, summary(error.orig or error))
        if number in NOT_THERE:
            return Unreadable(Reason.MISSING, "The database or the table does not exist.")
        return super().explain(error)
