"""Tells a stale copy of a live cell from what was deleted. Moving cells between pages leaves many."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from afterdelete.connectors.formats.sqlite.cells import TreeCell
from afterdelete.connectors.formats.sqlite.pages import FilePages, Tree

_MOST_TWINS = 2000
_MOST_NEEDLES = 1000
_LONGEST_NEEDLE = 64
#: Freeing a cell overwrites so many of its first bytes.
_OVERWRITTEN = 4


class _Twin(NamedTuple):
    """A live cell, or a piece of one, with a needle at `at`."""

    tree: Tree
    data: bytes
    at: int


class LiveCells:
    """Reads nothing until it is asked, which is for a match only."""

    def __init__(self, pages: FilePages) -> None:
        self._pages = pages
        self._digests: dict[Tree, tuple[np.ndarray, np.ndarray]] = {}
        self._twins: dict[bytes, list[_Twin]] = {}

    def hold(self, cell: TreeCell, width: int, tree: Tree | None) -> bool:
        """Whether this tree, or without one any tree, has the same record under the same rowid."""
        for own in [tree] if tree else [t for t in self._pages.trees if len(t.columns) >= width]:
            digests, rowids = self._digests_of(own)
            same = slice(*(np.searchsorted(digests, cell.digest, side) for side in ("left", "right")))
            if len(rowids[same]) and (cell.rowid is None or cell.rowid in rowids[same]):
                return True
        return False

    def explain(self, scrap: bytes, start: int, end: int, tree: Tree | None) -> bool:
        """Whether the bytes around this span are those of a live cell."""
        for twin in self._twins_of(scrap[start : min(end, start + _LONGEST_NEEDLE)]):
            before = min(start, max(twin.at - _OVERWRITTEN, 0))
            after = min(len(scrap) - start, len(twin.data) - twin.at)
            left = scrap[start - before : start] == twin.data[twin.at - before : twin.at]
            right = scrap[start : start + after] == twin.data[twin.at : twin.at + after]
            # In its own tree it is no other table's row, so one end may have been overwritten.
            if (left and right) or (twin.tree == tree and (left or right)):
                return True
        return False

    def _digests_of(self, tree: Tree) -> tuple[np.ndarray, np.ndarray]:
        if tree not in self._digests:
            cells = (c for page in self._pages.of_tree(tree) for c in self._pages.layout.cells(*page))
            pairs = np.fromiter(((c.digest, c.rowid or 0) for c in cells), np.dtype((np.int64, 2)))
            order = np.argsort(pairs[:, 0])
            self._digests[tree] = pairs[order, 0], pairs[order, 1]
        return self._digests[tree]

    def _twins_of(self, needle: bytes) -> list[_Twin]:
        if needle not in self._twins:
            if len(self._twins) >= _MOST_NEEDLES:
                self._twins.clear()
            self._twins[needle] = list(islice(self._search(needle), _MOST_TWINS))
        return self._twins[needle]

    def _search(self, needle: bytes) -> Iterator[_Twin]:
        pages, size = self._pages, self._pages.layout.page_size
        for first, block in pages.blocks():
            at = -1
            while (at := block.find(needle, at + 1)) >= 0:
                page, offset = first + at // size, at % size
                if tree := pages.owner(page):
                    data = block[at - offset : at - offset + size]
                    spans = (span for span in self._spans(page, data) if span[0] <= offset < span[1])
                    yield from (_Twin(tree, data[low:high], offset - low) for low, high in spans)

    def _spans(self, page: int, data: bytes) -> Iterator[tuple[int, int]]:
        if end := int(self._pages.overflow_ends[page]):
            yield 0, end
        elif header := self._pages.layout.header(data, page == 1):
            yield from ((cell.start, cell.end) for cell in self._pages.layout.cells(data, header))
