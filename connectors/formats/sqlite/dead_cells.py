"""Finds whole cells in a page's unused bytes. A wrong one could cut an identifier, so each is checked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from afterdelete.connectors.formats.sqlite.cells import (
    INDEX_LEAF,
    TABLE_LEAF,
    PageLayout,
    TreeCell,
    number,
    record_header,
    serials,
    size_of,
)

_SIZE = rb"(?:[\x81-\xff][\x80-\xff]?[\0-\x7f]|[\x06-\x7f])"
_ROWID = rb"(?:[\x81-\xff][\x80-\xff]{0,7})?[\0-\x7f]"
#: After so many false starts in a row, the rest is searched as a scrap.
_MOST_MISSES = 40
_SHORTEST = 8
_LINK = 4
_FRAGMENT = 3


@cache
def _starts(kinds: tuple[int, ...], width: int, room: int) -> re.Pattern[bytes]:
    """A size, perhaps a rowid, and a record's header; or a free block's link and size.

    `room` is the highest first byte that a block's size can have.
    """
    is_known = 0 < width < 40
    least, most = (width + 1, 3 * width + 1) if is_known else (2, 0x1F)
    rowid = b"" if TABLE_LEAF not in kinds else rb"(?:%s)" % _ROWID + b"?" * (INDEX_LEAF in kinds)
    cell = _SIZE + rowid + rb"[\x%02x-\x%02x]" % (least, most)
    block = rb"|(?:\0\0|[\x01-\x1f].)[\0-\x%02x]." % room * bool(width and kinds == (TABLE_LEAF,))
    return re.compile(cell + block, re.DOTALL)


@dataclass(frozen=True)
class Carver:
    layout: PageLayout
    page: bytes
    #: The kinds of cell to look for, and how many values the page's records have, if that is known.
    kinds: tuple[int, ...] = (TABLE_LEAF, INDEX_LEAF)
    width: int = 0

    def cells(self, low: int, high: int) -> Iterator[TreeCell]:
        at, misses, known = low, 0, None
        starts = _starts(self.kinds, self.width, min((high - low) >> 8, 0x1F))
        while at + _SHORTEST <= high and misses < _MOST_MISSES:
            cell, known = known or self._cell(at, high), None
            if cell and cell.end < high:
                known = self._cell(cell.end, high)
            # Cells lie end to end. One that ends anywhere else has lost its tail.
            if cell and (known or self._ends_well(cell.end, high)):
                yield cell
                at, misses = cell.end, 0
            elif found := starts.search(
                self.page, self._past_pointers(at, high) if at == low else at + 1, high
            ):
                at, misses = found.start(), misses + 1
            else:
                return

    def _past_pointers(self, start: int, high: int) -> int:
        """A page that was emptied keeps its list of where the cells were."""
        at = start + start % 2
        tops = self.page[at:high:2]
        at += 2 * (len(tops) - len(tops.lstrip(bytes(range(-(-self.layout.usable // 256))))))
        return max(at - 2 * _SHORTEST, start + 1)  # The first cell may start with such bytes too.

    def _ends_well(self, end: int, high: int) -> bool:
        return end == high or any(self._block_end(end + loose) for loose in range(_FRAGMENT + 1))

    def _block_end(self, at: int) -> int:
        """If a free block's header seems to stand here."""
        link, size = number(self.page, at, 2), number(self.page, at + 2, 2)
        usable = self.layout.usable
        return at + size if _LINK <= size <= usable - at and (not link or at + size <= link < usable) else 0

    def _cell(self, at: int, high: int) -> TreeCell | None:
        for kind in self.kinds:
            cell = self.layout.cell(self.page, at, kind)
            header = cell and cell.end <= high and record_header(cell.local, cell.size)
            if cell and header and cell.size >= _SHORTEST - 2 and self.width in (0, len(header[0])):
                return cell
        is_possible = self.width and self.kinds == (TABLE_LEAF,) and 0 < (end := self._block_end(at)) <= high
        return self._freed(at, end, high) if is_possible else None

    def _freed(self, start: int, block_end: int, high: int) -> TreeCell | None:
        """Freeing a cell overwrites four bytes: its size, its rowid, and perhaps more."""
        # The last reading has also lost the first type, which is NULL in a column that is the rowid.
        readings = [
            (start + _LINK, b""),
            *((start + skip, b"") for skip in range(5, 10)),
            (start + _LINK, b"\0"),
        ]
        for at, lost in readings:
            if not (found := serials(self.page, at, high, self.width - len(lost))):
                continue
            types, body = found
            header_size = 1 + len(lost) + body - at
            if header_size > 0x7F or (at > start + _LINK and self.page[at - 1] != header_size):
                continue
            size = header_size + sum(map(size_of, types))
            local = self.layout.local_size(size, TABLE_LEAF)
            stop = body + local - header_size
            end = stop + 4 * (local < size)
            if body < stop and end <= high and self._fills(end, block_end):
                record = bytes([header_size]) + lost + self.page[at:stop]
                return TreeCell(
                    start, end, None, size, record, number(self.page, stop) if local < size else 0
                )
        return None

    def _fills(self, end: int, block_end: int) -> bool:
        """A block that was joined to the next one still has that one's header in it."""
        return end == block_end or (end < block_end == self._block_end(end))
