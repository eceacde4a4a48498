"""Finds every identifier of every request in a buffer, in one pass."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from afterdelete.auditor.identifiers import Identifier, Kind
from afterdelete.auditor.matching.confirming import Match, confirm
from afterdelete.auditor.matching.digests import Digests
from afterdelete.auditor.matching.escapes import readings
from afterdelete.auditor.matching.forms import UUID, Form, forms_of
from afterdelete.auditor.matching.literals import Literals
from afterdelete.auditor.matching.skeleton import Skeleton
from afterdelete.auditor.matching.spelling import How

_SHORTEST_IN_LETTERS = 6


class _Sought(NamedTuple):
    identifier: Identifier
    form: Form


@dataclass(frozen=True)
class Hit:
    identifier: Identifier
    start: int
    end: int
    match: Match


@dataclass(frozen=True)
class Candidate:
    """A stretch with an identifier's letters: `start:end` of the buffer, `at` of its unescaped `text`."""

    sought: _Sought
    start: int
    end: int
    text: bytes
    at: tuple[int, int]


class Matcher:
    """Picklable, so that workers need not compile it again. Use one from one thread at a time."""

    def __init__(self, identifiers: Sequence[Identifier], phone_region: str | None = None) -> None:
        self.identifiers = identifiers
        letters, words, packed = [], [], []
        for identifier in identifiers:
            for form in sorted(forms_of(identifier, phone_region), key=lambda f: (f.core, f.inverted)):
                sought, literal = _Sought(identifier, form), form.letters
                short = len(literal) < _SHORTEST_IN_LETTERS or (identifier.weak and literal.isdigit())
                one_word = literal.isascii() and all(c.isalnum() or not c.isascii() for c in form.core)
                if short and one_word and form.kind is not Kind.PHONE:
                    words.append((b" %s " % literal, len(literal) + 2, sought))
                else:
                    letters.append((literal, form.anchor_length, sought))
                if form.kind is Kind.ID and UUID.fullmatch(form.core):
                    value = uuid.UUID(form.core)
                    packed += [(value.bytes, 16, identifier), (value.bytes_le, 16, identifier)]
        self._letters, self._words, self._packed = Literals(letters), Literals(words), Literals(packed)
        self._digests = Digests(identifiers, phone_region)
        #: The most bytes that one match may cover, escapes and runs of white space included.
        self.longest = max([4096, *(24 * len(identifier.value) for identifier in identifiers)])

    def search(self, data: bytes) -> list[Hit]:
        """Matches and look-alikes, in order of position."""
        best: dict[tuple[Identifier, int], Hit] = {}
        for hit in self._hits(data):
            rival = best.setdefault((hit.identifier, hit.end), hit)
            if _rank(hit) < _rank(rival):
                best[hit.identifier, hit.end] = hit
        return sorted(best.values(), key=lambda hit: (hit.start, hit.end))

    def candidates(self, data: bytes) -> Iterator[Candidate]:
        for second, reading in enumerate(readings(data)):
            skeleton = Skeleton(reading.data)
            views = (
                [(self._letters.find(skeleton.letters), skeleton.spans_of_letters)] if self._letters else []
            )
            if self._words and not second:  # Or `%20` would hold the id 20.
                views.append((self._words.find(skeleton.words), skeleton.spans_of_words))
            for found, to_text in views:
                if not found:
                    continue
                spans = to_text(np.array([f[0] for f in found]), np.array([f[1] for f in found]))
                offsets = (array.tolist() for array in (*reading.origin(*spans), *spans))
                for (_, _, sought), start, end, first, last in zip(found, *offsets, strict=True):
                    # The second reading adds only what begins inside a doubtful escape.
                    if not second or reading.data[first - 1 : first] in (b"\\", b"%"):
                        yield Candidate(sought, start, end, reading.data, (first, last))

    def _hits(self, data: bytes) -> Iterator[Hit]:
        for start, end, identifier in self._packed.find(data):
            yield Hit(identifier, start, end, Match(How.BINARY, weak=identifier.weak))
        for start, end, identifier in self._digests.find(data):
            yield Hit(identifier, start, end, Match(How.HASH, weak=identifier.weak))
        for candidate in self.candidates(data):
            length = candidate.end - candidate.start
            if length <= self.longest and (
                match := confirm(*candidate.sought, candidate.text, *candidate.at)
            ):
                if length != candidate.at[1] - candidate.at[0] and match.how in (How.EXACT, How.NORMALISED):
                    match = replace(match, how=How.ESCAPED)
                yield Hit(candidate.sought.identifier, candidate.start, candidate.end, match)


def _rank(hit: Hit) -> tuple[bool, bool, bool, bool, int, str]:
    match = hit.match
    return match.is_lookalike, bool(match.doubt), bool(match.touch), match.weak, hit.start, match.how
