"""Tells whether a reply repeats a record, by their words."""

import re
from collections.abc import Set
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self

from afterdelete.memory.words import names_in, stems_of, triples_in

_CLAUSE_END = re.compile(r"(?<!\b[DM]r)[.!?;]\s|[。，；！？\n]")
_MOST_OF_IT = 0.75


class Likeness(IntEnum):
    NONE = 0
    #: One or two words. That is chance, unless the model has just been given the record.
    WORDS = 1
    #: A name, a number or three words in a row.
    NAME = 2
    #: Most of a clause.
    QUOTE = 3


def _phrases(stems: list[str]) -> set[str]:
    return {" ".join(stems[start : start + 3]) for start in range(len(stems) - 2)}


def marks_of(text: str) -> set[str]:
    """All that a `Wording` looks for."""
    stems = stems_of(text)
    return {*stems, *_phrases(stems), *triples_in(text)}


@dataclass(frozen=True)
class Wording:
    _clauses: list[set[str]] = field(repr=False)
    _names: set[str] = field(repr=False)

    @classmethod
    def of(cls, text: str) -> Self:
        clauses = list(map(stems_of, _CLAUSE_END.split(text)))
        names = {mark for name in names_in(text) for mark in (stems_of(name) if name.isascii() else [name])}
        numbers = {stem for own in clauses for stem in own if len(stem) > 2 and re.search(r"[\d@]", stem)}
        return cls(list(map(set, clauses)), names.union(numbers, *map(_phrases, clauses)))

    def likeness(self, reply: Set[str], asked: Set[str], known: Set[str] = frozenset()) -> Likeness:
        """Takes marks. What the user has `asked` explains any word, and what is `known` from them a name."""
        shared = [own & reply for own in self._clauses]
        for own, held in zip(self._clauses, shared, strict=True):
            if len(held) >= max(2, _MOST_OF_IT * len(own)) and held - asked:
                return Likeness.QUOTE
        if (self._names & reply) - asked - known:
            return Likeness.NAME
        enough = 1 if sum(map(len, self._clauses)) <= 4 else 2
        return Likeness.WORDS if len(set().union(*shared) - asked) >= enough else Likeness.NONE
