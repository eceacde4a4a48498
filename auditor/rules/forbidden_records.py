"""In a worker: searches tables and text for what `forbidden` rules forbid."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from afterdelete.auditor.engine.windows import windows
from afterdelete.auditor.rules.forbidden import forbidden_in
from afterdelete.auditor.rules.kinds import Forbidden
from afterdelete.auditor.rules.notebook import Notebook
from afterdelete.auditor.rules.observations import Breach
from afterdelete.auditor.rules.readings import Reading
from afterdelete.auditor.rules.rows import Line, in_column, place_of, spot_of
from afterdelete.connectors import Location, Table
from afterdelete.connectors.batches import CELL_SEPARATOR, CHUNK_BYTES
from afterdelete.connectors.formats.frames import Cell, Frame
from afterdelete.connectors.formats.parts import Plain

_MARGIN = 4096

#: By sort and by record, the record's key.
_Found = dict[str, dict[int, Any]]


def _takes(reading: Reading, column: str) -> bool:
    rule, name = reading.rule, column.lower()
    return not isinstance(rule, Forbidden) or (
        name not in map(str.lower, rule.skip_columns)
        and (not rule.columns or any(f"{own.lower()}.".startswith(f"{name}.") for own in rule.columns))
    )


def of_cell(readings: Sequence[Reading], cell: Cell) -> list[Reading]:
    return [reading for reading in readings if _takes(reading, cell.location.inner[-1])]


def table(book: Notebook, table: Table, frame: Frame, readings: Sequence[Reading], label: str) -> None:
    for name, cells in zip(table.names, table.columns, strict=False):
        column = frame.cell.location.inner[-1] if frame.cell else name
        if not (own := [reading for reading in readings if not column or _takes(reading, column)]):
            continue
        spans = list(forbidden_in(CELL_SEPARATOR.join(cells), name))
        ends = np.cumsum([len(cell) + len(CELL_SEPARATOR) for cell in cells] if spans else [])
        found: _Found = defaultdict(dict)
        for start, _, sort in spans:
            row = 0 if frame.cell else int(np.searchsorted(ends, start, "right"))
            found[sort][row] = table.keys[row] if table.keys else None
        # What looks like a text file's header may be its first record.
        is_text = isinstance(table.keys and table.keys[0], Line)
        _note(book, own, found, table.location, frame, label, "" if is_text else column)


def text(book: Notebook, plain: Plain, frame: Frame, readings: Sequence[Reading], label: str) -> None:
    """It reads the text to its end, even for no rule."""
    if not readings:
        for _ in plain.chunks:
            pass
        return
    line, column = 1, frame.cell.location.inner[-1] if frame.cell else ""
    last: dict[str, int] = {}
    for window in windows(plain.chunks, CHUNK_BYTES, _MARGIN):
        own, counted, first_line = window.data[window.low : window.high], window.low, line
        found: _Found = defaultdict(dict)
        for start, _, sort in sorted(forbidden_in(window.data)):
            if window.low <= start < window.high:
                line, counted = line + window.data.count(b"\n", counted, start), start
                if last.get(sort) != (record := 0 if frame.cell else line):
                    found[sort][record], last[sort] = Line(line), record
        line = first_line + own.count(b"\n")
        _note(book, readings, found, plain.location, frame, label, column)
        is_unended = window.high == len(window.data) and own[-1:] not in b"\n"
        for reading in () if frame.cell else readings:
            book.of(reading).judged += line - first_line + is_unended


def _note(
    book: Notebook,
    readings: Sequence[Reading],
    found: _Found,
    location: Location,
    frame: Frame,
    label: str,
    column: str,
) -> None:
    for sort, keys in found.items():
        place = in_column(place_of(location, label, book.masker), column, book.masker)
        own = [frame.cell.key] if frame.cell else keys.values()
        spots = [spot_of(location, key, book.masker, book.reveal) for key in own]
        for reading in readings:
            if isinstance(reading.rule, Forbidden) and sort in reading.rule.sorts:
                book.of(reading).breach(Breach(place, frame.depth, sort), len(spots), spots)
