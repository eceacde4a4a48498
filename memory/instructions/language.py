"""Turns a clause into the words of one language, and matches rules against them."""

import re
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Self

from afterdelete.memory.instructions.rules import PHRASES
from afterdelete.memory.instructions.vocabulary import Vocabulary, folded

#: A word, or one sign. No certain rule takes a sign, so an order in quotes or in code is never certain.
_TOKEN = re.compile(r"\w+(?:['.@-]\w+)*|\S")
_RULE_PART = re.compile(r"(?P<syntax><\w+>|\(\?\(\w+\)|\[ \])|(?P<name>[a-z_]{2,})| ")
#: The rules backtrack, so their time grows faster than the clause.
_LONGEST_CLAUSE = 40


class Language:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._spellings = dict(pair.split("=") for pair in vocabulary.spellings.split(", "))
        self._roles = {
            role: "|".join(sorted(folded(phrases).split(", "), key=len, reverse=True))
            for role, phrases in asdict(vocabulary).items()
        }
        self._known = set(re.findall("[a-z]+", " ".join(self._roles.values())))
        weighty = (self._roles[role] for role in ("imperative", "requested", "chat", "message", "history"))
        self._keywords = re.findall("[a-z]{5,}", " ".join(weighty))
        self.pattern = cache(self._pattern)
        self.correction = lru_cache(4096)(self._correction)

    def words(self, clause: str) -> "Words":
        tokens = [word for typed in _TOKEN.findall(clause) for word in self._spelled_out(typed).split()]
        if len(tokens) > _LONGEST_CLAUSE:
            tokens[_LONGEST_CLAUSE:] = ["…"]
        return Words(self, "".join(f"{folded(token) or '…'} " for token in tokens), tuple(tokens))

    def _spelled_out(self, word: str) -> str:
        return self._spellings.get(word) or self._spellings.get(folded(word), word)

    def _pattern(self, rule: str) -> re.Pattern[str]:
        return re.compile(rf"(?<!\S){self._expanded(rule)}")

    def _expanded(self, rule: str) -> str:
        def expand(part: re.Match[str]) -> str:
            if (name := part["name"]) in PHRASES:
                return self._expanded(PHRASES[name])
            return f"(?:(?:{self._roles[name]}) )" if name else part["syntax"] or ""

        return f"(?:{_RULE_PART.sub(expand, rule)})"

    def _correction(self, word: str) -> str:
        """A keyword with an ending, such as "chatty", is another word and no typing error."""
        near = [key for key in self._keywords if key[0] == word[0] or key[1:] == word[1:]]
        near = [key for key in near if abs(len(key) - len(word)) < 2]
        is_inflected = self.pattern("my | our | this | last").fullmatch(f"{word} ")
        if word in self._known or is_inflected or word.startswith(tuple(near)):
            return word
        return next(iter(get_close_matches(word, near, 1, 0.8)), word)


@dataclass(frozen=True)
class Words:
    language: Language
    #: Each word is folded and followed by a space, as the rules take them.
    text: str
    written: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.text)

    def __add__(self, other: Self) -> Self:
        return replace(self, text=self.text + other.text, written=self.written + other.written)

    def fit(self, rule: str) -> re.Match[str] | None:
        return self.language.pattern(rule).fullmatch(self.text)

    def have(self, rule: str) -> re.Match[str] | None:
        return self.language.pattern(rule).search(self.text)

    def cut(self, start: int, end: int | None = None) -> Self:
        first, text = self.text.count(" ", 0, start), self.text[start:end]
        return replace(self, text=text, written=self.written[first : first + text.count(" ")])

    def around(self, found: re.Match[str]) -> tuple[Self, Self, Self]:
        return self.cut(0, found.start()), self.cut(*found.span()), self.cut(found.end())

    def without(self, rule: str) -> Self:
        found = self.have(rule)
        return self.cut(0, found.start()) + self.cut(found.end()) if found else self

    def without_fillers(self) -> Self:
        """Each stays written with the next word, since it may be part of a topic, as in "Whole Foods"."""
        if not (found := self.have("please | filler")):
            return self
        before, filler, after = self.around(found)
        if after := after.without_fillers():
            after = replace(
                after, written=(" ".join((*filler.written, after.written[0])), *after.written[1:])
            )
        return before + after

    def corrected(self) -> Self:
        return replace(self, text="".join(f"{self.language.correction(word)} " for word in self.text.split()))
