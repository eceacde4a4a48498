"""Finds the places of hits in one text, or in the rows of a table. Nothing is parsed until there is a hit."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property

from afterdelete.connectors.formats.records import outlines, stretches
from afterdelete.connectors.formats.records.delimited import Heading, first_row, line_start
from afterdelete.connectors.formats.records.elements import offsets_of
from afterdelete.connectors.formats.records.extents import after_empty_rows
from afterdelete.connectors.formats.records.marks import marked
from afterdelete.connectors.formats.records.places import Field, Place, Placer, Record, parsed
from afterdelete.connectors.formats.records.stretches import FAR, REACH, Stretch, line_end
from afterdelete.connectors.formats.records.tree import Knows, Members, Node, key_and_values

HEAD_BYTES = 1 << 13
_MOST_TABLES_TRIED = 20
#: Of a cell without a hit, which can only say whose the row is.
_LONGEST_VALUE = 400

Span = tuple[int, int]


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


class TextReader:
    """`head` is the start of the text. `path` is that of the field which holds it, if one does.

    `is_one_table` spares the search for a second table, if the caller knows that there is none so far.
    """

    def __init__(
        self, head: bytes, knows: Knows, path: tuple[str, ...] = (), is_one_table: Callable[[], bool] = bool
    ) -> None:
        self._is_one_table = is_one_table
        self._head, self._knows, self._path = head[:HEAD_BYTES], knows, path
        #: Of the data at hand: where rows follow an empty one, and the headings that were found there.
        self._data, self._after_empty_rows, self._headings = b"", list[int](), dict[int, Heading | None]()

    @cached_property
    def heading(self) -> Heading | None:
        return Heading.of(_text(self._head), self._knows)

    @cached_property
    def is_document(self) -> bool:
        text = _text(self._head).lstrip("\ufeff")
        is_spread = re.match(r"\s*(?:<[?!\w]|[{\[]\s*\n|(?:\w+ Object|Array)\s*\n\()", text)
        return bool(is_spread) or outlines.is_yaml(text)

    @property
    def has_cards(self) -> bool:
        return stretches.has_cards(self._head)

    def places(self, data: bytes, spans: Sequence[Span], outer: Record | None = None) -> list[Place]:
        """For spans in order. `data` is the text around them: up to `FAR` before, and `REACH` after."""
        starts, places = [start for start, _ in spans], dict[int, Place]()
        for first, (at, end) in enumerate(spans):
            if first in places:
                continue
            stretch, parse, titles = self._stretch(data, at)
            stretch = stretch._replace(end=max(stretch.end, min(end, at + REACH)))
            inside = range(
                bisect_left(starts, stretch.start), max(bisect_left(starts, stretch.end), first + 1)
            )
            text = _text(stretch.lead) + marked(
                data, stretch.start, stretch.end, ((n, spans[n]) for n in inside)
            )
            walk, record = Placer(self._knows), Record(self._path, outer)
            walk.through(parse(text), record, self._path)
            for n in inside:
                walk.places.setdefault(n, Place(record, Field(self._path, "", is_named=False)))
                walk.places[n].titles = titles
            walk.add_surroundings(text)
            # A stretch that ends this soon after its hit was ended by the text, and not by the cut.
            sure = stretch.end - REACH // 8 * (stretch.is_cut and at < stretch.end - REACH // 8)
            places |= {n: walk.places[n] for n in inside if n == first or (n > first and starts[n] < sure)}
        return [places[number] for number in range(len(spans))]

    def bounds(self, data: bytes, at: int) -> Span:
        """Of all that could be in one record with this offset."""
        stretch = self._stretch(data, at)[0]
        return stretch.start, stretch.end

    def _stretch(self, data: bytes, at: int) -> tuple[Stretch, Callable[[str], Node], str]:
        if heading := self._heading_at(data, at):
            start, end = heading.row_at(data, at) or (line_start(data, at), line_end(data, at))
            if key_and_values(heading.titles) and len(heading.titles) <= 5:  # A record has many rows.
                low, high = (min(max(at + n * REACH // 4, 0), len(data)) for n in (-1, 1))
                start, end = (heading.row_at(data, low) or (start,))[0], max(end, line_end(data, high))
                return Stretch(start, end, is_cut=True), heading.all_named, ""
            if len(heading.titles) == 1 or heading.separator.encode() in data[start:end]:

                def row(text: str) -> Node:
                    return heading.named(first_row(text, heading.separator))

                return Stretch(start, end), row, " ".join(heading.titles)
        stretch = stretches.around(data, at, self.is_document, self._head)
        return stretch, lambda text: parsed(text, self._knows), _text(stretch.lead)

    def _heading_at(self, data: bytes, at: int) -> Heading | None:
        if not self.heading or self._is_one_table():
            return self.heading
        if self._data is not data:
            self._data, self._headings = data, {}
            self._after_empty_rows = after_empty_rows(data, offsets_of("\n", data))
        last = bisect_left(self._after_empty_rows, at + 1)
        for start in self._after_empty_rows[max(last - _MOST_TABLES_TRIED, 0) : last][::-1]:
            if start not in self._headings:
                is_quoted, text = (
                    self.heading.open_quote(data, start),
                    _text(data[start : start + HEAD_BYTES]),
                )
                self._headings[start] = None if is_quoted else Heading.of(text, self._knows, 2)
            heading = self._headings[start]
            lines = data.count(b"\n", start, min(at, start + HEAD_BYTES))
            if heading and len(heading.titles) > 1 and at - start < FAR and lines > heading.line:
                return heading
        return self.heading


def places_in_row(
    data: bytes, titles: Sequence[str], cells: Sequence[Span], spans: Sequence[Span], knows: Knows
) -> list[Place]:
    """For spans in order. They and the row's cells are offsets in `data`."""
    members, large, edges = Members(), [], [*enumerate(spans)]
    for title, (start, end) in zip(titles, cells, strict=False):
        own = [(n, span) for n, span in edges if span[0] <= end and start < span[1]]
        if own and end - start > 2 * REACH:
            large.append((title, start, end, [(n, span) for n, span in own if start <= span[0]]))
            own = []
        members.append((title, marked(data, start, end if own else min(end, start + _LONGEST_VALUE), own)))
    walk = Placer(knows)
    row = walk.through_row(members)
    for title, start, end, own in large:
        reader, inside = (
            TextReader(data[start:end], knows, (title,)),
            [(a - start, b - start) for _, (a, b) in own],
        )
        walk.places |= zip((n for n, _ in own), reader.places(data[start:end], inside, row), strict=True)
    return [walk.places.get(n) or Place(row, Field((), "", is_named=False)) for n in range(len(spans))]


def record_of(text: bytes, knows: Knows, path: tuple[str, ...] = ()) -> Record:
    """All of a short text."""
    return Placer(knows).through(parsed(_text(text), knows), Record(path), path)
