"""Follows one subject's records through those that a pass has brought in: down, and never up."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from afterdelete.auditor.matching.characters import decode
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.search import field_roles
from afterdelete.auditor.search.field_roles import FieldRole, TableSort, plain, role_of
from afterdelete.auditor.snapshots.contents import Anchor, Columns, LinkedKey, Step
from afterdelete.auditor.snapshots.index import FRAMEWORK
from afterdelete.auditor.snapshots.ownership import NOBODY, Circle, Owner
from afterdelete.auditor.snapshots.pool import Pool, selves_of, value_in
from afterdelete.auditor.snapshots.roots import Filled, Found, claims_to

MOST_RECORDS = 50_000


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
    keys: dict[bytes, LinkedKey] = field(default_factory=dict)
    #: Keys and rows that turned out to be someone else's too. They stay watched, or they would come back.
    shared_keys: dict[bytes, LinkedKey] = field(default_factory=dict)
    shared_anchors: list[Anchor] = field(default_factory=list)
    selves: set[bytes] = field(default_factory=set)
    companions: set[bytes] = field(default_factory=set)
    is_cut_short: bool = False

    def run(self) -> "Walk":
        self._positions: dict[tuple[int | None, str, str, str], int] = {}
        self._pending: deque[Found] = deque()
        self._ties: set[bytes] = set()
        self._threads: set[int] = set()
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
        is_person = False
        for found, claim in claimed.items():
            if claim.identifier.kind is not Kind.NAME and TableSort.IDENTITIES.has(found.record.table):
                self._own(found, None, pool.masker.name(claim.name))
                is_person |= found in self.owned and self._rise_to_the_person(found)
        people = [
            f for f in claimed if f.record.is_current and pool.schema.is_of_people(f.store, f.record.place)
        ]
        # A row in someone's contacts is the person's own only if there is no better one.
        unfiled = [found for found in people if not self._filers(found)]
        people = unfiled if unfiled or is_person else people
        for found in people:
            names = [
                (found.record.id_column or "").lower(),
                *(link.parent.names[0] for link in pool.schema.children_of(found.store, found.record.place)),
            ]
            self.selves |= {
                pool.digester.owner(value[0]) for name in names if (value := value_in(found, [name]))
            }
        for found, claim in claimed.items():
            filers = (
                self._filers(found)
                if (is_person or unfiled) and claim.identifier.kind is not Kind.ID
                else set()
            )
            if not filers or filers & self.selves:
                self.companions |= pool.claims(found).owners.keys() | pool.claims(found).emails
                self._own(found, None, pool.masker.name(claim.name))
        for found in (found for found in people if found in self.owned):  # A byline may have their user name.
            self.companions |= {
                pool.digester.owner(v) for n, v in found.record.fields.own if "name" in n.lower()
            }
        self.companions -= self.selves

    def _rise_to_the_person(self, found: Found) -> bool:
        """The one step up: from a table of logins or addresses, to whose they are."""
        for link in self.pool.schema.parents_of(found.store, found.record.place):
            name, home = link.child.names[0], link.parent
            if plain(name) in ("user_id", "person_id") and (value := value_in(found, link.child.names)):
                self.selves.add(self.pool.digester.owner(value[0]))
                anchor = Anchor(step=self.owned[found], home=home, value=value)
                self.anchors.setdefault((home.store, home.table, home.names, value), anchor)
                for person in self.pool.referring(home, value):
                    self._own(person, anchor.step, self.pool.masker.name(name))
                return True
        return False

    def _filers(self, found: Found) -> set[bytes]:
        """The people under whom it is filed, as an entry in an address book is."""
        return {
            self.pool.digester.owner(value[0])
            for link in self.pool.schema.parents_of(found.store, found.record.place)
            if role_of(link.child.names[0]) is FieldRole.OWNER
            and plain(link.child.names[0]) != "account_id"
            and (value := value_in(found, link.child.names))
        }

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
        name, role = plain(columns.names[0]), role_of(columns.names[0])
        if role is FieldRole.OWNER:
            self.companions.add(self.pool.digester.owner_in(name, anchor.value[0]))
        # To have edited or been assigned a row is not to own it. The reference itself is still a finding.
        for child in children if role is not FieldRole.THIRD_PARTY else ():
            is_theirs = self._circle.owner_of(self.pool.claims(child), is_linked=True) is Owner.SUBJECT
            if is_theirs and not (
                name.startswith(("owner", "creat")) and self._has_other_members(child, anchor.step)
            ):
                self._own(child, anchor.step, self.pool.masker.name(", ".join(columns.names)))

    def _has_other_members(self, found: Found, step: int) -> bool:
        """As a room or a team has, which is then not its founder's alone."""
        for link in self.pool.schema.children_of(found.store, found.record.place):
            if TableSort.MEMBERS.has(link.child.table) and (value := value_in(found, link.parent.names)):
                members = map(self.pool.claims, self.pool.referring(link.child, value))
                if any(self._circle.owner_of(claims, is_linked=True) is Owner.OTHER for claims in members):
                    self.shared_anchors.append(
                        Anchor(step=step, home=link.parent, value=value, referrers=[link.child])
                    )
                    return True
        return False

    def _follow_keys(self, found: Found) -> None:
        record, theirs = found.record, {filled.value for filled in self.own_fields(found)}
        upward = {
            name
            for link in self.pool.schema.parents_of(found.store, record.place)
            for name in link.child.names
        }
        is_person = field_roles.is_people_table(record.table)
        for name, value in record.fields.filled():
            role = FieldRole.OWN_ID if name == record.id_column else role_of(name)
            if name.lower() in upward or value in theirs or value in self.keys or value in self.shared_keys:
                continue
            if role is FieldRole.OBJECT and TableSort.USES.has(record.table):
                continue
            if is_person and field_roles.is_alias(name) and field_roles.is_distinctive(value):
                self.companions.add(self.pool.digester.owner(value))
                self._follow_key(found, value, names_a_record=False)
            elif role in (
                FieldRole.OWN_ID,
                FieldRole.THREAD,
                FieldRole.OBJECT,
            ) and field_roles.is_distinctive(value):
                self._follow_key(found, value, role is FieldRole.OWN_ID)
            elif record.is_current and (
                role is FieldRole.THREAD or (role is FieldRole.OWN_ID and TableSort.THREADS.has(record.table))
            ):
                self._follow_thread(found, name, value)

    def _follow_key(self, found: Found, value: bytes, names_a_record: bool) -> None:
        key = LinkedKey(step=self.owned[found], value=decode(value), names_a_record=names_a_record)
        if names_a_record and self.pool.schema.is_of_people(found.store, found.record.place):
            self.selves.add(self.pool.digester.owner(value))
        taken_as = field_roles.claiming_roles(names_a_record)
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
                owner is Owner.ELSEWHERE and names_a_record and role_of(name) is not FieldRole.NONE
            )
            if is_theirs and role_of(name) is not FieldRole.THIRD_PARTY:
                self._own(other, key.step, self.pool.masker.name(name))
        for other, name in self.pool.by_part.get(value, ()):
            if self._circle.owner_of(self.pool.claims(other)) in (Owner.SUBJECT, Owner.NOBODY):
                self._own(other, key.step, self.pool.masker.name(name))

    def _follow_thread(self, found: Found, name: str, value: bytes) -> None:
        """A thread called `42` is followed only into columns that are known to hold threads."""
        is_own_id = role_of(name) is not FieldRole.THREAD
        home = next((n.lower() for n, _ in found.record.fields.own if n == name), None)
        if not home or value.lower() in NOBODY or not (anchor := self._anchor(found, (home,))):
            return
        if id(anchor) in self._threads:
            return
        self._threads.add(id(anchor))
        same = f"{plain(found.record.table).rpartition('_')[2].removesuffix('s')}_id" if is_own_id else home
        tables = (
            filter(TableSort.TURNS.has, self.pool.schema.tables_with(found.store, same))
            if value.isdigit()
            else [""]
        )
        targets = [Columns(store=found.store, table=table, names=(same,)) for table in tables]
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
            self.shared_anchors.append(anchor.model_copy(update={"referrers": targets}))
            return
        for columns, children in zip(targets, reached, strict=True):
            self._refer(anchor, columns, children)
