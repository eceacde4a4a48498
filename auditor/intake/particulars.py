"""Reads what a row says about its request: the dates, the regime and the extension."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from afterdelete.auditor.intake.columns import Column
from afterdelete.auditor.intake.dates import Ambiguous, Dates
from afterdelete.auditor.intake.layout import Role
from afterdelete.auditor.intake.selection import yes_or_no
from afterdelete.auditor.intake.table import Lost, Remarks, Table
from afterdelete.auditor.requests import is_blank, regime_of

DATED = (Role.RECEIVED, Role.ERASED)
PARTICULAR = (*DATED, Role.REGIME, Role.EXTENSION)
_NOT_YET = re.compile(r"(?i)pending|open|tb[acd]|not yet|in progress|na|nat")


@dataclass
class Particulars:
    received: date | None = None
    erased: date | None = None
    regime: str = ""
    extension: bool = False

    def add_row(
        self,
        table: Table,
        number: int,
        cells: list[str],
        columns: Sequence[Column],
        dates: Dates,
        remarks: Remarks,
    ) -> None:
        for column in columns:
            cell = cells[column.index]
            try:
                if isinstance(cell, Lost):
                    raise ValueError(cell.cause)
                if not is_blank(cell) and not _NOT_YET.fullmatch(cell.strip()):
                    self._add(column.role, cell, dates)
            except ValueError as error:
                if column.chosen or isinstance(error, Ambiguous):
                    raise table.error(number, column.label, f"{error}.") from None
                # The title may mean something else, and without the value nothing is excused.
                remarks.assume(f"Values in {column.label} that were not understood were taken as empty.")

    def _add(self, role: Role | None, cell: str, dates: Dates) -> None:
        """Of two dates the earlier holds: it gives the nearer deadline, and excuses fewer backups."""
        if role is Role.REGIME:
            regime = regime_of(cell)
            if self.regime not in ("", regime):
                raise Ambiguous("this request has two regimes. Give it one")
            self.regime = regime
        elif role is Role.EXTENSION:
            if (extended := yes_or_no(cell)) is None:
                raise ValueError("write yes or no")
            self.extension |= extended
        elif yes_or_no(cell) is None:  # A column "Erased" may hold ticks.
            day = dates.read(cell)
            if role is Role.RECEIVED:
                self.received = min(day, self.received or day)
            else:
                self.erased = min(day, self.erased or day)
