"""Finds a name whose given and family parts stand in labelled fields of one record."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import product

import numpy as np

from afterdelete.auditor.matching.characters import fold, is_unspaced
from afterdelete.auditor.matching.confirmation import Match
from afterdelete.auditor.matching.edits import Rewritten
from afterdelete.auditor.matching.forms import Form, forms_of
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.literals import Literals
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.matching.skeleton import Skeleton, letters_of
from afterdelete.auditor.matching.spelling import Doubt, How, compare
from afterdelete.auditor.search.labels import NamePart, name_part
from afterdelete.connectors.formats.records.places import Field
from afterdelete.connectors.formats.records.reader import Span

_LONGEST_PART = 100
_MOST_IN_A_GROUP = 6
_SHORTEST_IN_LETTERS = 6
_IN_A_SENTENCE = re.compile(rb"[A-Za-z] _(?: [a-z]|\..?)")
#: The parts are at most so many letters apart.
_REACH = 1 << 13

#: A span in a skeleton, and the family name that says in which of its views.
_Found = tuple[int, int, bytes]

#: A subject's name, how it matched, and the fields that hold its parts.
Assembled = tuple[Identifier, Match, Sequence[Field]]


class SplitNames:
    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        #: By their letters. A form is doubtful if it lacks the middle name.
        self._forms: dict[bytes, list[tuple[Identifier, Form, bool]]] = defaultdict(list)
        #: By a family name, the given names that subjects have with it.
        self._partners: dict[bytes, set[bytes]] = defaultdict(set)
        for identifier in matcher.identifiers:
            if identifier.kind is Kind.NAME and (identifier.shared or not _is_one_word(identifier.value)):
                for form in forms_of(identifier, None):
                    self._add(identifier, form)
        self._ends = {end.strip() for family, givens in self._partners.items() for end in (family, *givens)}
        self._words, self._letters = (
            Literals((end, len(end), end) for end in self._partners if _is_word(end) is is_word)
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
            self._partners[family].add(given)

    def suspects(self, data: bytes, bounds: Callable[[int], Span]) -> list[Span]:
        """Where a family name stands, with its given name inside the bounds of the same record."""
        suspects = set()
        for reading, skeleton in self._matcher.skeletons_of(data):
            families = [
                found
                for literals, is_word in ((self._words, True), (self._letters, False))
                for found in (literals.find(_view(skeleton, is_word)) if literals else ())
            ]
            nearest = [
                (span, given)
                for found, span in zip(families, _spans(reading, skeleton, families), strict=True)
                if _may_end_a_value(data, *span)
                for given in self._nearest_givens(found, skeleton, _reach(data, span[0]))
            ]
            givens, bounds_of = _spans(reading, skeleton, [given for _, given in nearest]), cache(bounds)
            for (span, _), (at, _) in zip(nearest, givens, strict=True):
                low, high = bounds_of(span[0])
                if low <= at < high:
                    suspects.add(span)
        return sorted(suspects)

    def _nearest_givens(self, family: _Found, skeleton: Skeleton, reach: int) -> Iterator[_Found]:
        """On either side. Both are looked for in the family name's view, where their distance is known."""
        start, end, name = family
        view = _view(skeleton, _is_word(name))
        for given in self._partners[name]:
            sought = given if _is_word(name) and _is_word(given) else given.strip()
            before = view.rfind(sought, max(start - reach, 0), start + 1)
            for at in (before, view.find(sought, end - 1, end + reach)):
                if at >= 0:
                    yield at, at + max(len(sought), 3 * _is_word(name)), name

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
    return b" %s " % letters if letters.isascii() and len(letters) < _SHORTEST_IN_LETTERS else letters


def _may_end_a_value(data: bytes, start: int, end: int) -> bool:
    """Not inside a longer word, an address or a sentence."""
    after = data[end : end + 2]
    in_a_sentence = _IN_A_SENTENCE.fullmatch(data[max(start - 2, 0) : start] + b"_" + after)
    return not (after[:1].isalnum() or after[:1] == b"@" or in_a_sentence)


def _reach(data: bytes, at: int) -> int:
    """A line of JSON is a record, and far shorter than the longest."""
    start, end = data.rfind(b"\n", max(at - _REACH, 0), at) + 1, data.find(b"\n", at, at + _REACH)
    is_json = start and end > 0 and data[start] == ord("{") and data[end - 1] == ord("}")
    return end - start if is_json else _REACH


def _is_word(end: bytes) -> bool:
    return end.startswith(b" ")


def _view(skeleton: Skeleton, is_word: bool) -> bytes:
    return skeleton.words if is_word else skeleton.letters


def _spans(reading: Rewritten, skeleton: Skeleton, found: Sequence[_Found]) -> list[Span]:
    """In the buffer."""
    spans = np.array([one[:2] for one in found], np.int64).reshape(-1, 2)
    are_words = np.array([_is_word(one[2]) for one in found], bool)
    for chosen, to_text in ((are_words, skeleton.spans_of_words), (~are_words, skeleton.spans_of_letters)):
        if chosen.any():
            spans[chosen] = np.column_stack(reading.origin(*to_text(*spans[chosen].T)))
    return [(start, end) for start, end in spans.tolist()]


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
