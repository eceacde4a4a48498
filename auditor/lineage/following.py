"""Follows one subject's records through those that a pass has brought in: down, and never up."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from afterdelete.auditor.identifiers import Identifier, Kind
from afterdelete.auditor.lineage import roles
from afterdelete.auditor.lineage.digests import Digester
from afterdelete.auditor.lineage.ownership import Circle, Claims, Owner, claims_of
from afterdelete.auditor.lineage.roles import Role, plain, role_of
from afterdelete.auditor.lineage.roots import Filled, Found, claims_to, identified_fields
from afterdelete.auditor.lineage.schema import Schema
from afterdelete.auditor.lineage.stored import Anchor, Columns, Key, Step
from afterdelete.auditor.lineage.watch import FRAMEWORK
from afterdelete.auditor.masking import Masker
from afterdelete.auditor.matching.folding import decode, encode
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.connectors import Location, Table, frameworks

MOST_RECORDS = 50_000
_LONGEST_KEY = 200


class Pool:
    """The records of one pass, by the values of their fields."""

    def __init__(
        self, found: Sequence[Found], schema: Schema, matcher: Matcher, masker: Masker, digester: Digester
    ) -> None:
        self.schema, self.masker, self.digester = schema, masker, digester
        self.identified = identified_fields(found, matcher)
        self.by_request: dict[int, list[Found]] = defaultdict(list)
        for each, fields in self.identified.items():
            for request in {filled.identifier.request for filled in fields}:
                self.by_request[request].append(each)
        self.by_value: dict[bytes, list[tuple[Found, str]]] = defaultdict(list)
        for each in (each for each in found if not each.record.fields.is_loose):
            for name, value in each.record.fields.filled():
                if len(value) <= _LONGEST_KEY:
                    self.by_value[value].append((each, name))
        self._claims: dict[Found, Claims] = {}

    def claims(self, found: Found) -> Claims:
        if found not in self._claims:
            record = found.record
            self._claims[found] = claims_of(
                record.fields, record.table, record.id_fields.__contains__, self.schema.tables, self.digester
            )
        return self._claims[found]

    def referring(self, columns: Columns, value: tuple[bytes, ...]) -> Iterator[Found]:
        for found, name in self.by_value.get(value[0], ()):
            record = found.record
            if not record.is_current or columns.store not in ("", found.store):
                continue
            if columns.table == FRAMEWORK:
                if name == _thread_column(found):
                    yield found
            elif (
                name.lower() == columns.names[0]
                and columns.table in ("", record.place)
                and value_in(found, columns.names) == value
            ):
                yield found


def selves_of(identifiers: Sequence[Identifier], digester: Digester) -> set[bytes]:
    return {digester.owner(encode(i.value)) for i in identifiers if i.kind in (Kind.ID, Kind.EMAIL)}


def value_in(found: Found, names: Sequence[str]) -> tuple[bytes, ...] | None:
    cells = {name.lower(): value for name, value in found.record.fields.own}
    value = tuple(cells.get(name, b"") for name in names)
    return value if all(0 < len(part) <= _LONGEST_KEY for part in value) else None


def _thread_column(found: Found) -> str | None:
    names, cells = zip(*found.record.fields.own, strict=True)
    layout = frameworks.layout_of(
        Table(Location(), names, [[cell] for cell in cells], aliases=[found.record.table])
    )
    return layout.thread if layout else None


@dataclass
class Walk:
    """Its results are its fields."""

    pool: Pool
    request: int
    identifiers: Sequence[Identifier]
    steps: list[Step] = field(default_factory=list)
    #: The subject's records, each with its step.
    owned: dict[Found, int] = field(default_factory=dict)
    anchors: dict[tuple[str, str, tuple[str, ...], tuple[bytes, ...]], Anchor] = field(default_factory=dict)
    keys: dict[bytes, Key] = field(default_factory=dict)
    #: Keys and threads that turned out to be someone else's too. They stay watched, or they would come back.
    shared_keys: dict[bytes, Key] = field(default_factory=dict)
    shared_threads: list[Anchor] = field(default_factory=list)
    selves: set[bytes] = field(default_factory=set)
    companions: set[bytes] = field(default_factory=set)
    is_cut_short: bool = False

    def run(self) -> "Walk":
        self._positions: dict[tuple[int | None, str, str, str], int] = {}
        self._pending: deque[Found] = deque()
        self._ties: set[bytes] = set()
        self._circle = Circle(self.selves, self.companions, self._ties)
        self._start()
        while self._pending:
            found = self._pending.popleft()
            if found.record.is_current:
                self._follow_links(found)
            self._follow_keys(found)
        return self

    def own_fields(self, found: Found) -> list[Filled]:
        return [
            filled
            for filled in self.pool.identified.get(found, ())
            if filled.identifier.request == self.request
        ]

    def _start(self) -> None:
        pool, has_email = self.pool, any(i.kind is Kind.EMAIL for i in self.identifiers)
        self.selves |= selves_of(self.identifiers, pool.digester)
        claimed = {
            found: claim
            for found in pool.by_request.get(self.request, ())
            if not found.record.is_common
            and (claim := next(claims_to(found.record, self.own_fields(found), has_email), None))
        }
        people = [
            f for f in claimed if f.record.is_current and pool.schema.is_of_people(f.store, f.record.place)
        ]
        for found in (found for found in people if not self._is_filed_under_another(found, strictly=False)):
            names = [
                (found.record.id_column or "").lower(),
                *(link.parent.names[0] for link in pool.schema.children_of(found.store, found.record.place)),
            ]
            self.selves |= {
                pool.digester.owner(value[0]) for name in names if (value := value_in(found, [name]))
            }
        is_person = bool(people)
        for found, claim in claimed.items():
            if not self._is_filed_under_another(
                found, strictly=is_person and claim.identifier.kind is not Kind.ID
            ):
                self.companions |= pool.claims(found).owners | pool.claims(found).emails
                self._own(found, None, pool.masker.name(claim.name))
        self.companions -= self.selves

    def _is_filed_under_another(self, found: Found, strictly: bool) -> bool:
        """As an entry in someone's address book is."""
        links = self.pool.schema.parents_of(found.store, found.record.place) if strictly else ()
        owners = [
            value[0]
            for link in links
            if role_of(link.child.names[0]) is Role.OWNER
            and plain(link.child.names[0]) != "account_id"
            and (value := value_in(found, link.child.names))
        ]
        return bool(owners) and not any(self.pool.digester.owner(owner) in self.selves for owner in owners)

    def _own(self, found: Found, after: int | None, via: str) -> None:
        if found in self.owned or found.record.is_common:
            return
        if len(self.owned) >= MOST_RECORDS:
            self.is_cut_short = True
            return
        step = after, found.store, found.record.masked_place, via
        if after is not None and (self.steps[after].store, self.steps[after].place) == step[1:3]:
            position = after  # A chain of replies is one step.
        elif (position := self._positions.setdefault(step, len(self.steps))) == len(self.steps):
            self.steps.append(Step(after=after, store=step[1], place=step[2], via=via))
        self.owned[found] = position
        self._pending.append(found)

    def _anchor(self, found: Found, names: tuple[str, ...]) -> Anchor | None:
        value, theirs = value_in(found, names), {filled.value for filled in self.own_fields(found)}
        # An address or a name is found wherever it stands, and is not for the snapshot to keep.
        if not value or any(part in theirs and not part.isdigit() for part in value):
            return None
        home = Columns(store=found.store, table=found.record.place, names=names)
        return self.anchors.setdefault(
            (home.store, home.table, names, value), Anchor(step=self.owned[found], home=home, value=value)
        )

    def _follow_links(self, found: Found) -> None:
        if found.record.id_column:
            self._anchor(found, (found.record.id_column.lower(),))
        for link in self.pool.schema.children_of(found.store, found.record.place):
            if (anchor := self._anchor(found, link.parent.names)) and link.child not in anchor.referrers:
                self._refer(anchor, link.child, list(self.pool.referring(link.child, anchor.value)))

    def _refer(self, anchor: Anchor, columns: Columns, children: Sequence[Found]) -> None:
        anchor.referrers.append(columns)
        self._ties.add(anchor.value[0])
        for child in children:
            if self._circle.owner_of(self.pool.claims(child), is_linked=True) is Owner.SUBJECT:
                self._own(child, anchor.step, self.pool.masker.name(", ".join(columns.names)))

    def _follow_keys(self, found: Found) -> None:
        record, theirs = found.record, {filled.value for filled in self.own_fields(found)}
        upward = {
            name
            for link in self.pool.schema.parents_of(found.store, record.place)
            for name in link.child.names
        }
        for name, value in record.fields.filled():
            role = Role.OWN_ID if name == record.id_column else role_of(name)
            if name.lower() in upward or value in theirs or value in self.keys or value in self.shared_keys:
                continue
            if role in (Role.OWN_ID, Role.THREAD, Role.OBJECT) and roles.is_distinctive(value):
                self._follow_key(found, value, role is Role.OWN_ID)
            elif record.is_current and (
                role is Role.THREAD or (role is Role.OWN_ID and roles.is_thread_table(record.table))
            ):
                self._follow_thread(found, name, value)

    def _follow_key(self, found: Found, value: bytes, names_a_record: bool) -> None:
        key = Key(step=self.owned[found], value=decode(value), names_a_record=names_a_record)
        if names_a_record and self.pool.schema.is_of_people(found.store, found.record.place):
            self.selves.add(self.pool.digester.owner(value))
        taken_as = {Role.OWN_ID} if names_a_record else {Role.OWN_ID, Role.THREAD, Role.OBJECT}
        self._ties.add(value)
        holders = [
            (other, name, self._circle.owner_of(self.pool.claims(other)))
            for other, name in self.pool.by_value[value]
        ]
        if any(
            o not in self.owned and role_of(name) in taken_as and (owner is Owner.OTHER or o.record.is_common)
            for o, name, owner in holders
        ):
            self._ties.discard(value)
            self.shared_keys[value] = key
            return
        self.keys[value] = key
        for other, name, owner in holders:
            is_theirs = owner in (Owner.SUBJECT, Owner.NOBODY) or (
                owner is Owner.ELSEWHERE and names_a_record and role_of(name) is not Role.NONE
            )
            if is_theirs and role_of(name) is not Role.THIRD_PARTY:
                self._own(other, key.step, self.pool.masker.name(name))

    def _follow_thread(self, found: Found, name: str, value: bytes) -> None:
        """A thread called `42` is followed only into columns that are known to hold threads."""
        is_own_id = role_of(name) is not Role.THREAD
        home = next((n.lower() for n, _ in found.record.fields.own if n == name), None)
        if (
            not home
            or not (anchor := self._anchor(found, (home,)))
            or any(c.table == "" for c in anchor.referrers)
        ):
            return
        same = f"{plain(found.record.table).rpartition('_')[2].removesuffix('s')}_id" if is_own_id else home
        targets = [Columns(store=found.store, table="", names=(same,))]
        if plain(same) in ("thread_id", "conversation_id") or not value.isdigit():
            targets.append(Columns(store="", table=FRAMEWORK, names=(same,)))
        reached = [list(self.pool.referring(columns, anchor.value)) for columns in targets]
        owners = (
            self._circle.owner_of(self.pool.claims(c))
            for children in reached
            for c in children
            if c not in self.owned
        )
        if Owner.OTHER in owners:
            self.shared_threads.append(anchor.model_copy(update={"referrers": targets}))
            return
        for columns, children in zip(targets, reached, strict=True):
            self._refer(anchor, columns, children)
