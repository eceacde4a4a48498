"""What a user may see. These servers leave the rest out of their catalogue, without a word."""

import re
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from afterdelete.connectors.sql.relations import in_text
from afterdelete.connectors.sql_text import backquoted, unquoted

DENIED = {1044, 1045, 1142, 1143, 1698}
NOT_THERE = {1049, 1146}
SERVERS_OWN = ("information_schema", "mysql", "performance_schema", "sys")

_ABSENT = "afterdelete_grant_probe"
_SKIPS_GRANT_TABLES = 1290
_ON_A_SCHEMA = re.compile(
    r'(GRANT|REVOKE) ([A-Z_, ]+) ON (`(?:[^`]|``)+`|"(?:[^"]|"")+"|[^ .]+)\.\* (?:TO|FROM) '
)


def number_of(error: sa.exc.DBAPIError) -> Any:
    return error.orig.args[0] if error.orig is not None and error.orig.args else None


def is_mariadb(connection: sa.Connection) -> bool:
    return bool(getattr(connection.dialect, "is_mariadb", False))


def _refusal(connection: sa.Connection, columns: str, *table: str | None) -> Any:
    try:
        connection.execute(sa.text(in_text(f"SELECT {columns} FROM {backquoted(*table)} LIMIT 0"))).all()
    except sa.exc.DBAPIError as error:
        if error.connection_invalidated:
            raise
        return number_of(error)
    return None


def reads_table(connection: sa.Connection, schema: str | None, name: str) -> bool:
    """MySQL's `*` skips an invisible column that was not granted, so it is asked for one that is absent."""
    return _refusal(connection, "*" if is_mariadb(connection) else _ABSENT, schema, name) not in DENIED


def reads_schema(connection: sa.Connection, schema: str | None) -> bool:
    """Without a name, any schema. Only a user who may read every table is told that one does not exist."""
    return _refusal(connection, "*", schema or _ABSENT, _ABSENT) in NOT_THERE


@dataclass(frozen=True)
class Grants:
    """Those on whole schemas, the active roles' included."""

    #: Pairs of a privilege and a schema, which is `*` for all.
    given: frozenset[tuple[str, str]]
    #: MySQL's partial revokes, which take a schema out of a grant on all.
    revoked: frozenset[tuple[str, str]]

    @classmethod
    def of(cls, connection: sa.Connection) -> "Grants":
        pairs: dict[str, set[tuple[str, str]]] = {"GRANT": set(), "REVOKE": set()}
        try:
            lines = connection.exec_driver_sql("SHOW GRANTS").scalars().all()
        except sa.exc.DBAPIError as error:
            if number_of(error) != _SKIPS_GRANT_TABLES:
                raise
            return cls(frozenset({("ALL PRIVILEGES", "*")}), frozenset())
        for line in lines:
            if found := _ON_A_SCHEMA.match(line):
                pairs[found[1]] |= {(privilege, unquoted(found[3])) for privilege in found[2].split(", ")}
        return cls(frozenset(pairs["GRANT"]), frozenset(pairs["REVOKE"]))

    def taken_from(self, privilege: str) -> list[str]:
        names = (privilege, "ALL PRIVILEGES")
        return sorted(schema for name, schema in self.revoked if name in names and schema not in SERVERS_OWN)

    def cover(self, privilege: str, database: str | None) -> bool:
        """Without a database, all of them."""
        if any(database in (None, schema) for schema in self.taken_from(privilege)):
            return False
        return any(
            name in (privilege, "ALL PRIVILEGES") and schema in ("*", database) for name, schema in self.given
        )
