"""Finds one word of a subject's name in a longer text. That is no match, but printing it gives them away."""

import re
from collections.abc import Iterator, Sequence

from afterdelete.auditor.base.forks import in_parts
from afterdelete.auditor.matching.characters import decode, fold, is_unspaced
from afterdelete.auditor.matching.escapes import readings
from afterdelete.auditor.matching.forms import with_umlauts_spelled, without_titles
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.skeleton import letters_of
from afterdelete.connectors.patterns import regex

_SHORTEST = 3
#: From these lengths on, a part counts in any letter case, in a sentence, and inside a longer word.
_IN_ANY_CASE, _IN_SENTENCES, _INSIDE_WORDS = 4, 6, 8
_LONGEST_WORD = 80
#: Two plain letters are too few for a part, while two bytes of one letter may fold to more.
_RUN = regex(rb"[A-Za-z\x80-\xff]{3,}|[\x80-\xff]{2}")
_CAMEL_WORD = regex(rb"[A-Z]?[a-z\x80-\xff]+|[A-Z]+(?![a-z])")
# They are names too. Hidden in `orders.price`, such a word would be guessed, and so be given away.
_ORDINARY = frozenset(
    letters_of(word)
    for word in """
    account accounts address admin agent agents alias archive audit author back backup backups bank base
    basket batch best bill billing black block blue board body bonus book booking books branch brand brown
    bucket buyer bystander cache call card cards cart case cash chain chat check child church city class
    client close cloud code column comment common company contact content core cost count country court cross
    current customer customers daily data date days deal delete deleted della demo desk detail device done
    draft drill drive early east else email empty entry erased erasure event example export fact field fields
    file files first folder form free friend from front full good grant green group guest hall head header
    hello help high history hold home host hour house image import index info invoice item journal kind label
    land lane large last late lead leader ledger left letter level light limit line link list little live
    local lock login long love mail main major manager mark market marketing master means member members
    memory merchant message meta model money month more most name names new news next night node none north
    note notes null number office only open order orders other over owner page pages paper parent park part
    partner pass path payment people person phone place plan player point pool port post posts power price
    prime prior privacy private product profile public quick rank rate read reader reason record records
    remove report request result review rich right ring role room root round rule sale sales sample scan
    schema score search second select seller sender server service session shop short sign single site small
    smart snapshot sort source south space stage staff stamp star start state status step stock stone store
    story street strong subject summer support system table task team temp test text third thread ticket time
    title token total town track tree true type unit update upload user users vacuum value van vector version
    video view von wall ward watch week weeks well west where white will winter wish with word work worker
    writer year young
    """.split()  # noqa: SIM905
)


class NameParts:
    def __init__(self, identifiers: Sequence[Identifier]) -> None:
        each = in_parts(lambda own: _parts_of(identifiers[own.start : own.stop]), len(identifiers))
        self._parts = {part for own, _ in each for part in own if len(part) >= _SHORTEST} - _ORDINARY
        self._unspaced = {part for _, own in each for part in own if 2 <= len(part) <= 4}

    def spans(self, data: bytes, is_sentence: bool = False) -> Iterator[tuple[int, int]]:
        reading = readings(data)[0]
        for run in _RUN.finditer(reading.data) if self._parts or self._unspaced else ():
            for word in (run, *_CAMEL_WORD.finditer(reading.data, *run.span())):
                if self._holds_one(decode(word[0]), is_sentence):
                    yield reading.span(*word.span())

    def _holds_one(self, word: str, is_sentence: bool) -> bool:
        letters = letters_of(folded := fold(word[:_LONGEST_WORD]))
        shortest = _IN_SENTENCES if is_sentence else _SHORTEST if word.istitle() else _IN_ANY_CASE
        if len(letters) >= shortest and letters in self._parts:
            return True
        if letters in _ORDINARY:
            return False
        size = len(letters)
        inner = (letters[a:b] for a in range(size) for b in range(a + _INSIDE_WORDS, size + 1))
        unspaced = (folded[at : at + n] for at in range(len(folded)) for n in (2, 3, 4))
        return not (self._parts.isdisjoint(inner) and self._unspaced.isdisjoint(unspaced))


def _parts_of(identifiers: Sequence[Identifier]) -> tuple[set[bytes], set[str]]:
    """Also those of names in scripts without spaces."""
    parts, unspaced = set[bytes](), set[str]()
    for words in set(map(tuple, filter(None, map(words_of, identifiers)))):
        unspaced.update(word[cut:] for word in words if is_unspaced(word[0]) for cut in (0, 1, 2))
        parts.update(letters := list(map(letters_of, words)))
        if len(words) > 1:  # As in the logins `jsmith` and `smithj`.
            given, family = letters[0], letters[-1]
            logins = given[:1] + family, family + given[:1], given + family
            parts.update(login for login in logins if len(login) > _IN_ANY_CASE)
    return parts, unspaced


def words_of(identifier: Identifier) -> list[str]:
    """Those of a name in order, or of an address that is made of a name. They are folded."""
    if identifier.kind is Kind.EMAIL:
        return re.findall(r"[^\W\d_]+", re.split("[+@]", fold(identifier.value))[0])
    if identifier.kind is not Kind.NAME:
        return []
    family, _, given = fold(identifier.value).partition(",")
    name = without_titles(f"{given} {family}".strip())
    spellings = dict.fromkeys([name, with_umlauts_spelled(name)])
    return [word for one in spellings for word in re.split(r"[\s.·・-]+", one) if letters_of(word)]


def resembles(text: str, identifiers: Sequence[Identifier]) -> bool:
    """Whether a word of the text is, starts or ends one of the person's own, as a nickname does."""
    own = [letters_of(word) for identifier in identifiers for word in words_of(identifier)]
    words = {letters_of(word) for word in re.findall(r"[^\W\d_]+", fold(text))} - _ORDINARY
    return any(
        (part == word and len(word) >= _SHORTEST)
        or (len(word) >= _IN_ANY_CASE and (part.startswith(word) or part.endswith(word)))
        for word in words
        for part in own
    )
