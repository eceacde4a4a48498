"""Rows as PostgreSQL's COPY writes them. They are split into cells only if something asks for those."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from afterdelete.connectors import fast_path
from afterdelete.connectors.batches import CELL_SEPARATOR, Table

#: After so many single cells, a column is worth splitting all rows for.
_FEW = 200
_ENDS_OF_CELLS = fast_path.byte_set(b"\t\n")
_ESCAPE = re.compile(rb"\\(.)", re.DOTALL)
_ESCAPED = dict(
    zip(
        [b"N", b"b", b"f", b"n", b"r", b"t", b"v"],
        [b"", b"\b", b"\f", b"\n", b"\r", b"\t", b"\v"],
        strict=True,
    )
)


def _unescaped(data: bytes) -> bytes:
    return _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), data) if b"\\" in data else data


def ends_of_cells(data: bytes) -> bytes:
    """Its tabs and line breaks alone."""
    return fast_path.lowered_members(data, b"\t\n")


class CopiedRows:
    def __init__(self, data: bytes, rows: int, width: int) -> None:
        self._data, self.rows, self.width = data, rows, width
        self._ends: dict[int, CopiedRows] = {}

    @cached_property
    def cells(self) -> list[bytes]:
        cells = self._data[:-1].replace(b"\n", b"\t").split(b"\t")
        return list(map(_unescaped, cells)) if b"\\" in self._data else cells

    @cached_property
    def _starts(self) -> NDArray[Any]:
        """Of each row, and then the end of the last."""
        return np.append(0, fast_path.offsets_in(self._data, b"\n") + 1)

    def cell(self, row: int, position: int) -> bytes:
        """Without splitting the other rows."""
        line = self._data[self._starts[:-1][row] : self._starts[1:][row] - 1]
        return _unescaped(line.split(b"\t")[position])

    def are_long(self, position: int, size: int) -> bool:
        """Whether the bytes alone show that a column's cells are empty, or longer than this."""
        buffer, ends = np.frombuffer(self._data, np.uint8), fast_path.offsets_in(self._data, b"\t\n")
        starts, ends = np.append(0, ends + 1)[position : -1 : self.width], ends[position :: self.width]
        sizes, most_per_byte = ends - starts, 1 + (b"\\" in self._data)
        is_null = (sizes == 2) & (buffer[starts] == ord("\\")) & (buffer[ends - 1] == ord("N"))
        return bool((is_null | (sizes == 0) | (sizes > most_per_byte * size)).all())

    @property
    def columns(self) -> list[Sequence[bytes]]:
        return [_CopiedColumn(self, position) for position in range(self.width)]

    def filled(self, table: Table) -> Table:
        """The table of its columns, which then need not be split to be searched."""
        vars(table)["joined"] = self._joined()
        return table

    def last(self, rows: int) -> "CopiedRows":
        """A search keeps the end of each batch, and must not split all of it for that."""
        if rows not in self._ends:
            self._ends[rows] = CopiedRows(self._data[self._starts[-1 - rows] :], rows, self.width)
        return self._ends[rows]

    def _joined(self) -> bytes:
        if kernels := fast_path.kernels:
            data = kernels.with_pairs(self._data[:-1], _ENDS_OF_CELLS, CELL_SEPARATOR)
        else:
            data = self._data[:-1].replace(b"\t", CELL_SEPARATOR).replace(b"\n", CELL_SEPARATOR)
        if b"\\" not in data:  # One byte is found many times faster than two.
            return data
        return _unescaped(data if b"\\\\" in data else data.replace(b"\\N", b""))


class _CopiedColumn(Sequence[bytes]):
    def __init__(self, block: CopiedRows, position: int) -> None:
        self.block, self.position, self._asked = block, position, 0

    @cached_property
    def _cells(self) -> list[bytes]:
        return self.block.cells[self.position :: self.block.width]

    def __len__(self) -> int:
        return self.block.rows

    def __getitem__(self, row: Any) -> Any:
        if (
            isinstance(row, slice)
            and (row.stop, row.step) == (None, None)
            and -len(self) < (row.start or 0) < 0
        ):
            return list(_CopiedColumn(self.block.last(-row.start), self.position))
        self._asked += 1
        if isinstance(row, int) and self._asked <= _FEW and "_cells" not in vars(self):
            return self.block.cell(row, self.position)
        return self._cells[row]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._cells)


def are_long(cells: Sequence[bytes], size: int) -> bool:
    """Whether all that are not empty are longer than this."""
    if isinstance(cells, _CopiedColumn) and cells.block.are_long(cells.position, size):
        return True
    return min(map(len, filter(None, cells)), default=size + 1) > size
