"""Whose a record is, as far as its own fields say."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import Enum, auto

from afterdelete.auditor.search.field_roles import (
    EMAIL,
    FieldRole,
    is_a_handler,
    is_byline,
    is_people_table,
    plain,
    role_of,
)
from afterdelete.auditor.snapshots.digests import Digester
from afterdelete.auditor.snapshots.fields import Fields

#: What frameworks and forms write where they have no owner.
NOBODY = set(b"0 -1 system assistant user human ai bot unknown anonymous deleted default".split())


class Owner(Enum):
    SUBJECT = auto()
    NOBODY = auto()
    #: It names no other person, but hangs on a thread or a row that is not the subject's.
    ELSEWHERE = auto()
    OTHER = auto()


@dataclass
class Claims:
    """The values in a record that tie it to someone. People's are digests."""

    #: Each with its digest in its own column.
    owners: dict[bytes, bytes] = field(default_factory=dict)
    third_parties: set[bytes] = field(default_factory=set)
    emails: set[bytes] = field(default_factory=set)
    ties: set[bytes] = field(default_factory=set)


@dataclass(frozen=True)
class Tables:
    """What the snapshot learnt of the schemas, by the tables' plain names."""

    people_columns: dict[str, list[str]] = field(default_factory=dict)
    link_columns: dict[str, list[str]] = field(default_factory=dict)


def claims_of(
    fields: Fields, table: str, is_id_field: Callable[[str], bool], tables: Tables, digester: Digester
) -> Claims:
    claims, people, links = Claims(), tables.people_columns.get(table, ()), tables.link_columns.get(table, ())
    for name, value in fields.filled():
        role = role_of(name)
        if value.lower() in NOBODY or len(value) > 320 or is_a_handler(name):
            continue
        names_owner = (
            role is FieldRole.OWNER
            or (is_id_field(name) and role is not FieldRole.THIRD_PARTY)
            or (role is FieldRole.OWN_ID and (is_people_table(table) or name.lower() in people))
        )
        if is_byline(name) or (names_owner and not EMAIL.fullmatch(value)):
            claims.owners[digester.owner(value)] = digester.owner_in(plain(name), value)
        elif names_owner:
            claims.emails.add(digester.owner(value))
        elif name.lower() in people:
            claims.third_parties.add(digester.owner(value))
        elif EMAIL.fullmatch(value):
            claims.emails.add(digester.owner(value))
        elif role is FieldRole.THREAD or name.lower() in links or plain(name) in ("prefix", "session_scope"):
            claims.ties.add(value)
    return claims


@dataclass(frozen=True)
class Circle:
    """What stands for one subject."""

    selves: Collection[bytes]
    companions: Collection[bytes]
    keys: Collection[bytes]

    def owner_of(self, claims: Claims, is_linked: bool = False) -> Owner:
        """`is_linked`: it refers to a row of the subject's, so an address in it may be anyone's."""
        people = {p for p, here in claims.owners.items() if here not in self.companions}
        if not claims.owners:
            people = (set() if is_linked else claims.emails) or claims.third_parties
        if any(person in self.selves for person in (*claims.owners, *claims.emails)):
            return Owner.SUBJECT
        if any(p not in self.selves and p not in self.companions for p in people):
            return Owner.OTHER
        if is_linked or any(tie in self.keys for tie in claims.ties):
            return Owner.SUBJECT
        return Owner.ELSEWHERE if claims.ties else Owner.NOBODY
