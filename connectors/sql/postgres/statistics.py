"""The planner's statistics: common values and histogram bounds, sampled from rows that may be gone."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import sqlalchemy as sa

from afterdelete.connectors.batches import Depth, Limit, Location, Table, as_cells
from afterdelete.connectors.sql.postgres import remedies
from afterdelete.connectors.sql.postgres.datums import Datum
from afterdelete.connectors.sql.postgres.recovered_values import Origin, RecoveredValues
from afterdelete.connectors.sql.postgres.schema import (
    FIRST_USER_OID,
    Storage,
    StoredRelation,
    StoredSchema,
    columns_in,
)
from afterdelete.connectors.sql.relations import in_text

PART = "planner statistics"
_RELATIONS_AT_ONCE = 50


def _joined(*arrays: str) -> str:
    """Arrays of any types as one of text."""
    return " || ".join(f"{array}::text::text[]" for array in arrays)


_SLOTS = _joined(*(f"s.stavalues{slot}" for slot in range(1, 6)))
_SHOWN = _joined("s.most_common_vals", "s.histogram_bounds", "s.most_common_elems")
_OBJECTS = "x.stxrelid AS oid, x.stxname AS name, x.stxkeys::int2[] AS keys"
_NAMED_OBJECT = """pg_statistic_ext x ON x.stxname = s.statistics_name AND x.stxnamespace =
    (SELECT oid FROM pg_namespace WHERE nspname = s.statistics_schemaname)"""

# Each in two forms: from the catalogue, and from the views, which show less to all but a table's owner.
_OF_COLUMNS = {
    True: f"""SELECT starelid AS oid, staattnum AS number, stainherit AS inherited, {_SLOTS} AS sample
              FROM pg_statistic s WHERE starelid >= {FIRST_USER_OID}""",
    False: f"""SELECT c.oid, a.attnum AS number, s.inherited, {_SHOWN} AS sample FROM pg_stats s
               JOIN pg_namespace n ON n.nspname = s.schemaname
               JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = s.tablename
               JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = s.attname
               WHERE c.oid >= {FIRST_USER_OID}""",
}
_DATA = "pg_statistic_ext x JOIN pg_statistic_ext_data d ON d.stxoid = x.oid"
_OF_COMBINATIONS = {
    True: f"SELECT {_OBJECTS}, {{}}, i.values AS sample FROM {_DATA}, pg_mcv_list_items(d.stxdmcv) i",
    False: f"""SELECT {_OBJECTS}, {{}}, ARRAY(SELECT unnest(s.most_common_vals[i:i])) AS sample
               FROM pg_stats_ext s JOIN {_NAMED_OBJECT}, generate_subscripts(s.most_common_vals, 1) i""",
}
_OF_EXPRESSIONS = {
    True: f"SELECT {_OBJECTS}, {{}}, {_SLOTS} AS sample FROM {_DATA}, unnest(d.stxdexpr) s",
    False: f"SELECT {_OBJECTS}, {{}}, {_SHOWN} AS sample FROM pg_stats_ext_exprs s JOIN {_NAMED_OBJECT}",
}
_HIDDEN = sa.text(f"""
    SELECT stxrelid FROM pg_statistic_ext x JOIN pg_class c ON c.oid = stxrelid
    WHERE NOT pg_has_role(c.relowner, 'USAGE')
    UNION SELECT indexrelid FROM pg_index
    WHERE indexprs IS NOT NULL AND NOT has_table_privilege(indexrelid, 'SELECT')
    UNION SELECT oid FROM pg_class
    WHERE relispartition AND relkind = 'r' AND oid >= {FIRST_USER_OID}
      AND NOT has_table_privilege(oid, 'SELECT')
