"""Lists and reads a database server through SQLAlchemy. Subclasses know one product's blind spots."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, ClassVar

import sqlalchemy as sa

from afterdelete.connectors.batches import (
    UNIT_BYTES,
    UNIT_ROWS,
    Batch,
    Depth,
    Gap,
    Limit,
    Location,
    Name,
    Reason,
    Table,
    Unreadable,
    as_cells,
    fetched,
    summary,
)
from afterdelete.connectors.interface import Context, Planned, Reach, Unit
from afterdelete.connectors.registry import kind_for
from afterdelete.connectors.sql.options import SqlOptions
from afterdelete.connectors.sql.relations import KeyRange, Relation, SqlColumn, key_ranges
from afterdelete.connectors.sql.script import SqlScript

Explain = Callable[[sa.exc.DBAPIError], Unreadable]

_DEFINITIONS = "Definitions of views, functions, defaults and constraints were not read."
_SECONDS_PER_CAPPED_RANGE = 5
#: To keep the workers busy. Each costs a connection, so more are made only for the bytes.
_ENOUGH_RANGES = 16
_SYSTEM_SCHEMAS = {"information_schema", "pg_catalog", "sys"}


class Server:
    #: The drivers to try, the one to recommend first, each with the module that it needs.
    drivers: ClassVar[dict[str, str]] = {}
    install: ClassVar[str] = "Install the SQLAlchemy dialect and the driver that the URL names."

    def __init__(self, options: SqlOptions, context: Context) -> None:
        self.options, self.context = options, context

    def connect_arguments(self, url: sa.URL) -> dict[str, Any]:
        return {"read_only": True} if url.get_backend_name() == "duckdb" else {}

    def prepare(self, connection: sa.Connection) -> None:
        """Make the session read-only, and set its time-outs."""

    def catalogue(self, connection: sa.Connection) -> Iterator[Relation | Planned]:
        """All relations that `admits` lets through, and the gaps in that listing."""
        yield Reach([Depth.LIVE], ["The database's logs and files were not examined.", _DEFINITIONS])
        yield from self.unproven_listing("This kind of database may hide the tables that a role cannot read.")
        inspector = sa.inspect(connection)
        for schema in inspector.get_schema_names():
            if schema.lower() in _SYSTEM_SCHEMAS:
                continue
            try:
                views = inspector.get_materialized_view_names(schema)
            except NotImplementedError:
                views = []
            for name in inspector.get_table_names(schema) + views:
                relation = Relation(schema, name, ())
                if self.admits(relation):
                    # Asked of the table itself: reflection fails on the types that it does not know.
                    empty = sa.select(sa.text("*")).select_from(relation.sql).where(sa.text("1 = 0"))
                    try:
                        yield replace(
                            relation, columns=tuple(map(SqlColumn, connection.execute(empty).keys()))
                        )
                    except sa.exc.DBAPIError as error:
                        connection.rollback()
                        yield self.explain(error).at(relation.location)

    def last_units(self) -> Iterator[Planned]:
        """What must not start before every table is planned."""
        return iter(())

    def selected(self, column: SqlColumn) -> sa.ColumnElement[Any]:
        return column.sql

    def query(
        self, connection: sa.Connection, part: KeyRange, columns: Sequence[SqlColumn]
    ) -> sa.Select[Any]:
        values = [self.selected(column).label(f"c{i}") for i, column in enumerate(columns)]
        return part.restrict(sa.select(*values).select_from(part.relation.sql))

    def writer(self, connection: sa.Connection) -> SqlScript | None:
        """Of remedy scripts."""
        return None

    def check_warnings(self, connection: sa.Connection) -> None:
        """After the last row: raise `Unreadable` if the server says that it left something out."""

    def explain(self, error: sa.exc.DBAPIError) -> Unreadable:
        if error.connection_invalidated or error.statement is None:
            return Unreadable(Reason.UNREACHABLE, summary(error.orig or error), retry=True)
        return Unreadable(Reason.ERROR, summary(error.orig or error))

    def or_gap(self, connection: sa.Connection, place: str, items: Iterator[Planned]) -> Iterator[Planned]:
        """For a part of the catalogue without which the tables can still be read."""
        try:
            yield from items
        except sa.exc.DBAPIError as error:
            problem = self.explain(error)
            if error.connection_invalidated or problem.retry:
                raise
            connection.rollback()
            yield problem.at(Location(place))

    def admits(self, relation: Relation) -> bool:
        return self.context.scope.admits(relation.location.place, relation.name)

    def unproven_listing(self, detail: str, fix: str = "", place: str = "") -> Iterator[Gap]:
        if not self.options.tables:
            declare = 'If you know all the tables, declare them on the store: tables = ["users", "orders"].'
            yield Gap(Location(place), Reason.UNLISTED, detail, f"{fix} {declare}".strip())

    @contextmanager
    def connection(self) -> Iterator[sa.Connection]:
        try:
            url = self._url()
            engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=self.connect_arguments(url))
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            kind = kind_for(self.options.backend)
            fix = self.install if kind in (None, "sql") else f'This URL is for another kind: kind = "{kind}".'
            raise Unreadable(Reason.MISSING_EXTRA, "The database's driver is missing.", fix) from error
        except (sa.exc.ArgumentError, ValueError) as error:
            fix = "Check its port, and percent-encode any special characters in its password."
            raise Unreadable(Reason.ERROR, "The URL cannot be parsed.", fix) from error
        try:
            with engine.connect() as connection:
                self.prepare(connection)
                yield connection
        except sa.exc.DBAPIError as error:
            raise self.explain(error) from error
        finally:
            engine.dispose()

    def _url(self) -> sa.URL:
        """The application's own URL works too, if its driver is asynchronous or not installed here."""
        url = sa.make_url(self.options.url)
        backend, _, named = url.drivername.partition("+")
        usable = [driver for driver, module in self.drivers.items() if find_spec(module)]
        return url.set(drivername=f"{backend}+{usable[0]}") if usable and named not in usable else url

    def plan(self) -> Iterator[Planned]:
        with self.connection() as connection:
            listed = list(self.catalogue(connection))
            connection.rollback()
            seen = set()
            # Small tables first, since listing a large one can take a while.
            for item in sorted(listed, key=lambda item: item.size if isinstance(item, Relation) else -1):
                if isinstance(item, Relation):
                    seen |= {item.name, item.location.place}
                    yield from self._units(connection, item)
                else:
                    yield item
            yield from self.last_units()
        for name in self.options.tables:
            if name not in seen and self.context.scope.admits(name, name.rpartition(".")[2]):
                fix = "Grant SELECT on it, or take it out of `tables`."
                yield Gap(Location(name), Reason.MISSING, "A declared table is not there, or is hidden.", fix)

    def _units(self, connection: sa.Connection, relation: Relation) -> Iterator[Planned]:
        yield Name(Location(relation.location.place))
        relation = relation.within(self.context.scope)
        if not relation.columns:
            return
        cap = self.options.max_mb_per_second
        budget = min(UNIT_BYTES, int(cap * 1e6 * _SECONDS_PER_CAPPED_RANGE)) if cap else UNIT_BYTES
        row_size = max(relation.size // relation.rows, 1) if relation.rows > 0 else 256
        rows = max(100, min(budget // row_size, max(UNIT_ROWS, relation.rows // _ENOUGH_RANGES)))
        left = relation.size
        for part in key_ranges(connection, relation, rows):
            size = left if part.high is None else min(left, rows * row_size)
            left -= size
            names = [column.name for column in relation.columns]
            yield Unit(
                relation.location,
                part,
                size,
                [relation.name],
                names,
                relation.foreign_keys,
                is_portable=bool(self._url().host),
            )

    def read(self, unit: Unit) -> Iterator[Batch | Gap | Limit]:
        part: KeyRange = unit.detail
        relation = part.relation
        key, names = relation.shown_key, [column.name for column in relation.columns]
        columns = [*relation.columns, *([key] if key and key not in relation.columns else [])]
        depth = Depth.HISTORY if part.history else Depth.LIVE
        # A report never shows a key of several columns, but --reveal does.
        is_compound = len(relation.key) > 1 and set(relation.key) <= set(columns)

        def as_table(rows: Sequence[Any]) -> Table:
            cells = [as_cells(column) for column in zip(*rows, strict=True)]
            keys = cells[columns.index(key)] if key else None
            if is_compound:
                parts = (cells[columns.index(column)] for column in relation.key)
                keys = list(map(b" | ".join, zip(*parts, strict=True)))
            return Table(unit.location, names, cells[: len(names)], keys, depth, unit.aliases)

        with self.connection() as connection:
            query = self.query(connection, part, columns)
            result = connection.execution_options(stream_results=True, max_row_buffer=1).execute(query)
            try:
                yield from fetched(result.fetchmany, as_table)
            except GeneratorExit:
                connection.invalidate()  # Closing a streamed result politely would read it to its end.
                raise
            self.check_warnings(connection)
