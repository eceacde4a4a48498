"""Follows the distinctive keys and the threads in a record of the subject's, into any store."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from afterdelete.auditor.matching.characters import decode
from afterdelete.auditor.search import field_roles
from afterdelete.auditor.search.field_names import (
    names_a_shared_thing,
    names_a_stranger,
    names_an_own_thing,
    words_of,
)
from afterdelete.auditor.search.field_roles import FieldRole, TableSort, plain, role_of
from afterdelete.auditor.snapshots.contents import Basis, Columns, LinkedKey
from afterdelete.auditor.snapshots.index import FRAMEWORK
from afterdelete.auditor.snapshots.linked_rows import refer
from afterdelete.auditor.snapshots.ownership import NOBODY, Owner
from afterdelete.auditor.snapshots.reach import Reach, Way
from afterdelete.auditor.snapshots.roots import Found

_OF_A_KEY = {"id", "uuid", "guid", "key", "ref", "reference", "number", "no", "nr"}
#: Letters and digits in turn, as in a UUID or a token, and not as in `gpt-4o-2024-08-06` or `SUMMER2026`.
_RANDOM = re.compile(rb"(?=[\w-]+\Z).*(?:[0-9a-f]{8}-[0-9a-f]{4}-|(?=[^\W_]{10})(?:[A-Za-z]+\d+){2}[A-Za-z])")

#: A record with the key, the field that has it, and whose record that is.
_Holder = tuple[Found, str, Owner]


@dataclass
class LinkedKeys:
    reach: Reach
    #: Whether a value is looked for as an identifier already.
    is_learned: Callable[[bytes], bool]
    _threads: set[int] = field(default_factory=set)

    def follow(self, found: Found) -> None:
        reach, record = self.reach, found.record
        theirs, upward = reach.given_values(found), reach.upward_columns(found)
        for name, value in record.fields.filled():
            role = FieldRole.OWN_ID if name == record.id_column else role_of(name)
            if name.lower() in upward or value in theirs or value in reach.keys or value in reach.shared_keys:
                continue
            if role in (FieldRole.OBJECT, FieldRole.NONE) and TableSort.USES.has(record.table):
                continue
            if field_roles.is_distinctive(value) and self._may_be_a_key(found, name, value, role):
                if not (reach.is_struck(found, name) or self.is_learned(value)):
                    self._follow_key(found, name, value, role)
            elif reach.is_current(found) and (
                role is FieldRole.THREAD or (role is FieldRole.OWN_ID and TableSort.THREADS.has(record.table))
            ):
                self._follow_thread(found, name, value)

    def _may_be_a_key(self, found: Found, name: str, value: bytes, role: FieldRole) -> bool:
        if role is not FieldRole.NONE:
            return role in (FieldRole.OWN_ID, FieldRole.THREAD, FieldRole.OBJECT)
        if names_a_shared_thing(name) or names_a_stranger(name):
            return False
        words = words_of(name)
        # `course_id` beside a table `courses` is a foreign key that nobody declared, and leads up.
        tables = (self.reach.pool.schema.tables_for(found.database, word) for word in words[-2:-1])
        is_upward = any(tables) and not names_an_own_thing(name)
        return not is_upward and bool(_OF_A_KEY.intersection(words[-1:]) or _RANDOM.match(value))

    def _follow_key(self, found: Found, name: str, value: bytes, role: FieldRole) -> None:
        reach, pool, names_a_record = self.reach, self.reach.pool, role is FieldRole.OWN_ID
        is_thread = role is FieldRole.THREAD or (names_a_record and TableSort.THREADS.has(found.record.table))
        source = reach.source(found, name, reach.owned[found])
        key = LinkedKey(
            step=source.step,
            value=decode(value),
            names_a_record=names_a_record,
            names_a_thread=role is FieldRole.THREAD,
            table=source.table,
            column=name,
        )
        if names_a_record and pool.schema.is_of_people(found.database, found.record.place):
            reach.selves.add(pool.digester.owner(value))
        reach.ties.add(value)
        holders = [(other, n, reach.circle.owner_of(pool.claims(other))) for other, n in pool.by_value[value]]
        strangers = [holder for holder in holders if holder[0] not in reach.owned]
        others = self._other_owners(found, name, role, strangers)
        if others or (
            role is FieldRole.NONE and not names_an_own_thing(name) and any(map(_is_a_thing, strangers))
        ):
            reach.ties.discard(value)
            key.is_doubtful = True
            (reach.shared_keys if others > 1 or (others and is_thread) else reach.keys)[value] = key
            return
        reach.keys[value] = key
        basis = (
            None if names_a_record else Basis(sort="key", store=source.store, table=source.table, column=name)
        )
        for other, field_name, owner in holders:
            is_theirs = owner in (Owner.SUBJECT, Owner.NOBODY) or (
                owner is Owner.ELSEWHERE and names_a_record and role_of(field_name) is not FieldRole.NONE
            )
            if is_theirs and role_of(field_name) is not FieldRole.THIRD_PARTY:
                reach.own(other, Way(key.step, field_name, basis, is_distant=owner is not Owner.SUBJECT))
        for other, field_name in pool.by_part.get(value, ()):
            if reach.circle.owner_of(pool.claims(other)) in (Owner.SUBJECT, Owner.NOBODY):
                reach.own(other, Way(key.step, field_name, basis, is_distant=True))

    def _other_owners(self, found: Found, name: str, role: FieldRole, strangers: list[_Holder]) -> int:
        """How many have the key as their own, and do not just quote it. One may be an agent or a service."""
        taken_as, owners = field_roles.claiming_roles(role is FieldRole.OWN_ID), set[frozenset[bytes]]()
        for other, field_name, owner in (holder for holder in strangers if role_of(holder[1]) in taken_as):
            if other.record.is_common:
                return 2
            is_alike = role is FieldRole.NONE and (other.record.table, field_name) == (
                found.record.table,
                name,
            )
            if owner is Owner.OTHER or (owner is Owner.ELSEWHERE and is_alike):
                claims = self.reach.pool.claims(other)
                owners.add(frozenset(claims.owners or claims.emails or claims.third_parties or claims.ties))
        return len(owners)

    def _follow_thread(self, found: Found, name: str, value: bytes) -> None:
        """A thread called `42` is followed only into columns that are known to hold threads."""
        reach, pool = self.reach, self.reach.pool
        is_own_id = role_of(name) is not FieldRole.THREAD
        home = next((n.lower() for n, _ in found.record.fields.own if n == name), None)
        if not home or value.lower() in NOBODY:
            return
        anchor = reach.anchor(found, Columns(store=found.database, table=found.record.place, names=(home,)))
        if not anchor or id(anchor) in self._threads:
            return
        self._threads.add(id(anchor))
        same = f"{plain(found.record.table).rpartition('_')[2].removesuffix('s')}_id" if is_own_id else home
        tables = (
            filter(TableSort.TURNS.has, pool.schema.tables_with(found.database, same))
            if value.isdigit()
            else [""]
        )
        targets = [Columns(store=found.database, table=table, names=(same,)) for table in tables]
        if plain(same) in ("thread_id", "conversation_id") or not value.isdigit():
            targets.append(Columns(store="", table=FRAMEWORK, names=(same,)))
        reached = [list(pool.referring(columns, anchor.value)) for columns in targets]
        strangers = (child for children in reached for child in children if child not in reach.owned)
        if Owner.OTHER in (reach.circle.owner_of(pool.claims(child)) for child in strangers):
            reach.shared_anchors.append(anchor.model_copy(update={"referrers": targets}))
            return
        for columns, children in zip(targets, reached, strict=True):
            refer(reach, anchor, columns, children)


def _is_a_thing(holder: _Holder) -> bool:
    """A row that has the key as its own and no owner may be an article of the catalogue."""
    found, name, owner = holder
    return (
        owner is Owner.NOBODY
        and name == found.record.id_column
        and not names_an_own_thing(found.record.table)
    )
