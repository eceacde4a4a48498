"""What every format is read into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from afterdelete.auditor.base.errors import InputError
from afterdelete.connectors.patterns import regex

#: The number that a spreadsheet shows, and the cells.
Row = tuple[int, list[str]]

EMAIL_SHAPE = regex(r"[^\s<>,;|@]{1,200}@[^\s<>,;|@]+\.\w[\w-]+")


class Altered(str):
    """A cell that a spreadsheet changed. That matters only if its column identifies someone."""

    cause: str

    def __new__(cls, text: str, cause: str) -> "Altered":
        cell = super().__new__(cls, text)
        cell.cause = cause
        return cell


class Lost(Altered):
    """A cell whose value is gone, which matters in any column that is read."""


class Formatted(str):
    """A number as its cell shows it, with the zeros or letters that the format adds."""

    stored: str = ""


class LeftOutRow(NamedTuple):
    """A request that is not audited. Neither field holds a cell's text."""

    #: "row 7", or a registered request's id.
    where: str
    reason: str


@dataclass
class Remarks:
    """What the report must tell about the reading of a file."""

    ignored_columns: list[str] = field(default_factory=list)
    left_out: list[LeftOutRow] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)

    def assume(self, sentence: str) -> None:
        if sentence not in self.assumptions:
            self.assumptions.append(sentence)


@dataclass(frozen=True)
class RequestTable:
    file: str
    titles: list[str] = field(repr=False)
    #: Those that hold something, each as wide as the titles.
    rows: list[Row] = field(repr=False)
    #: JSON and TOML have none.
    header_row: int | None = None
    above: Sequence[Row] = field(default=(), repr=False)
    #: What stands before a row's number: "row", "sheet 2, row" or "entry".
    unit: str = "row"

    def place(self, number: int) -> str:
        return f"{self.unit} {number}"

    def error(self, number: int | None, column: str, problem: object) -> InputError:
        parts = [self.file, self.place(number) if number else "", column]
        return InputError(f"{', '.join(filter(None, parts))}: {problem}")


def filled(cells: Iterable[str]) -> bool:
    return any(cell.strip() or isinstance(cell, Lost) for cell in cells)


def is_email(cell: str) -> bool:
    return "@" in cell and bool(EMAIL_SHAPE.fullmatch(cell.strip()))


def under_header(file: str, grid: list[list[str]], header: int, unit: str = "row") -> RequestTable:
    """`header` is the index of the header in a rectangular grid."""
    rows = [(number, cells) for number, cells in enumerate(grid, 1) if filled(cells)]
    return RequestTable(
        file,
        [title.strip() for title in grid[header]],
        [row for row in rows if row[0] > header + 1],
        header + 1,
        [row for row in rows if row[0] <= header],
        unit,
    )
