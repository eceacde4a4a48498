"""Spells changes to rows as guarded SQL statements. A subclass knows one product."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from afterdelete.connectors.batches import Depth
from afterdelete.connectors.changes import Action, Change, Column, Reference, Schema, Script, Shape
from afterdelete.connectors.sql_text import quoted

LEFT_ALONE = "afterdelete_left_alone"
#: A server compares a longer cell by its digest.
LONGEST_GUARD = 200
LOGGED = "A server that logs statements will log these too, with their guards."


@dataclass
class SqlTable:
    #: As a statement names it.
    sql: str
    columns: dict[str, Column] = field(default_factory=dict)
    key: list[str] = field(default_factory=list)
    #: By column, in the product's own words.
    types: dict[str, str] = field(default_factory=dict)


class SqlScript(ABC):
    command: ClassVar[str]
    #: These start the transaction, and make the table of what was left alone.
    opening: Sequence[str]

    def __init__(self) -> None:
        #: By place. Only these can be changed.
        self.tables: dict[str, SqlTable] = {}
        #: Each with its child as a statement names it, since that may lie outside the audit's scope.
        self.references: dict[Reference, str] = {}
        self.cautions: list[str] = []

    @abstractmethod
    def value(self, table: SqlTable, column: str, cell: bytes) -> str: ...

    @abstractmethod
    def same(self, table: SqlTable, column: str, cell: bytes) -> str:
        """A condition that is never NULL: the column reads exactly as this cell. An empty one may be NULL."""

    @abstractmethod
    def purge(self, changes: Sequence[Change], depths: Sequence[Depth]) -> Iterator[str]:
        """The statements after the transaction."""

    def name(self, name: str) -> str:
        return quoted(name)

    def obstacle(self, change: Change) -> str | None:
        """Why the script cannot make this change."""
        if change.action is not Action.PURGE and change.location.place not in self.tables:
            return "This is no ordinary table. Remove the person from what it is made of."
        return None

    def is_for_the_transaction(self, change: Change) -> bool:
        return change.action is not Action.PURGE and change.depth is Depth.LIVE

    def is_key(self, table: SqlTable, column: str, cell: bytes) -> str:
        """As `same`, in a form that an index serves."""
        return f"{self.name(column)} = {self.value(table, column, cell)}"

    def assignments(self, table: SqlTable, new: Mapping[str, bytes | None]) -> list[str]:
        values = {c: "NULL" if cell is None else self.value(table, c, cell) for c, cell in new.items()}
        return [f"{self.name(column)} = {value}" for column, value in values.items()]

    def children(self, reference: Reference, change: Change) -> str:
        """What to select the rows from that may refer to this one."""
        return self.references[reference]

    @property
    def schema(self) -> Schema:
        shapes = {place: Shape(table.columns, tuple(table.key)) for place, table in self.tables.items()}
        return Schema(shapes, list(self.references))

    def script(self, changes: Sequence[Change], depths: Sequence[Depth]) -> Script:
        left_out = [(change, why) for change in changes if (why := self.obstacle(change))]
        own = [change for change in changes if not self.obstacle(change)]
        lines: list[str] = []
        if rows := [change for change in own if self.is_for_the_transaction(change)]:
            lines += self.opening
            for number, change in enumerate(rows, 1):
                lines += ["", f"-- {number}. {change.note}", *self._reported(number, change)]
            lines += [
                "",
                "-- The changes that were not made: the row has changed, or another still refers to it.",
                f"SELECT DISTINCT 'left alone' AS result, number FROM {LEFT_ALONE} ORDER BY number;",
                "COMMIT;",
                f"DROP TABLE {LEFT_ALONE};",
                "",
            ]
        if purge := list(self.purge(own, depths) if own else ()):
            lines += ["-- Clear what the engine keeps of deleted and overwritten data.", *purge, ""]
        return Script(".sql", "--", "\n".join(lines), self.command, self.cautions, left_out)

    def statement(self, table: SqlTable, change: Change, more: Sequence[str] = ()) -> str:
        where = "\n  AND ".join([*self._conditions(table, change.cells), *more])
        if change.action is Action.DELETE:
            return f"DELETE FROM {table.sql}\nWHERE {where};"
        return f"UPDATE {table.sql} SET {', '.join(self.assignments(table, change.new))}\nWHERE {where};"

    def _reported(self, number: int, change: Change) -> Iterator[str]:
        table = self.tables[change.location.place]
        unreferenced = list(self._unreferenced(table, change)) if change.action is Action.DELETE else []
        noting = f"INSERT INTO {LEFT_ALONE} SELECT {number} FROM"
        if not (key := self._key(table, change.cells)):
            where = " AND ".join([*self._conditions(table, change.cells), *unreferenced])
            yield f"{noting} (SELECT 0) one WHERE NOT EXISTS (SELECT 0 FROM {table.sql} WHERE {where});"
        yield self.statement(table, change, unreferenced)
        # Other types may read back in another spelling.
        new = {c: cell or b"" for c, cell in change.new.items() if cell is None or table.columns[c].is_text}
        if key and (change.action is Action.DELETE or new):
            is_undone = f" AND NOT ({' AND '.join(self.same(table, *own) for own in new.items())})"
            found = " AND ".join(self.is_key(table, *own) for own in key.items())
            yield f"{noting} {table.sql} WHERE {found}{is_undone if new else ''};"

    def _key(self, table: SqlTable, cells: Mapping[str, bytes]) -> dict[str, bytes]:
        return {c: cells[c] for c in table.key} if all(map(cells.get, table.key)) else {}

    def _conditions(self, table: SqlTable, cells: Mapping[str, bytes]) -> list[str]:
        key = self._key(table, cells)
        rest = {c: v for c, v in cells.items() if c not in key and not table.columns[c].is_generated}
        return [
            *(self.is_key(table, *own) for own in key.items()),
            *(self.same(table, *o) for o in rest.items()),
        ]

    def _unreferenced(self, table: SqlTable, change: Change) -> Iterator[str]:
        """So nothing cascades, not even into a row that was written since."""
        parent = table.sql.removeprefix("ONLY ")
        for reference in (own for own in self.references if own.parent == change.location.place):
            pairs = zip(reference.targets, reference.columns, strict=True)
            link = " AND ".join(f"{parent}.{self.name(t)} = afterdelete.{self.name(c)}" for t, c in pairs)
            yield f"NOT EXISTS (SELECT 0 FROM {self.children(reference, change)} afterdelete WHERE {link})"


def plain_text(cell: bytes) -> str | None:
    """None unless it is text that every editor, terminal and client passes on as it is."""
    text = cell.decode("utf-8", "surrogateescape")
    return text if text.replace("\n", "").isprintable() else None


def steps_of(changes: Sequence[Change]) -> list[str]:
    """Those of the purges, for what is live first."""
    purges = sorted((c for c in changes if c.action is Action.PURGE), key=lambda c: c.depth is not Depth.LIVE)
    return list(dict.fromkeys(step for change in purges for step in change.location.advice.steps))
