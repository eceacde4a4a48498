"""Collects what a subject's records offer, and decides on each value once it is known who else has it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from afterdelete.auditor.matching.characters import decode, encode, fold
from afterdelete.auditor.matching.identifiers import Kind, Origin
from afterdelete.auditor.search.field_names import (
    Whose,
    describes_a_person,
    is_a_change,
    keeps_own_details,
    lists_strangers,
    whose_field,
    without_version,
)
from afterdelete.auditor.search.field_roles import is_people_table, plain
from afterdelete.auditor.snapshots.contents import Basis, LearnedValue, Source
from afterdelete.auditor.snapshots.fields import leaves_of
from afterdelete.auditor.snapshots.learning.offers import CONTACTS, Names, Offer, offers_of, same_value
from afterdelete.auditor.snapshots.learning.values import identifier_in
from afterdelete.auditor.snapshots.reach import Reach
from afterdelete.auditor.snapshots.roots import Found
from afterdelete.auditor.snapshots.sightings import Holder

MOST_VALUES = 5000
#: With more values than this in one column of an unknown table, it may be a list of other people's.
_FEW = 2
_OFTEN_SHARED = (Kind.IP, Kind.ADDRESS, Kind.FILE)
_LONGEST_WORD = 9
_MOST_SOURCES = 8

Same = tuple[Kind, bytes]
OtherHolders = Mapping[Same, set[Holder]]
#: In place of a table: content that is nobody's, such as a product.
COMMON = ""


@dataclass
class _Candidate:
    offer: Offer
    whose: Whose = Whose.UNKNOWN
    sources: dict[tuple[str, str, str], Source] = field(default_factory=dict)


@dataclass
class Learner:
    reach: Reach
    #: Those that this pass looked for. Of any other, nobody knows yet who else has it.
    probed: set[Same]
    holders: OtherHolders

    def __post_init__(self) -> None:
        self._candidates: dict[Same, _Candidate] = {}
        self._given = {same_value(i.kind, i.value) for i in self.reach.identifiers}
        self._names, self._people = Names(), set[str]()
        self._in_column: dict[tuple[str, str], set[Same]] = defaultdict(set)
        self.is_cut_short = False
        for identifier in (i for i in self.reach.identifiers if i.kind is Kind.NAME):
            self._names.add(identifier.value)

    def meet(self, found: Found) -> None:
        """As soon as it is owned, so that the person's name is known before anything is judged by it."""
        table, way = found.record.table, self.reach.way_to(found)
        if way.is_distant or way.is_contradicted or not describes_a_person(table):
            return
        # A second row in a table of people may be one of their clients.
        if (
            not is_people_table(table)
            or way.after is None
            or not (self._names.given or lists_strangers(table))
        ):
            self._names.add_from(found.record.fields)
            self._people |= {table} if is_people_table(table) else set()

    def take(self, found: Found) -> Iterator[Same]:
        """Yields the values that are now known to be the person's."""
        record, reach = found.record, self.reach
        named_in = [filled.name for filled in reach.own_fields(found) if filled.is_whole]
        offers = [
            offer
            for offer in offers_of(record.fields, record.table, self._names, named_in)
            if offer.same not in self._given and self._may_learn(found, offer)
        ]
        has_a_stranger = any(
            o.kind is Kind.EMAIL and self._is_anothers(o.same, {record.table}) for o in offers
        )
        basis = reach.way_to(found).basis
        for offer in offers:
            if basis and offer.same in self._candidates and basis == self.basis_of(offer.same):
                continue  # The value led here, so this record is no evidence for it.
            is_near = reach.is_near(found) or offer.kind not in (*CONTACTS, Kind.ID)
            is_beside_a_stranger = has_a_stranger and offer.kind in CONTACTS and not named_in
            is_sure = is_near and reach.is_sure(found) and not is_beside_a_stranger
            yield from self._add(found, offer, offer.whose if is_sure else Whose.UNKNOWN, reach.owned[found])

    def take_change(self, found: Found, step: Callable[[], int]) -> Iterator[Same]:
        """From a log entry that is not theirs, but has an identifier of theirs as an old or new value."""
        groups, offers = defaultdict(list), list[Offer]()
        for name, text in leaves_of(found.record.fields):
            if not (value := identifier_in(name, text)):
                continue
            if is_a_change(name) and value[0] in CONTACTS:
                groups[value[0], plain(without_version(name))].append(Offer(*value, name, whose_field(name)))
            elif value[0] is Kind.IP and found in self.reach.edits and "." not in name:
                offers.append(Offer(*value, name, Whose.THEIRS))  # From where they made the change.
        for pair in (own for own in groups.values() if len(own) == 2):
            offers += [new for new, known in (pair, pair[::-1]) if self._is_theirs(known.same)]
        for offer in offers:
            if (
                offer.whose is not Whose.ANOTHERS
                and offer.same not in self._given
                and self._may_learn(found, offer)
            ):
                yield from self._add(found, offer, offer.whose, step())

    def _is_theirs(self, same: Same) -> bool:
        return same in self._given or (same in self._candidates and self.origin(same) is Origin.LEARNED)

    def _may_learn(self, found: Found, offer: Offer) -> bool:
        reach, is_a_key = self.reach, offer.field == found.record.id_column
        if offer.kind is Kind.ID and (
            is_a_key or reach.pool.digester.owner(encode(offer.value)) in reach.selves
        ):
            return False
        is_upward = offer.kind is Kind.ID and offer.field.lower() in reach.upward_columns(found)
        return not (is_upward or reach.is_struck(found, offer.field))

    def _add(self, found: Found, offer: Offer, whose: Whose, step: int) -> Iterator[Same]:
        if offer.same not in self._candidates and len(self._candidates) >= MOST_VALUES:
            self.is_cut_short = True
            return
        table = found.record.table
        (listed := self._in_column[table, offer.field]).add(offer.same)
        is_a_list = len(listed) > _FEW and offer.kind in (Kind.EMAIL, Kind.PHONE, Kind.IBAN, Kind.USERNAME)
        if is_a_list and not (keeps_own_details(table) or is_a_change(offer.field)):
            whose = Whose.UNKNOWN
            for other in (self._candidates[same] for same in listed - {offer.same}):
                other.whose = Whose.UNKNOWN if len(other.sources) == 1 else other.whose
        candidate = self._candidates.setdefault(offer.same, _Candidate(offer))
        before = self.origin(offer.same)
        candidate.whose = max(candidate.whose, whose)
        if len(candidate.sources) < _MOST_SOURCES:
            source = self.reach.source(found, offer.field, step)
            candidate.sources.setdefault((source.store, source.table, source.column), source)
        if before is not Origin.LEARNED and self.origin(offer.same) is Origin.LEARNED:
            yield offer.same

    def _is_anothers(self, same: Same, tables: set[str]) -> bool:
        # A record without an owner of its own may be the subject's after all.
        holders = (own for own in self.holders.get(same, ()) if own.is_a_person or same[0] in _OFTEN_SHARED)
        return any(holder.table in {COMMON, *tables, *self._people} for holder in holders)

    def origin(self, same: Same) -> Origin:
        """Another owner has it if they have it where the subject does.

        Anywhere else that is only a doubt: they may be the subject under another id, or have sent a gift.
        """
        candidate = self._candidates[same]
        tables = {source.table for source in candidate.sources.values()}
        own_details = set(filter(describes_a_person, tables))
        if same not in self.probed or self._is_anothers(same, own_details or tables):
            return Origin.PROBED
        is_contested = any(own.is_a_person or own.table in tables for own in self.holders.get(same, ()))
        if is_contested and candidate.offer.kind in (Kind.IP, Kind.FILE):
            return Origin.PROBED
        return Origin.LEARNED if candidate.whose is Whose.THEIRS and not is_contested else Origin.DOUBTED

    def is_an_id(self, value: bytes) -> bool:
        """Whether it is looked for as an identifier, and so need not be as a key."""
        return any(same_value(kind, decode(value)) in self._candidates for kind in (Kind.ID, Kind.FILE))

    def basis_of(self, same: Same) -> Basis:
        return Basis(sort="value", value=self.reach.pool.digester.learned(self._candidates[same].offer.value))

    def first_source(self, same: Same) -> Source:
        return next(iter(self._candidates[same].sources.values()))

    def values(self) -> list[LearnedValue]:
        return [
            LearnedValue(
                kind=candidate.offer.kind,
                value=candidate.offer.value,
                origin=self.origin(same),
                is_a_word=self._is_a_word(candidate.offer),
                sources=list(candidate.sources.values()),
            )
            for same, candidate in self._candidates.items()
        ]

    def _is_a_word(self, offer: Offer) -> bool:
        """`sunshine` and `michael` may stand in anyone's text. Michael Quill's `mquill` does not."""
        login, names = fold(offer.value), self._names
        if offer.kind is not Kind.USERNAME or not login.isalpha():
            return False
        made_of_the_name = {
            own
            for g in names.given
            for f in names.family
            for own in (g[0] + f, g + f, f + g[0], f + g, g + f[0])
        }
        is_a_name = login in {*names.given, *names.family}
        is_short = len(login) <= _LONGEST_WORD and login not in made_of_the_name
        return is_a_name or is_short
