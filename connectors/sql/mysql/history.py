"""MariaDB's system-versioned tables: which rows are history, and how to remove one person's."""

from dataclasses import dataclass, field

from afterdelete.connectors.batches import ROW_KEYS, Advice
from afterdelete.connectors.sql.relations import Relation
from afterdelete.connectors.sql_text import backquoted

_WHAT = "A history row of a system-versioned table, which keeps each row that is deleted or overwritten."
#: From this version on, history rows can be written back.
_INSERTS_HISTORY = (10, 11)
#: A report shortens a longer step.
_LONGEST_STEP = 400
_KEPT = "afterdelete_kept"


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

    def advice(self, relation: Relation, version: tuple[int | str, ...]) -> Advice:
        table, key = backquoted(relation.schema, relation.name), relation.shown_key
        if key and not self.counts_transactions and version[:2] >= _INSERTS_HISTORY:
            steps = self._keeping_others(table, backquoted(relation.schema, _KEPT), backquoted(key.name))
            if max(map(len, steps)) <= _LONGEST_STEP:
                return Advice(
                    _WHAT,
                    "History cannot be deleted by row. So, in one session, set the others' history aside, "
                    "delete all of it, and write theirs back.",
                    steps,
                    "The table is locked throughout, and its insert triggers fire. If the steps stop, "
                    f"the other rows' history is in {_KEPT}.",
                )
        return Advice(
            _WHAT,
            "History cannot be deleted by row. Delete all of it, or add BEFORE SYSTEM_TIME and a time after "
            "the erasure to keep what is newer.",
            (f"DELETE HISTORY FROM {table};",),
            "This deletes everyone's history rows in this table. Live rows stay.",
        )

    def _keeping_others(self, table: str, kept: str, key: str) -> tuple[str, ...]:
        columns = ", ".join(map(backquoted, [*self.stored, self.start, self.end]))
        # The cut-off is set only once the copy is filled, so a client that carries on after an error deletes
        # nothing. TRUE stands for 1, which the mask would hide if it were the person's id.
        return (
            "SET @cut = NULL;",
            f"CREATE TABLE {kept} AS SELECT {columns} FROM {table} WHERE FALSE;",
            f"LOCK TABLES {table} WRITE, {kept} WRITE;",
            f"INSERT INTO {kept} SELECT {columns} FROM {table} FOR SYSTEM_TIME ALL "
            f"WHERE {backquoted(self.end)} <= NOW() + INTERVAL TRUE SECOND AND {key} NOT IN ({ROW_KEYS});",
            "SET @cut = IF(SIGN(ROW_COUNT()) = -TRUE, NULL, NOW() + INTERVAL TRUE SECOND);",
            f"DELETE HISTORY FROM {table} BEFORE SYSTEM_TIME @cut;",
            "SET system_versioning_insert_history = ON;",
            f"INSERT INTO {table} ({columns}) SELECT * FROM {kept};",
            "UNLOCK TABLES;",
            f"DROP TABLE {kept};",
        )