""")


class Statistics:
    def __init__(
        self,
        connection: sa.Connection,
        schema: StoredSchema,
        sieve: RecoveredValues,
        reads_all: bool,
        pulse: Callable[[int], None],
    ) -> None:
        self._connection, self._schema, self._sieve, self._reads_all = connection, schema, sieve, reads_all
        self._origin, self._pulse = cache(self._origin_of), pulse

    def tables(self, version: int) -> Iterator[Table | Limit]:
        for row, stored in self._rows(_OF_COLUMNS[self._reads_all]):
            if row.number <= len(stored.attributes):
                attribute = stored.attributes[row.number - 1]
                origin = self._origin(stored, None, row.inherited)
                for value in self._cells(row.sample, attribute.type.form):
                    self._add(origin, [(name, value) for name in attribute.columns])
            yield from self._sieve.tables() if self._sieve.is_full else ()
        expressions = "x.stxexprs::text AS expressions" if version >= 14 else "NULL AS expressions"
        for queries in (_OF_COMBINATIONS, _OF_EXPRESSIONS)[: 1 + (version >= 14)]:
            for row, stored in self._rows(queries[self._reads_all].format(expressions)):
                self._extended(row, stored, queries is _OF_COMBINATIONS)
                yield from self._sieve.tables() if self._sieve.is_full else ()
        yield from self._sieve.tables()
        for oid in () if self._reads_all else self._connection.scalars(_HIDDEN).all():
            if hidden := self._schema.stored.get(oid):
                text = "The role cannot see the statistics of its partitions, expressions or column groups."
                yield Limit(text, Location(hidden.source.place))

    def _rows(self, query: str) -> Iterator[tuple[Any, StoredRelation]]:
        """A few relations at a time, and not from a cursor: a match has the connection read live rows."""
        oids = sorted(oid for oid in self._schema.stored if oid >= FIRST_USER_OID)
        statement = sa.text(f"SELECT * FROM ({in_text(query)}) q WHERE oid = ANY (CAST(:oids AS oid[]))")
        for start in range(0, len(oids), _RELATIONS_AT_ONCE):
            for row in self._connection.execute(
                statement, {"oids": oids[start : start + _RELATIONS_AT_ONCE]}
            ).all():
                if row.sample:
                    yield row, self._schema.stored[row.oid]
            self._pulse(0)

    def _cells(self, sample: list[Any], form: Datum) -> list[bytes]:
        if form is Datum.BYTES:
            return [bytes.fromhex(value[2:]) for value in sample if value]
        return [] if form is Datum.NOTHING else list(as_cells(sample))

    def _add(self, origin: Origin, cells: list[tuple[str, bytes]]) -> None:
        if cells:
            self._sieve.add_row(origin, tuple(name for name, _ in cells), [cell for _, cell in cells])

    def _extended(self, row: Any, stored: StoredRelation, is_combination: bool) -> None:
        origin = self._origin(stored, row.name, False)
        used = columns_in(row.expressions, [attribute.name for attribute in stored.attributes])
        used = tuple(name for name in used if name in stored.source.columns)
        values = as_cells(row.sample)
        if not is_combination:
            for value in values:
                self._add(origin, [(name, value) for name in used])
            return
        columns = [stored.attributes[key - 1].columns for key in row.keys] + [used] * len(values)
        self._add(
            origin, [(name, value) for names, value in zip(columns, values, strict=False) for name in names]
        )

    def _origin_of(self, stored: StoredRelation, extended: str | None, is_inherited: bool) -> Origin:
        source, table = stored.source, self._schema.stored[stored.heap]
        holder = extended or (stored.name if stored.name != source.name else None)
        is_partitioned = table.kind is Storage.NO_VALUES
        has_lost_heirs = is_inherited and not is_partitioned and not source.heirs
        clears = not (stored.may_go_unsampled or has_lost_heirs) and self._has_rows(table)
        steps = remedies.statistics(table.sql, stored.sql, extended is not None, clears)
        location = Location(source.place, (f"{PART} of {holder}" if holder else PART,), advice=steps)
        return Origin(location, Depth.REMNANT, (source.name,), source.relations + source.heirs)

    def _has_rows(self, table: StoredRelation) -> bool:
        only = "ONLY " if table.kind is Storage.HEAP else ""
        if not table.source.relations:
            return False
        try:
            return bool(
                self._connection.scalar(sa.text(f"SELECT EXISTS (SELECT FROM {only}{in_text(table.sql)})"))
            )
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise
            return False  # The longer remedy works either way.
        finally:
            self._connection.rollback()
