"""The remedy script for MariaDB and MySQL."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from types import SimpleNamespace

import sqlalchemy as sa

from afterdelete.connectors.batches import Depth
from afterdelete.connectors.changes import Action, Change, Column, Reference
from afterdelete.connectors.sql.mysql import history, statistics
from afterdelete.connectors.sql.mysql.catalogue import holds_of, in_scope, listed, rows_of
from afterdelete.connectors.sql.relations import Holds
from afterdelete.connectors.sql.script import (
    LEFT_ALONE,
    LOGGED,
    LONGEST_GUARD,
    SqlScript,
    SqlTable,
    plain_text,
    steps_of,
)
from afterdelete.connectors.sql_text import backquoted, literal

_FOREIGN_KEYS = f"""SELECT * FROM information_schema.key_column_usage
    WHERE referenced_table_name IS NOT NULL AND {in_scope("referenced_table_schema")}
    ORDER BY table_schema, table_name, constraint_name, ordinal_position"""
_BLANKS = {"json": b"{}", "date": b"1970-01-01", "time": b"00:00", "year": b"1970"}
_BLANKS |= dict.fromkeys(["datetime", "timestamp"], b"1970-01-02 00:00")
_BLANKS |= dict.fromkeys(["decimal", "float", "double"], b"0")
_UNREACHED = (
    "The binary log and InnoDB's files keep the old rows, where this audit cannot look. PURGE BINARY LOGS "
    f"and OPTIMIZE TABLE clear them. {LOGGED}"
)
_NO_ROLLBACK = "A table that it changes is not InnoDB's, so an error would not undo the changes to it."


class MySqlScript(SqlScript):
    command = "mysql DATABASE < {}"

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__()
        self.cautions.append(_UNREACHED)
        self._version = connection.dialect.server_version_info or ()
        self._removals = statistics.removals(connection)
        zone = connection.exec_driver_sql("SELECT @@session.time_zone").scalar_one()
        self.opening = [
            "SET NAMES utf8mb4;",
            f"SET time_zone = {literal(zone)}, sql_safe_updates = 0, foreign_key_checks = 1;",
            f"CREATE TEMPORARY TABLE IF NOT EXISTS {LEFT_ALONE} (number integer PRIMARY KEY);",
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;",
            "START TRANSACTION;",
        ]
        self._listed = {_place(own): own for own in listed(connection, "tables", "table_schema")}
        self._periods: dict[str, history.Period] = defaultdict(history.Period)
        #: By table, the columns that an UPDATE would set to the time.
        self._clocks: dict[str, list[str]] = defaultdict(list)
        indexed = [own for own in listed(connection, "statistics", "table_schema") if not int(own.non_unique)]
        unique = {(_place(own), own.column_name) for own in indexed}
        key = {(_place(own), own.column_name) for own in indexed if own.index_name == "PRIMARY"}
        for own in sorted(listed(connection, "columns", "table_schema"), key=lambda c: c.ordinal_position):
            if self._listed[_place(own)].table_type in ("BASE TABLE", "SYSTEM VERSIONED"):
                self._add(
                    own, (_place(own), own.column_name) in key, (_place(own), own.column_name) in unique
                )
        for _, group in groupby(rows_of(connection, _FOREIGN_KEYS), lambda k: (_place(k), k.constraint_name)):
            first, *_ = pairs = list(group)
            columns, targets = zip(*((k.column_name, k.referenced_column_name) for k in pairs), strict=True)
            parent = f"{first.referenced_table_schema}.{first.referenced_table_name}"
            reference = Reference(_place(first), columns, parent, targets)
            self.references[reference] = backquoted(first.table_schema, first.table_name)

    def _add(self, own: SimpleNamespace, is_key: bool, is_unique: bool) -> None:
        name, sort, is_generated = own.column_name, own.data_type.lower(), bool(own.generation_expression)
        table = self.tables.setdefault(_place(own), SqlTable(backquoted(own.table_schema, own.table_name)))
        is_text = sort.endswith(("char", "text", "blob", "binary", "json"))
        blank = _BLANKS.get(sort, b"" if is_text else b"0" if holds_of(sort) is Holds.INTEGER else None)
        table.columns[name] = Column(
            own.is_nullable == "YES", blank, is_text, is_unique, is_generated, own.character_maximum_length
        )
        table.types[name] = sort
        table.key += [name] * (is_key and not is_generated)
        self._periods[_place(own)].note(name, sort, own.generation_expression)
        self._clocks[table.sql] += [name] * ("on update" in own.extra.lower())

    def name(self, name: str) -> str:
        return backquoted(name)

    def value(self, table: SqlTable, column: str, cell: bytes) -> str:
        holds = holds_of(table.types[column])
        if holds is Holds.INTEGER and cell:
            return str(int(cell))
        if holds in (Holds.BYTES, Holds.VECTOR):
            return f"x'{cell.hex()}'"
        # Whether a backslash escapes depends on the session.
        is_plain = (text := plain_text(cell)) is not None and "\\" not in text
        return literal(text or "") if is_plain else f"_utf8mb4 x'{cell.hex()}'"

    def same(self, table: SqlTable, column: str, cell: bytes) -> str:
        name, holds = backquoted(column), holds_of(table.types[column])
        if holds is Holds.INTEGER:
            return f"{name} <=> {int(cell) if cell else 'NULL'}"
        read = name if holds in (Holds.BYTES, Holds.VECTOR) else f"CAST({name} AS CHAR)"
        stored = f"CAST(COALESCE({read}, '') AS BINARY)"
        if len(cell) > LONGEST_GUARD:
            return f"SHA2({stored}, 256) = '{hashlib.sha256(cell).hexdigest()}'"
        return f"{stored} = {self.value(table, column, cell)}"

    def assignments(self, table: SqlTable, new: Mapping[str, bytes | None]) -> list[str]:
        clocks = (backquoted(column) for column in self._clocks[table.sql] if column not in new)
        return [*super().assignments(table, new), *(f"{name} = {name}" for name in clocks)]

    def children(self, reference: Reference, change: Change) -> str:
        """A statement may read the table that it changes only through a copy, which LIMIT forces."""
        if reference.child != reference.parent:
            return super().children(reference, change)
        table, pairs = self.tables[reference.child], zip(reference.columns, reference.targets, strict=True)
        where = " AND ".join(self.is_key(table, c, change.cells[t]) for c, t in pairs if change.cells.get(t))
        columns = ", ".join(map(backquoted, reference.columns))
        return f"(SELECT {columns} FROM {table.sql} WHERE {where or 'TRUE'} LIMIT {2**63 - 1})"

    def obstacle(self, change: Change) -> str | None:
        period = self._periods[change.location.place]
        if change.depth is Depth.HISTORY and not period.can_be_written_back(self._version):
            return history.ALL_OR_NOTHING
        return super().obstacle(change)

    def purge(self, changes: Sequence[Change], depths: Sequence[Depth]) -> Iterator[str]:
        by_place, steps = defaultdict(list), steps_of(changes)
        for change in (change for change in changes if change.action is not Action.PURGE):
            by_place[change.location.place].append(change)
        yield from self.opening[:2]
        for place, own in by_place.items():
            steps += self._removals.get(place, ())
            self.cautions += [_NO_ROLLBACK] * (self._listed[place].engine != "InnoDB")
            if self._listed[place].table_type == "SYSTEM VERSIONED":
                yield from self._history(place, own)
        # A table is flushed after its last column.
        yield from reversed(dict.fromkeys(reversed(steps)))

    def _history(self, place: str, changes: Sequence[Change]) -> Sequence[str]:
        """What was deleted or overwritten just now has become history too, and gets the same statements."""
        table, period = self.tables[place], self._periods[place]
        if not period.can_be_written_back(self._version):
            self.cautions.append(f"A system-versioned table keeps the old rows. {history.ALL_OR_NOTHING}")
            return ()
        self.cautions.append(history.LOCKED)
        kept = replace(table, sql=backquoted(self._listed[place].table_schema, history.KEPT))
        edits = [f"-- {change.note}\n{self.statement(kept, change)}" for change in changes]
        return period.edited(table.sql, kept.sql, edits)


def _place(row: SimpleNamespace) -> str:
    return f"{row.table_schema}.{row.table_name}"
