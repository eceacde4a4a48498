"""PostgreSQL. Listed from `pg_class`, since `information_schema` hides what the role cannot read."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any, ClassVar

import sqlalchemy as sa

from afterdelete.connectors.batches import (
    Batch,
    Depth,
    Gap,
    Limit,
    Location,
    Name,
    Reason,
    Stream,
    Unreadable,
    summary,
)
from afterdelete.connectors.interface import Planned, Reach, Unit
from afterdelete.connectors.scope import Scope
from afterdelete.connectors.sql.postgres import catalogue as queries
from afterdelete.connectors.sql.postgres import (
    copy_protocol,
    definitions,
    depths,
    objects,
    remedies,
    scoped_tables,
    statements,
)
from afterdelete.connectors.sql.postgres.access import PageAccess, state_of
from afterdelete.connectors.sql.postgres.script import PostgresScript
from afterdelete.connectors.sql.relations import Holds, KeyRange, Relation, SqlColumn
from afterdelete.connectors.sql.schema_texts import OWN_LOGIN_LIMIT, comment_removal
from afterdelete.connectors.sql.server import Server

_LARGE_OBJECTS = Location(scoped_tables.LARGE_OBJECTS, advice=remedies.LARGE_OBJECT)

_READ_ALL = "GRANT pg_read_all_data TO {role};"
_CORRUPTED = "XX001"


class Postgres(Server):
    drivers: ClassVar = {"psycopg": "psycopg", "psycopg2": "psycopg2"}
    install = "Run: pip install 'psycopg[binary]'"

    def connect_arguments(self, url: sa.URL) -> dict[str, Any]:
        wait = max(2, math.ceil(min(self.options.timeout, 10)))
        arguments = {"connect_timeout": wait, "client_encoding": "utf8"}
        # A prepared statement would stay on a pooler's connection, and clash with the next client's.
        return arguments | ({"prepare_threshold": None} if url.get_driver_name() == "psycopg" else {})

    def prepare(self, connection: sa.Connection) -> None:
        # Per transaction, so that nothing outlives it behind a connection pooler. READ COMMITTED,
        # because an older snapshot sees a table that someone has just rewritten as empty.
        settings = (
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY;"
            f"SET LOCAL lock_timeout = {math.ceil(self.options.lock_timeout * 1000)};"
            f"SET LOCAL statement_timeout = {math.ceil(self.options.statement_seconds * 1000)};"
            "SET LOCAL application_name = afterdelete;"
            "SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL client_min_messages = warning;"
            "SET LOCAL bytea_output = hex; SET LOCAL datestyle = ISO;"
            "SET LOCAL extra_float_digits = 1; SET LOCAL quote_all_identifiers = off;"
            "SET LOCAL row_security = off"  # Hidden rows then raise an error.
        )
        sa.event.listen(
            connection,
            "begin",
            lambda c: c.exec_driver_sql(settings, execution_options={"stream_results": False}),
        )
        sa.event.listen(
            connection,
            "before_cursor_execute",
            lambda c, cursor, statement, values, *_: (statement + statements.TAG, values),
            retval=True,
        )
        states = connection.info["warnings"] = set()
        if listen := getattr(connection.connection.driver_connection, "add_notice_handler", None):
            listen(lambda notice: states.add(notice.sqlstate))

    def writer(self, connection: sa.Connection) -> PostgresScript:
        return PostgresScript(connection)

    def check_warnings(self, connection: sa.Connection) -> None:
        if _CORRUPTED in connection.info["warnings"]:
            connection.info["warnings"].clear()
            detail = "The server warned of a damaged page, and went on without its rows."
            fix = "Repair the table, and turn zero_damaged_pages and ignore_checksum_failure off."
            raise Unreadable(Reason.DAMAGED, detail, fix)

    def catalogue(self, connection: sa.Connection) -> Iterator[Relation | Planned]:
        limits = [definitions.LIMIT, OWN_LOGIN_LIMIT]
        role, other_databases, large_objects, may_read_them = connection.execute(queries.SESSION).one()
        if other_databases:
            limits.append("The server has other databases. Only the one in the URL was read.")
        yield Reach([Depth.LIVE], limits)

        columns, links = defaultdict(list), defaultdict(list)
        for column in connection.execute(queries.COLUMNS):
            columns[column.relation].append(column)
        for oid, *link in connection.execute(queries.FOREIGN_KEYS):
            links[oid].append(tuple(link))
        tables = {table.oid: table for table in connection.execute(queries.RELATIONS)}
        # A role is often granted a partitioned table and not its partitions. Foreign partitions
        # stay out, because reading one runs whatever its wrapper does.
        with_foreign = {table.root for table in tables.values() if table.kind == "f"}
        whole = {t.oid for t in tables.values() if t.kind == "p" and t.root == t.oid and t.readable}
        whole -= with_foreign
        admitted: dict[int, bool] = {}
        # Those that the role may read in full. Any other has a gap, which stands for its remnants too.
        read: dict[int, Relation] = {}
        rowless: dict[int, Relation] = {}
        for table in sorted(tables.values(), key=lambda t: t.root not in (None, t.oid)):
            named = Relation(table.schema, table.name, ())
            location = named.location
            is_partition = table.root in admitted
            admitted[table.oid] = admitted[table.root] if is_partition else self.admits(named)
            if not admitted[table.oid]:
                continue
            if table.kind in "pm" and table.readable:
                rowless[table.oid] = replace(
                    named, columns=tuple(SqlColumn(c.name) for c in columns[table.oid])
                )
            if (is_partition and table.root in whole) or (table.kind == "p" and table.oid not in whole):
                yield Name(location)
            elif table.kind == "f":
                fix = "Audit the system behind it as its own store, and exclude this table."
                yield Gap(location, Reason.UNSUPPORTED, "A foreign table keeps its rows elsewhere.", fix)
            else:
                parts = [t for t in tables.values() if t.root == table.oid] if table.kind == "p" else [table]
                for item in self._relation(table, parts, columns[table.oid], links[table.oid], role):
                    is_whole = isinstance(item, Relation) and len(item.columns) == len(columns[table.oid])
                    if isinstance(item, Relation) and is_whole and not item.filtered:
                        read |= dict.fromkeys((part.oid for part in parts), item)
                    yield item

        if not self.context.rows_only:
            yield from self._below_the_rows(connection, read, rowless)
        yield from self._names(connection, admitted)
        if large_objects and self.context.scope.admits(_LARGE_OBJECTS.place):
            if may_read_them:
                yield Unit(_LARGE_OBJECTS)
            else:
                fix = "Run: " + _READ_ALL.format(role=role)
                yield Gap(_LARGE_OBJECTS, Reason.DENIED, "The role may not read large objects.", fix)

    def _names(self, connection: sa.Connection, admitted: dict[int, bool]) -> Iterator[Planned]:
        for owner, name, kind, text, target, identity, column in connection.execute(queries.NAMES):
            if admitted.get(owner, True):
                if kind == "comment":
                    advice = comment_removal(f"COMMENT ON {objects.keyword(target)} {identity} IS NULL;")
                else:
                    advice = remedies.new_name(kind, identity, text)
                yield Name(Location(name, advice=advice), {f"{kind} on {column}" if column else kind: text})
        if self.context.rows_only:
            return

        def admits(owner: int, *names: str) -> bool:
            return admitted[owner] if owner in admitted else not self.context.scope.excludes(*names)

        yield from self.or_gap(connection, "names and comments", objects.texts(connection, admits))
        reader = definitions.Definitions(connection, self.explain, self.options.retries, self.context.pulse)
        yield from self.or_gap(connection, "definitions", reader.texts(admits))

    def _below_the_rows(
        self, connection: sa.Connection, read: dict[int, Relation], rowless: dict[int, Relation]
    ) -> Iterator[Planned]:
        scope = Scope(
            self.options.include, self.options.exclude
        )  # The store's own counts what it leaves out.
        access = PageAccess.of(connection)
        found = scoped_tables.of_tables(connection, read, rowless, scope) | scoped_tables.of_catalogues(
            scope, access.reads_all
        )
        self._depths = depths.Planner(connection, self.options, self.context, self.explain, access, found)
        return self._depths.first()

    def last_units(self) -> Iterator[Planned]:
        return iter(()) if self.context.rows_only else self._depths.last()

    def _relation(
        self, table: Any, parts: list[Any], columns: list[Any], links: list[Any], role: str
    ) -> Iterator[Relation | Planned]:
        location = Relation(table.schema, table.name, ()).location
        readable = [c for c in columns if c.readable and table.usable]
        fix = f"Run: {_READ_ALL.format(role=role)} Or grant USAGE on its schema and SELECT on it."
        if columns and not readable:
            yield Name(location)
            yield Gap(location, Reason.DENIED, "The role may not read this table.", fix)
            return
        for column in columns:
            names = (f"{location.place}.{column.name}", f"{table.name}.{column.name}")
            if not column.readable and not self.context.scope.excludes(*names):
                yield Gap(
                    location.inside(column.name), Reason.DENIED, "The role may not read this column.", fix
                )
        if table.filtered:
            fix = f"Run: ALTER ROLE {role} BYPASSRLS;"
            yield Gap(location, Reason.DENIED, "Row-level security may hide rows from the role.", fix)
        key = sorted((c for c in columns if c.key_position is not None), key=lambda c: c.key_position)
        if not table.populated:
            yield Name(location)
            yield Unit(location, detail="unpopulated")
            return
        relation = Relation(
            table.schema,
            table.name,
            tuple(SqlColumn(c.name, Holds[c.holds]) for c in readable),
            tuple(SqlColumn(c.name, Holds[c.holds]) for c in key) if all(c.readable for c in key) else (),
            size=sum(part.size for part in parts),
            rows=sum(max(int(part.rows), 0) for part in parts if part.kind != "p"),
            foreign_keys=tuple(links),
            partitioned=table.kind == "p",
            filtered=table.filtered,
        )
        yield replace(relation, advice=remedies.refresh(relation)) if table.kind == "m" else relation

    def _units(self, connection: sa.Connection, relation: Relation) -> Iterator[Planned]:
        if not self.context.rows_only:
            yield from self._depths.before_rows(relation.location.place)
        if not relation.rows:  # Never analysed, so the catalogue does not know its size.
            with suppress(sa.exc.OperationalError):
                names = {"schema": relation.schema, "name": relation.name}
                relation = replace(relation, size=connection.scalar(queries.SIZE, names) or relation.size)
            connection.rollback()
        yield from super()._units(connection, relation)
        try:  # Only the first to read a damaged page is warned, and that may be the listing.
            self.check_warnings(connection)
        except Unreadable as problem:
            yield problem.at(relation.location)

    def selected(self, column: SqlColumn) -> sa.ColumnElement[Any]:
        # As text, so that no driver trips over `infinity` or a type that it does not know.
        return column.sql if column.holds is Holds.BYTES else sa.cast(column.sql, sa.Text)

    def query(
        self, connection: sa.Connection, part: KeyRange, columns: Sequence[SqlColumn]
    ) -> sa.Select[Any]:
        if part.relation.filtered:
            connection.exec_driver_sql("SET LOCAL row_security = on")
        query = super().query(connection, part, columns)
        if part.relation.partitioned:
            return query
        return query.with_hint(query.get_final_froms()[0], "ONLY", "postgresql")

    def read(self, unit: Unit) -> Iterator[Batch | Gap | Limit]:
        if unit.detail is None:
            yield from self._large_objects()
        elif isinstance(unit.detail, KeyRange) and self._copies(unit.detail):
            with self.connection() as connection:
                relation = unit.detail.relation
                # COPY writes an integer as a cast would, and a cast costs the server a copy of each.
                whole = self.query(connection, KeyRange(relation), relation.columns).with_only_columns(
                    *(
                        own.sql if own.holds is Holds.INTEGER else self.selected(own)
                        for own in relation.columns
                    )
                )
                yield from copy_protocol.read(connection, unit, whole)
                self.check_warnings(connection)
        elif isinstance(unit.detail, KeyRange):
            yield from super().read(unit)
        elif isinstance(unit.detail, depths.Deep):
            with self.connection() as connection:
                yield from depths.read(connection, self.context, unit.detail, self.explain)

    def _copies(self, part: KeyRange) -> bool:
        is_psycopg = self._url().get_driver_name() == "psycopg"
        return is_psycopg and not self.options.max_mb_per_second and copy_protocol.suits(part)

    def _large_objects(self) -> Iterator[Stream]:
        with self.connection() as connection:
            pages = connection.execution_options(stream_results=True).execute(queries.LARGE_OBJECT_PAGES)
            for oid, group in groupby(pages, key=lambda page: page[0]):
                yield Stream(_LARGE_OBJECTS, (bytes(page[1]) for page in group), key=oid)
            self.check_warnings(connection)

    def explain(self, error: sa.exc.DBAPIError) -> Unreadable:
        state = state_of(error)
        message = summary(error.orig or error)
        if state in ("40001", "40P01"):
            fix = "Raise max_standby_streaming_delay on the replica, or raise `retries`."
            return Unreadable(Reason.TIMEOUT, "The replica cancelled the read.", fix, retry=True)
        if state == "55P03":
            return Unreadable(Reason.TIMEOUT, "Another session kept it locked.", retry=True)
        if state == "57014":
            return Unreadable(Reason.TIMEOUT, "The statement was cancelled or timed out.", retry=True)
        if state == "42501" or re.search("authentication failed|role .* does not exist|no password", message):
            return Unreadable(Reason.DENIED, message)
        if state in ("42P01", "42703"):
            return Unreadable(Reason.CHANGED, "The table was altered or dropped after it was listed.")
        if re.search("database .* does not exist", message):
            return Unreadable(Reason.MISSING, "The database does not exist.")
        if state.startswith(("22", "P0")):  # These messages quote values.
            return Unreadable(Reason.ERROR, f"PostgreSQL could not return a value (SQLSTATE {state}).")
        return super().explain(error)
