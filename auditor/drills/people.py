"""Invents the drill's people, and takes in what `plant` says of them."""

import random
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.requests.request import KINDS, cleaned
from afterdelete.auditor.requests.subjects import Subject

#: Not the shared generator, which a test suite may have seeded.
_RANDOM = random.SystemRandom()
_HANZI = "岚珂澜璟曦蘅翊翎珩瑄澈旻昀淇芮苒蔚霁崧峥嵘潇熠烨燊珺琰瑾璇皓睿祺禹秦笙筠箐绮缃翰芷茗荃萱蕴薇"
# The numbers 555-0100 to 555-0199 are reserved for fiction in every area, so no text message reaches anyone.
_AREA_CODES = (201, 202, 203, 205, 206, 207, 212, 213, 214, 215, 303, 305, 312, 404, 412, 415, 503, 617)
#: A `plant` may print these keys for its own use.
_MAY_MEAN_ANYTHING = (Kind.USERNAME, Kind.IP, Kind.IBAN, Kind.ADDRESS)
_ID_KEY = re.compile(r"(?:_|^(?:uu|u))ids?$|[a-z]Ids?$")
_PERSON_KEY = re.compile("(?:u|user|customer|client|member|person|account|subject)_?ids?", re.IGNORECASE)


@dataclass
class Person:
    role: str
    #: What `plant` gets.
    invented: dict[str, str] = field(repr=False)
    #: What `plant` printed for this person and not for the other.
    assigned: dict[str, Any] = field(default_factory=dict, repr=False)
    #: All that it printed.
    printed: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def for_erase(self) -> dict[str, Any]:
        assigned_id = self.assigned.get("id")
        has_own_id = isinstance(assigned_id, str | int) and assigned_id != ""
        ids = {"id": assigned_id, "invented_id": self.invented["id"]} if has_own_id else {}
        return {**self.printed, **self.invented, **ids}

    def subject(self, position: int, erased: date | None = None) -> Subject:
        own = self.invented
        identifiers = [
            Identifier(position, Kind.EMAIL, own["email"], unique=True),
            # Each by itself, since an application may keep only one of them.
            *(Identifier(position, Kind.NAME, word, unique=True) for word in own["name"].split()),
            Identifier(position, Kind.PHONE, own["phone"]),
            Identifier(position, Kind.ID, own["id"]),
            *self.further_identifiers(position),
        ]
        return Subject(self.role, position + 1, identifiers, erased=erased)

    def further_identifiers(self, position: int = 0) -> Iterator[Identifier]:
        """Raises ValueError, with the key and the cause, for a value that is no identifier of its kind."""
        for key, given in self.assigned.items():
            is_kind = key in KINDS
            for value in _values(given) if is_kind or _ID_KEY.search(key) else ():
                kind = Kind(key) if is_kind else Kind.ID
                try:
                    if isinstance(value, bool) or not isinstance(value, str | int):
                        raise ValueError("write a string, a whole number or a list of them")
                    identifier = Identifier(position, kind, cleaned(kind, str(value)))
                except ValueError as error:
                    if is_kind and kind not in _MAY_MEAN_ANYTHING:
                        raise ValueError(f"`{key}`: {error}") from None
                    continue
                # The 7 of an `order_id` would be taken for the person whose own id is 7.
                if is_kind or _PERSON_KEY.fullmatch(key) or not identifier.weak:
                    yield identifier


def invent(role: str) -> Person:
    syllables = [_RANDOM.choice("bdfgklmnprstvz") + _RANDOM.choice("aeiou") for _ in range(12)]
    given = _RANDOM.choice(["Zoë", "Noé", "Inès", "Chloé"]) + "".join(syllables[:5])
    return Person(
        role,
        {
            "email": f"drill.{''.join(syllables[5:])}@example.com",
            "name": f"{given} {''.join(_RANDOM.sample(_HANZI, 5))}",
            "phone": f"+1{_RANDOM.choice(_AREA_CODES)}55501{_RANDOM.randrange(100):02}",
            # Digits suit an integer column as well as a text one.
            "id": str(_RANDOM.randrange(10**8, 10**9)),
        },
    )


def take_in(subject: Person, bystander: Person) -> list[Kind]:
    """Sorts out what `plant` printed, and returns the kinds that it adds. Raises ValueError."""
    for person, other in ((subject, bystander), (bystander, subject)):
        theirs = dict(_flattened(other.printed))
        for key, given in _flattened(person.printed):
            # What was printed for both, such as a tenant's id, identifies neither.
            taken = set(map(str, [*person.invented.values(), *_values(theirs.get(key))]))
            if own := [value for value in _values(given) if str(value) not in taken]:
                person.assigned[key] = own if isinstance(given, list) else own[0]
    ours, others = (
        {(i.kind, i.value) for i in person.further_identifiers()} for person in (subject, bystander)
    )
    if ours & others:
        raise ValueError(
            "one id stands for both people, under different keys. Print only each person's own `id`"
        )
    return sorted({kind for kind, _ in ours})


def _flattened(printed: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """`{"user": {"id": 7}}` is `user_id`."""
    for key, value in printed.items():
        yield from (
            _flattened(value, f"{prefix}{key}_") if isinstance(value, Mapping) else [(prefix + key, value)]
        )


def _values(given: Any) -> list[Any]:
    return [value for value in (given if isinstance(given, list) else [given]) if value not in (None, "")]
