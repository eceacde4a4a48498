"""Searches a picture's text for what may be an identifier that was misread. That only asks for review."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from afterdelete.auditor.engine.windows import Window
from afterdelete.auditor.matching.characters import bare, decode, encode, fold, is_unspaced
from afterdelete.auditor.matching.confirmation import Match
from afterdelete.auditor.matching.forms import Form, forms_of
from afterdelete.auditor.matching.identifiers import CONTROL, Identifier, Kind, Origin
from afterdelete.auditor.matching.matcher import Hit
from afterdelete.auditor.matching.spelling import Doubt, How
from afterdelete.auditor.search.records import Judged
from afterdelete.auditor.search.status import Outcome
from afterdelete.connectors.patterns import regex

Span = tuple[int, int]

#: Each letter of a group stands for its first. The model reads Cyrillic and Greek capitals as Latin ones.
_ALIKE = "o0оοθф l1iіι s5ѕ b8вβь z2ζ 3з g9 aаαλ eеε kкκ mмμ hнη pрρ cс tтτ yуυ xхχ nиν rя πп γг"
_SHAPES = str.maketrans({letter: group[0] for group in _ALIKE.split() for letter in group})
_PAIRS = {"rn": "m", "vv": "w"}
#: Most of Vietnamese's vowels. The model reads such a letter without its accents, or passes over it.
_OFTEN_LOST = regex("[\u1ea0-\u1ef9]")
_MOST_LOST = 4
#: Stands for a letter that is unsure, or may be lost.
_UNSURE = "?"
_SHORTEST, _MOST_UNSURE, _SURE_FOR_EACH_UNSURE = 6, 3, 4
#: In an address in small letters, it may as well be a zero or an `l`.
_ODD_CAPITAL = regex(rb"[OI][^A-Z@]*[a-z]|[a-z][^A-Z@]*[OI]")
_MOST_WORDS = 12
#: These tie a word to the next in an address, a name or a number.
_JOINERS = frozenset("._-+@'")


class _Word(NamedTuple):
    start: int
    end: int
    shape: str
    #: The same, with `_UNSURE` in it.
    sure_shape: str
    #: It goes on from the word before, as the parts of an address do.
    is_tied: bool


class Misreadings:
    """Made in a worker, once it meets a picture with text."""

    def __init__(self, identifiers: Sequence[Identifier], phone_region: str | None) -> None:
        self._by_shape: dict[str, set[Identifier]] = defaultdict(set)
        for identifier in identifiers:
            if not (identifier.weak or identifier.request == CONTROL or identifier.origin is Origin.PROBED):
                for form in forms_of(identifier, phone_region):
                    for shape in filter(_is_telling, _shapes_of(form, identifier)):
                        self._by_shape[shape].add(identifier)
        self._all = "\n" + "\n".join(self._by_shape) + "\n"
        self._longest = max(map(len, self._by_shape), default=0)

    def hits(self, picture: "PictureText", exact: Sequence[Hit]) -> Iterator[Hit]:
        """Those that the `exact` matches do not hold already."""
        found = [hit for hit in exact if not hit.match.is_lookalike]
        for start, end, shape, sure_shape in _runs(_words(picture), self._longest + _MOST_UNSURE):
            for identifier in {own for near in self._near(shape, sure_shape) for own in self._by_shape[near]}:
                if not any(h.identifier == identifier and h.start < end and start < h.end for h in found):
                    found.append(hit := Hit(identifier, start, end, Match(How.PICTURE, Doubt.MISREAD)))
                    yield hit

    def _near(self, shape: str, sure_shape: str) -> Iterator[str]:
        """A letter that was read for sure has to agree, so that a clear look-alike is someone else."""
        yield from [shape] if shape in self._by_shape else []
        doubts = sure_shape.count(_UNSURE)
        sure = _weight(sure_shape) - doubts
        if 0 < doubts <= _MOST_UNSURE and sure >= max(_SHORTEST, _SURE_FOR_EACH_UNSURE * doubts):
            pattern = ".{0,2}".join(map(re.escape, _with_pairs_joined(sure_shape).split(_UNSURE)))
            yield from re.findall(f"\n({pattern})(?=\n)", self._all)


class PictureText(NamedTuple):
    data: bytes
    unsure: Sequence[Span]

    @classmethod
    def of(cls, window: Window, unsure: Sequence[Span]) -> "PictureText":
        return cls(window.data, [(start - window.offset, end - window.offset) for start, end in unsure])

    def reconsidered(self, judged: Judged) -> Judged:
        """A match fails only if it was read cleanly."""
        hit = judged.hit
        is_in_doubt = hit.match.how is How.ACCENTS or hit.match.doubt is Doubt.MISREAD or self._is_unsure(hit)
        if judged.outcome is Outcome.FAIL and is_in_doubt and not hit.identifier.unique:
            return judged._replace(outcome=Doubt.MISREAD)
        return judged

    def _is_unsure(self, hit: Hit) -> bool:
        """Also by the letter on either side, which could make it a part of someone else's."""
        if hit.identifier.kind is Kind.EMAIL and _ODD_CAPITAL.search(self.data, hit.start, hit.end):
            return True
        for start, end in self.unsure[bisect_left(self.unsure, (hit.start - 4, 0)) :]:
            if start > hit.end:
                break
            if end >= hit.start and (self.data[start:end] != b" " or self._may_join(hit, start)):
                return True
        return False

    def _may_join(self, hit: Hit, space: int) -> bool:
        """Whether that space may be none, and a word then run into an address or an id."""
        outer = self.data[space - 1 : space] if space < hit.start else self.data[space + 1 : space + 2]
        is_one_word = hit.identifier.kind is Kind.EMAIL or hit.identifier.is_id
        return is_one_word and (outer.isalnum() or outer.decode("latin-1") in _JOINERS)


