"""Says for many offsets at once how far their records can reach, where that can be told without a parser."""

import numpy as np

from afterdelete.connectors.formats.records import elements
from afterdelete.connectors.formats.records.delimited import Heading
from afterdelete.connectors.formats.records.elements import are_among, as_one_string, offsets_of
from afterdelete.connectors.formats.records.stretches import LONGEST_LINE, REACH
from afterdelete.connectors.formats.records.tree import key_and_values
from afterdelete.connectors.patterns import regex

#: A row without any value, after which another table may begin.
_EMPTY_ROW = regex(rb"\n[,;\t| ]*\r?\n")


def after_empty_rows(data: bytes, breaks: np.ndarray) -> list[int]:
    """Those that follow one of these line breaks."""
    likely = breaks[are_among(b",;\t| \r\n", np.frombuffer(data, np.uint8).take(breaks + 1, mode="clip"))]
    ends: list[int] = []
    for at in likely.tolist():
        if not (ends and at < ends[-1]) and (row := _EMPTY_ROW.match(data, at)):
            ends.append(row.end())
    return ends


class Extents:
    """Each holds a whole record. Move them over a text's parts in order."""

    def __init__(self, heading: Heading | None, is_document: bool, has_cards: bool = False) -> None:
        self._may_be_a_log = not (heading or is_document or has_cards)
        self._is_document, self._has_elements = is_document, not heading
        is_plain = heading and len(heading.separator.encode()) == 1 and not key_and_values(heading.titles)
        #: Only for as long as the text is one table with a record in each row.
        self._heading = heading if is_plain else None
        self._end, self._may_be_quoted = 0, False

    @property
    def is_one_table(self) -> bool:
        return self._heading is not None

    def move_to(self, data: bytes, offset: int) -> None:
        """A part may overlap the one before."""
        seen, self._end = self._end - offset, offset + len(data)
        self._data, self._breaks = data, offsets_of("\n", data)
        self._elements: np.ndarray | None = None
        if heading := self._heading:
            self._row_ends = self._breaks[~self._may_be_in_quotes(self._breaks, heading.separator)]
            starts = (start for start in after_empty_rows(data, self._breaks) if start > seen)
            if not all(heading.open_quote(data, start) for start in starts):
                self._heading = None

    def _may_be_in_quotes(self, offsets: np.ndarray, separator: str) -> np.ndarray:
        """As in `Heading.open_quote`, the last odd run of quotes before an offset decides."""
        quotes = offsets_of('"', self._data)
        firsts = lasts = quotes
        if (np.diff(quotes) == 1).any():
            firsts, lasts = quotes[np.diff(quotes, prepend=-2) > 1], quotes[np.diff(quotes, append=-2) != 1]
            is_odd = (lasts - firsts) % 2 == 0
            firsts, lasts = firsts[is_odd], lasts[is_odd]
        if not len(firsts):
            return np.full(len(offsets), self._may_be_quoted)
        buffer, edges = np.frombuffer(self._data, np.uint8), (separator + " \r\n").encode()
        may_open = are_among(edges, buffer.take(firsts - 1)) | (firsts == 0)
        may_close = self._data[lasts[0] + 1 : lasts[0] + 2] in edges
        self._may_be_quoted = bool(may_open[-1])
        may_be_quoted: np.ndarray = np.append(may_close, may_open)[np.searchsorted(firsts, offsets)]
        return may_be_quoted

    def of(self, offsets: np.ndarray) -> np.ndarray:
        """A start and an end for each offset in the latest part. Failing that, the part's own."""
        data, buffer = self._data, np.frombuffer(self._data, np.uint8)
        extents = np.repeat([[0, len(data)]], len(offsets), axis=0)
        if self._heading:
            extents = np.where(
                self._are_in_rows(offsets, self._heading)[:, None],
                self._between(self._row_ends, offsets),
                extents,
            )
        else:
            starts, ends = (lines := self._between(self._breaks, offsets)).T
            is_json = (buffer[starts] == ord("{")) & (buffer[ends - 1] == ord("}"))
            is_json &= (starts > 0) & (ends < len(data)) & (ends - starts <= LONGEST_LINE)
            if self._has_elements and not is_json.any():
                self._narrow_to_elements(extents, offsets)
            np.copyto(extents, lines, where=is_json[:, None])
        return extents

    def _are_in_rows(self, offsets: np.ndarray, heading: Heading) -> np.ndarray:
        """A line without a separator may be anything."""
        data, separator = self._data, heading.separator.encode()
        is_row: np.ndarray = (np.frombuffer(data, np.uint8).take(offsets - 1) == ord(separator)) & (
            offsets > 0
        )
        lines = self._between(self._breaks, offsets[~is_row])
        is_row[~is_row] = np.strings.find(as_one_string(data), np.bytes_(separator), *lines.T) >= 0
        return is_row

    def _found_elements(self) -> np.ndarray:
        data, breaks = self._data, self._breaks
        if len(breaks) * REACH < len(data):
            finders = (elements.in_column, elements.in_json, elements.in_markup)
            return next((found for find in finders if len(found := find(data))), elements.NONE)
        if self._is_document:
            return elements.indented(data, breaks)
        lines = elements.in_log(data, breaks) if self._may_be_a_log else elements.NONE
        return lines if 2 * len(lines) > len(breaks) else elements.in_json(data)

    def _narrow_to_elements(self, extents: np.ndarray, offsets: np.ndarray) -> None:
        if self._elements is None:
            self._elements = self._found_elements()
        if len(self._elements):
            spans = self._elements.take(self._elements[:, 0].searchsorted(offsets, "right") - 1, axis=0)
            is_inside = (spans[:, 0] <= offsets) & (offsets < spans[:, 1])
            np.copyto(extents, spans, where=is_inside[:, None])

    def _between(self, breaks: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        edges, after = np.concatenate([[-1], breaks, [len(self._data)]]), breaks.searchsorted(offsets)
        return np.column_stack([edges[after] + 1, edges[after + 1]])
