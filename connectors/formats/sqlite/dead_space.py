"""Takes rows and scraps out of a SQLite file's unused bytes, and out of the old pages of its logs."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.sqlite.cells import (
    INDEX_INTERIOR,
    INDEX_LEAF,
    TABLE_LEAF,
    PageHeader,
    TreeCell,
    number,
    record_header,
)
from afterdelete.connectors.formats.sqlite.dead_cells import Carver
from afterdelete.connectors.formats.sqlite.logs import Image, OldPages
from afterdelete.connectors.formats.sqlite.pages import FilePages, Tree

_SEAM = 512
_SHORTEST_SCRAP = 3
_POINTER = re.compile(rb"[^\0](?=\0(?!\0\0\0)...)", re.DOTALL)
_MOST_REMEMBERED = 1_000_000


class DeadRow(NamedTuple):
    #: None if its page is free, or if it does not fit the tree that has the page now.
    tree: Tree | None
    cell: TreeCell
    values: list[Any]


class Scrap(NamedTuple):
    tree: Tree | None
    data: bytes
    #: For the ends of two pages that a value may run across: where they meet. Each is also searched alone.
    seam: int = 0


#: Gives a dead page by its number, with something that tells it from other versions of that page.
Lookup = Callable[[int], tuple[int, bytes] | None]


@dataclass
class DeadSpace:
    pages: FilePages

    def __post_init__(self) -> None:
        self._layout = self.pages.layout
        #: Of the overflow pages that a recovered row has taken, where its data ends.
        self._taken: dict[int, int] = {}
        self._seen: set[int] = set()

    def in_file(self) -> Iterator[DeadRow | Scrap]:
        def lookup(page: int) -> tuple[int, bytes] | None:
            return (page, self.pages.page(page)) if self.pages.is_dead(page) else None

        loose = []
        for page, data in self.pages.each():
            tree, end = self.pages.owner(page), int(self.pages.overflow_ends[page])
            if end:
                yield from self._scraps(None, data[end:], lookup)
            elif not (header := self._layout.header(data, page == 1)):
                loose.append(page)
            elif tree:
                yield from self._between(data, self._unused(data, header), tree, header, lookup)
            else:
                yield from self._old_page(data, header, None, lookup)
        for page in loose:
            yield from self._loose(page, page, self.pages.page(page), lookup)

    def in_log(self, log: OldPages) -> Iterator[DeadRow | Scrap]:
        def lookup(image: Image, page: int) -> tuple[int, bytes] | None:
            found = log.nearest(page, image)
            return (found.offset, log.data(found)) if found else None

        loose = []
        for image in log.images:
            data = log.data(image)
            current = self.pages.page(image.page) if 0 < image.page <= self.pages.count else b""
            if data == current or not self._is_new(hash(data)):
                continue
            if image.page and (header := self._layout.header(data, image.page == 1)):
                tree = self.pages.owner(image.page)
                now = self._layout.header(current, image.page == 1) if tree else None
                live = {current[c.start : c.end] for c in self._layout.cells(current, now)} if now else set()
                yield from self._old_page(data, header, tree, partial(lookup, image), live)
            else:
                loose.append(image)
        for image in loose:
            yield from self._loose(image.offset, image.page, log.data(image), partial(lookup, image))

    def _is_new(self, digest: int) -> bool:
        if len(self._seen) > _MOST_REMEMBERED:
            self._seen.clear()
        return not (digest in self._seen or self._seen.add(digest))  # type: ignore[func-returns-value]

    def _unused(self, data: bytes, header: PageHeader) -> Iterator[tuple[int, int]]:
        yield header.gap, header.content
        at, done = header.first_free, header.content
        while done <= at < self._layout.usable:
            done = at + max(number(data, at + 2, 2), 4)
            yield at, min(done, self._layout.usable)
            at = number(data, at, 2)
        yield self._layout.usable, len(data)

    def _old_page(
        self, data: bytes, header: PageHeader, tree: Tree | None, lookup: Lookup, live: Iterable[bytes] = ()
    ) -> Iterator[DeadRow | Scrap]:
        """A page that is no longer in use, though its header still lists its cells."""
        spans, done = [], 0
        for cell in sorted(self._layout.cells(data, header)):
            is_live = data[cell.start : cell.end] in live
            row = None if is_live or cell.start < done else self._row(cell, tree, lookup)
            if is_live or row:
                spans.append((done, cell.start))
                done = max(done, cell.end)
            if row and self._is_new(hash((row.tree, cell.rowid, cell.digest))):
                yield row
        # Pointers are all control bytes. Anything else there shows that this only looked like a header.
        start = header.gap if spans else 0
        spans = [(max(low, start), high) for low, high in [*spans, (done, len(data))]]
        yield from self._between(data, spans, tree, header, lookup)

    def _between(
        self,
        data: bytes,
        spans: Iterable[tuple[int, int]],
        tree: Tree | None,
        header: PageHeader | None,
        lookup: Lookup,
    ) -> Iterator[DeadRow | Scrap]:
        for low, high in spans:
            rest = data[low:high].lstrip(b"\0")
            if len(rest) < _SHORTEST_SCRAP:
                continue
            low = max(low, high - len(rest) - 3)
            for cell in self._carver(data, tree, header).cells(low, high):
                if row := self._row(cell, tree, lookup):
                    yield from self._scraps(tree, data[low : cell.start], lookup)
                    low = cell.end
                    if self._is_new(hash((row.tree, cell.rowid, cell.digest))) or cell.rowid is None:
                        yield row
            yield from self._scraps(tree, data[low:high], lookup)

    def _carver(self, data: bytes, tree: Tree | None, header: PageHeader | None) -> Carver:
        if not header:
            return Carver(self._layout, data)
        kind = INDEX_LEAF if header.kind in (INDEX_LEAF, INDEX_INTERIOR) else TABLE_LEAF
        if tree:
            return Carver(self._layout, data, (kind,), len(tree.columns))
        first = next(self._layout.cells(data, header), None)
        types = first and record_header(first.local, first.size)
        return Carver(self._layout, data, (kind,), len(types[0]) if types else 0)

    def _row(self, cell: TreeCell, tree: Tree | None, lookup: Lookup) -> DeadRow | None:
        parts, page, left, taken = [cell.local], cell.overflow, cell.size - len(cell.local), {}
        if left and (cell.size > limits.VALUE_BYTES or not record_header(cell.local, cell.size)):
            return None
        while left:
            if not (found := lookup(page)) or found[0] in taken or found[0] in self._taken:
                return None
            taken[found[0]] = end = 4 + min(left, self._layout.usable - 4)
            parts.append(found[1][4:end])
            page, left = number(found[1], 0), left - (end - 4)
        if page or (values := self._layout.values(b"".join(parts))) is None:
            return None
        self._taken |= taken
        return DeadRow(tree if tree and len(tree.columns) == len(values) else None, cell, values)

    def _scraps(self, tree: Tree | None, data: bytes, lookup: Lookup) -> Iterator[Scrap]:
        if len(bare := data.strip(b"\0")) < _SHORTEST_SCRAP:
            return
        yield Scrap(tree, bare if self._layout.encoding == "utf-8" else data)
        for found in _POINTER.finditer(data):  # A cell's last four bytes may lead to the rest of it.
            yield from self._seams(
                data[max(found.end() - _SEAM, 0) : found.end()], [number(data, found.end())], lookup
            )

    def _seams(self, end: bytes, pages: Iterable[int], lookup: Lookup) -> Iterator[Scrap]:
        for found in filter(None, map(lookup, pages)):
            if found[1][0] == 0 and found[0] not in self._taken and found[1][4 : 4 + _SEAM].strip(b"\0"):
                yield Scrap(None, end + found[1][4 : 4 + _SEAM], len(end))

    def _loose(self, key: int, page: int, data: bytes, lookup: Lookup) -> Iterator[DeadRow | Scrap]:
        """An overflow page, or a trunk of the freelist, whose list has overwritten the page's start."""
        if end := self._taken.get(key):
            yield from self._scraps(None, data[end:], lookup)
            return
        is_trunk = page and number(data, 4) < self._layout.usable // 4
        if is_trunk:
            yield from self._between(data, [(0, len(data))], None, None, lookup)
        elif len(data.strip(b"\0")) >= _SHORTEST_SCRAP:
            yield Scrap(None, data)
        following = {number(data, 8), page + 1} if is_trunk else {number(data, 0)}
        if (end_bytes := data[: self._layout.usable][-_SEAM:]).strip(b"\0"):
            yield from self._seams(end_bytes, following, lookup)
