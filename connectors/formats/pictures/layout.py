"""Puts a picture's lines in the order in which a person would read them, whichever way up it is."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from afterdelete.connectors.formats.pictures.recognition import Letter, Line

_NEW_ROW, _NEW_COLUMN = Letter("\n", True), Letter("\t", True)
#: In heights of a line. Boxes that are closer may be one word.
_WORD_GAP = 0.4


class _Placed(NamedTuple):
    down: float
    left: float
    right: float
    line: Line


def in_reading_order(lines: Sequence[Line]) -> Iterator[Letter]:
    for row in _rows(lines):
        yield from row[0].line.letters
        for before, own in pairwise(row):
            is_apart = own.left - before.right > _WORD_GAP * own.line.box.height
            yield _NEW_COLUMN if is_apart else Letter(" ", False)
            first, *rest = own.line.letters
            is_read_twice = own.left < before.right and first.text == before.line.letters[-1].text
            yield from [first._replace(is_sure=False) if is_read_twice else first, *rest]
        yield _NEW_ROW


def _rows(lines: Sequence[Line]) -> list[list[_Placed]]:
    heading = sum((line.box.along for line in lines), np.zeros(2, np.float32))
    across, rise = heading / (np.linalg.norm(heading) or 1)
    placed = []
    for line in lines:
        (x, y), half = line.box.centre, line.box.length / 2
        middle = x * across + y * rise
        placed.append(_Placed(y * across - x * rise, middle - half, middle + half, line))
    rows: list[list[_Placed]] = []
    for own in sorted(placed, key=lambda own: own.down):
        first = rows[-1][0] if rows else None
        if first and own.down - first.down < min(own.line.box.height, first.line.box.height) / 2:
            rows[-1].append(own)
        else:
            rows.append([own])
    return [sorted(row, key=lambda own: own.left) for row in rows]
