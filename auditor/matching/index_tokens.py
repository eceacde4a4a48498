"""Finds identifiers in text that was rebuilt from a full-text index, and so has lost its punctuation."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from afterdelete.auditor.matching.characters import decode, encode, fold
from afterdelete.auditor.matching.confirmation import Match, Touch
from afterdelete.auditor.matching.forms import forms_of
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.literals import Literals
from afterdelete.auditor.matching.spelling import How
from afterdelete.connectors.batches import CELL_SEPARATOR
from afterdelete.connectors.formats.sqlite.tokenizers import tokens_of

_TOUCH = 8
_SHORTEST = 6


class TokenSequences:
    """Each identifier goes through the index's own tokenizer, which may also cut words to their stems."""

    def __init__(self, identifiers: Sequence[Identifier], tokenizer: str) -> None:
        spellings = [
            (identifier, encode(unicodedata.normalize("NFC", text)))
            for identifier in identifiers
            if not identifier.weak and identifier.kind is not Kind.PHONE  # A phone may have any separators.
            for text in {identifier.value}
            | {form.core for form in forms_of(identifier, None) if not (form.inverted or form.lacks_tag)}
        ]
        tokens = groupby(tokens_of(tokenizer, [text for _, text in spellings]), itemgetter(0))
        sequences = {(b" ".join(token for _, _, token in own), spellings[n][0]) for n, own in tokens}
        self._literals = Literals(
            (b" %s " % sequence, len(sequence) + 2, identifier)
            for sequence, identifier in sequences
            if len(sequence) >= _SHORTEST
        )

    def find(self, data: bytes) -> Iterator[tuple[Identifier, int, int, Match]]:
        padded = b" " * _TOUCH + data.replace(CELL_SEPARATOR, b"  ") + b" "
        for start, end, identifier in self._literals.find(padded):
            sides = padded[start + 1 - _TOUCH : start + 1], padded[end - 1 : end - 1 + _TOUCH]
            touch = Touch(fold(decode(sides[0])), fold(decode(sides[1])), is_tokens=True)
            yield identifier, start + 1 - _TOUCH, end - 1 - _TOUCH, Match(How.TOKENS, touch=touch)
