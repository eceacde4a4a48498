"""Spares judging thousands of records that are bound to come out as some before them did."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple, TypeVar

import numpy as np

from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.matching.matcher import Hit
from afterdelete.auditor.search.results import SHOWN_KEYS
from afterdelete.connectors.fast_path import offsets_in

T = TypeVar("T")

#: Their records say whose they are.
_OWNED = (Kind.NAME, Kind.TEXT, Kind.PHONE)

#: A record's number, all that decides how it counts or None if that is not known, and its hits.
Compared = tuple[int, Hashable, Sequence[Hit]]


class Thinned(NamedTuple):
    #: Those that are still to be judged, in order.
    hits: Sequence[Hit]
    #: By record, the later ones that count as it does.
    repeats: Mapping[int, Sequence[int]]


def is_certain(hit: Hit) -> bool:
    """Whether `status.judge` decides on it, and `RecordJudge` on its bearer, whatever its record holds."""
    identifier, match = hit.identifier, hit.match
    return not (identifier.kind in _OWNED or identifier.is_a_word or match.weak or match.doubt)


class Grid(NamedTuple):
    """The rows of a text, with their cells."""

    data: bytes
    #: Where each cell starts, and then where the last one ends.
    starts: Array
    #: The same of the rows, counted in cells.
    firsts: Array

    def cells_at(self, offsets: Array) -> Array:
        """The first or the last cell stands for what lies outside them."""
        return self.starts[1:-1].searchsorted(offsets, "right")

    def rows_of(self, cells: Array) -> Array:
        return self.firsts.searchsorted(cells, "right") - 1


class HitColumns(NamedTuple):
    """Hits in order, for NumPy."""

    each: Sequence[Hit]
    starts: Array
    ends: Array
    #: Hits of one identifier that match in one way have the same number.
    kinds: Array
    #: By that number, one of them.
    examples: Sequence[Hit]

    @classmethod
    def of(cls, hits: Sequence[Hit]) -> "HitColumns":
        identifiers, starts, ends, matches, _ = zip(*hits, strict=True)
        numbers = defaultdict[Hashable, int](count().__next__)
        kinds = list(map(numbers.__getitem__, zip(map(id, identifiers), matches, strict=True)))
        examples = [*dict(zip(kinds, hits, strict=True)).values()]
        return cls(hits, np.array(starts), np.array(ends), np.array(kinds), examples)

    def where(self, holds: Callable[[Hit], bool]) -> Array:
        """It may only ask about a hit's identifier and its match."""
        return np.array(list(map(holds, self.examples)))[self.kinds]


def with_likeness_of_rows(
    grid: Grid, hits: HitColumns, id_columns: set[int], unlike: Iterable[int]
) -> Iterator[Compared]:
    """All that `RecordJudge` asks of a row: its hits, their columns, and the cells that say whose it is.

    The rows in `unlike` are compared with none.
    """
    firsts, lasts = grid.cells_at(hits.starts), grid.cells_at(hits.ends - 1)
    rows, all_rows = grid.rows_of(firsts), np.repeat(np.arange(len(grid.firsts) - 1), np.diff(grid.firsts))
    columns = np.arange(len(all_rows)) - grid.firsts[all_rows]
    width = columns.max() + 1
    sorts = tuple(((hits.kinds * width + columns[firsts]) * width + columns[lasts]).tolist())

    is_telling = np.isin(columns, list(id_columns))
    signs = offsets_in(grid.data, b"@")
    is_telling[grid.cells_at(signs[(grid.starts[0] <= signs) & (signs < grid.starts[-1])])] = True
    for step in range((lasts - firsts).max() + 1):
        is_telling[np.minimum(firsts + step, lasts)] = True
    is_open = np.zeros(len(grid.firsts), bool)
    is_open[rows[~hits.where(is_certain)]] = True
    telling = np.flatnonzero(is_telling & is_open[all_rows])
    texts = _parts(grid.data, grid.starts[telling], grid.starts[telling + 1])
    cells = tuple(zip(columns[telling].tolist(), texts, strict=True))

    own = np.flatnonzero(np.bincount(rows))
    of_hits, of_cells = (
        (each.searchsorted(own), each.searchsorted(own, "right")) for each in (rows, all_rows[telling])
    )
    alike = zip(_parts(sorts, *of_hits), _parts(cells, *of_cells), strict=True)
    likenesses = map(dict.fromkeys(unlike).get, own.tolist(), alike)
    return zip(own.tolist(), likenesses, _parts(hits.each, *of_hits), strict=True)


def _parts(whole: Sequence[T], starts: Array, ends: Array) -> Iterator[Sequence[T]]:
    """With no Python between them."""
    return map(whole.__getitem__, map(slice, starts.tolist(), ends.tolist()))


def with_likeness_of_csv_lines(
    data: bytes, lines: slice, separator: str, hits: HitColumns, id_columns: set[int]
) -> Iterator[Compared]:
    """The hits start in these lines, each of which is a well-formed row. They are counted from 0."""
    marks, quotes, breaks = (
        offsets_in(data[lines], own) + lines.start for own in (separator.encode() + b"\n", b'"', b"\n")
    )
    cells = np.append(lines.start, marks[quotes.searchsorted(marks) % 2 == 0] + 1)
    grid = Grid(data, cells, cells.searchsorted(np.append(lines.start, breaks + 1)))
    # For these, the words in the cells beside it count too.
    is_unlike = hits.where(lambda hit: hit.match.weak or hit.match.is_bare or hit.identifier.is_a_word)
    for each in (marks, quotes):  # It may go on in another cell.
        is_unlike |= each.searchsorted(hits.starts) < each.searchsorted(hits.ends)
    unlike = grid.rows_of(grid.cells_at(hits.starts[is_unlike]))
    return with_likeness_of_rows(grid, hits, id_columns, unlike.tolist())


def likeness_of_line(in_doubt: Container[int], hits: Sequence[Hit]) -> Hashable:
    """In any other text. `in_doubt` are the requests with a hit that one on another line may support."""
    sorts = [(id(hit.identifier), hit.match) for hit in hits if hit.identifier.request not in in_doubt]
    return tuple(sorts) if len(sorts) == len(hits) else None


def thinned(records: Iterable[Compared]) -> Thinned:
    """Of records that are alike, as many are judged as a finding shows."""
    hits, repeats = list[Hit](), dict[int, Sequence[int]]()
    judged, later = defaultdict[Hashable, int](int), dict[Hashable, list[int]]()
    for record, likeness, own in records:
        if (others := later.get(likeness)) is not None:
            others.append(record)
            continue
        hits += own
        judged[likeness] += 1
        if likeness is not None and judged[likeness] == SHOWN_KEYS:
            repeats[record] = later[likeness] = []
    return Thinned(hits, repeats)
