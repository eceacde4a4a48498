"""Whether a record is the subject's own, and so is deleted. In doubt it is not, and is only redacted."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from afterdelete.auditor.matching.characters import encode
from afterdelete.auditor.matching.identifiers import SHORTEST_STRONG_NUMBER
from afterdelete.auditor.remedies.residue import Match
from afterdelete.auditor.search import field_names
from afterdelete.auditor.search.field_roles import (
    EMAIL,
    FieldRole,
    is_a_handler,
    is_byline,
    is_people_table,
    means_any_person,
    plain,
    role_of,
)
from afterdelete.auditor.search.marks import Cells, Stretch
from afterdelete.auditor.search.records import is_filled
from afterdelete.auditor.search.results import Tie
from afterdelete.connectors.formats.records.reader import record_of
from afterdelete.connectors.formats.serialised import packed_object, pickled_object

_ADDRESS = re.compile(rb"[\w.+'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
_BY = re.compile(r"author|sender|creat|actor|from_")
_ADDRESSEE = re.compile(r"(?:recipient|receiver|to)(?:_(?:e?mail|address|phone|number|user|id))*")
#: Its rows belong to whom they are addressed.
_INBOX = re.compile(r"(?:\w+_)?(?:notification|inbox|alert|reminder)(?:e?s)?")
#: Such a column points at a record, and does not say that its own row is a part of that.
_POINTER = re.compile(r"(?:last|latest|first|current|default|primary|featured|pinned|best|accepted|top)_")
#: These alone show a record to be someone's. A name or an address may be another's too.
_DECISIVE = ("email", "phone", "id", "iban", "file", Tie.KEY)
_NOBODY = (b"0", b"-1", b"system", b"assistant", b"anonymous")
_PADDING = 8
_LONGEST_DOCUMENT = 1 << 20


class Claim(IntEnum):
    """How firmly a field says whose its record is. The firmest that a record has decide."""

    NONE = 0
    #: An address or a number in a field of unknown meaning.
    DETAIL = 1
    #: An email field, or a link to a record of someone's.
    CONTACT = 2
    AUTHOR = 3
    OWNER = 4
    #: The key of a row of people.
    SELF = 5


@dataclass
class Record:
    """A row, or a record of a text."""

    table: str
    cells: Cells
    #: Those that are certain.
    matches: Sequence[Match]
    #: Whether a field is known to hold people's ids, by the config or by a foreign key.
    holds_ids: Callable[[str], bool]
    #: Columns that refer to a row of the subject's, to one of someone else's, and to one that is gone.
    to_theirs: set[str] = field(default_factory=set)
    to_others: set[str] = field(default_factory=set)
    dangling: set[str] = field(default_factory=set)
    #: Those among `to_others` whose row has a match itself, and is not theirs for all that.
    to_mentions: set[str] = field(default_factory=set)

    @cached_property
    def _fields(self) -> dict[str, bytes]:
        """Those that are filled, with the members of any JSON, MessagePack or pickle in them."""
        fields = dict(self.cells)
        for name, cell in self.cells:
            if len(cell) <= _LONGEST_DOCUMENT and (text := _unpacked(cell)).startswith(b"{"):
                inner = record_of(text, lambda _: False, (name,)).fields
                fields |= {f.name: encode(f.value) for f in inner if f.is_named and not f.positions}
        return {
            name: value.strip()
            for name, value in fields.items()
            if is_filled(value[:80].decode(errors="replace")) and value.lower() not in _NOBODY
            if name not in self.dangling
        }

    def filled_by(self, match: Match) -> set[str]:
        return {name for s in match.mark.stretches for name in self._fields if self._fills(s, name)}

    def _filled_by_any(self, *kinds: str) -> set[str]:
        return {name for match in self.matches if match.kind in kinds for name in self.filled_by(match)}

    def _fills(self, stretch: Stretch, name: str) -> bool:
        if len(value := self._fields[name]) > len(stretch.matched) + _PADDING or not stretch.fills(value):
            return False
        is_inside = not stretch.column or name.startswith(f"{stretch.column}.")
        # Within a cell or a line, another field may have the same short number.
        is_short = value.isdigit() and len(value) < SHORTEST_STRONG_NUMBER
        return name == stretch.column or (is_inside and (not is_short or self._is_of_a_person(name)))

    @cached_property
    def _linked(self) -> set[str]:
        return {column for m in self.matches if m.kind == Tie.ROW for column in m.columns}

    @cached_property
    def _own(self) -> set[str]:
        """The fields that stand for the subject."""
        own = self._filled_by_any(*_DECISIVE, Tie.ROW) | {
            *self.to_theirs,
            *self._linked.difference(self.to_mentions),
        } & {*self._fields}
        selves = {self._fields[name] for name in own if self._is_of_a_person(name)}
        return own | {n for n, value in self._fields.items() if value in selves and self._is_of_a_person(n)}

    def _is_of_a_person(self, name: str) -> bool:
        return role_of(name) is not FieldRole.OWN_ID and (
            role_of(name) is FieldRole.OWNER or self.holds_ids(name)
        )

    def _claim(self, name: str, value: bytes) -> Claim:
        role, word, is_own = role_of(name), plain(name), name in self._own
        if _INBOX.fullmatch(self.table) and _ADDRESSEE.fullmatch(word):
            return Claim.OWNER
        is_aside = role is not FieldRole.OWNER and field_names.names_a_stranger(name)
        if role is FieldRole.THIRD_PARTY or _POINTER.match(word) or (is_aside and is_own):
            return Claim.NONE
        if role is FieldRole.OWN_ID:
            return Claim.NONE if not is_own else Claim.SELF if is_people_table(self.table) else Claim.CONTACT
        if EMAIL.fullmatch(value) and (role is FieldRole.OWNER or is_byline(name)):
            return Claim.CONTACT
        if self._is_of_a_person(name):
            is_plain_owner = role is FieldRole.OWNER and not _BY.search(word)
            if is_people_table(self.table) and not (is_own or (is_plain_owner and means_any_person(name))):
                return Claim.NONE  # Their login, their tenant, or whoever made the account.
            is_sure = self.holds_ids(name) or means_any_person(name)
            return Claim.OWNER if is_plain_owner and is_sure else Claim.AUTHOR
        if name in self.to_theirs or name in self.to_others:
            return Claim.CONTACT
        is_a_detail = field_names.whose_field(name) is field_names.Whose.THEIRS or role is not FieldRole.NONE
        return Claim.DETAIL if is_own and is_a_detail else Claim.NONE

    @cached_property
    def _firmest(self) -> tuple[Claim, list[str]]:
        claims = {name: self._claim(name, value) for name, value in self._fields.items()}
        firmest = max(claims.values(), default=Claim.NONE)
        return firmest, [name for name, claim in claims.items() if firmest and claim is firmest]

    @property
    def has_another_owner(self) -> bool:
        claim, fields = self._firmest
        # A review that hangs on their post is its reviewer's.
        parties = [n for n in self._fields if self.holds_ids(n) and role_of(n) is FieldRole.THIRD_PARTY]
        is_only_linked = claim is Claim.CONTACT and set(fields).issubset(self.to_theirs)
        return not self._own.issuperset(
            [*fields, *(n for n in parties if is_only_linked and not is_a_handler(n))]
        )

    @property
    def names_an_owner(self) -> bool:
        return self._firmest[0] >= Claim.AUTHOR

    @property
    def rests_on_a_name(self) -> bool:
        """Whether their name fills a field, and no field but its own key stands for them."""
        return bool(self._filled_by_any("name")) and all(role_of(n) is FieldRole.OWN_ID for n in self._own)

    @cached_property
    def names_others(self) -> bool:
        addresses = {found for _, cell in self.cells for found in _ADDRESS.findall(_unpacked(cell))}
        own = [stretch.matched for match in self.matches for stretch in match.mark.stretches]
        return any(
            all(address not in one and one not in address for one in own if b"@" in one)
            for address in addresses
        )

    @property
    def is_theirs(self) -> bool:
        claim, _ = self._firmest
        if any(self._is_traced(match) for match in self.matches):
            return True
        if self.has_another_owner or (claim < Claim.AUTHOR and field_names.holds_shared_things(self.table)):
            return False
        if claim > Claim.DETAIL:
            return True
        is_sent_to_them = any(
            _ADDRESSEE.fullmatch(plain(name)) for name in self._filled_by_any("email", "phone")
        )
        return bool(claim or is_sent_to_them or self._is_a_copy) and not self.names_others

    def _is_traced(self, match: Match) -> bool:
        """A snapshot has weighed its owners already. It may have come by a link that makes nobody one."""
        if match.kind != Tie.ROW:
            return match.kind == Tie.VECTOR
        links = [
            name for name in match.columns if name in self._fields and role_of(name) is not FieldRole.OWN_ID
        ]
        claim, owners = self._firmest
        is_outranked = claim >= (Claim.AUTHOR if links else Claim.CONTACT) and not self.to_others.isdisjoint(
            {*owners} - self._own
        )
        is_aside = any(
            role_of(name) is FieldRole.THIRD_PARTY or _POINTER.match(plain(name)) for name in links
        )
        return not (is_outranked or is_aside) and set(links).isdisjoint(self.to_mentions)

    @property
    def _is_a_copy(self) -> bool:
        """Most of its text is the subject's own, or is what they asked to have forgotten."""
        stretches = {s for m in self.matches if m.kind in (Tie.PASSAGE, "text") for s in m.mark.stretches}
        longest = max((len(cell) for _, cell in self.cells), default=0)
        return 2 * sum(len(stretch.matched) for stretch in stretches) > longest

    def namesakes(self) -> Iterator[Match]:
        """Where the name is that of a record with another owner, who may well be called the same."""
        if not self.has_another_owner or field_names.lists_strangers(self.table):
            return
        for match in self.matches:
            if match.kind == "name" and not all(map(_is_for_a_stranger, self.filled_by(match))):
                yield match

    @property
    def contradicts_the_id(self) -> bool:
        """It is a row of people whose key is not the subject's."""
        keys = [name for name in self._fields if role_of(name) is FieldRole.OWN_ID and self.holds_ids(name)]
        return is_people_table(self.table) and bool(keys) and self._own.isdisjoint(keys)


def _unpacked(cell: bytes) -> bytes:
    return (packed_object(cell) or pickled_object(cell) or [cell])[0]


def _is_for_a_stranger(name: str) -> bool:
    """An order is billed to its owner, while a gift has a recipient."""
    return role_of(name) is FieldRole.THIRD_PARTY or (
        field_names.names_a_stranger(name) and not plain(name).endswith("_to")
    )
