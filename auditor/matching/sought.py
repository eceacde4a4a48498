"""The literals that stand for the identifiers, in each of the views of a buffer that are searched."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter

from afterdelete.auditor.base.forks import in_parts
from afterdelete.auditor.matching.characters import decode
from afterdelete.auditor.matching.code_pages import Legacy, anchors_of
from afterdelete.auditor.matching.forms import UUID, Form, sought_forms
from afterdelete.auditor.matching.hashes import Digests, Hashed
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.literals import Literals
from afterdelete.auditor.matching.skeleton import ABSENT
from afterdelete.connectors.patterns import regex

LONGEST_NUMBER = 19
_SHORTEST_IN_LETTERS, _UUID_DIGITS = 6, 32
_NEEDS_HEX_LETTERS = regex(b"[j-oz]")
_ORDER = attrgetter("core", "inverted")

#: A literal, the length of its anchor, and the position of its identifier.
_Entry = tuple[bytes, int, int]


class Sought:
    """It keeps no forms. Those are made again for the few identifiers that turn up."""

    def __init__(
        self, identifiers: Sequence[Identifier], keys: Sequence[Identifier], phone_region: str | None
    ) -> None:
        owners = [*dict.fromkeys(identifiers)]
        first_key, owners = len(owners), [*owners, *dict.fromkeys(keys)]
        parts = in_parts(partial(_part_of, owners, first_key, phone_region), len(owners))

        def table(each: Iterable[list[_Entry]], absent: bytes = b"") -> Literals[Identifier]:
            return Literals(((text, size, owners[at]) for own in each for text, size, at in own), absent)

        self.letters = table((part.letters for part in parts), ABSENT)
        self.words = table((part.words for part in parts), ABSENT)
        #: UUIDs as their 16 bytes.
        self.packed = table(part.packed for part in parts)
        self.legacy = Legacy((text, page, owners[at]) for part in parts for text, page, at in part.anchors)
        self.digests = Digests([part.hashed for part in parts], owners)
        #: The fewest decimal digits that could be an identifier in hex. Most numbers are shorter.
        self.shortest_number = min(part.shortest_number for part in parts)


@dataclass(repr=False)
class _Part:
    """What some of the identifiers give. It names them by position, since another process may make it."""

    letters: list[_Entry] = field(default_factory=list)
    words: list[_Entry] = field(default_factory=list)
    packed: list[_Entry] = field(default_factory=list)
    anchors: list[tuple[bytes, str, int]] = field(default_factory=list)
    hashed: Hashed = field(default_factory=Hashed)
    shortest_number: int = LONGEST_NUMBER + 1

    def add(self, position: int, identifier: Identifier, by_literal: dict[bytes, list[Form]]) -> None:
        for literal, forms in by_literal.items():
            letters, form = literal.strip(), forms[-1]
            digits = 2 * (len(letters) if letters.isascii() else len(decode(letters)))
            if digits < self.shortest_number and not (_NEEDS_HEX_LETTERS.search(letters) or identifier.weak):
                self.shortest_number = digits
            if letters == literal:
                self.letters.append((literal, form.anchor_length(literal), position))
            else:
                self.words.append((literal, len(literal), position))
            for own in forms if len(letters) == _UUID_DIGITS and identifier.is_id else ():
                if UUID.fullmatch(own.core):
                    value = uuid.UUID(own.core)
                    self.packed += [(value.bytes, 16, position), (value.bytes_le, 16, position)]
        if identifier.kind in (Kind.EMAIL, Kind.PHONE):
            self.hashed.add(position, identifier, [form for forms in by_literal.values() for form in forms])


def _part_of(owners: Sequence[Identifier], first_key: int, phone_region: str | None, own: range) -> _Part:
    part = _Part()
    for position in own:
        identifier = owners[position]
        part.add(position, identifier, forms_by_literal(identifier, phone_region))
        if position < first_key and not identifier.value.isascii():
            part.anchors += ((*anchor, position) for anchor in anchors_of(identifier.value))
    part.hashed.finish()
    return part


def forms_by_literal(identifier: Identifier, phone_region: str | None) -> dict[bytes, list[Form]]:
    """A literal for the view of words has a space on either side."""
    found: dict[bytes, list[Form]] = {}
    for form in sorted(sought_forms(identifier, phone_region), key=_ORDER):
        is_word = _is_short_word(identifier, form, literal := form.letters)
        found.setdefault(b" %s " % literal if is_word else literal, []).append(form)
    return found


def _is_short_word(identifier: Identifier, form: Form, literal: bytes) -> bool:
    return (
        (len(literal) < _SHORTEST_IN_LETTERS or (literal.isdigit() and identifier.weak))
        and literal.isascii()
        and all(c.isalnum() or not c.isascii() for c in form.core)
        and form.kind is not Kind.PHONE
    )
