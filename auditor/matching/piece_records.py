"""Finds the records that each hold one piece of a text, in JSON or as Python prints them, however quoted."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from afterdelete.auditor.matching.assembly import Rejoined
from afterdelete.connectors.patterns import regex

#: How far a record reaches on either side of its piece.
REACH = 2048
#: Inside a JSON string, inside a CSV field, plain, and Python's.
_STRINGS = (
    rb'\\"((?:[^"\\\n]|\\\\\\?[^\n]|\\[^"\n])*+)\\"',
    rb'""((?:[^"\\\n]|\\""|\\[^\n])*+)""(?=[,}\] ])',
    rb'"((?:[^"\\\n]++|\\[^\n])*+)"',
    rb"'((?:[^'\\\n]++|\\[^\n])*+)'",
)
_BRACKET = regex(rb"[][{}()\n]")
_NO_BRACKETS = bytes(set(range(256)) - set(b"[]{}()\n"))
_PAIR = regex(rb"""\b(\w++)[\\"']*+ ?[:=] ?[\\"']*+(?:[\[(]\s*+(?=\d))?([\w.:/-]++)""")
_NO_STREAM = (
    "chunk|event|delta|token|piece|fragment|part|word|segment|row|seq|sequence|span|log|insert|entry|record"
)
#: The names of fields that say whose piece it is.
STREAM_FIELD = (
    rf"(?!(?:{_NO_STREAM})_?id\b)[a-z_]+(?:_id|_uuid|(?-i:Id|ID))|speaker(?:_label|_?tag)?|channel(?:_label)?"
)


class PieceRecord(NamedTuple):
    key: bytes
    piece: Rejoined
    #: The rest of the record, and the records without a piece since the last one with this key.
    head: bytes
    tail: bytes
    skipped: Sequence[bytes]
    #: How many brackets close after the last piece. Fewer do between neighbours than where a list ends.
    closed: int


@cache
def _field(key: bytes) -> re.Pattern[bytes]:
    """It starts with the key, since a pattern that starts with a literal is found far more quickly."""
    return re.compile(rb"""%s(?<!\w%s)[\\"']*+ ?[:=] ?(?:%s)""" % (key, key, b"|".join(_STRINGS)))


def records(data: bytes, start: int, end: int, keys: Sequence[bytes]) -> Iterator[list[PieceRecord]]:
    """For each key, those in `start:end`. No parser, since a window may start anywhere."""
    for key in keys:
        if data.count(key, start, end) > 1:
            pieces = list(map(value_of, _field(key).finditer(data, start, end)))
            if len(pieces) > 1:
                yield _around(data, key, pieces, start, end)


def value_of(found: re.Match[bytes]) -> Rejoined:
    group = found.lastindex or 0
    return Rejoined(found.start(group), found.end(group), found[group])


def _around(data: bytes, key: bytes, pieces: list[Rejoined], start: int, end: int) -> list[PieceRecord]:
    ends = [max(start, pieces[0].start - REACH), *(piece.end for piece in pieces)]
    starts = [*(piece.start for piece in pieces), min(end, pieces[-1].end + REACH)]
    gaps = [data[low:high] for low, high in zip(ends, starts, strict=True)]
    split = {gap: _split(gap) for gap in set(gaps)}  # Within one reply, most are the same.
    return [
        PieceRecord(key, piece, head, tail, skipped, closed)
        for piece, ((_, skipped, head, closed), (tail, *_)) in zip(
            pieces, pairwise(map(split.__getitem__, gaps)), strict=True
        )
    ]


def _split(gap: bytes) -> tuple[bytes, list[bytes], bytes, int]:
    """Records end where the fewest brackets are open: at a line's end, or else at a bracket."""
    cuts, closed = _cuts(gap.translate(None, _NO_BRACKETS))
    ends = [found.end() for found in _BRACKET.finditer(gap)] if cuts else []
    parts = [gap[low:high] for low, high in pairwise([0, *map(ends.__getitem__, cuts), len(gap)])]
    return parts[0][:REACH], list(filter(bytes.strip, parts[1:-1])), parts[-1][-REACH:], closed


def _cuts(brackets: bytes) -> tuple[list[int], int]:
    depth, lowest, lines, closing = 0, 0, list[int](), list[int]()
    for number, sign in enumerate(brackets):
        if sign in b"[{(":
            depth += 1
        elif sign == ord("\n"):
            lines += [number] if depth == lowest else []
        elif (depth := depth - 1) < lowest:
            lowest, lines, closing = depth, [], [number]
        elif depth == lowest:
            closing.append(number)
    return lines or closing, -lowest


def fields_of(record: bytes) -> list[tuple[bytes, bytes]]:
    """The names and values of those whose value is a word, a number or a time."""
    return _PAIR.findall(record)


@lru_cache(maxsize=1024)
def names_a_stream(name: bytes) -> bool:
    return bool(re.fullmatch(STREAM_FIELD, name.decode(), re.IGNORECASE))
