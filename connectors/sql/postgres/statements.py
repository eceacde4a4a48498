"""The texts that pg_stat_statements keeps of this database's statements."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from afterdelete.connectors.batches import Depth, Location, Salvage, Table, fetched
from afterdelete.connectors.sql.postgres import remedies
from afterdelete.connectors.sql.relations import in_text
from afterdelete.connectors.sql_text import quoted

PLACE = "pg_stat_statements"
#: Ends the audit's own statements, whose page numbers and range bounds are nobody's id.
TAG = " /* afterdelete */"
_OWN = re.compile(
    rf'(?s).*{re.escape(TAG)}|FETCH FORWARD \S+ FROM "\w+"|CLOSE "\w+"'
    r"|SET LOCAL (?:\w+_timeout|extra_float_digits) = \S+|(?:SAVEPOINT|RELEASE) ._pg3_\d."
)
_PARAMETER = re.compile(r"(?<![\w'])\$\d{1,4}\b")

_STATE = sa.text("""
    SELECT EXISTS (SELECT FROM pg_settings WHERE name = 'pg_stat_statements.max'),
           (SELECT n.nspname FROM pg_extension e JOIN pg_namespace n ON n.oid = e.extnamespace
            JOIN pg_class v ON v.relnamespace = n.oid AND v.relname = e.extname
            WHERE e.extname = 'pg_stat_statements'
              AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(v.oid, 'SELECT')),
           pg_has_role('pg_read_all_stats', 'USAGE')
""")


def reach(connection: sa.Connection) -> tuple[str | None, str | None]:
    """The schema to read it in, and what cannot be read. Neither, if the server keeps no statements."""
    is_loaded, schema, sees_all = connection.execute(_STATE).one()
    if not is_loaded:
        return None, None
    if schema is None:
        return None, f"{PLACE} was not examined: its extension is not in this database, or is not granted."
    return schema, None if sees_all else f"{PLACE} hides other roles' statements. Grant pg_read_all_stats."


def read(connection: sa.Connection, schema: str, database: int) -> Iterator[Table]:
    location = Location(PLACE, advice=remedies.statements(schema))

    def as_table(rows: Sequence[Any]) -> Table:
        texts = [_PARAMETER.sub("$", text) for (text,) in rows if text and not _OWN.fullmatch(text)]
        cells = [text.encode() for text in texts]
        return Table(location, ["query"], [cells], depth=Depth.HISTORY, salvage=Salvage())

    query = f"SELECT query FROM {in_text(quoted(schema, PLACE))} WHERE dbid = {database}"
    result = connection.execute(sa.text(query).execution_options(stream_results=True))
    yield from filter(None, fetched(result.fetchmany, as_table))
