"""The remedy script for PostgreSQL."""

import hashlib
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from afterdelete.connectors.batches import Depth
from afterdelete.connectors.changes import Action, Change, Column, Reference
from afterdelete.connectors.sql.postgres import remedies
from afterdelete.connectors.sql.script import (
    LEFT_ALONE,
    LOGGED,
    LONGEST_GUARD,
    SqlScript,
    SqlTable,
    plain_text,
    steps_of,
)
from afterdelete.connectors.sql_text import literal, quoted

_COLUMNS = sa.text("""
    SELECT n.nspname, c.relname, c.relkind = 'p' AS is_partitioned, a.attname,
           coalesce(base.typname, t.typname) AS type, t.typname = 'bytea' AS is_bytes,
           t.typcategory::text AS category, NOT (a.attnotnull OR t.typnotnull) AS is_nullable,
           a.attgenerated <> '' OR a.attidentity = 'a' AS is_generated,
           CASE WHEN t.typname IN ('varchar', 'bpchar') THEN nullif(a.atttypmod, -1) - 4 END AS length,
           EXISTS (SELECT FROM pg_constraint k
                   WHERE k.conrelid = c.oid AND k.contype = 'p' AND a.attnum = ANY (k.conkey)) AS is_key,
           EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indisunique
                   AND (a.attnum = ANY (i.indkey) OR EXISTS (
                        SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass
                        AND (d.objid, d.refobjid, d.refobjsubid) = (i.indexrelid, c.oid, a.attnum)))
           ) AS is_unique
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_type base ON base.oid = t.typbasetype
    WHERE c.relkind IN ('r', 'p') AND n.nspname <> 'information_schema' AND left(n.nspname, 3) <> 'pg_'
    ORDER BY c.oid, a.attnum
""")
_FOREIGN_KEYS = sa.text("""
    SELECT cn.nspname, c.relname, array_agg(source.attname::text ORDER BY pair.position),
           pn.nspname || '.' || p.relname, array_agg(target.attname::text ORDER BY pair.position)
    FROM pg_constraint k CROSS JOIN unnest(k.conkey, k.confkey) WITH ORDINALITY pair(source, target, position)
    JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
    JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
    JOIN pg_attribute source ON source.attrelid = k.conrelid AND source.attnum = pair.source
    JOIN pg_attribute target ON target.attrelid = k.confrelid AND target.attnum = pair.target
    WHERE k.contype = 'f' AND (k.conparentid = 0 OR p.relispartition)
    GROUP BY k.oid, cn.nspname, c.relname, pn.nspname, p.relname ORDER BY k.oid
""")
#: They decide how a value reads as text, so the script must have the audit's.
_SETTINGS = ("datestyle", "intervalstyle", "timezone", "bytea_output", "extra_float_digits")
_BLANKS = {"json": b"{}", "jsonb": b"{}", "inet": b"0.0.0.0", "uuid": b"0" * 32, "time": b"00:00"}
_BLANKS_OF_CATEGORIES = {"S": b"", "A": b"{}", "N": b"0", "D": b"1970-01-01 00:00"}
_TEXTS = ("bytea", "json", "jsonb", "xml", "hstore", "tsvector")
_OLD_STATISTICS = """\
DO $$ BEGIN IF has_table_privilege('pg_catalog.pg_statistic', 'DELETE') THEN
  -- ANALYZE keeps those of a table that is now empty.
  DELETE FROM pg_catalog.pg_statistic WHERE starelid IN (
    SELECT unnest(ARRAY[t, indexrelid]) FROM unnest(ARRAY[{}]::regclass[]) changed
    LEFT JOIN pg_partition_tree(changed) part ON true CROSS JOIN coalesce(part.relid, changed) t
    LEFT JOIN pg_index ON indrelid = t);
END IF; END $$;"""
_UNREWRITTEN = (
    "Dead rows stay in the tables' files, where this audit cannot look, until their space is used again. "
    "VACUUM FULL removes them, and locks each table meanwhile."
)


