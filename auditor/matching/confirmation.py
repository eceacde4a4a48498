"""Accepts or rejects one candidate, from a window of unescaped text around it."""

import re
from functools import lru_cache
from typing import NamedTuple

from afterdelete.auditor.matching import file_paths, mailboxes
from afterdelete.auditor.matching.boundaries import Edge, dialling_prefix, edges
from afterdelete.auditor.matching.characters import decode, fold, is_mark
from afterdelete.auditor.matching.forms import Form
from afterdelete.auditor.matching.identifiers import (
    SHORTEST_STRONG_ID,
    SHORTEST_STRONG_NUMBER,
    Identifier,
    Kind,
)
from afterdelete.auditor.matching.neighbours import Neighbour, has_own_length, on_the_left, on_the_right
from afterdelete.auditor.matching.spelling import FIELD, Doubt, How, compare
from afterdelete.connectors.batches import CELL_SEPARATOR
from afterdelete.connectors.patterns import regex

_CONTEXT = 64
_BINARY_CONTEXT = 256
_SHORTEST_IN_BINARY = 6
_LONGEST_BARE_NUMBER = 10
# Control characters, and stray bytes that Windows-1252 text has no use for.
_NOT_TEXT = regex(
    "[\0-\x06\x0e-\x1a\x1c-\x1f\x7f\udc81-\udc83\udc86-\udc89\udc8b\udc8d\udc8f\udc90\udc98\udc9b\udc9d"
    "\udca2\udca4-\udca6\udca8\udcac\udcaf\udcb1\udcb6\udcb8]"
)
_FIELD_START = regex(rf"""(?:\A|[\n\t,;|({FIELD}]) *["']?\Z""")
_FIELD_END = regex(rf"""["']? *(?:\Z|[\r\n\t,;|){FIELD}])""")
#: Before a match, and after it.
_PARTING = b'",;|\t\n' + CELL_SEPARATOR[1:], b'",;|\t\r\n' + CELL_SEPARATOR[:1]
_PARTING_BY_KIND = {
    Kind.EMAIL: (_PARTING[0] + b" <", _PARTING[1] + b" >"),
    **dict.fromkeys((Kind.NAME, Kind.PHONE, Kind.ID), _PARTING),
}


class Touch(NamedTuple):
    """The few characters that keep a match from standing whole."""

    left: str
    right: str
    #: They are a full-text index's, which has a space for all punctuation.
    is_tokens: bool = False

    def explains(self, other: "Touch") -> bool:
        left, right = self.left, self.right
        if other.is_tokens:
            left, right = (re.sub(r"[\W_]+", " ", side) for side in (left, right))
        return other.left.endswith(left) and other.right.startswith(right)


class Match(NamedTuple):
    """With a `touch`, it is a look-alike in text, or a match in binary data that one may explain."""

    how: How
    doubt: Doubt | None = None
    weak: bool = False
    touch: Touch | None = None
    #: A phone's national digits and nothing else, which could as well be a serial or a time.
    is_bare: bool = False

    @property
    def is_lookalike(self) -> bool:
        return self.touch is not None and self.how not in (How.BINARY, How.TOKENS)

    def decoded(self, how: How) -> "Match":
        """The same, once it is known that its text was got in this way."""
        return self if self.touch or self.how is How.HASH else self._replace(how=how)

    def by_chance(self) -> "Match | None":
        """The same, if its pieces may be unrelated. With a second doubt it is not worth a review."""
        return None if self.weak or self.doubt or self.touch else Match(How.PIECES, Doubt.UNRELATED)


def confirm(
    identifier: Identifier,
    form: Form,
    text: bytes,
    start: int,
    end: int,
    undecoded: bool = False,
    known: dict[bytes, Match] | None = None,
) -> Match | None:
    """Between two of the signs that part fields, nothing further out counts, so the answer is kept.

    `known` gets it too, under the candidate with those two signs.
    """
    before, after = _PARTING_BY_KIND.get(form.kind, (b"", b""))
    is_parted = 0 < start < end < len(text) and text[start - 1] in before and text[end] in after
    if is_parted and not (form.lead or form.trail) and (match := _alone(identifier, form, text[start:end])):
        if known is not None:
            known[text[start - 1 : end + 1]] = match
        return match
    return _in_context(identifier, form, text, start, end, undecoded)


@lru_cache(maxsize=4096)
def _alone(identifier: Identifier, form: Form, written: bytes) -> Match | None:
    """Only for the usual spellings. A name in two cells, or noise that spells a short one, needs more."""
    match = _in_context(identifier, form, b",%s," % written, 1, 1 + len(written), False)
    is_usual = match and match.how in (How.EXACT, How.NORMALISED) and not (match.doubt or match.touch)
    return match if is_usual and len(form.letters) >= 4 and b"\0" not in written else None


