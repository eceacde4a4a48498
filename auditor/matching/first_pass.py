"""Asks the extension where a buffer may hold anything, so that the matcher reads only there."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from enum import IntFlag
from functools import reduce
from itertools import accumulate
from operator import or_
from struct import iter_unpack
from typing import NamedTuple

from afterdelete.auditor.matching import armour, escapes, name_labels, skeleton, word_breaks
from afterdelete.auditor.matching.rewritings import REWRITINGS
from afterdelete.auditor.matching.signs import Group, Signs
from afterdelete.auditor.matching.sought import Sought
from afterdelete.connectors import fast_path
from afterdelete.connectors.batches import CELL_SEPARATOR
from afterdelete.connectors.formats import inner_archives


class Step(IntFlag):
    """The parts of the matcher's work. first_pass.h has the same numbers."""

    TEXT = 1
    REWRITINGS = 2
    BYTES = 4
    ARMOUR = 8
    ALL = 15


#: With a mark's steps, it says that they need the whole buffer.
_WHOLE = 16
_STEPS = [step.value for step in Step]
#: A start, an end and steps.
_Mark = tuple[int, int, int]
_HAS_MARK, _MAY_HIDE = 1, 2
#: A mark may end inside an escape. Further out, where an excerpt is cut, it reads otherwise than the buffer.
_SLACK, _MARGIN = 64, 256
#: In the order of first_pass.h.
_SIGNS = Signs(
    [
        Group([sign for own in REWRITINGS for sign in own.signs]),
        Group(name_labels.SIGNS),
        Group(inner_archives.SIGNS, ignores_case=False),
        Group([word_breaks.IS_QUOTED], ignores_case=False),
        Group([word_breaks.MAY_BE_FOLDED], ignores_case=False),
    ]
)


class Sifted(NamedTuple):
    """A step that is not named would find nothing."""

    #: The steps that the whole buffer needs.
    whole: Step
    #: Those that find nothing outside the spans, which are in order.
    partial: Step = Step(0)
    spans: Sequence[tuple[int, int]] = ()
    #: Those of a name's parts. None if nobody has looked.
    has_labels: bool | None = None


class Excerpt:
    """A buffer's spans with their margins, joined, so that one search does for all."""

    def __init__(self, data: bytes, spans: Sequence[tuple[int, int]]) -> None:
        parts = [data[max(start - _MARGIN, 0) : end + _MARGIN] for start, end in spans]
        self.data, self._spans = CELL_SEPARATOR.join(parts), spans
        self._offsets = list(accumulate((len(part) + len(CELL_SEPARATOR) for part in parts[:-1]), initial=0))

    def origin(self, start: int, end: int) -> tuple[int, int] | None:
        """None for what reaches into a margin."""
        part = bisect_right(self._offsets, start) - 1
        low, high = self._spans[part]
        shift = max(low - _MARGIN, 0) - self._offsets[part]
        return (start + shift, end + shift) if low <= start + shift and end + shift <= high else None


def sift(data: bytes, sought: Sought) -> Sifted:
    if not (kernels := fast_path.kernels):
        return Sifted(Step.ALL)
    literals = sought.letters, sought.words, sought.packed, sought.legacy.anchors, sought.legacy.ascii_anchors
    marks, doubts, doubted, has_labels = kernels.first_pass(
        data,
        _SIGNS.automaton(kernels),
        (*(own.table(kernels) for own in literals), inner_archives.table_of_stretches(kernels)),
        (sought.digests.hex_starts.tables, sought.digests.raw_starts.tables),
        (armour.HEX.rule(sought.shortest_number), armour.BASE64.rule(sought.shortest_number)),
        (skeleton.KEPT, armour.WORDY, armour.CONTROLS),
        armour.MARK_BITS,
        skeleton.FOLDS,
        skeleton.learn,
        escapes.entity,
    )
    each = sorted([*iter_unpack("3q", marks), *_containers_among(doubts, doubted)])
    whole = reduce(or_, (steps for _, _, steps in each if steps & _WHOLE), 0)
    for step in _STEPS if each else ():
        spans = _merged(own for own in each if own[2] & step)
        whole |= step * (2 * sum(end - start + 2 * _MARGIN for start, end in spans) > len(data))
    rest = [own for own in each if own[2] & ~whole]
    partial = reduce(or_, (steps for _, _, steps in rest), 0) & ~whole
    return Sifted(Step(whole & ~_WHOLE), Step(partial), _merged(rest), has_labels)


def _merged(marks: Iterable[_Mark]) -> list[tuple[int, int]]:
    spans = list[tuple[int, int]]()
    for start, end, _ in marks:
        if spans and start - spans[-1][1] < 2 * _MARGIN + _SLACK:
            spans[-1] = spans[-1][0], max(spans[-1][1], end + _SLACK)
        else:
            spans.append((start - _SLACK, end + _SLACK))
    return spans


def _containers_among(doubts: bytes, doubted: bytes) -> Iterator[_Mark]:
    rows = list(iter_unpack("4q", doubts))
    for (start, end, looks, size), after in zip(rows, accumulate(row[3] for row in rows), strict=True):
        token = doubted[after - size : after]
        if (looks & _HAS_MARK and armour.is_container(token)) or (
            looks & _MAY_HIDE and armour.may_hide_something(token)
        ):
            yield start, end, Step.ARMOUR.value