class PostgresScript(SqlScript):
    command = "psql -v ON_ERROR_STOP=1 -f {} DATABASE"

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__()
        self.cautions.append(LOGGED)
        settings = {name: connection.scalar(sa.select(sa.func.current_setting(name))) for name in _SETTINGS}
        self.opening = [
            "SET client_encoding = 'UTF8';",
            "SET standard_conforming_strings = on;",
            f"CREATE TEMPORARY TABLE IF NOT EXISTS {LEFT_ALONE} (number integer);",
            "BEGIN ISOLATION LEVEL REPEATABLE READ;",
            "SET LOCAL row_security = off;",
            *(f"SET LOCAL {name} = {literal(str(own))};" for name, own in settings.items()),
        ]
        for own in connection.execute(_COLUMNS):
            sql = "ONLY " * (not own.is_partitioned) + quoted(own.nspname, own.relname)
            table = self.tables.setdefault(f"{own.nspname}.{own.relname}", SqlTable(sql))
            is_text = own.category in "SA" or own.type in _TEXTS
            blank = _BLANKS.get(own.type, _BLANKS_OF_CATEGORIES.get(own.category, b"" if is_text else None))
            table.columns[own.attname] = Column(
                own.is_nullable,
                blank,
                is_text,
                own.is_unique,
                own.is_generated and not own.is_key,
                own.length,
            )
            table.types[own.attname] = "bytea" if own.is_bytes else ""
            table.key += [own.attname] * own.is_key
        for schema, name, columns, parent, targets in connection.execute(_FOREIGN_KEYS):
            reference = Reference(f"{schema}.{name}", tuple(columns), parent, tuple(targets))
            self.references[reference] = quoted(schema, name)

    def value(self, table: SqlTable, column: str, cell: bytes) -> str:
        if table.types[column]:
            return f"'\\x{cell.hex()}'"
        return _escaped(cell) if (text := plain_text(cell)) is None else literal(text)

    def same(self, table: SqlTable, column: str, cell: bytes) -> str:
        is_bytes = bool(table.types[column])
        stored = f"coalesce({quoted(column)}{'' if is_bytes else '::text'}, '')"
        if len(cell) <= LONGEST_GUARD:
            collation = "" if is_bytes else ' COLLATE "C"'
            return f"{stored} = {self.value(table, column, cell)}{collation}"
        data = stored if is_bytes else f"convert_to({stored}, 'UTF8')"
        return f"sha256({data}) = '\\x{hashlib.sha256(cell).hexdigest()}'"

    def purge(self, changes: Sequence[Change], depths: Sequence[Depth]) -> Iterator[str]:
        places = dict.fromkeys(c.location.place for c in changes if c.action is not Action.PURGE)
        changed = [self.tables[place].sql.removeprefix("ONLY ") for place in places]
        found = [change for change in changes if change.location.advice != remedies.LOG]
        steps = steps_of(found)
        if changed:
            names = ", ".join(_escaped(table.encode()) for table in changed)
            steps += [_OLD_STATISTICS.format(names), *(f"ANALYZE {table};" for table in changed)]
        if Depth.REMNANT in depths:
            rewritten = [*changed, *remedies.STATISTICS, "pg_catalog.pg_description"]
            steps += [f"VACUUM FULL {table};" for table in rewritten]
        elif changed:
            self.cautions.append(_UNREWRITTEN)
        rewrites = [step for step in dict.fromkeys(steps) if step.startswith("VACUUM FULL")]
        self.cautions += [f"It needs downtime. {remedies.REWRITE_LOCKS}"] * bool(rewrites)
        self.cautions += dict.fromkeys(c.location.advice.warning for c in found if _has_a_warning(c))
        yield "SET standard_conforming_strings = on;"
        yield from (step for step in steps if step not in rewrites)
        yield from rewrites
        if Depth.HISTORY in depths or len(found) < len(changes):
            self.cautions.append(
                f"Run it as a superuser, to retire the write-ahead log. {remedies.LOG.warning}"
            )
            yield from remedies.LOG.steps


def _has_a_warning(change: Change) -> bool:
    warning = change.location.advice.warning
    return change.action is Action.PURGE and bool(warning) and not warning.startswith("VACUUM FULL")


def _escaped(cell: bytes) -> str:
    """It has no quote, dollar or control character of its own."""
    text = cell.decode()
    return (
        "E'" + "".join(c if c.isprintable() and c not in "'\\$" else f"\\U{ord(c):08x}" for c in text) + "'"
    )
