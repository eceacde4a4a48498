"""Requests, and the identifiers by which their subjects are recognised."""

import re
import unicodedata
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from afterdelete.auditor.matching.characters import fold, is_unspaced


class Kind(StrEnum):
    EMAIL = "email"
    NAME = "name"
    PHONE = "phone"
    ID = "id"
    TEXT = "text"


SHORTEST_STRONG_NUMBER = 8
SHORTEST_STRONG_ID = 6


@dataclass(frozen=True)
class Identifier:
    """One value to look for. `request` is the position of its request in the audit."""

    request: int
    kind: Kind
    value: str = field(repr=False)
    shared: bool = False
    #: Made up at random for a drill, so that any match of it is the person.
    unique: bool = False
    #: It is no identifier of the request, but the key at this position of its lineage.
    key: int | None = None

    @cached_property
    def is_number(self) -> bool:
        return fold(self.value).isdecimal()

    @property
    def ends_with_account(self) -> bool:
        """Whether a person who signs up again gets a new one."""
        return self.kind is Kind.ID and "@" not in self.value

    @cached_property
    def weak(self) -> bool:
        """Whether this value, alone, could be a coincidence or another person's."""
        if self.shared or self.unique:
            return self.shared
        folded = unicodedata.normalize("NFC", fold(self.value))
        if self.kind is Kind.PHONE or self.is_number:
            return sum(map(str.isdecimal, folded)) < SHORTEST_STRONG_NUMBER
        if self.kind is Kind.ID:
            return len(folded) < SHORTEST_STRONG_ID
        if self.kind is Kind.NAME:
            letters = [c for c in folded if c.isalnum()]
            if any(map(is_unspaced, letters)):
                return len(letters) <= 2
            return len(letters) <= 2 or not re.search(r"\w.*[\s,].*\w", folded, re.DOTALL)
        return False
