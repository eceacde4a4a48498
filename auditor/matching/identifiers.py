"""Requests, and the identifiers by which their subjects are recognised."""

import re
import unicodedata
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cached_property

from afterdelete.auditor.matching.characters import fold, is_unspaced


class Kind(StrEnum):
    EMAIL = "email"
    NAME = "name"
    PHONE = "phone"
    ID = "id"
    TEXT = "text"
    USERNAME = "username"
    IP = "ip"
    IBAN = "iban"
    ADDRESS = "address"
    #: The path of one of the person's files. Only a snapshot learns these.
    FILE = "file"

    @property
    def reported(self) -> "Kind":
        """A username is an id in findings, masks and snapshots, whose hashes users have stored."""
        return Kind.ID if self is Kind.USERNAME else self


_IDS = frozenset(kind for kind in Kind if kind.reported is Kind.ID)


class Origin(StrEnum):
    GIVEN = auto()
    #: A snapshot took it from the person's own records.
    LEARNED = auto()
    #: The same, but it may be someone else's. It never fails.
    DOUBTED = auto()
    #: A snapshot only wants to know who else has it. It is no finding.
    PROBED = auto()


SHORTEST_STRONG_NUMBER = 8
SHORTEST_STRONG_ID = 6
#: In place of a request's position, for a value that a store is known to hold.
CONTROL = -1


@dataclass(frozen=True)
class Identifier:
    """One value to look for. `request` is the position of its request in the audit."""

    request: int
    kind: Kind
    value: str = field(repr=False)
    shared: bool = False
    #: Made up at random for a drill, so that any match of it is the person.
    unique: bool = False
    #: It is no identifier of the request, but the key at this position of its snapshot.
    key: int | None = None
    origin: Origin = Origin.GIVEN
    #: The step of its snapshot at which it was learned.
    step: int | None = None
    #: A learned username that may be an ordinary word, and counts only where it is written as a login.
    is_a_word: bool = False

    def __hash__(self) -> int:
        """Of two fields, which is several times as quick. Each match asks."""
        return hash(self.value) ^ self.request

    @property
    def is_id(self) -> bool:
        return self.kind in _IDS

    @property
    def is_number(self) -> bool:
        return (self.value if self.value.isascii() else fold(self.value)).isdecimal()

    @property
    def ends_with_account(self) -> bool:
        """Whether a person who signs up again gets a new one."""
        if self.origin is not Origin.GIVEN:
            return self.kind in (Kind.ID, Kind.FILE)
        return self.is_id and "@" not in self.value

    @cached_property
    def weak(self) -> bool:
        """Whether this value, alone, could be a coincidence or another person's."""
        if self.shared or self.unique:
            return self.shared
        if self.kind in (Kind.IP, Kind.ADDRESS) or self.is_a_word:
            return True
        if self.kind is Kind.EMAIL and "@" in self.value:
            return False
        folded = unicodedata.normalize("NFC", fold(self.value))
        if self.kind is Kind.PHONE or self.is_number:
            return sum(map(str.isdecimal, folded)) < SHORTEST_STRONG_NUMBER
        if self.is_id:
            return len(folded) < SHORTEST_STRONG_ID
        if self.kind is Kind.NAME:
            letters = list(filter(str.isalnum, folded))
            if not folded.isascii() and any(map(is_unspaced, letters)):
                return len(letters) <= 2
            return len(letters) <= 2 or not re.search(r"\w.*[\s,].*\w", folded, re.DOTALL)
        return False


def as_control(value: str) -> Identifier:
    """Its shape decides its kind, so that it is searched for just as a subject's would be."""
    if re.fullmatch(r"\+[\d ()./-]+", value := value.strip()):
        return Identifier(CONTROL, Kind.PHONE, value)
    return Identifier(CONTROL, Kind.EMAIL if "@" in value else Kind.NAME if " " in value else Kind.ID, value)
