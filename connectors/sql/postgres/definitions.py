"""Values that are written into the schema: defaults, checks, partition bounds, policies, views and code."""

from collections.abc import Callable, Iterator
from typing import Any

import sqlalchemy as sa

from afterdelete.connectors.batches import Advice, Gap, Location, Table
from afterdelete.connectors.sql.postgres import remedies
from afterdelete.connectors.sql.postgres.objects import NOT_OF_AN_EXTENSION, Admits, keyword, place_of
from afterdelete.connectors.sql.postgres.schema import FIRST_USER_OID
from afterdelete.connectors.sql.schema_texts import redefinition, schema_text, without_sizes
from afterdelete.connectors.sql.server import Explain

LIMIT = "Options of foreign servers, user mappings, publications and subscriptions were not read."
_OWNERS_AT_ONCE = 200
_BOUNDS, _INITIAL = "partition bounds", "initial value"

# The functions of remnants.sql are the audit's own.
_TEXTS = f"""(
    SELECT 'pg_class'::regclass::oid AS catalogue, adrelid AS oid, adnum::int AS part, adrelid AS owner,
           'default' AS aspect, pg_get_expr(adbin, adrelid) AS text FROM pg_attrdef
    UNION ALL
    SELECT 'pg_class'::regclass::oid, attrelid, attnum::int, attrelid, '{_INITIAL}', attmissingval::text
    FROM pg_attribute WHERE atthasmissing AND NOT attisdropped
    UNION ALL
    SELECT tableoid, oid, 0, oid, '{_BOUNDS}', pg_get_expr(relpartbound, oid)
    FROM pg_class WHERE relpartbound IS NOT NULL
    UNION ALL
    SELECT tableoid, oid, 0, oid, 'definition', pg_get_viewdef(oid) FROM pg_class WHERE relkind IN ('v', 'm')
    UNION ALL
    SELECT 'pg_class'::regclass::oid, indexrelid, 0, indrelid, 'definition',
           concat_ws(' ', pg_get_expr(indexprs, indrelid), pg_get_expr(indpred, indrelid))
    FROM pg_index WHERE indexprs IS NOT NULL OR indpred IS NOT NULL
    UNION ALL
    SELECT tableoid, oid, 0, conrelid, 'definition', pg_get_constraintdef(oid)
    FROM pg_constraint WHERE contype = 'c'
    UNION ALL
    SELECT tableoid, oid, 0, polrelid, 'definition',
           concat_ws(' ', pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)) FROM pg_policy
    UNION ALL
    SELECT tableoid, oid, 0, ev_class, 'definition', pg_get_ruledef(oid)
    FROM pg_rewrite WHERE rulename <> '_RETURN'
    UNION ALL
    SELECT tableoid, oid, 0, tgrelid, 'definition', pg_get_triggerdef(oid)
    FROM pg_trigger WHERE NOT tgisinternal AND (tgnargs > 0 OR tgqual IS NOT NULL)
    UNION ALL
    SELECT tableoid, oid, 0, 0::oid, 'default', typdefault FROM pg_type WHERE typdefault IS NOT NULL
    UNION ALL
    SELECT tableoid, oid, 0, 0::oid, 'definition',
           CASE prosrc WHEN '' THEN pg_get_functiondef(oid)
           ELSE concat_ws(' ', pg_get_function_arguments(oid), proconfig, prosrc) END
    FROM pg_proc WHERE pronamespace::regnamespace::text <> 'afterdelete'
) t LEFT JOIN pg_class c ON c.oid = t.owner LEFT JOIN pg_namespace n ON n.oid = c.relnamespace"""
_COUNTS = f"t.oid >= {FIRST_USER_OID} AND c.relpersistence IS DISTINCT FROM 't' AND {NOT_OF_AN_EXTENSION}"

_OWNERS = sa.text(
    f"SELECT DISTINCT owner, concat_ws('.', nspname, relname) FROM {_TEXTS} WHERE {_COUNTS} ORDER BY 1"
)
_OF_OWNERS = sa.text(f"""
    SELECT t.owner, t.aspect, t.text, o.type, o.identity, c.oid::regclass::text AS relation
    FROM {_TEXTS}, pg_identify_object(t.catalogue, t.oid, t.part) o
    WHERE {_COUNTS} AND t.owner = ANY (CAST(:owners AS oid[])) AND o.identity IS NOT NULL
""")


class Definitions:
    """Spelling one out waits for a lock on its table, so a locked table must not hold up the others."""

    def __init__(
        self, connection: sa.Connection, explain: Explain, retries: int, pulse: Callable[[int], None]
    ) -> None:
        self._connection, self._explain, self._retries, self._pulse = connection, explain, retries, pulse

    def texts(self, admits: Admits) -> Iterator[Table | Gap]:
        listed = self._connection.execute(_OWNERS).all()
        owners = [(oid, place) for oid, place in listed if not oid or admits(oid, place)]
        for start in range(0, len(owners), _OWNERS_AT_ONCE):
            for row in self._rows(owners[start : start + _OWNERS_AT_ONCE], self._retries):
                if isinstance(row, Gap):
                    yield row
                elif row.text and admits(row.owner, place := place_of(row.type, row.identity), row.identity):
                    # A partition for a list of values may well be one customer's.
                    is_data = row.aspect == _BOUNDS and row.text.startswith("FOR VALUES IN")
                    text = row.text if is_data else without_sizes(row.text)
                    yield schema_text(place, row.aspect, text, _advice(row))

    def _rows(self, owners: list[tuple[int, str]], retries: int) -> list[Any]:
        try:
            return [*self._connection.execute(_OF_OWNERS, {"owners": [oid for oid, _ in owners]})]
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise
            problem = self._explain(error)
        finally:
            self._connection.rollback()
            self._pulse(0)
        if len(owners) > 1:
            return [row for owner in owners for row in self._rows([owner], retries)]
        if problem.retry and retries:
            return self._rows(owners, retries - 1)
        return [problem.at(Location(owners[0][1] or "functions and domains"))]


def _advice(row: Any) -> Advice:
    if row.aspect == _INITIAL:
        what = "The default that a column was added with, which is kept for the rows that were there before."
        return remedies.rewrite(what, row.relation)
    if row.aspect == "default":
        return redefinition("default or generated column" if row.owner else "domain")
    return redefinition("partition" if row.aspect == _BOUNDS else keyword(row.type).lower())
