"""Where exactly a match stands, unmasked. Only `--reveal` and `remedy` ask for this."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from afterdelete.auditor.engine.windows import Window
from afterdelete.auditor.matching.characters import decode, encode
from afterdelete.auditor.matching.escapes import readings
from afterdelete.auditor.matching.spelling import How
from afterdelete.connectors import Depth, Location
from afterdelete.connectors.formats.records.places import Place
from afterdelete.reports.model import Finding, Status

Cells = tuple[tuple[str, bytes], ...]
_SMALL_FILE = 1 << 16


class Stretch(NamedTuple):
    """The matched bytes within a cell or a line."""

    #: Empty for a line.
    column: str
    text: bytes
    start: int
    end: int

    @property
    def matched(self) -> bytes:
        return self.text[self.start : self.end]

    def fills(self, value: bytes) -> bool:
        """Whether it is all of this field, whose reader may have undone its escapes."""
        return value.strip() in (self.matched.strip(), readings(self.matched)[0].data.strip())


class Mark(NamedTuple):
    location: Location
    key: str | None = None
    line: int | None = None
    depth: Depth = Depth.LIVE
    #: None is that of its finding.
    status: Status | None = None
    #: Of a store's own row, all cells as they were read. In a text, its record's fields.
    cells: Cells = ()
    is_a_row: bool = False
    #: Empty where the match lies inside something that had to be unpacked.
    stretches: tuple[Stretch, ...] = ()
    how: How | None = None
    #: A short number that fails only because an identifier stands beside it.
    is_stray: bool = False
    #: How many layers were unwrapped to get here.
    level: int = 0
    #: All of the text, if it is small.
    document: bytes | None = None

    @property
    def record(self) -> str:
        return f"line {self.line}" if self.line else "" if self.key is None else f"row {self.key}"


def key_text(key: Any) -> str | None:
    return None if key is None else decode(key) if isinstance(key, bytes) else str(key)


def with_status(marks: Iterable[Mark], status: Status) -> set[Mark]:
    return {mark._replace(status=status) for mark in marks}


def status_of(mark: Mark, finding: Finding) -> Status:
    is_dismissed = finding.dismissal and mark.status in (Status.FAIL, Status.REVIEW)
    return finding.status if is_dismissed else mark.status or finding.status


def in_line(window: Window, start: int, end: int) -> tuple[Stretch, ...]:
    """Nothing if the line goes on beyond the window, or the match beyond the line."""
    data = window.data
    first, last = data.rfind(b"\n", 0, start) + 1, data.find(b"\n", start) + 1 or len(data)
    is_cut = (window.offset and not first) or (data[last - 1 : last] != b"\n" and window.following(1))
    return () if is_cut or end > last else (Stretch("", data[first:last], start - first, end - first),)


def document_in(window: Window) -> bytes | None:
    is_whole = not (window.offset or window.low or window.following(1))
    return window.data if is_whole and len(window.data) <= _SMALL_FILE else None


def fields_at(place: Place) -> Cells:
    row = place.record.row
    named = (field for field in row.fields if field.is_named and not field.positions)
    return tuple((".".join(field.path[len(row.path) :]), encode(field.value)) for field in named)
