"""Reads what a row says about its request: the dates, the regime and the extension."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from afterdelete.auditor.config.request_layout import ColumnRole
from afterdelete.auditor.requests.files.columns import RequestColumn
from afterdelete.auditor.requests.files.dates import Ambiguous, Dates
from afterdelete.auditor.requests.files.left_out_rows import yes_or_no
from afterdelete.auditor.requests.files.table import Lost, Remarks, RequestTable
from afterdelete.auditor.requests.request import is_blank, regime_of

DATED = (ColumnRole.RECEIVED, ColumnRole.ERASED)
PARTICULAR = (*DATED, ColumnRole.REGIME, ColumnRole.EXTENSION)
_NOT_YET = re.compile(r"(?i)pending|open|tb[acd]|not yet|in progress|na|nat")


@dataclass
class Particulars:
    received: date | None = None
    erased: date | None = None
    regime: str = ""
    extension: bool = False

    def add_row(
        self,
        table: RequestTable,
        number: int,
        cells: list[str],
        columns: Sequence[RequestColumn],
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

    def _add(self, role: ColumnRole | None, cell: str, dates: Dates) -> None:
        """Of two dates the earlier holds: it gives the nearer deadline, and excuses fewer backups."""
        if role is ColumnRole.REGIME:
            regime = regime_of(cell)
            if self.regime not in ("", regime):
                raise Ambiguous("this request has two regimes. Give it one")
            self.regime = regime
        elif role is ColumnRole.EXTENSION:
            if (extended := yes_or_no(cell)) is None:
                raise ValueError("write yes or no")
            self.extension |= extended
        elif yes_or_no(cell) is None:  # A column "Erased" may hold ticks.
            day = dates.read(cell)
            if role is ColumnRole.RECEIVED:
                self.received = min(day, self.received or day)
            else:
                self.erased = min(day, self.erased or day)
