"""An INSERT or a REPLACE wherever it stands, such as in a script or a log."""

import re

from afterdelete.connectors.formats import sql_syntax as syntax
from afterdelete.connectors.formats.records.tree import Members, Node, titled
from afterdelete.connectors.patterns import regex

START = regex(rb"\b(?:insert|replace)\s", re.IGNORECASE)
_CREATE = regex(rb"\bcreate\s", re.IGNORECASE)
_BETWEEN_ROWS = regex(rb"\s*,\s*(?=\()")


def definition_in(data: bytes, table: bytes) -> bytes:
    """The last CREATE TABLE of that table, and perhaps some more."""
    name = syntax.name_of(table)
    texts = (data[found.start() : found.start() + 20_000] for found in _CREATE.finditer(data))
    return next((t for t in [*texts][::-1] if (own := syntax.created_table(t)) and own[0] == name), b"")


def parsed(text: str, earlier: bytes = b"") -> Node | None:
    """`earlier` may define a table whose INSERT names no columns."""
    data, tables = text.encode("utf-8", "surrogateescape"), Members()
    for start in START.finditer(data):
        if not (insert := syntax.INSERT.match(data, start.start())):
            continue
        created = not insert["columns"] and syntax.created_table(
            definition_in(earlier + data, insert["table"])
        )
        columns = created[1] if created else syntax.names_in(insert["columns"] or b"")
        # Without backticks, a backslash before a quote may still be MySQL's.
        dialects = syntax.dialect_of(insert["table"]), syntax.dialect_of(b"`")
        rows = max((_rows(data, insert.end(), dialect) for dialect in dialects), key=len)
        tables.append(
            (syntax.name_of(insert["table"]), titled(columns, rows) if columns else Members([("", rows)]))
        )
    return tables or None


def _rows(data: bytes, at: int, dialect: syntax.Dialect) -> list[Node]:
    rows = []
    while row := dialect.values.match(data, at):
        rows.append([cell.decode("utf-8", "surrogateescape") for cell in dialect.cells(row["values"])])
        if not (comma := _BETWEEN_ROWS.match(data, row.end())):
            break
        at = comma.end()
    return rows
