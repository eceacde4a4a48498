"""The names, comments and definitions of all that is no row: columns, indexes, routines and accounts."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import SimpleNamespace

import sqlalchemy as sa

from afterdelete.connectors.batches import Advice, Limit, Table
from afterdelete.connectors.scope import Scope
from afterdelete.connectors.sql.mysql.catalogue import listed, rows_if_granted, rows_of
from afterdelete.connectors.sql.mysql.grants import Grants, is_mariadb
from afterdelete.connectors.sql.schema_texts import (
    NEW_NAME,
    OWN_LOGIN,
    OWN_LOGIN_LIMIT,
    comment_removal,
    login_renaming,
    redefinition,
    renaming,
    schema_text,
    without_sizes,
)
from afterdelete.connectors.sql_text import backquoted

ALTER_WAITS = "It waits for the table's open transactions, and holds up new ones meanwhile."
_AS_IT_IS = "‹its definition from SHOW CREATE TABLE, without the person›"
_GRANTEES = " UNION ".join(
    f"SELECT grantee FROM information_schema.{level}_privileges WHERE DATABASE() LIKE table_schema"
    for level in ("schema", "table", "column")
)

#: A place, an aspect of it, that aspect's text, and how to change it.
SchemaEntry = tuple[str, str, str | None, Advice]


class Objects:
    def __init__(
        self,
        connection: sa.Connection,
        scope: Scope,
        database: str | None,
        admitted: Mapping[tuple[str, str], bool],
    ) -> None:
        """`admitted` has every table and view that the user sees."""
        self._connection, self._scope, self._database, self._admitted = connection, scope, database, admitted
        self._with_tables = {schema for schema, _ in admitted}
        self._left_out = self._with_tables - {
            database,
            *(names[0] for names, is_in in admitted.items() if is_in),
        }

    def texts(self, grants: Grants) -> Iterator[Table | Limit]:
        sources = (
            self._columns,
            self._indexes,
            self._constraints,
            self._partitions,
            self._code,
            self._schemas,
        )
        for source in sources:
            for place, aspect, text, advice in source():
                if text and not self._scope.excludes(place):
                    yield schema_text(place, aspect, text, advice)
        yield from self._accounts()
        hidden = {
            "SHOW VIEW": "Definitions of views",
            "TRIGGER": "Triggers",
            "EVENT": "Events",
        }
        for privilege, what in hidden.items():
            if not grants.cover(privilege, self._database):
                yield Limit(f"{what} were not examined. That takes the {privilege} privilege.")
        if not {("SELECT", "*"), ("ALL PRIVILEGES", "*"), ("SHOW_ROUTINE", "*")} & grants.given:
            yield Limit("Stored routines were not examined. That takes SELECT on *.*.")

    def _of_tables(
        self, view: str, schema: str = "table_schema", table: str = "table_name"
    ) -> Iterator[tuple[SimpleNamespace, str, str]]:
        """Each row with its table's place, and the start of a statement that alters that table."""
        for row in listed(self._connection, view, schema):
            names = getattr(row, schema), getattr(row, table)
            if self._admitted.get(names, True):
                yield row, ".".join(names), f"ALTER TABLE {backquoted(*names)}"

    def _expression(self, text: str | None) -> str:
        """MySQL escapes one a second time, and shows each byte of its strings as a character."""
        if text and not is_mariadb(self._connection):
            text = re.sub(r"\\(.)", r"\1", text)
            with suppress(UnicodeError):
                text = text.encode("latin-1").decode()
        return without_sizes(text or "")

    def _columns(self) -> Iterator[SchemaEntry]:
        views = set()
        for row, table, _ in self._of_tables("views"):
            views.add(table)
            yield (
                f"view {table}",
                "definition",
                without_sizes(row.view_definition or ""),
                redefinition("view"),
            )
        for row, table, alter in self._of_tables("columns"):
            place, name = f"column {table}.{row.column_name}", backquoted(row.column_name)
            if table in views:  # The rest repeats the columns that it is made from.
                yield place, "name", row.column_name, redefinition("view")
                continue
            change, default = f"{alter} MODIFY {name} {_AS_IT_IS};", row.column_default
            yield place, "comment", row.column_comment, comment_removal(change, ALTER_WAITS)
            if "DEFAULT_GENERATED" in row.extra:
                default = self._expression(default)
            elif re.fullmatch(r"NULL|-?\d{1,6}(\.\d+)?|current_timestamp\(\d?\)", default or ""):
                default = None
            yield place, "default", default, redefinition("default", f"{alter} ALTER {name} DROP DEFAULT;")
            yield (
                place,
                "definition",
                self._expression(row.generation_expression),
                redefinition("column", change),
            )
            if row.data_type in ("enum", "set"):
                yield place, "values", row.column_type, redefinition("list of allowed values", change)

    def _indexes(self) -> Iterator[SchemaEntry]:
        for row, table, alter in self._of_tables("statistics"):
            place, name = f"index {row.index_name} on {table}", backquoted(row.index_name)
            change = f"{alter} DROP INDEX {name}, ADD {_AS_IT_IS};"
            expression = self._expression(getattr(row, "expression", None))
            yield place, "definition", expression, redefinition("index", change)
            if row.seq_in_index == 1:
                yield place, "comment", row.index_comment, comment_removal(change, ALTER_WAITS)
            if row.seq_in_index == 1 and row.index_name != "PRIMARY":
                rename = f"{alter} RENAME INDEX {name} TO {NEW_NAME};"
                yield place, "name", row.index_name, renaming("index", rename)

    def _constraints(self) -> Iterator[SchemaEntry]:
        # Only MariaDB names the table here, and only there may two tables' checks share a name.
        checks = {
            (row.constraint_schema, getattr(row, "table_name", None), row.constraint_name): row.check_clause
            for row in listed(self._connection, "check_constraints", "constraint_schema")
        }
        tables: dict[tuple[str, str], str] = {}
        for row, table, _ in self._of_tables("key_column_usage"):
            if row.referenced_table_name and row.ordinal_position == 1:
                place = f"constraint {row.constraint_name} on {table}"
                yield place, "name", row.constraint_name, redefinition("constraint")
        for row in listed(self._connection, "table_constraints", "table_schema"):
            if row.constraint_type == "CHECK":
                tables[row.table_schema, row.constraint_name] = row.table_name
        for (schema, named, name), clause in checks.items():
            table = named or tables.get((schema, name), "")
            if self._admitted.get((schema, table), True):
                place = f"constraint {name} on {schema}.{table}"
                yield place, "name", re.sub(r"(_chk|^CONSTRAINT)_\d+$", "", name), redefinition("constraint")
                yield place, "definition", self._expression(clause), redefinition("constraint")

    def _partitions(self) -> Iterator[SchemaEntry]:
        for row, table, alter in self._of_tables("partitions"):
            if not row.partition_name:
                continue
            place = f"partition {row.subpartition_name or row.partition_name} of {table}"
            change = f"{alter} REORGANIZE PARTITION {backquoted(row.partition_name)} INTO ({_AS_IT_IS});"
            names = " ".join(filter(None, [row.partition_name, row.subpartition_name]))
            yield place, "name", names, renaming("partition", change)
            yield place, "comment", row.partition_comment, comment_removal(change, "It copies the rows.")
            # A partition for a list of values may well be one customer's.
            bounds = row.partition_description or ""
            bounds = bounds if row.partition_method.startswith("LIST") else without_sizes(bounds)
            yield place, "partition bounds", bounds, redefinition("partition", change)

    def _code(self) -> Iterator[SchemaEntry]:
        found = [
            (
                row.routine_type,
                row.routine_schema,
                row.routine_name,
                row.routine_comment,
                row.routine_definition,
            )
            for row in listed(self._connection, "routines", "routine_schema")
        ]
        found += [
            ("EVENT", row.event_schema, row.event_name, row.event_comment, row.event_definition)
            for row in listed(self._connection, "events", "event_schema")
        ]
        found += [
            ("TRIGGER", row.trigger_schema, row.trigger_name, "", row.action_statement)
            for row, *_ in self._of_tables("triggers", "event_object_schema", "event_object_table")
        ]
        for word, schema, name, comment, body in found:
            kind, alter = word.lower(), f"ALTER {word} {backquoted(schema, name)}"
            place = f"{kind} {schema}.{name}"
            if schema in self._left_out:
                continue
            yield place, "name", name, redefinition(kind)
            # MySQL takes an empty comment for no change.
            yield place, "comment", comment, comment_removal(f"{alter} COMMENT ' ';")
            yield place, "definition", without_sizes(body or ""), redefinition(kind)

    def _schemas(self) -> Iterator[SchemaEntry]:
        for row in listed(self._connection, "schemata", "schema_name"):
            place, name = f"database {row.schema_name}", backquoted(row.schema_name)
            if row.schema_name not in self._with_tables:  # Their places start with its name.
                yield place, "name", row.schema_name, redefinition("database")
            comment = None if row.schema_name in self._left_out else getattr(row, "schema_comment", None)
            yield place, "comment", comment, comment_removal(f"ALTER DATABASE {name} COMMENT '';")

    def _accounts(self) -> Iterator[Table | Limit]:
        """An account is the database's if it has a grant there. With no database, all are the store's."""
        connection = self._connection
        accounts = rows_if_granted(connection, "SELECT user, host FROM mysql.user")
        if accounts is None:
            yield Limit("Other accounts were not examined. That takes SELECT on mysql.*.")
        else:
            yield Limit(OWN_LOGIN_LIMIT)
        own = str(connection.exec_driver_sql("SELECT CURRENT_USER()").scalar()).rpartition("@")[0]
        grantees = {row.grantee for row in rows_of(connection, _GRANTEES)}
        described = rows_if_granted(connection, "SELECT * FROM information_schema.user_attributes")
        for row in [*(accounts or ()), *(described or ())]:
            place = f"account {OWN_LOGIN if row.user == own else row.user}"
            account = OWN_LOGIN if row.user == own else f"{backquoted(row.user)}@{backquoted(row.host)}"
            if hasattr(row, "attribute"):
                step = f"""ALTER USER {account} ATTRIBUTE '{{"‹its key, such as comment›": null}}';"""
                aspect, text, advice = "comment", row.attribute, comment_removal(step)
            else:
                # One of MariaDB's roles has no host, and cannot be renamed.
                steps = [f"RENAME USER {account} TO {NEW_NAME};"] if row.host else []
                aspect, text, advice = "name", row.user != own and row.user, login_renaming("account", *steps)
            if text and not self._scope.excludes(place):
                is_shared = bool(self._database) and f"'{row.user}'@'{row.host}'" not in grantees
                yield schema_text(place, aspect, text, advice, is_shared)
