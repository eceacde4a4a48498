"""Spares judging thousands of records that are bound to come out as some before them did."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.matching.matcher import Hit
from afterdelete.auditor.search.results import SHOWN_KEYS
from afterdelete.connectors.formats.records.delimited import Heading

#: Their records say whose they are.
_OWNED = (Kind.NAME, Kind.TEXT, Kind.PHONE)
#: A number is found in bytes several times as fast as one byte is.
_AT_SIGN = ord("@")


class Thinned(NamedTuple):
    #: Those that are still to be judged, in order.
    hits: Sequence[Hit]
    #: By record, the later ones that count as it does.
    repeats: Mapping[int, Sequence[int]]


def is_certain(hit: Hit) -> bool:
    """Whether `status.judge` decides on it, and `RecordJudge` on its bearer, whatever its record holds."""
    identifier, match = hit.identifier, hit.match
    return not (identifier.kind in _OWNED or identifier.is_a_word or match.weak or match.doubt)


def likeness_of_row(
    hits: Sequence[tuple[Hit, int, int]], cells: Callable[[], Sequence[bytes]], id_columns: set[int]
) -> Hashable:
    """All that `RecordJudge` asks of a row: its hits, their cells, and the cells that say whose it is.

    Each hit comes with the columns in which it starts and ends.
    """
    sorts, is_open = list[object](), False
    for hit, first, last in hits:
        sorts += id(hit.identifier), hit.match, first, last
        is_open = is_open or not is_certain(hit)
    if not is_open:
        return tuple(sorts)
    telling = id_columns.union(*[range(first, last + 1) for _, first, last in hits])
    return tuple(sorts), *[
        cell if n in telling or _AT_SIGN in cell else None for n, cell in enumerate(cells())
    ]


def likeness_of_csv_line(
    heading: Heading, id_columns: set[int], line: bytes, start: int, hits: Sequence[Hit]
) -> Hashable:
    """Of one that is a well-formed row. `start` is its offset in the text that the hits are of."""
    placed = []
    for hit in hits:
        column = heading.column_of(line, hit.start - start, hit.end - start)
        # For these, the words in the cells beside it count too.
        if column is None or hit.match.weak or hit.match.is_bare or hit.identifier.is_a_word:
            return None
        placed.append((hit, column, column))
    return likeness_of_row(placed, partial(heading.cells_of, line), id_columns)


def likeness_of_line(in_doubt: Container[int], line: bytes, start: int, hits: Sequence[Hit]) -> Hashable:
    """In any other text. `in_doubt` are the requests with a hit that one on another line may support."""
    sorts = [(id(hit.identifier), hit.match) for hit in hits if hit.identifier.request not in in_doubt]
    return tuple(sorts) if len(sorts) == len(hits) else None


def thinned(records: Iterable[tuple[int, Hashable, Sequence[Hit]]]) -> Thinned:
    """Each record comes with all that decides how it counts, or None if that is not known, and its hits.

    Of those that are alike, as many are judged as a finding shows.
    """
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
