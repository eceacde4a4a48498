"""Gathers recovered values into tables, each of which can tell a match from a copy of live data."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from afterdelete.connectors.batches import CHUNK_BYTES, Depth, Location, Salvage, Table
from afterdelete.connectors.sql.postgres.datums import Renderer
from afterdelete.connectors.sql.postgres.live_rows import LiveRows, SoughtValue
from afterdelete.connectors.sql.postgres.tuples import compressed_within
from afterdelete.connectors.sql.relations import Relation

UNKNOWN_COLUMN = "(unknown column)"
_CONTEXT = 24
_SHORTEST_PART = 1024
_TEXT = re.compile(rb"[^\x00-\x08\x0e-\x1f]*")
_ENTRY_HEADER, _LONGEST_SHORT_VALUE = 8, 127
_ROW_OVERHEAD = 64


@dataclass(frozen=True, eq=False)
class Origin:
    """Where values were recovered from, and the live rows that they could be copies of."""

    location: Location
    depth: Depth
    aliases: tuple[str, ...] = ()
    relations: tuple[Relation, ...] = ()
    #: What a value of an unknown column may come from. None is any column.
    columns: frozenset[str] | None = None
    is_index: bool = False
    #: A value of an unknown column may be another database's, or out of scope.
    is_doubtful: bool = False
    #: They may be a dropped table's, so even what live rows have too is reported, but only for review.
    reviews_copies: bool = False


class RecoveredValues:
    def __init__(self, live: LiveRows, renderer: Renderer) -> None:
        self._live, self._renderer, self._size = live, renderer, 0
        self._rows: dict[tuple[Origin, tuple[str, ...]], list[tuple[Sequence[bytes], bytes | None]]]
        self._rows = defaultdict(list)
        self._scraps: dict[tuple[Origin, str], list[bytes]] = defaultdict(list)

    @property
    def is_full(self) -> bool:
        return self._size >= CHUNK_BYTES

    def add_row(
        self, origin: Origin, names: tuple[str, ...], cells: Sequence[bytes], key: bytes | None = None
    ) -> None:
        self._rows[origin, names].append((cells, key))
        self._size += sum(map(len, cells)) + _ROW_OVERHEAD

    def add_scrap(self, origin: Origin, scrap: bytes, column: str = UNKNOWN_COLUMN) -> None:
        if scrap.count(0) < len(scrap):
            self._scraps[origin, column].append(scrap)
            self._size += len(scrap) + _ROW_OVERHEAD

    def tables(self) -> Iterator[Table]:
        """Empties the sieve. Scraps go first, since a match in one may turn out to be in a whole value."""
        for (origin, column), scraps in self._scraps.items():
            aligned = b"".join(scrap + bytes(-len(scrap) % 4) for scrap in scraps)
            scraps += compressed_within(aligned)
            asked = partial(self._scrap_is_live, origin, column, scraps, set())
            doubtful = origin.is_doubtful and column == UNKNOWN_COLUMN
            salvage = Salvage(undecoded=True, may_be_foreign=doubtful, repeats_live=asked)
            yield from _asked(
                origin,
                Table(origin.location, [column], [scraps], None, origin.depth, origin.aliases),
                salvage,
            )
        for (origin, names), rows in self._rows.items():
            columns = list(zip(*(cells for cells, _ in rows), strict=True))
            keys = [key for _, key in rows]
            salvage = Salvage(
                may_be_foreign=origin.is_doubtful and names == (UNKNOWN_COLUMN,),
                cell_repeats_live=partial(self._cell_is_live, origin, names, columns, keys),
            )
            yield from _asked(
                origin, Table(origin.location, names, columns, keys, origin.depth, origin.aliases), salvage
            )
        self._scraps.clear()
        self._rows.clear()
        self._size = 0

    def _is_live(self, origin: Origin, name: str, sought: SoughtValue, key: bytes | None = None) -> bool:
        names = origin.columns if name == UNKNOWN_COLUMN else {name}
        return any(
            self._live.hold(relation, column, sought, key)
            for relation in origin.relations
            for column in relation.columns
            if names is None or column.name in names
        )

    def _cell_is_live(
        self,
        origin: Origin,
        names: Sequence[str],
        columns: Sequence[Sequence[bytes]],
        keys: Sequence[bytes | None],
        row: int,
        name: str,
        matched: bytes,
    ) -> bool:
        # An index may hold a column twice, once in an expression.
        cells = [column[row] for other, column in zip(names, columns, strict=True) if other == name]
        cell, key = next((cell for cell in cells if matched in cell), cells[0]), keys[row]
        if matched and (name != UNKNOWN_COLUMN or origin.is_index):
            if self._is_live(origin, name, SoughtValue(matched), key):
                return True
        elif matched and (places := [found.span() for found in re.finditer(re.escape(matched), cell)]):
            # The same email in another column is no copy of this value, so its surroundings must agree too.
            return all(self._is_live(origin, name, _in_context(cell, *span), key) for span in places)
        # A long one may be a few pages of a large object, or the first chunks of a live value.
        return self._is_live(
            origin, name, SoughtValue(cell, False, False, is_cell=len(cell) < _SHORTEST_PART), key
        )

    def _scrap_is_live(
        self,
        origin: Origin,
        name: str,
        scraps: list[bytes],
        taken: set[tuple[int, int]],
        row: int,
        start: int,
        end: int,
    ) -> bool:
        scrap = scraps[row]
        if origin.is_index and (span := _key_around(scrap, start, end)):
            if (row, span[0]) not in taken:  # It is searched again as a value, with exact boundaries.
                taken.add((row, span[0]))
                self.add_row(origin, (name,), [self._renderer.utf8(scrap[span[0] : span[1]])])
            return True
        text = scrap[start:end]
        as_uuid = text.hex().encode()
        forms = {text, self._renderer.utf8(text)}
        if len(text) == 16:
            forms.add(b"-".join(as_uuid[a:b] for a, b in ((0, 8), (8, 12), (12, 16), (16, 20), (20, 32))))
        # A compressed file is matched by its first bytes alone, which every such file has.
        if not _TEXT.fullmatch(text) and len(text) < 16:
            return self._is_live(origin, name, SoughtValue(scrap[start : start + 8 * _CONTEXT], False, False))
        return any(self._is_live(origin, name, SoughtValue(form)) for form in forms)


def _asked(origin: Origin, table: Table, salvage: Salvage) -> Iterator[Table]:
    yield replace(table, salvage=salvage)
    if origin.reviews_copies:
        of_scrap, of_cell = _negated(salvage.repeats_live), _negated(salvage.cell_repeats_live)
        copies = replace(salvage, may_be_foreign=True, repeats_live=of_scrap, cell_repeats_live=of_cell)
        yield replace(table, salvage=copies)


def _negated(question: Callable[..., bool] | None) -> Callable[..., bool] | None:
    return None if question is None else lambda *about: not question(*about)


def _in_context(cell: bytes, start: int, end: int) -> SoughtValue:
    low, high = max(start - _CONTEXT, 0), min(end + _CONTEXT, len(cell))
    while low < start and cell[low] & 0xC0 == 0x80:
        low += 1
    while end < high < len(cell) and cell[high] & 0xC0 == 0x80:
        high -= 1
    return SoughtValue(cell[low:high], starts=low == 0, ends=high == len(cell))


def _key_around(scrap: bytes, start: int, end: int) -> tuple[int, int] | None:
    """The text key that holds this span, if an index entry's header and the key's own agree on its size."""
    for at in range(start - 1, max(start - _LONGEST_SHORT_VALUE, 1), -1):
        length, flags_and_size = scrap[at] >> 1, int.from_bytes(scrap[at - 2 : at], "little")
        needed = (_ENTRY_HEADER + length + 7) & ~7
        # A dividing key may end with a row's position.
        is_entry = scrap[at] & 1 and flags_and_size & ~0x2000 in (0x4000 | needed, 0x4000 | needed + 8)
        if is_entry and end <= at + length <= len(scrap) and _TEXT.fullmatch(scrap, at + 1, at + length):
            return at + 1, at + length
    return None
