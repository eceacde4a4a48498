"""MariaDB's system-versioned tables: which rows are history, and how to remove one person's."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from afterdelete.connectors.batches import Advice
from afterdelete.connectors.sql.relations import Relation
from afterdelete.connectors.sql_text import backquoted

_WHAT = "A history row of a system-versioned table, which keeps each row that is deleted or overwritten."
#: From this version on, history rows can be written back.
_INSERTS_HISTORY = (10, 11)
KEPT = "afterdelete_kept"
LOCKED = (
    "History cannot be deleted by row. So a system-versioned table's is copied, edited, deleted and written "
    "back. The table is locked throughout, and its insert triggers fire. If the script stops there, the "
    f"history is in {KEPT}."
)
ALL_OR_NOTHING = (
    "History cannot be deleted by row. Delete all of it, or add BEFORE SYSTEM_TIME and a time after the "
    "erasure to keep what is newer."
)


@dataclass
class Period:
    """The columns that say when a row was current. Unless the table names them, they are not listed."""

    start: str = "row_start"
    end: str = "row_end"
    counts_transactions: bool = False
    stored: list[str] = field(default_factory=list)

    def note(self, column: str, data_type: str, expression: str | None) -> None:
        if expression == "ROW START":
            self.start = column
        elif expression == "ROW END":
            self.end, self.counts_transactions = column, data_type.lower() == "bigint"
        elif not expression:
            self.stored.append(column)

    @property
    def has_ended(self) -> str:
        """A live row ends at the type's last value, which for a timestamp is in 2038 or later."""
        end = backquoted(self.end)
        return f"{end} < ~0" if self.counts_transactions else f"UNIX_TIMESTAMP({end}) < {2**31 - 1}"

    def can_be_written_back(self, version: tuple[int | str, ...]) -> bool:
        return not self.counts_transactions and version[:2] >= _INSERTS_HISTORY

    def advice(self, relation: Relation, version: tuple[int | str, ...]) -> Advice:
        if self.can_be_written_back(version):
            return Advice(_WHAT, "Take the person out of the table's history, and keep everyone else's.")
        step = f"DELETE HISTORY FROM {backquoted(relation.schema, relation.name)};"
        warning = "This deletes everyone's history rows in this table. Live rows stay."
        return Advice(_WHAT, ALL_OR_NOTHING, (step,), warning)

    def edited(self, table: str, kept: str, edits: Sequence[str]) -> list[str]:
        """`edits` are statements about `kept`, the copy of the history."""
        columns = ", ".join(map(backquoted, [*self.stored, self.start, self.end]))
        # The cut-off is set only once the copy is filled, so a client that carries on after an error deletes
        # nothing.
        return [
            "SET @cut = NULL;",
            f"CREATE TABLE {kept} AS SELECT {columns} FROM {table} WHERE FALSE;",
            f"LOCK TABLES {table} WRITE, {kept} WRITE;",
            f"INSERT INTO {kept} SELECT {columns} FROM {table} FOR SYSTEM_TIME ALL "
            f"WHERE {backquoted(self.end)} <= NOW() + INTERVAL 1 SECOND;",
            "SET @cut = IF(ROW_COUNT() < 0, NULL, NOW() + INTERVAL 1 SECOND);",
            *edits,
            f"DELETE HISTORY FROM {table} BEFORE SYSTEM_TIME @cut;",
            "SET system_versioning_insert_history = ON;",
            f"INSERT INTO {table} ({columns}) SELECT * FROM {kept};",
            "UNLOCK TABLES;",
            f"DROP TABLE {kept};",
        ]
