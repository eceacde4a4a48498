"""Finds a name whose given and family parts stand in labelled fields of one record."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from afterdelete.auditor.matching.characters import fold, is_unspaced
from afterdelete.auditor.matching.confirmation import Match
from afterdelete.auditor.matching.edits import Array, Rewritten, padded
from afterdelete.auditor.matching.forms import Form, forms_of
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.literals import LONGEST_ANCHOR, Literals
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.matching.runs import alphanumerics, between
from afterdelete.auditor.matching.skeleton import ABSENT, Skeleton, letters_of
from afterdelete.auditor.matching.spelling import Doubt, How, compare
from afterdelete.auditor.search.labels import NamePart, name_part
from afterdelete.connectors.formats.records.places import Field
from afterdelete.connectors.formats.records.reader import Span

_LONGEST_PART = 100
_MOST_IN_A_GROUP = 6
_SHORTEST_IN_LETTERS = 6
#: The parts are at most so many letters apart.
_REACH = 1 << 13

#: A subject's name, how it matched, and the fields that hold its parts.
Assembled = tuple[Identifier, Match, Sequence[Field]]


class _View(NamedTuple):
    """The words or the letters of one reading of a buffer."""

    reading: Rewritten
    skeleton: Skeleton
    is_word: bool

    @property
    def text(self) -> bytes:
        return self.skeleton.words if self.is_word else self.skeleton.letters

    @property
    def growth(self) -> int:
        """How many times longer a stretch can be here. A Korean syllable comes apart into three letters."""
        return 3 if any((step.widths > step.lengths).any() for step in self.skeleton.bare.steps) else 1

    def spans(self, found: Array) -> Array:
        """In the buffer, for rows that begin with a start and an end."""
        to_text = self.skeleton.spans_of_words if self.is_word else self.skeleton.spans_of_letters
        return np.column_stack(self.reading.origin(*to_text(found[:, 0], found[:, 1])))


class SplitNames:
    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        #: By their letters. A form is doubtful if it lacks the middle name.
        self._forms: dict[bytes, list[tuple[Identifier, Form, bool]]] = defaultdict(list)
        #: By a family name, the given names that subjects have with it, as they stand in its view.
        self._partners: dict[bytes, set[bytes]] = defaultdict(set)
        for identifier in matcher.identifiers:
            if identifier.kind is Kind.NAME and (identifier.shared or not _is_one_word(identifier.value)):
                for form in forms_of(identifier, None):
                    self._add(identifier, form)
        self._ends = {end.strip() for family, givens in self._partners.items() for end in (family, *givens)}
        self._words, self._letters = (
            Literals(
                (
                    (end, len(end), givens)
                    for end, givens in self._partners.items()
                    if _is_word(end) is is_word
                ),
                ABSENT,
            )
            for is_word in (True, False)
        )

    def __bool__(self) -> bool:
        return bool(self._forms)

    def _add(self, identifier: Identifier, form: Form) -> None:
        words = form.core.split()
        if "," in form.core and not form.inverted:
            return
        self._forms[form.letters].append((identifier, form, False))
        if form.inverted:
            return
        if len(words) > 2:
            short = Form(Kind.NAME, f"{words[0]} {words[-1]}")
            self._forms[short.letters].append((identifier, short, True))
        given, family = map(_end, (words[0], words[-1]) if len(words) > 1 else (form.core[-1], form.core[0]))
        family = family if given.isascii() else family.strip()  # The view of words has Latin ones only.
        if given.strip() and family.strip():
            self._partners[family].add(given if _is_word(family) else given.strip())

    def suspects(
        self, data: bytes, extents: Callable[[Array], Array], bounds: Callable[[int], Span]
    ) -> list[Span]:
        """Where a family name stands, with its given name inside the bounds of the same record.

        Common family names are in every other record, so the quick and rough `extents` are asked first.
        """
        bounds_of = cache(bounds)
        return sorted(
            {
                span
                for reading, skeleton in self._matcher.skeletons_of(data)
                for is_word in (True, False)
                for span, at in self._pairs(data, _View(reading, skeleton, is_word), extents)
                if at in range(*bounds_of(span[0]))
            }
        )

    def _pairs(self, data: bytes, view: _View, extents: Callable[[Array], Array]) -> list[tuple[Span, int]]:
        """Each family name in this view, and where the nearest of its given names starts on either side."""
        literals = self._words if view.is_word else self._letters
        if not literals or not (found := np.column_stack(literals.anchors(view.text))).size:
            return []
        spans = view.spans(found)
        may_end = _may_end_a_value(data, *spans.T)
        found, spans = found[may_end], spans[may_end]
        records = extents(spans[:, 0])
        reaches = np.minimum(abs(records - spans) * view.growth + 2, _REACH)
        stretches = np.maximum(found[:, :2] + reaches * [-1, 1], 0)
        if not len(givens := _nearest(view, found, stretches, literals.values_of(found[:, 2]))):
            return []
        numbers, starts = givens[:, 2], view.spans(givens)[:, 0]
        is_inside = (records[numbers, 0] <= starts) & (starts < records[numbers, 1])
        pairs = np.column_stack([spans[numbers], starts])[is_inside]
        return [((start, end), at) for start, end, at in pairs.tolist()]

    def could_be_a_part(self, value: str) -> bool:
        words = fold(value[:_LONGEST_PART]).split()
        return any(_end(text).strip() in self._ends for word in words for text in (word, word[0], word[-1]))

    def among(self, fields: Iterable[Field], own: Field) -> Iterator[Assembled]:
        """The names of which `own` is a part."""
        if not (label := name_part(own.name)):
            return
        parts = defaultdict(list)
        for field in fields:
            other, is_in_step = (
                name_part(field.name),
                field.positions == own.positions or not (field.positions and own.positions),
            )
            if other and other[1] == label[1] and is_in_step and 0 < len(field.value) <= _LONGEST_PART:
                parts[other[0]].append(field)
        best: dict[Identifier, Assembled] = {}
        for used, text, is_doubtful in _assemblies(parts):
            for identifier, form, lacks_a_part in (
                self._forms.get(letters_of(text), ()) if own in used else ()
            ):
                if spelling := compare(form, text):
                    doubt = Doubt.VARIANT if is_doubtful or lacks_a_part else spelling.doubt
                    if identifier not in best or not doubt:
                        best[identifier] = identifier, Match(How.SPLIT, doubt, identifier.weak), used
        yield from best.values()


def _is_one_word(name: str) -> bool:
    return len(name.split()) < 2 and not (len(name) > 1 and is_unspaced(name[0]))


def _end(word: str) -> bytes:
    """As a skeleton has it. A short one is a word between spaces, since it is inside many longer ones."""
    letters = max(map(letters_of, re.split(r"[-'’.]", word)), key=len)
    letters = letters[-LONGEST_ANCHOR:].decode(errors="ignore").encode()
    return b" %s " % letters if letters.isascii() and len(letters) < _SHORTEST_IN_LETTERS else letters


def _nearest(view: _View, families: Array, stretches: Array, partners: Sequence[set[bytes]]) -> Array:
    """The given names on either side of each family name, within its stretch: start, end, and which one's."""
    text, nearest = view.text, []
    for number, (low, high, givens) in enumerate(zip(*stretches.T.tolist(), partners, strict=True)):
        for given in givens:
            if text.find(given, low, high) >= 0:
                start, end, _ = families[number]
                sides = text.rfind(given, low, start + 1), text.find(given, end - 1, high)
                nearest += [(at, at + max(len(given), 3 * view.is_word), number) for at in sides if at >= 0]
    return np.array(nearest)


