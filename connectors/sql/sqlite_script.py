"""The remedy script for a SQLite file."""

import math
import re
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby

from afterdelete.connectors.batches import Depth
from afterdelete.connectors.changes import Action, Change, Column, Reference
from afterdelete.connectors.formats.sqlite import remedies, tables
from afterdelete.connectors.formats.sqlite.tables import text
from afterdelete.connectors.sql.script import LEFT_ALONE, SqlScript, SqlTable, plain_text
from afterdelete.connectors.sql_text import literal, quoted

_INTEGER = re.compile(rb"0|-?[1-9]\d{0,18}")
_REAL = re.compile(rb"-?\d+(?:\.\d+(?:e[+-]\d+)?|e[+-]\d+)")
_HAS_CONTENT_ELSEWHERE = re.compile(r"(?i)\bcontent\s*=")
_UNIQUE = """select x.name, s.sql from pragma_index_list(?) i, pragma_index_info(i.name) x
    left join sqlite_master s on s.name = i.name where i."unique" """
_FOREIGN_KEYS = 'select id, "table", "from", "to" from pragma_foreign_key_list(?) order by id, seq'


class SqliteScript(SqlScript):
    command = "sqlite3 -bail DATABASE < {}"
    opening = (
        "PRAGMA foreign_keys = ON;",
        f"CREATE TEMPORARY TABLE IF NOT EXISTS {LEFT_ALONE} (number integer);",
        "BEGIN IMMEDIATE;",
    )

    def __init__(self, db: sqlite3.Connection) -> None:
        super().__init__()
        self.cautions.append(remedies.LOCKS)
        definitions = tables.definitions(db)
        self._encoding = text(db.execute("pragma encoding").fetchone()[0])
        self._has_samples = tables.SAMPLES in definitions
        self._indexes = {name: definitions[name] for name in tables.full_text_tables(db)}
        virtual = tuple(f"{name}_" for name, sql in definitions.items() if tables.module_of(sql))
        for name, sql in definitions.items():
            # A module's own tables are made with their names in single quotes, or in double ones.
            is_inner = name.startswith(virtual) and re.match("CREATE TABLE ['\"]", sql)
            if not (name.startswith("sqlite_") or is_inner) and (
                name in self._indexes or not tables.module_of(sql)
            ):
                self.tables[name] = _table(db, name)
        by_lower = {name.lower(): name for name in self.tables}
        for child in self.tables:
            for _, group in groupby(db.execute(_FOREIGN_KEYS, [child]).fetchall(), lambda row: row[0]):
                _, parents, columns, targets = zip(*group, strict=True)
                if parent := by_lower.get(text(parents[0]).lower()):
                    self._refer(child, columns, parent, targets)

    def _refer(self, child: str, columns: Sequence[bytes], parent: str, targets: Sequence[bytes]) -> None:
        names = {name.lower(): name for name in self.tables[parent].columns}
        own = [names.get(text(t).lower(), "") for t in targets] if all(targets) else self.tables[parent].key
        if all(own) and len(own) == len(columns):
            self.references[Reference(child, tuple(map(text, columns)), parent, tuple(own))] = quoted(child)

    def _text(self, cell: bytes) -> str:
        if (plain := plain_text(cell)) is not None:
            return literal(plain)
        stored = cell if self._encoding == "UTF-8" else text(cell).encode(self._encoding)
        return f"CAST(x'{stored.hex()}' AS TEXT)"

    def value(self, table: SqlTable, column: str, cell: bytes) -> str:
        """Any column takes any type, so the new value is of the old one's."""
        if _is_text(table.types[column]) and plain_text(cell) is not None:
            return self._text(cell)
        if not table.columns[column].is_text and _INTEGER.fullmatch(cell):
            return text(cell)
        return f"CASE typeof({quoted(column)}) WHEN 'blob' THEN x'{cell.hex()}' ELSE {self._text(cell)} END"

    def is_key(self, table: SqlTable, column: str, cell: bytes) -> str:
        if _INTEGER.fullmatch(cell) and "INT" in table.types[column]:
            return f"{quoted(column)} = {text(cell)}"
        if _is_text(table.types[column]) and plain_text(cell):
            return f"{quoted(column)} = {self._text(cell)}"
        number = [text(cell)] if _INTEGER.fullmatch(cell) or _REAL.fullmatch(cell) else []
        return f"{quoted(column)} IN ({', '.join([*number, self._text(cell), f'x{literal(cell.hex())}'])})"

    def same(self, table: SqlTable, column: str, cell: bytes) -> str:
        name = quoted(column)
        as_text = f"ifnull(CAST({name} AS TEXT), '') = {self._text(cell)}"
        if _REAL.fullmatch(cell) and math.isfinite(real := float(cell)):
            # SQLite prints and parses the last digit in its own way.
            low, high = (real + sign * 4 * math.ulp(real) for sign in (-1, 1))
            return f"({as_text} OR (typeof({name}) = 'real' AND {name} BETWEEN {low!r} AND {high!r}))"
        if self._encoding != "UTF-8":
            return f"({as_text} OR {name} IS x'{cell.hex()}')"
        return as_text if plain_text(cell) is not None else f"hex({name}) = '{cell.hex().upper()}'"

    def is_for_the_transaction(self, change: Change) -> bool:
        """An index that shows another table's rows is rebuilt from those."""
        definition = self._indexes.get(change.location.place, "")
        return super().is_for_the_transaction(change) and not _HAS_CONTENT_ELSEWHERE.search(definition)

    def obstacle(self, change: Change) -> str | None:
        is_an_index = change.action is not Action.PURGE and change.location.place in self._indexes
        return None if is_an_index else super().obstacle(change)

    def purge(self, changes: Sequence[Change], depths: Sequence[Depth]) -> Iterator[str]:
        for name, sql in self._indexes.items():
            word = "optimize" if tables.is_contentless(sql) else "rebuild"
            yield remedies.index_command(name, word)
        yield from remedies.NEW_SAMPLES if self._has_samples else ()
        yield from remedies.VACUUM


def _is_text(declared: str) -> bool:
    return "INT" not in declared and bool(re.search("CHAR|CLOB|TEXT", declared))


def _table(db: sqlite3.Connection, name: str) -> SqlTable:
    table, indexed = SqlTable(quoted(name)), db.execute(_UNIQUE, [name]).fetchall()
    unique = {text(column) for column, _ in indexed}
    expressions = " ".join(text(sql).lower() for column, sql in indexed if column is None)
    query = 'select name, type, "notnull", pk, hidden from pragma_table_xinfo(?) where hidden != 1'
    for stored, declared, is_required, key, hidden in db.execute(query, [name]).fetchall():
        column, sort = text(stored), text(declared).upper()
        is_time, is_number = re.search("DATE|TIME", sort), re.search("INT|REAL|FLOA|DOUB|NUM|DEC|BOOL", sort)
        table.types[column] = sort
        table.key += [column] * bool(key)
        table.columns[column] = Column(
            not is_required,
            b"1970-01-01 00:00:00"[: None if "TIME" in sort else 10]
            if is_time
            else b"0"
            if is_number
            else b"",
            not (is_time or is_number),
            column in unique or column.lower() in expressions,
            is_generated=bool(hidden),
        )
    return table
