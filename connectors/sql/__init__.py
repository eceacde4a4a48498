"""Any database that SQLAlchemy has a URL for."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from afterdelete.connectors.batches import Batch, Depth, Gap, Limit
from afterdelete.connectors.changes import Change, Schema, Script
from afterdelete.connectors.interface import OTHER_SCHEMES, Connector, Planned, Scanned, Traits, Unit
from afterdelete.connectors.sql.options import SqlOptions

if TYPE_CHECKING:  # The readers are imported on use, since any scan of a path loads every connector.
    from afterdelete.connectors.sql.script import SqlScript
    from afterdelete.connectors.sql.server import Server


class Sql(Connector[SqlOptions]):
    interface_version = 1
    layer = "database"
    options_type = SqlOptions
    remedies: ClassVar = {
        Depth.LIVE: "Delete the person's rows, and redact them in other people's. A row that is only marked "
        "as deleted is still stored. Then add this place to the application's deletion routine."
    }
    traits = Traits(
        title="PostgreSQL, MySQL, MariaDB, SQLite, and others through SQLAlchemy",
        below="SQLite's logs and dead space; a server's history, statistics, pages and WAL, as access allows",
        page="#sql",
        schemes=("postgresql", "postgres", "mysql", "mariadb", "sqlite", OTHER_SCHEMES),
        has_tables=True,
        has_fields=True,
        hints=(
            'exclude = ["schema_migrations", "users.avatar"]',
            "max_connections = 2",
            "max_mb_per_second = 50",
        ),
        example=("app", {"url": "${DATABASE_URL}"}),
    )

    @classmethod
    def keys_for_path(cls, path: str) -> Mapping[str, str] | None:
        if not Path(path).is_file():
            return None
        with open(path, "rb") as file:
            return {"url": f"sqlite:///{path}"} if file.read(16) == b"SQLite format 3\0" else None

    @classmethod
    def engine_depths_of(cls, options: SqlOptions) -> Sequence[Depth]:
        """MariaDB's history is in tables, which the application fills and can empty."""
        has_write_log = options.backend in ("sqlite", "postgresql")
        return (Depth.HISTORY, Depth.REMNANT) if has_write_log else (Depth.REMNANT,)

    @classmethod
    def modules_for(cls, options: SqlOptions) -> Sequence[str]:
        drivers = ["sqlalchemy.dialects.postgresql", "psycopg"] * (options.backend == "postgresql")
        return [] if options.local_path() else [f"{__name__}.mysql", f"{__name__}.postgres", *drivers]

    def plan(self) -> Iterator[Planned]:
        if file := self.options.local_path():
            from afterdelete.connectors.formats.sqlite import units as sqlite
            from afterdelete.connectors.formats.sqlite.copies import private_copy
            from afterdelete.connectors.formats.sqlite.remnants import settle

            settle(copy := private_copy(file, self.context), self.context.pulse)
            yield from sqlite.plan(copy, self.context)
        else:
            yield from self._server().plan()

    def read(self, unit: Unit) -> Iterator[Batch | Gap | Limit]:
        if not self.options.local_path():
            return self._server().read(unit)
        from afterdelete.connectors.formats.sqlite import units as sqlite

        return sqlite.read(unit, self.context)

    def schema(self) -> Schema:
        return self._writer.schema if self._writer else Schema()

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script | None:
        return self._writer.script(changes, scan.depths) if self._writer else None

    @cached_property
    def _writer(self) -> "SqlScript | None":
        if file := self.options.local_path():
            from afterdelete.connectors.formats.sqlite.copies import private_copy
            from afterdelete.connectors.formats.sqlite.tables import connect
            from afterdelete.connectors.sql.sqlite_script import SqliteScript

            with connect(private_copy(file, self.context), self.context.pulse) as db:
                return SqliteScript(db)
        with (server := self._server()).connection() as connection:
            return server.writer(connection)

    def _server(self) -> "Server":
        # Imported here, so that a scan without a database server does not wait for SQLAlchemy.
        from afterdelete.connectors.sql.mysql import MySql
        from afterdelete.connectors.sql.postgres import Postgres
        from afterdelete.connectors.sql.server import Server

        dialects: dict[str, type[Server]] = {"postgresql": Postgres, "mysql": MySql, "mariadb": MySql}
        return dialects.get(self.options.backend, Server)(self.options, self.context)
