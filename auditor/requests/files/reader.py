"""Reads a requests file: its format, then its columns, then its rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.base.user_files import read_bytes
from afterdelete.auditor.config.request_layout import IDENTIFYING, ColumnRole, RequestLayout, key_of
from afterdelete.auditor.requests.files.cells import check_long_numbers
from afterdelete.auditor.requests.files.columns import RequestColumn, columns_of
from afterdelete.auditor.requests.files.dates import Ambiguous, Dates
from afterdelete.auditor.requests.files.delimited import read_delimited, sniff
from afterdelete.auditor.requests.files.documents import is_document, read_document, with_dicts_unpacked
from afterdelete.auditor.requests.files.ignored_columns import check_columns
from afterdelete.auditor.requests.files.left_out_rows import erasures, yes_or_no
from afterdelete.auditor.requests.files.spellings import Spellings
from afterdelete.auditor.requests.files.table import Altered, Lost, Remarks, RequestTable, Row
from afterdelete.auditor.requests.files.text import MENDING, DecodedFile, decode
from afterdelete.auditor.requests.request import Request, is_blank, regime_of
from afterdelete.connectors.patterns import regex

#: A request, after the number of its first row and the words by which an error points there.
Placed = tuple[int, str, Request]
DATED = (ColumnRole.RECEIVED, ColumnRole.ERASED)
PARTICULAR = (*DATED, ColumnRole.REGIME, ColumnRole.EXTENSION)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NOT_YET = regex(r"(?i)pending|open|tb[acd]|not yet|in progress|na|nat")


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


@dataclass
class _RequestDraft:
    row: int
    where: str
    request_id: str
    values: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list), repr=False)
    particulars: Particulars = field(default_factory=Particulars)

    def placed(self) -> Placed:
        fields: dict[str, Any] = self.values | vars(self.particulars)
        return self.row, self.where, Request(request_id=self.request_id, **fields)


def read_requests(path: Path, layout: RequestLayout, remarks: Remarks) -> list[Placed]:
    tables, decoded = _tables(str(path), read_bytes(path), layout, remarks)
    spellings = Spellings(decoded)
    drafts: dict[str | tuple[str, int], _RequestDraft] = {}
    for table in (with_dicts_unpacked(table) for table in tables if table.rows):
        columns = columns_of(table, layout)
        kept = erasures(table, list(_without_headers(table, columns)), columns, remarks)
        check_columns(table, columns, kept, layout, remarks)
        naming, identifying, particular = (
            [column for column in columns if column.role in roles]
            for roles in ([ColumnRole.REQUEST_ID], IDENTIFYING, PARTICULAR)
        )
        for column in identifying:
            if column.role in (ColumnRole.ID, ColumnRole.IDENTIFIER, ColumnRole.USERNAME):
                check_long_numbers(table, column, [(number, cells[column.index]) for number, cells in kept])
        written = (cells[c.index] for c in particular if c.role in DATED for _, cells in table.rows)
        dates = Dates(written, layout.date_order, remarks)
        for number, cells in kept:
            request_id = _request_id(table, number, cells, naming)
            if (key := request_id or (table.unit, number)) not in drafts:
                drafts[key] = _RequestDraft(number, f"{table.file}, {table.place(number)}", request_id)
            for name, value in spellings.identifiers_in(table, number, cells, identifying):
                drafts[key].values[name].append(value)
                if name == "text" and ";" in value:
                    remarks.assume(
                        "A `text` with a semicolon was searched for as one phrase. Give each fact a row."
                    )
            drafts[key].particulars.add_row(table, number, cells, particular, dates, remarks)
    if not drafts:
        raise _nothing_to_audit(path, remarks)
    spellings.tell(remarks)
    return [draft.placed() for draft in drafts.values()]


def _tables(
    file: str, data: bytes, layout: RequestLayout, remarks: Remarks
) -> tuple[list[RequestTable], DecodedFile]:
    if data.startswith(_WORKBOOKS):
        from afterdelete.auditor.requests.files.workbook import read_workbook

        return read_workbook(file, data, layout, remarks), DecodedFile("", "utf-8", (MENDING,))

    def known_titles(text: str) -> int:
        found = sniff(text, layout)
        return found[0].known if found else 0

    decoded = decode(file, data, layout.encoding, known_titles)
    if is_document(decoded.text):
        return [read_document(file, decoded.text, layout, remarks)], decoded
    return [read_delimited(file, decoded.text, layout)], decoded


def _without_headers(table: RequestTable, columns: Sequence[RequestColumn]) -> Iterator[Row]:
    telling = [
        c.index for c in columns if c.role in {*IDENTIFYING, ColumnRole.REQUEST_ID} and table.titles[c.index]
    ]
    titles = {key_of(title) for title in table.titles} - {""} if table.header_row and telling else set()
    for number, cells in table.rows:
        if titles and all(key_of(cells[index]) in titles for index in telling):
            if all(key_of(cells[index]) == key_of(table.titles[index]) for index in telling):
                continue  # The header again, from two exports pasted together.
            if titles <= set(map(key_of, cells)):
                raise table.error(number, "", "this is a second header in another order. Align the columns.")
        yield number, cells


def _request_id(table: RequestTable, number: int, cells: list[str], columns: Sequence[RequestColumn]) -> str:
    for column in columns:
        # Rounding could give two people the same id.
        if isinstance(cell := cells[column.index], Altered):
            raise table.error(number, column.label, f"{cell.cause}.")
        if not is_blank(cell):
            return cell.strip()
    return ""


def _nothing_to_audit(path: Path, remarks: Remarks) -> InputError:
    if not remarks.left_out:
        return InputError(f"{path}: there is no request under the header. Add one row for each person.")
    counts = Counter(entry.reason for entry in remarks.left_out)
    reasons = ", ".join(f"{reason}: {count}" for reason, count in counts.items())
    return InputError(
        f"{path}: everything in it was left out ({reasons}), so there is nothing to audit. Add an erasure "
        'request, or map the deciding column to "ignore" in the config\'s [requests.columns].'
    )
