"""Sample values in MySQL's histograms and in MariaDB's column statistics, which outlive their rows."""

import base64
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import sqlalchemy as sa

from afterdelete.connectors.batches import Advice, Depth, Location, Salvage, Table, as_cells
from afterdelete.connectors.sql.mysql.catalogue import in_scope, rows_if_granted, rows_of
from afterdelete.connectors.sql.mysql.grants import is_mariadb
from afterdelete.connectors.sql.relations import Relation, SqlColumn
from afterdelete.connectors.sql.server import Explain, Server
from afterdelete.connectors.sql_text import backquoted, literal

PART = "planner statistics"
HIDDEN = "Planner statistics were not examined. That takes SELECT on mysql.column_stats."

_WHAT = "Sample values in the planner's statistics, which outlive the rows that they were taken from."
#: By whether it is MariaDB: the view, its column for the schema, and where it starts to cut a value.
_KEPT_IN = {
    False: ("information_schema.column_statistics", "schema_name", 42),
    True: ("mysql.column_stats", "db_name", 63),
}
_CHARSETS = """SELECT column_name, character_set_name FROM information_schema.columns
    WHERE table_schema = :schema AND table_name = :name"""
#: Where Python has another name for a character set.
_CODECS = {"latin1": "cp1252", "ucs2": "utf-16-be", "utf16": "utf-16-be", "utf32": "utf-32-be"}
_CODECS |= {"utf16le": "utf-16-le", "koi8r": "koi8-r", "koi8u": "koi8-u", "eucjpms": "euc-jp"}
_LONGEST_SAMPLE = 255
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Sampled:
    """A unit's detail."""

    relation: Relation


def sampled_tables(connection: sa.Connection) -> set[tuple[str | None, str]] | None:
    """None if the user may not know."""
    view, schema, _ = _KEPT_IN[is_mariadb(connection)]
    query = f"SELECT DISTINCT {schema} AS s, table_name FROM {view} WHERE {in_scope(schema)}"
    rows = rows_if_granted(connection, query)
    return None if rows is None else {(row.s, row.table_name) for row in rows}


def read(connection: sa.Connection, relation: Relation, server: Server) -> Iterator[Table]:
    view, schema, _ = _KEPT_IN[mariadb := is_mariadb(connection)]
    names = {"schema": relation.schema, "name": relation.name}
    charsets = {row.column_name: row.character_set_name for row in rows_of(connection, _CHARSETS, **names)}
    columns = {column.name.lower(): column for column in relation.columns}
    query = f"SELECT * FROM {view} WHERE {schema} = :schema AND table_name = :name"
    rows = rows_of(connection, query, **names)
    server.check_warnings(connection)
    for row in rows:
        if column := columns.get(row.column_name.lower()):
            values = _of_mariadb(row) if mariadb else _of_mysql(json.loads(row.histogram))
            samples = sorted({_in_utf8(value, charsets.get(column.name)) for value in values})
            live = cache(partial(_still_live, connection, relation, column, samples, server.context.pulse))
            yield Table(
                Location(relation.location.place, (PART,), advice=_removal(relation, column, mariadb)),
                [column.name],
                [samples],
                depth=Depth.REMNANT,
                aliases=[relation.name],
                salvage=Salvage(cell_repeats_live=partial(_is_among, live, server.explain)),
            )


def _is_among(live: Callable[[], set[int]], explain: Explain, row: int, column: str, matched: bytes) -> bool:
    try:
        return row in live()
    except sa.exc.DBAPIError as error:  # The matcher is calling, so no reader is there to catch it.
        raise explain(error) from error


def _of_mysql(histogram: dict[str, Any]) -> Iterator[Any]:
    if histogram["data-type"] in ("enum", "set"):  # These are positions in the column's list.
        return
    for bucket in histogram["buckets"]:
        for value in bucket[: 1 if histogram["histogram-type"] == "singleton" else 2]:
            is_packed = isinstance(value, str) and value.startswith("base64:")
            yield base64.b64decode(value.split(":", 2)[2]) if is_packed else value


def _of_mariadb(row: SimpleNamespace) -> Iterator[Any]:
    """Its other kinds of histogram hold only fractions."""
    yield from filter(None, (row.min_value, row.max_value))
    for bucket in json.loads(row.histogram)["histogram_hb"] if row.hist_type == "JSON_HB" else ():
        yield from (bucket[key] for key in ("start", "end") if key in bucket)
        yield from (bytes.fromhex(bucket[key]) for key in ("start_hex", "end_hex") if key in bucket)


def _in_utf8(value: Any, charset: str | None) -> bytes:
    if isinstance(value, bytes) and charset:
        with suppress(LookupError):  # As for utf8mb4, which needs no change.
            value = value.decode(_CODECS.get(charset, charset), "ignore")
    return as_cells([value])[0].rstrip(b" ")


def _still_live(
    connection: sa.Connection,
    relation: Relation,
    column: SqlColumn,
    samples: list[bytes],
    pulse: Callable[[int], None],
) -> set[int]:
    """The positions of the samples that a row still holds. They are compared here, so none is sent."""
    cut = _KEPT_IN[is_mariadb(connection)][2]
    positions = {sample: position for position, sample in enumerate(samples)}
    # A sample that may have been cut need only be the start of a live value.
    lengths = {None, *(len(sample) for sample in samples if len(sample) >= cut)}
    query = sa.select(sa.func.left(column.sql, _LONGEST_SAMPLE)).select_from(relation.sql)
    live = set()
    with connection.execute(query.execution_options(stream_results=True)) as result:
        for values in result.scalars().partitions(_ROWS_AT_ONCE):
            cells = as_cells(values)
            live |= positions.keys() & {cell[:length].rstrip(b" ") for cell in cells for length in lengths}
            pulse(sum(map(len, cells)))
    return {positions[sample] for sample in live}


def removals(connection: sa.Connection) -> dict[str, list[str]]:
    """By place, the steps that drop the samples of all its columns."""
    view, schema, _ = _KEPT_IN[mariadb := is_mariadb(connection)]
    query = f"SELECT {schema} AS s, table_name, column_name FROM {view} WHERE {in_scope(schema)}"
    steps: dict[str, list[str]] = defaultdict(list)
    for row in rows_if_granted(connection, query) or ():
        relation = Relation(row.s, row.table_name, ())
        steps[relation.location.place] += _removal(relation, SqlColumn(row.column_name), mariadb).steps
    return steps


def _removal(relation: Relation, column: SqlColumn, mariadb: bool) -> Advice:
    table = backquoted(relation.schema, relation.name)
    warning = "Queries on this column may be planned less well until its statistics are gathered again."
    if not mariadb:
        step = f"ANALYZE TABLE {table} DROP HISTOGRAM ON {backquoted(column.name)};"
        remedy = "Drop the histogram. UPDATE HISTOGRAM makes a new one."
        return Advice(_WHAT, remedy, (step,), warning, is_routine=True)
    # Whether a backslash escapes depends on the session.
    names = ", ".join(
        f"x'{name.encode().hex()}'" if "\\" in name else literal(name)
        for name in (relation.schema or "", relation.name, column.name)
    )
    steps = (
        f"DELETE FROM mysql.column_stats WHERE (db_name, table_name, column_name) = ({names});",
        f"FLUSH TABLES {table};",
    )
    remedy = "Delete the column's statistics. ANALYZE TABLE with PERSISTENT FOR ALL gathers new ones."
    return Advice(_WHAT, remedy, steps, warning, is_routine=True)