def _in_context(
    identifier: Identifier, form: Form, text: bytes, start: int, end: int, undecoded: bool
) -> Match | None:
    written, ahead, behind = _window(text, start, end)
    before, span, after = fold(ahead), fold(written).replace("\x1b", ""), fold(behind)
    while after and is_mark(after[0]):
        span, after = fold(span + after[0]), after[1:]
    spelling = compare(form, span)
    if spelling is None or not before.endswith(form.lead) or not after.startswith(form.trail):
        return None
    how, doubt, weak = spelling.how, spelling.doubt, identifier.weak
    if spelling.at_sign:
        if (is_folded := mailboxes.is_folded(spelling.at_sign, after)) is False:
            return None
        doubt = None if is_folded else Doubt.VARIANT
        before, after = "" if mailboxes.follows_a_bounce_prefix(before) else before, ""
    if how is How.SPLIT and not (_FIELD_START.search(before) and _FIELD_END.match(after)):
        return None
    if how is How.INVERTED and _between_capitalised_words(text, start, end):
        doubt = Doubt.JOINED  # "Mary Smith, Ann Jones" is two other people.
    if doubt and re.match(r"[\w.+-]*@", after):
        return None  # Part of an address, which has its own rules.

    if form.kind is Kind.PHONE:
        prefix = dialling_prefix(form, before)
        if prefix is None:
            return None
        before, span = before.removesuffix(prefix), prefix + span
        kept = max(len(ahead) - len(prefix), 0)
        ahead, written = ahead[:kept] or " ", ahead[kept:] + written
        weak = weak or sum(map(str.isdecimal, span)) < SHORTEST_STRONG_NUMBER
        how = How.EXACT if span.lstrip("(") == identifier.value.lstrip("(") else How.PHONE_FORMAT
    elif how is How.NORMALISED and written in identifier.value:
        how = How.EXACT

    if form.kind is Kind.FILE and not file_paths.is_generated(form.core):
        is_in_its_folder = file_paths.is_in(form.folders, before, is_cut=start > _CONTEXT)
        if is_in_its_folder is False:
            return None
        doubt = doubt if is_in_its_folder else Doubt.OTHER_FOLDER
    if identifier.is_a_word and re.search(r"(?<!\w)@\Z", before):
        weak = len(form.letters) < SHORTEST_STRONG_ID

    left, right = edges(form, before, span, after, weak)
    if form.kind is Kind.EMAIL:
        doubt = Doubt.OTHER_TAG if form.lacks_tag else doubt
        if mailboxes.has_marked_front(before):
            left, how = Edge.CLEAR, How.MAILBOX
        if mailboxes.has_marked_end(after):
            right, how = Edge.CLEAR, How.MAILBOX
    worst = max(left, right)
    if worst is Edge.OTHER or (worst is Edge.TOUCHING and (weak or doubt)):
        return None
    if worst is Edge.TOUCHING:
        touch = Touch(
            _touching(r"[\w.'+-]{1,4}\Z", before) if left is Edge.TOUCHING else "",
            _touching(r"\A[\w.-]{1,4}", after) if right is Edge.TOUCHING else "",
        )
        neighbour = max(
            on_the_left(form, ahead, written) if left is Edge.TOUCHING else Neighbour.LONGER_VALUE,
            on_the_right(form, written, behind) if right is Edge.TOUCHING else Neighbour.LONGER_VALUE,
        )
        is_binary = undecoded or neighbour is Neighbour.BYTE or _in_binary(text, start, end)
        if len(form.letters) < _SHORTEST_IN_BINARY:  # Noise spells these, but seldom just as they were typed.
            is_plausible = how is How.EXACT and len(form.letters) >= 4 and neighbour > Neighbour.LONGER_VALUE
            return Match(How.BINARY if is_binary else how, Doubt.JOINED) if is_plausible else None
        if not is_binary:
            return Match(how, Doubt.JOINED) if neighbour is Neighbour.UNKNOWN else Match(how, touch=touch)
        longer_number = span[-1].isdecimal() and after[:1].isdecimal()
        is_doubtful = longer_number or (not undecoded and has_own_length(ahead, written, behind))
        return Match(How.BINARY, Doubt.JOINED if is_doubtful else None, touch=touch)
    if len(form.letters) < 4 and (undecoded or _in_binary(text, start, end)):
        return None  # Any few kilobytes of floats spell these by chance.
    is_bare = form.kind is Kind.PHONE and span == form.core and len(span) <= _LONGEST_BARE_NUMBER
    return Match(how, doubt or (Doubt.JOINED if worst is Edge.JOINED else None), weak, is_bare=is_bare)


def _between_capitalised_words(text: bytes, start: int, end: int) -> bool:
    before = re.search(r"(\w+) \Z", decode(text[max(start - _CONTEXT, 0) : start]))
    after = re.match(r" (\w\w+)", decode(text[end : end + _CONTEXT]))
    return bool(before and after and before[1].istitle() and after[1].istitle())


def _touching(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[0] if found else ""


def _decoded(data: bytes) -> str:
    return decode(data.replace(CELL_SEPARATOR, FIELD.encode()))


def _window(text: bytes, start: int, end: int) -> tuple[str, str, str]:
    written = text[start:end]
    before = text[max(start - _CONTEXT, 0) : start]
    after = text[end : end + _CONTEXT]
    while len(written) > 2 and not any(written[1::2]):  # Latin text in UTF-16 or -32, inside other bytes.
        written, before, after = written[::2], before[len(before) % 2 :: 2], after[1::2]
    return _decoded(written), _decoded(before), _decoded(after)


def _in_binary(text: bytes, start: int, end: int) -> bool:
    low, high = max(start - _BINARY_CONTEXT, 0), end + _BINARY_CONTEXT
    before = text[low:start].rpartition(CELL_SEPARATOR)[2]
    after = text[end:high].partition(CELL_SEPARATOR)[0]
    # The window may cut a character or a cell separator in two.
    left = decode(before)[3:] if len(before) == _BINARY_CONTEXT else decode(before)
    right = decode(after)[:-3] if len(after) == _BINARY_CONTEXT else decode(after)
    return bool(_NOT_TEXT.search(left + right))
