"""Finds a name whose given and family parts stand in labelled fields of one record."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from afterdelete.auditor.matching.characters import fold, is_unspaced
from afterdelete.auditor.matching.confirmation import Match
from afterdelete.auditor.matching.edits import Array, Rewritten
from afterdelete.auditor.matching.forms import Form, forms_of
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.literals import LONGEST_ANCHOR, Literals
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.matching.runs import alphanumerics, between
from afterdelete.auditor.matching.skeleton import ABSENT, Skeleton, letters_of
from afterdelete.auditor.matching.spelling import Doubt, How, compare
from afterdelete.auditor.search.labels import NamePart, name_part
from afterdelete.connectors.formats.records.elements import as_one_string
from afterdelete.connectors.formats.records.places import Field
from afterdelete.connectors.formats.records.reader import Span
from afterdelete.connectors.patterns import regex

_LONGEST_PART = 100
_MOST_IN_A_GROUP = 6
_SHORTEST_IN_LETTERS = 6
#: The parts are at most so many letters apart.
_REACH = 1 << 13
#: A whole and plain one: no tag of YAML, and no end of an escape or of a word with an accent.
_WORD_BEFORE = regex(rb"""(?:["', \t\n-]|\\n|>(?=\d))([A-Za-z\d]+)[ -]\Z""")
#: After a line break, a single letter may be the code of a pickle's string.
_START_OF_WORD = regex(rb"""(?:["', ]|\n[A-Za-z])([A-Za-z]+)\Z""")
_REST_OF_WORD = regex(rb"[a-z]*")
_JOINTS = regex(r"[-'’.]")
_LONGEST_WORD = 24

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

    def reach(self, sizes: Array) -> Array:
        """How long so many bytes of the buffer can be here. A Korean syllable makes three letters."""
        growth = 3 if any((step.widths > step.lengths).any() for step in self.skeleton.bare.steps) else 1
        reaches: Array = np.clip(sizes * growth, 0, _REACH) + 2
        return reaches

    def spans(self, starts: Array, ends: Array) -> tuple[Array, Array]:
        """In the buffer."""
        to_text = self.skeleton.spans_of_words if self.is_word else self.skeleton.spans_of_letters
        return self.reading.origin(*to_text(starts, ends))


class _Families:
    """Those of one view, with their given names in flat arrays, since a megabyte can have thousands."""

    def __init__(self, partners: dict[bytes, dict[bytes, bytes]]) -> None:
        self.literals = Literals(((family, len(family), None) for family in partners), ABSENT)
        self.givens = np.array([given for own in partners.values() for given in own], np.bytes_)
        self.names = [name for own in partners.values() for name in own.values()]
        self._counts = np.array([len(own) for own in partners.values()], np.int64)
        self._ends = np.cumsum(self._counts)

    def givens_within(self, text: bytes, families: Array, lows: Array, highs: Array) -> Array:
        """Rows of a position in `families`, and one in `givens` of a partner that stands in its stretch."""
        counts = self._counts[families]
        rows = np.repeat(np.arange(len(families)), counts)
        givens = np.arange(len(rows)) + (self._ends[families] - np.cumsum(counts))[rows]
        is_there = (
            np.strings.find(as_one_string(text), self.givens.take(givens), lows[rows], highs[rows]) >= 0
        )
        return np.column_stack([rows[is_there], givens[is_there]])


class SplitNames:
    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        #: By their letters. A form is doubtful if it lacks the middle name.
        self._forms: dict[bytes, list[tuple[Identifier, Form, bool]]] = defaultdict(list)
        #: By a family name and a given name, as they stand in a view: the letters of the names with both.
        self._partners: dict[bytes, dict[bytes, bytes]] = defaultdict(lambda: defaultdict(bytes))
        for identifier in matcher.identifiers:
            if identifier.kind is Kind.NAME and (identifier.shared or not _is_one_word(identifier.value)):
                for form in forms_of(identifier, None):
                    self._add(identifier, form)
        self._pairs_of_ends = {
            (family.strip(), given.strip()) for family, givens in self._partners.items() for given in givens
        }
        self._ends = {end for pair in self._pairs_of_ends for end in pair}
        self._words, self._letters = (
            _Families({end: givens for end, givens in self._partners.items() if _is_word(end) is is_word})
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
            self._partners[family][given if _is_word(family) else given.strip()] += form.letters

    def suspects(self, data: bytes, extents: Callable[[Array], Array]) -> list[tuple[Span, int]]:
        """Where a family name stands, and where one of its given names starts within the record's extent."""
        return sorted(
            {
                pair
                for reading, skeleton in self._matcher.skeletons_of(data)
                for is_word in (True, False)
                for pair in self._pairs(data, _View(reading, skeleton, is_word), extents)
            }
        )

    def _pairs(self, data: bytes, view: _View, extents: Callable[[Array], Array]) -> list[tuple[Span, int]]:
        """Each family name in this view, and where the nearest of its given names starts on either side."""
        families = self._words if view.is_word else self._letters
        if not families.literals or not len((found := families.literals.spans(view.text))[0]):
            return []
        spans = view.spans(*found[:2])
        kept = np.flatnonzero(_may_end_a_value(data, *spans))
        firsts, lasts, numbers, starts, ends = (column[kept] for column in (*found, *spans))
        record_starts, record_ends = extents(starts).T
        lows = np.maximum(firsts - view.reach(starts - record_starts), 0)
        highs = lasts + view.reach(record_ends - ends)
        near = [
            (*given, row, partner)
            for row, partner in families.givens_within(view.text, numbers, lows, highs).tolist()
            if _may_be_in(families.names[partner], data, starts[row], ends[row])
            for given in _nearest(
                view, families.givens[partner], lows[row], firsts[row], lasts[row], highs[row]
            )
        ]
        givens = np.column_stack(view.spans(*np.array(near).T[:2])).tolist() if near else []
        return [
            ((int(starts[row]), int(ends[row])), start)
            for (start, end), (_, _, hides_another, row, partner) in zip(givens, near, strict=True)
            if record_starts[row] <= start < record_ends[row]
            and (hides_another or _may_be_in(families.names[partner], data, start, end))
        ]

    def ends_in(self, value: str) -> frozenset[bytes]:
        """The given and family names of subjects that it has. Without one it is no part of a name."""
        words = fold(value[:_LONGEST_PART]).split()
        ends = (_end(text).strip() for word in words for text in (word, word[0], word[-1]))
        return frozenset(self._ends.intersection(ends))

    def have_a_pair(self, ends: frozenset[bytes]) -> bool:
        return not self._pairs_of_ends.isdisjoint(product(ends, ends))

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


@lru_cache(maxsize=1 << 15)
def _end(word: str) -> bytes:
    """As a skeleton has it. A short one is a word between spaces, since it is inside many longer ones."""
    letters = max(map(letters_of, _JOINTS.split(word)), key=len)
    letters = letters[-LONGEST_ANCHOR:].decode(errors="ignore").encode()
    return b" %s " % letters if letters.isascii() and len(letters) < _SHORTEST_IN_LETTERS else letters


def _nearest(
    view: _View, given: bytes, low: int, start: int, end: int, high: int
) -> list[tuple[int, int, bool]]:
    """On either side of a family name: a given name's start and end, and whether it stands there twice."""
    text, size, spaces = view.text, len(given), view.is_word and not _is_word(given)
    before, after = text.rfind(given, low, start + 1), text.find(given, end - 1, high)
    sides = (before, text.find(given, low, start + 1)), (after, text.rfind(given, end - 1, high))
    return [(at - spaces, at + size + spaces, at != farthest) for at, farthest in sides if at >= 0]


def _may_be_in(name: bytes, data: bytes, start: int, end: int) -> bool:
    """What leads up to a part or goes on from it is of the name too, unlike `Saint Odo` and `Odoville`."""
    if (rest := _REST_OF_WORD.match(data, end)) and rest[0] not in name:
        return False
    before = data, max(start - _LONGEST_WORD, 0), start
    if (first := _START_OF_WORD.search(*before)) and first[1].lower() not in name:
        return False
    word = _WORD_BEFORE.search(*before)
    return not word or word[1].lower() in name or bool(name_part(word[1].decode()))


def _may_end_a_value(data: bytes, starts: Array, ends: Array) -> Array:
    """Not inside a longer word, an email address, a sentence, or a street as in `12 Quill Lane`."""
    buffer = np.frombuffer(data, np.uint8)
    second_before, before = (buffer.take(starts - n, mode="clip") * (starts >= n) for n in (2, 1))
    after, second_after = (buffer.take(ends + n, mode="clip") * (ends + n < len(data)) for n in (0, 1))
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