def _shape(text: str) -> str:
    return "".join(map(bare, fold(text))).replace(" ", "").translate(_SHAPES)


def _with_pairs_joined(shape: str) -> str:
    for pair, letter in _PAIRS.items():
        shape = shape.replace(pair, letter)
    return shape


def _weight(shape: str) -> int:
    """A Chinese character says as much as a syllable."""
    return len(shape) + 2 * sum(map(is_unspaced, shape))


def _is_telling(shape: str) -> bool:
    return _weight(shape) >= _SHORTEST


def _shapes_of(form: Form, identifier: Identifier) -> Iterator[str]:
    if identifier.kind is Kind.FILE or form.lacks_tag:
        return
    if form.kind is Kind.PHONE:
        prefixes = ("", form.trunk_prefix, form.country_code, f"00{form.country_code}")
        yield from (_shape(own + form.core) for own in (*prefixes, form.country_code + form.trunk_prefix))
        return
    text = unicodedata.normalize("NFC", form.core)
    pieces, fragile = _OFTEN_LOST.split(text, _MOST_LOST), _OFTEN_LOST.findall(text)[:_MOST_LOST]
    for kept in product(*((letter, "") for letter in fragile)):
        spelled = "".join(piece + letter for piece, letter in zip(pieces, (*kept, ""), strict=True))
        yield _with_pairs_joined(_shape(spelled))


def _words(picture: PictureText) -> list[_Word]:
    """Runs of letters and digits. In a script without spaces, each character is a word."""
    doubted = {at for span in picture.unsure for at in range(*span)}
    lost = {start for start, end in picture.unsure if end == start}
    words: list[_Word] = []
    at, between = 0, "\n"
    for character in decode(picture.data):
        start, at = at, at + len(encode(character))
        if not (shape := _shape(character)) and not (start in doubted and character.strip()):
            between += character
            continue
        sure_shape = _UNSURE * (start in lost and bool(between)) + (_UNSURE if start in doubted else shape)
        sure_shape += _UNSURE * (at in lost)
        stands_alone = not shape or is_unspaced(character)
        if between or stands_alone or not words[-1].shape or is_unspaced(words[-1].shape[-1]):
            words.append(_Word(start, at, shape, sure_shape, between in _JOINERS))
        else:
            last = words[-1]
            words[-1] = last._replace(
                end=at, shape=last.shape + shape, sure_shape=last.sure_shape + sure_shape
            )
        between = ""
    return words


def _runs(words: Sequence[_Word], longest: int) -> Iterator[tuple[int, int, str, str]]:
    """Each stretch of words that is no part of a longer address, with its two shapes."""
    for first, word in enumerate(words):
        shape = sure_shape = ""
        for last in range(first, min(first + _MOST_WORDS, len(words))) if not word.is_tied else ():
            shape, sure_shape = shape + words[last].shape, sure_shape + words[last].sure_shape
            if len(shape) > longest + 2:
                break
            if last + 1 == len(words) or not words[last + 1].is_tied:
                yield word.start, words[last].end, _with_pairs_joined(shape), sure_shape
