"""Questions to `information_schema`, whose columns differ between the products and their versions."""

from types import SimpleNamespace

import sqlalchemy as sa

from afterdelete.connectors.sql.mysql.grants import DENIED, NOT_THERE, SERVERS_OWN, number_of
from afterdelete.connectors.sql.relations import Holds

_NO_SUCH_VIEW = 1109


def holds_of(data_type: str) -> Holds:
    if data_type.endswith("int") and not data_type.endswith("point"):
        return Holds.INTEGER
    if data_type.endswith(("char", "text")):
        return Holds.TEXT
    if data_type == "vector":
        return Holds.VECTOR
    binary = ("blob", "binary", "geometry", "point", "linestring", "polygon", "collection", "bit")
    return Holds.BYTES if data_type.endswith(binary) else Holds.OTHER


def in_scope(column: str = "table_schema") -> str:
    return f"({column} = DATABASE() OR (DATABASE() IS NULL AND {column} NOT IN {SERVERS_OWN}))"


def rows_of(connection: sa.Connection, query: str, **values: str | None) -> list[SimpleNamespace]:
    """With lower-case names."""
    rows = connection.execute(sa.text(query), values).mappings().all()
    return [SimpleNamespace(**{name.lower(): value for name, value in row.items()}) for row in rows]


def listed(connection: sa.Connection, view: str, schema_column: str) -> list[SimpleNamespace]:
    query = f"SELECT * FROM information_schema.{view} WHERE {in_scope(schema_column)}"
    return rows_if_granted(connection, query, may_refuse=False) or []


def rows_if_granted(
    connection: sa.Connection, query: str, may_refuse: bool = True
) -> list[SimpleNamespace] | None:
    """None if the user may not ask, and nothing if this version keeps no such thing."""
    try:
        return rows_of(connection, query)
    except sa.exc.DBAPIError as error:
        if may_refuse and number_of(error) in DENIED:
            return None
        if number_of(error) in (*NOT_THERE, _NO_SUCH_VIEW):
            return []
        raise
