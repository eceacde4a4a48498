"""In a worker: searches tables and text for what `forbidden` rules forbid."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from afterdelete.auditor.masking import Masker
from afterdelete.auditor.rules.entries import Forbidden
from afterdelete.auditor.rules.forbidden import forbidden_in
from afterdelete.auditor.rules.observed import Breach, Observed
from afterdelete.auditor.rules.readings import Reading
from afterdelete.auditor.rules.rows import Line, place_of, spot_of
from afterdelete.auditor.windows import windows
from afterdelete.connectors import Location, Table
from afterdelete.connectors.batches import CELL_SEPARATOR
from afterdelete.connectors.formats.frames import Cell, Frame
from afterdelete.connectors.formats.parts import Plain
from afterdelete.connectors.sizes import CHUNK_BYTES

_MARGIN = 4096


def _takes(reading: Reading, column: str) -> bool:
    rule, name = reading.rule, column.lower()
    return not isinstance(rule, Forbidden) or (
        name not in map(str.lower, rule.skip_columns)
        and (not rule.columns or any(f"{own.lower()}.".startswith(f"{name}.") for own in rule.columns))
    )


@dataclass(frozen=True)
class Search:
    observed: Callable[[Reading], Observed]
    masker: Masker
    reveal: bool

    def takes_cell(self, reading: Reading, cell: Cell | None) -> bool:
        return not cell or _takes(reading, cell.location.inner[-1])

    def table(self, table: Table, frame: Frame, readings: Sequence[Reading], label: str) -> None:
        for name, cells in zip(table.names, table.columns, strict=False):
            column = frame.cell.location.inner[-1] if frame.cell else name
            if not (own := [reading for reading in readings if _takes(reading, column)]):
                continue
            spans, found = list(forbidden_in(CELL_SEPARATOR.join(cells), name)), defaultdict(dict)  # type: ignore[var-annotated]
            ends = np.cumsum([len(cell) + len(CELL_SEPARATOR) for cell in cells] if spans else [])
            for start, _, sort in spans:
                row = 0 if frame.cell else int(np.searchsorted(ends, start, "right"))
                found[sort][row] = table.keys[row] if table.keys else None
            self._note(own, found, table.location, frame, label, column)

    def passing(self, plain: Plain, frame: Frame, readings: Sequence[Reading], label: str) -> Iterator[bytes]:
        """Yields the text as it searches it."""
        readings = [reading for reading in readings if self.takes_cell(reading, frame.cell)]
        if not readings:
            yield from plain.chunks
            return
        line, column = 1, frame.cell.location.inner[-1] if frame.cell else ""
        last: dict[str, int] = {}
        for window in windows(plain.chunks, CHUNK_BYTES, _MARGIN):
            own, counted, first_line = window.data[window.low : window.high], window.low, line
            found: dict[str, dict[int, Any]] = defaultdict(dict)
            for start, _, sort in sorted(forbidden_in(window.data)):
                if window.low <= start < window.high:
                    line, counted = line + window.data.count(b"\n", counted, start), start
                    if last.get(sort) != (record := 0 if frame.cell else line):
                        found[sort][record], last[sort] = Line(line), record
            line = first_line + own.count(b"\n")
            self._note(readings, found, plain.location, frame, label, column)
            for reading in () if frame.cell else readings:
                is_unended = window.high == len(window.data) and own[-1:] not in b"\n"
                self.observed(reading).judged += line - first_line + is_unended
            yield own

    def _note(
        self,
        readings: Sequence[Reading],
        found: dict[str, dict[int, Any]],
        location: Location,
        frame: Frame,
        label: str,
        column: str,
    ) -> None:
        """`found` has, by sort, each record's key."""
        for sort, keys in found.items():
            place = place_of(location, label, self.masker) + (
                f" › {self.masker.name(column)}" if column else ""
            )
            own = [frame.cell.key] if frame.cell else keys.values()
            spots = [spot_of(location, key, self.masker, self.reveal) for key in own]
            for reading in readings:
                if sort in getattr(reading.rule, "sorts", ()):
                    self.observed(reading).breach(Breach(place, frame.depth, sort), len(spots), spots)
