"""The hits of one stream, window by window: their lines, their records and their outcomes."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from operator import attrgetter, itemgetter

import numpy as np

from afterdelete.auditor.engine.windows import Window
from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.matching.matcher import Hit, Matcher
from afterdelete.auditor.matching.spelling import How
from afterdelete.auditor.search.column_frames import ColumnFrame, is_by_column
from afterdelete.auditor.search.records import LINE_REACH, Judged, Placed, RecordJudge
from afterdelete.auditor.search.repeats import (
    Compared,
    HitColumns,
    Thinned,
    is_certain,
    likeness_of_line,
    thinned,
    with_likeness_of_csv_lines,
)
from afterdelete.auditor.search.results import SHOWN_KEYS
from afterdelete.auditor.search.split_names import SplitNames
from afterdelete.connectors.batches import Piece
from afterdelete.connectors.fast_path import count_lines
from afterdelete.connectors.formats.records.delimited import Heading, is_in_two_rows
from afterdelete.connectors.formats.records.elements import offsets_of
from afterdelete.connectors.formats.records.extents import Extents
from afterdelete.connectors.formats.records.places import Place
from afterdelete.connectors.formats.records.reader import Span, TextReader
from afterdelete.connectors.formats.records.stretches import FAR, LONGEST_LINE, line_of_json
from afterdelete.connectors.formats.titles import are_titles

#: In these ways of matching, a line break in the data is one in the name.
_AS_TEXT = (How.NORMALISED, How.ACCENTS, How.INVERTED)


class Text:
    def __init__(
        self, judge: RecordJudge, matcher: Matcher, names: Callable[[], SplitNames], piece: Piece | None
    ) -> None:
        self._judge, self._matcher, self._names, self._piece = judge, matcher, names, piece
        #: That in which the own part of the current window starts.
        self.line = piece.line if piece else 1
        self._windows, self._unmeasured = deque[Window](), deque[Window]()
        self._lines_in_last = 0
        self._has_labels = bool(piece and matcher.may_have_labels(piece.head))

    def move_to(self, window: Window) -> None:
        if self._windows:
            self.line += self._lines_in_last
        else:
            head = self._piece.head if self._piece else window.data
            self._reader = TextReader(head, self._judge.knows, (), lambda: self._measured().is_one_table)
            self._is_by_column = is_by_column(head)
        self._lines_in_last = count_lines(window.data, window.low, window.high)  # While it is in the cache.
        self._windows.append(window)
        self._unmeasured.append(window)
        while self._windows[0].offset + len(self._windows[0].data) < window.offset - FAR:
            if self._windows.popleft() is self._unmeasured[0]:
                self._unmeasured.popleft()
        for outdated in ("_context", "_near_context"):
            vars(self).pop(outdated, None)

    @cached_property
    def _near_context(self) -> tuple[bytes, int]:
        window = self._windows[-1]
        return window.data.join(window.around), len(window.around[0])

    @cached_property
    def _context(self) -> tuple[bytes, int]:
        """The window with the text around it, and where the window starts in that."""
        *earlier, window = self._windows
        parts = [
            one.data[: later.offset - one.offset]
            for one, later in zip(earlier, [*earlier, window][1:], strict=True)
        ]
        return b"".join([*parts, window.data, window.following(LONGEST_LINE)]), sum(map(len, parts))

    def places(self, spans: Sequence[Span]) -> list[Place]:
        """For spans of the current window, in order."""
        data = self._windows[-1].data
        lines = (line_of_json(data, start) for start, _ in spans)
        are_alone = not self._reader.heading and all(
            own and 0 < own.start < own.end < len(data) for own in lines
        )
        data, shift = (data, 0) if are_alone or not spans else self._context
        return self._reader.places(data, [(start + shift, end + shift) for start, end in spans])

    def bounds(self, at: int) -> Span:
        # A document's blocks end within reach, which spares joining the megabytes before.
        is_near = self._reader.is_document and not self._reader.heading
        data, shift = self._near_context if is_near else self._context
        start, end = self._reader.bounds(data, at + shift)
        return start - shift, end - shift

    @cached_property
    def _extents(self) -> Extents:
        return Extents(self._reader.heading, self._reader.is_document, self._reader.has_cards)

    def _measured(self) -> Extents:
        """They catch up only when asked, since most windows have no hit and no family name."""
        while self._unmeasured:
            window = self._unmeasured.popleft()
            self._extents.move_to(window.data, window.offset)
        return self._extents

    def extents(self, offsets: Array) -> Array:
        """They are empty far out in the window's margins, where nothing bears on what it answers for."""
        window, extents = self._windows[-1], self._measured().of(offsets)
        is_far = (offsets < window.low - LINE_REACH) | (offsets > window.high + LINE_REACH)
        extents[is_far] = offsets[is_far, None]
        return extents

    def _suspects(self, data: bytes) -> list[Span]:
        if not (self._has_labels and self._names()):
            return []
        pairs = self._names().suspects(data, self.extents)
        extents = self.extents(np.array([span[0] for span, _ in pairs])).tolist() if pairs else []
        each = zip(pairs, extents, strict=True)
        return sorted({pair[0] for pair, own in each if self._may_be_a_name(data, *pair, *own)})

    @cached_property
    def _frame(self) -> ColumnFrame:
        return ColumnFrame(self._names())

    def _in_columns(self, window: Window) -> list[Placed]:
        looks = self._is_by_column and self._has_labels and self._names()
        return list(self._frame.names_in(window)) if looks else []

    def _may_be_a_name(self, data: bytes, span: Span, given: int, low: int, high: int) -> bool:
        """A record that needs no context is tried alone, since the reader may parse hundreds for one."""
        if not (low > 0 and span[1] <= high < len(data)):
            return given in range(*self.bounds(span[0]))
        record = data[low:high].rstrip(b", \r\n") if not self._reader.heading else data[low:high]
        if self._needs_context(record):
            return True
        (place,) = self._reader.places(record, [(span[0] - low, span[1] - low)])
        return any(self._names().among(place.record.fields, place.field))

    def _needs_context(self, record: bytes) -> bool:
        if self._reader.heading:
            return not self._extents.is_one_table
        lead = record.lstrip()[:1]
        return b"<td" in record or (self._reader.is_document and lead not in b"{<")

    def _is_in_two_rows(self, hit: Hit) -> bool:
        """One row's last cell and the next one's first are no name."""
        is_plain = hit.identifier.kind is Kind.NAME and not hit.is_spread and hit.match.how in _AS_TEXT
        return is_plain and is_in_two_rows(self._windows[-1].data, hit.start, hit.end, self._reader.heading)

    def judged(
        self,
        hits: Sequence[Hit],
        counts: Callable[[Hit], bool],
        may_thin: bool = False,
        needs_fields: bool = True,
    ) -> Iterator[Judged]:
        """`counts` decides on the names that are put together here.

        With `may_thin`, lines that are like others need only be counted. `needs_fields` says that it matters
        in which field a hit stands, as it does anyway for the columns of a table.
        """
        hits = [hit for hit in hits if not self._is_in_two_rows(hit)]
        window = self._windows[-1]
        self._has_labels = self._has_labels or self._matcher.may_have_labels(window.data)
        suspects, far_apart = self._suspects(window.data), self._in_columns(window)
        if not far_apart and not any(
            window.low <= at < window.high for at in [*(h.start for h in hits), *(s[0] for s in suspects)]
        ):
            return
        may_thin = may_thin and len(hits) > SHOWN_KEYS and not (suspects or far_apart)
        hits, repeats = thinned(self._with_likeness(hits, needs_fields)) if may_thin else Thinned(hits, {})
        given = set(hits)
        placed = self._judge.placed(hits, suspects, self.places, self._names)
        seen = {(hit.identifier, hit.start) for hit, _ in placed}
        placed += [(hit, place) for hit, place in far_apart if (hit.identifier, hit.start) not in seen]
        placed.sort(key=lambda pair: (pair[0].start, pair[0].end))
        placed = [(hit, place) for hit, place in placed if hit in given or counts(hit)]
        line, counted = self.line, window.low
        for (hit, place), (outcome, bearer) in zip(
            placed, self._judge.judged(placed, LINE_REACH), strict=True
        ):
            if window.low <= hit.start < window.high:
                line, counted = line + window.data.count(b"\n", counted, hit.start), hit.start
                yield Judged(
                    hit,
                    outcome,
                    line,
                    place.columns,
                    bearer,
                    place.record.row.path,
                    place,
                    repeats=repeats.get(line, ()),
                )

    def _with_likeness(self, hits: Sequence[Hit], needs_fields: bool) -> Iterator[Compared]:
        """The lines that have hits. Only those are compared that lie wholly in the window's own part."""
        window, heading = self._windows[-1], self._reader.heading
        is_table = heading and self._has_a_row_to_a_line(heading)
        if not is_table and (heading or needs_fields):
            yield 0, None, hits
            return
        data = window.data
        low, high = (find(b"\n", window.low, window.high) + 1 for find in (data.find, data.rfind))
        first, last = 0, len(data)
        if is_table:  # The rows in the margins bear on no others.
            first, last = data.rfind(b"\n", 0, window.low) + 1, data.find(b"\n", window.high) + 1 or last
        edges = [bisect_left(hits, at, key=attrgetter("start")) for at in (first, low, high, last)]
        before, own, after = (hits[start:end] for start, end in pairwise(edges))
        yield 0, None, before
        if heading and own:
            columns = self._judge.id_columns(heading.titles)
            rows = with_likeness_of_csv_lines(
                data, slice(low, high), heading.separator, HitColumns.of(own), columns
            )
            yield from ((self.line + 1 + row, likeness, found) for row, likeness, found in rows)
        elif own:
            in_doubt = {hit.identifier.request for hit in hits if not is_certain(hit)}
            lines = offsets_of("\n", data).searchsorted([hit.start for hit in own])
            first_line = self.line - count_lines(data, 0, window.low)
            for line, group in groupby(zip(lines.tolist(), own, strict=True), itemgetter(0)):
                found = [hit for _, hit in group]
                yield first_line + line, likeness_of_line(in_doubt, found), found
        yield 0, None, after

    def _has_a_row_to_a_line(self, heading: Heading) -> bool:
        """Of all the window's whole lines."""
        (data, shift), own = self._context, self._windows[-1].data
        start, end = (shift + find(b"\n") + 1 for find in (own.find, own.rfind))
        return self._measured().is_one_table and heading.has_a_row_to_a_line(data, start, end)

    @property
    def titles(self) -> Sequence[str]:
        """Those of its table, if it starts with one."""
        return self._reader.heading.titles if self._reader.heading else ()

    def shown_column(self, judged: Judged) -> str | None:
        """Only a CSV file's first line can be trusted to hold titles, and no one's data."""
        heading = self._reader.heading
        if (
            heading
            and not heading.line
            and heading.separator in ",;\t|"
            and judged.record > 1
            and are_titles([*filter(None, heading.titles)])
        ):
            return next((column for column in judged.columns[:1] if column in heading.titles), None)
        return None
