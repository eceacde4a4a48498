"""Joins a text that a table holds as one piece in each row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from afterdelete.auditor.matching import replies, transcripts
from afterdelete.auditor.matching.assembly import Chain, Rejoined
from afterdelete.auditor.matching.piece_records import STREAM_FIELD
from afterdelete.auditor.matching.transcripts import END, START
from afterdelete.connectors.batches import Table
from afterdelete.connectors.formats.copied_rows import are_long
from afterdelete.connectors.patterns import regex

_PIECE = regex(r"(?:\w+_)?(?:delta|chunk|piece|fragment)(?:_text|_content)?|(?:text_)?token(?:_text)?|word")
_TEXT = regex(r"(?:\w+_)?(?:content|text|body|data|payload|value)|part|response|output|log|line|message")
_TABLE = regex(r"stream|chunk|delta|piece|fragment|(?<![a-z])(?:tokens|words|parts)")
_ORDER = regex(
    r"(?:\w+_)?(?:seq|seqno|sequence|idx|index|ordinal|position|pos|offset)(?:_?(?:no|num|number|id))?"
    r"|n|i|ord|(?:chunk|part|piece|token)_?(?:no|num|number|order)"
)
_STREAM = regex(rf"{STREAM_FIELD}|role|stream|run|reply|session|conversation|thread|request", re.IGNORECASE)
_NUMBER = regex(rb"\d{1,18}(?:\.\d+)?")
_SPACED_TOKEN = regex(rb"\x1f(?: [^\x1f]{1,12}|[^\x1f ]{1,4} )\x1f")
#: On average. Where only its name says that a column holds text, longer cells are whole messages.
_LONGEST_TOKEN = 12
#: Of the rows before a batch, so many are joined to it.
_CARRIED = 1000
#: Of a long piece, only this much at either end can be part of a match that runs over into the next.
_EDGE = 512


@dataclass(frozen=True)
class RowsWithTail:
    """A table's batch, after the last rows of those before. A stretch's `start` is its row here."""

    table: Table
    #: The columns of the rows before.
    earlier: Sequence[Sequence[bytes]]

    @classmethod
    def of(cls, table: Table, earlier: "RowsWithTail | None") -> "RowsWithTail":
        if not earlier or (earlier.table.location, earlier.table.names) != (table.location, table.names):
            return cls(table, [()] * len(table.columns))
        return cls(table, earlier.table.columns if len(earlier.table) >= _CARRIED else earlier.columns)

    @cached_property
    def carried(self) -> Sequence[Sequence[bytes]]:
        return [cells[-_CARRIED:] for cells in self.earlier]

    @property
    def names(self) -> Sequence[str]:
        return self.table.names

    @cached_property
    def columns(self) -> list[list[bytes]]:
        return [[*earlier, *cells] for earlier, cells in zip(self.carried, self.table.columns, strict=False)]

    def _numbers(self, pattern: re.Pattern[str]) -> list[float | None] | None:
        for name, column in zip(self.names, self.columns, strict=False):
            if pattern.fullmatch(name.lower()) and any(map(_NUMBER.fullmatch, column)):
                return [float(cell) if _NUMBER.fullmatch(cell) else None for cell in column]
        return None

    def _streams(self, column: int) -> list[list[int]]:
        """The rows that agree in all ids but their own, in the order of their sequence numbers."""
        labels = [c for n, c in zip(self.names, self.columns, strict=False) if _STREAM.fullmatch(n)]
        groups: dict[tuple[bytes, ...], list[int]] = {}
        for row, (cell, *label) in enumerate(zip(self.columns[column], *labels, strict=True)):
            if cell:
                groups.setdefault(tuple(label), []).append(row)
        if not (numbers := self._numbers(_ORDER)):
            return list(groups.values())
        order, streams = [number or 0 for number in numbers], []
        for rows in groups.values():
            if len({order[row] for row in rows}) == len(rows):
                streams.append(sorted(rows, key=order.__getitem__))
                continue
            cuts = [n for n, (a, b) in enumerate(pairwise(rows), 1) if order[b] < order[a]]
            streams += [rows[low:high] for low, high in pairwise([0, *cuts, len(rows)])]
        return streams

    def texts(self, column: int, is_certain: bool) -> Iterator[Chain]:
        cells = self.columns[column]
        streams = [[_piece(row, cells[row]) for row in rows] for rows in self._streams(column)]
        if starts := self._numbers(START):
            ends = self._numbers(END) or [None] * len(cells)
            for pieces in streams:
                yield from transcripts.spoken(
                    transcripts.Word(p, starts[p.start], ends[p.start]) for p in pieces
                )
        elif self.names[column].lower() == "word":
            yield from (Chain(transcripts.spaced(pieces), 2, 2 if is_certain else 3) for pieces in streams)
        else:
            yield from replies.chains_of(streams, 2 if is_certain else 3)

    def records(self, column: int) -> Iterator[Chain]:
        """Cells that are each a record with a piece, as the lines of one file."""
        cells = self.columns[column]
        for rows in self._streams(column):
            if len(rows) > 1:
                yield Chain([Rejoined(row, row, cells[row] + b"\n") for row in rows])


def _piece(row: int, cell: bytes) -> Rejoined:
    text = cell if len(cell) <= 2 * _EDGE else cell[:_EDGE] + b"\n|\n" + cell[-_EDGE:]
    return Rejoined(row, row, text)


def text_columns(rows: RowsWithTail) -> Iterator[tuple[int, bool]]:
    """Those that may hold bare pieces, and whether the names leave no doubt of it."""
    table = rows.table
    names = [name.lower() for name in table.names]
    is_ordered = any(_ORDER.fullmatch(name) or START.fullmatch(name) for name in names)
    has_streams = any(map(_STREAM.fullmatch, table.names))
    is_named = bool(_TABLE.search(" ".join([table.location.place, *table.aliases]).lower()))
    for number, (name, earlier, cells) in enumerate(zip(names, rows.earlier, table.columns, strict=False)):
        if not (_PIECE.fullmatch(name) or _TEXT.fullmatch(name)):
            continue
        says_so = is_named or bool(_PIECE.fullmatch(name))
        if (is_ordered and (says_so or has_streams)) or _look_like_tokens(earlier[-64:], cells):
            yield number, says_so and (has_streams or is_ordered)


def _look_like_tokens(earlier: Sequence[bytes], own: Sequence[bytes]) -> bool:
    """Some short one starts or ends with a space, or they are all short and no numbers."""
    if are_long(earlier, _LONGEST_TOKEN) and are_long(own, _LONGEST_TOKEN):
        return False
    cells = [*earlier, *own]
    text = b"\x1f".join([b"", *cells, b""])
    if len(text) <= _LONGEST_TOKEN * len(cells):
        return bool(text.translate(None, b"\x1f0123456789.-e"))
    return bool(_SPACED_TOKEN.search(text))