def _may_end_a_value(data: bytes, starts: Array, ends: Array) -> Array:
    """Not inside a longer word, an email address, a sentence, or a street as in `12 Quill Lane`."""
    buffer = padded(data)
    second_before, before, after, second_after = (
        buffer[at] for at in (starts - 2, starts - 1, ends, ends + 1)
    )
    space_before, space_after = before == ord(" "), after == ord(" ")
    goes_on = space_after & between(second_after, "a", "z") | (after == ord(".")) & (
        second_after != ord("\n")
    )
    in_a_sentence = between(second_before | np.uint8(0x20), "a", "z") & space_before & goes_on
    in_a_street = (
        between(second_before, "0", "9") & space_before & space_after & between(second_after, "A", "Z")
    )
    may_end: Array = ~(alphanumerics(after) | (after == ord("@")) | in_a_sentence | in_a_street)
    return may_end


def _is_word(end: bytes) -> bool:
    return end.startswith(b" ")


def _assemblies(parts: dict[NamePart, list[Field]]) -> Iterator[tuple[Sequence[Field], str, bool]]:
    """Each way to put the fields together, folded, and whether it leaves out a part of the stored name."""
    either, middles = parts[NamePart.EITHER], parts[NamePart.MIDDLE][:_MOST_IN_A_GROUP]
    givens, families = (parts[part][:_MOST_IN_A_GROUP] for part in (NamePart.GIVEN, NamePart.FAMILY))
    for given, family in product(givens or either * bool(families), families or either * bool(givens)):
        further = [field for field in (*middles, *givens) if field is not given]
        ways = [
            [given, family],
            *([given, middle, family] for middle in further),
            *([given, family, second] for second in families if second is not family),
        ]
        for used in ways:
            yield used, _joined(field.value for field in used), False
        yield [given, family], _joined([*given.value.split()[:1], family.value]), True
        if is_unspaced(family.value[0]):
            yield [given, family], _joined([family.value + given.value]), False


def _joined(values: Iterable[str]) -> str:
    return " ".join(fold(" ".join(value.strip(" '") for value in values)).split())
