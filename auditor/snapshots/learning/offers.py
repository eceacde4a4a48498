"""The identifiers that one of the person's records holds, each with whose it seems to be."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from afterdelete.auditor.matching.characters import decode, fold, is_unspaced
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.matching.skeleton import letters_of
from afterdelete.auditor.search.field_names import (
    Whose,
    describes_a_person,
    keeps_own_details,
    lists_strangers,
    names_a_stranger,
    whose_field,
    words_of,
)
from afterdelete.auditor.search.field_roles import TableSort
from afterdelete.auditor.search.labels import NamePart, name_part
from afterdelete.auditor.snapshots.fields import Fields, leaves_of
from afterdelete.auditor.snapshots.learning.values import identifier_in, is_of_a_street

#: By these, a person is reached or paid. A record may well have someone else's.
CONTACTS = (Kind.EMAIL, Kind.PHONE, Kind.ADDRESS, Kind.IBAN, Kind.USERNAME)
_FULL_NAME = re.compile(r"[^\W\d_][^\d_@:/]*[ ,][^\d_@:/]+")
_DELIVERY = {"shipping", "ship", "delivery", "recipient", "receiver", "gift", "to", "addressee"}
_NO_SCOPE = {
    "full",
    "is",
    "address",
    "addr",
    "line",
    "street",
    "phone",
    "email",
    "number",
    "mobile",
    "holder",
}
_HOUSE_NUMBER = re.compile(r"(?:house|street|building)_?(?:number|no|nr)|hausnummer|number")
_YES = ("1", "t", "true", "yes")


class Offer(NamedTuple):
    kind: Kind
    value: str
    field: str
    whose: Whose

    @property
    def same(self) -> tuple[Kind, bytes]:
        return same_value(self.kind, self.value)


def same_value(kind: Kind, value: str) -> tuple[Kind, bytes]:
    """Equal for two ways to write one value. A phone may come with or without its country."""
    folded = fold(value)
    if kind is Kind.PHONE:
        return kind, letters_of(folded)[-9:]
    return kind.reported, folded.encode("utf-8", "replace")


@dataclass
class Names:
    """The words of the person's name, folded."""

    given: set[str] = field(default_factory=set)
    family: set[str] = field(default_factory=set)

    def add(self, name: str, part: NamePart = NamePart.EITHER) -> None:
        family, _, given = fold(name).partition(",")
        words = re.findall(r"\w+", f"{given} {family}")
        cut = {NamePart.GIVEN: len(words), NamePart.FAMILY: 0}.get(part, 1)
        self.given.update(words[:cut])
        self.family.update(words[cut:])

    def add_from(self, fields: Fields) -> None:
        for name, value in fields.filled():
            if (label := name_part(name)) and not _scope(name) - {"display"} and not names_a_stranger(name):
                self.add(decode(value[:100]), label[0])

    def whose(self, name: str) -> Whose:
        """A relative has the same family name, so the given name or its initial decides."""
        words = set(re.findall(r"\w+", fold(name)))
        if not self.given:
            return Whose.UNKNOWN
        has_initial = words & {own[0] for own in self.given} and words & self.family
        is_inside = any(is_unspaced(own[0]) and own in name for own in self.given)
        return Whose.THEIRS if words & self.given or has_initial or is_inside else Whose.ANOTHERS


def offers_of(fields: Fields, table: str, names: Names, named_in: Collection[str] = ()) -> Iterator[Offer]:
    """`named_in` are the fields that one of the person's identifiers fills."""
    leaves = _with_house_numbers(list(leaves_of(fields)))
    is_about_them = any(whose_field(name) is Whose.THEIRS and "id" not in words_of(name) for name in named_in)
    is_anothers = lists_strangers(table) and not is_about_them
    is_their_row = keeps_own_details(table) or (is_about_them and describes_a_person(table))
    people = [] if is_their_row else list(_people_in(leaves, names))
    for name, text in leaves:
        if not (found := identifier_in(name, text, describes_a_person(table))) or names_a_stranger(name):
            continue
        kind, value = found
        signs = [Whose.THEIRS]
        if kind in CONTACTS:
            signs += [whose for scope, whose in people if _governs(scope, _scope(name))]
            # Such a login is theirs on another site, as in `github_username`.
            signs += [] if kind is Kind.USERNAME and describes_a_person(table) else [whose_field(name)]
        if (is_anothers and kind not in (Kind.IP, Kind.FILE)) or (
            kind is Kind.FILE and TableSort.USES.has(table)
        ):
            continue
        if (whose := min(signs)) is not Whose.ANOTHERS:
            yield Offer(kind, value, name, whose)


def _with_house_numbers(leaves: list[tuple[str, str]]) -> list[tuple[str, str]]:
    numbers = {
        name.rpartition(".")[0]: text
        for name, text in leaves
        if len(text) <= 6 and _HOUSE_NUMBER.fullmatch("_".join(words_of(name.rpartition(".")[2])))
    }
    return [
        (name, f"{text} {numbers[outer]}")
        if (outer := name.rpartition(".")[0]) in numbers
        and is_of_a_street(name)
        and not re.search(r"\d", text)
        else (name, text)
        for name, text in leaves
    ]


def _scope(name: str) -> set[str]:
    """`shipping`, for `shipping_first_name` and for `shipping.address.line1`."""
    words = set(words_of(name))
    return {word for word in words - _NO_SCOPE if not name_part(word)}


def _governs(person: set[str], value: set[str]) -> bool:
    """Whether a name in one field says whose the value in another is."""
    if person & _DELIVERY:
        return bool(value & _DELIVERY) or not value
    return person <= value and (bool(person) or not value & {"billing", "customer", "user", "buyer"})


def _people_in(leaves: list[tuple[str, str]], names: Names) -> Iterator[tuple[set[str], Whose]]:
    for name, text in leaves:
        words, label = words_of(name), name_part(name)
        is_a_name = (label and label[0] is NamePart.EITHER) or words[-1:] in (("recipient",), ("holder",))
        is_full = _FULL_NAME.fullmatch(text) or (len(text) <= 4 and is_unspaced(text[0]))
        if "gift" in words and text.lower() in _YES:
            yield {"gift"}, Whose.ANOTHERS
        elif (label and label[0] is NamePart.GIVEN) or (is_a_name and is_full):
            yield _scope(name), names.whose(text)
