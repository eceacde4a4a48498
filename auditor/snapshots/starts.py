"""Where a walk starts: at the records that an identifier makes the subject's own."""

from collections.abc import Mapping
from functools import partial

from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.auditor.search.field_names import lists_strangers, names_a_stranger
from afterdelete.auditor.search.field_roles import (
    EMAIL,
    FieldRole,
    TableSort,
    is_people_table,
    plain,
    role_of,
)
from afterdelete.auditor.snapshots.contents import Anchor, Basis
from afterdelete.auditor.snapshots.links import ColumnLink
from afterdelete.auditor.snapshots.ownership import Owner
from afterdelete.auditor.snapshots.pool import selves_of, value_in
from afterdelete.auditor.snapshots.reach import Reach, Turn, Way
from afterdelete.auditor.snapshots.roots import Filled, Found, claims_to


def start(reach: Reach) -> None:
    """From the identifiers of the request."""
    pool = reach.pool
    reach.selves |= selves_of(reach.identifiers, pool.digester)
    claimed = {
        found: claim
        for found in pool.by_request.get(reach.request, ())
        if not found.record.is_common and (claim := _best_claim(reach, found))
    }
    people = [
        f for f in claimed if reach.is_current(f) and pool.schema.is_of_people(f.database, f.record.place)
    ]
    by_address = [f for f in people if claimed[f].identifier.kind is Kind.EMAIL and not _filers(reach, f)]
    for found in [f for f in people if _is_contradicted(f, claimed, by_address)]:
        people.remove(found)
        way = _way(found, claimed.pop(found))._replace(doubt=Doubt.CONTRADICTION)
        reach.later(Turn.DOUBTFUL, partial(reach.own, found, way))
    is_person = False
    for found, claim in claimed.items():
        if claim.identifier.kind is not Kind.NAME and TableSort.IDENTITIES.has(found.record.table):
            is_person |= _rise_to_the_person(reach, found, claim, by_address)
    # A row in someone's contacts is the person's own only if there is no better one.
    unfiled = [found for found in people if not _filers(reach, found)]
    people = unfiled if unfiled or is_person else people
    for found in people:
        children = pool.schema.children_of(found.database, found.record.place)
        names = [(found.record.id_column or "").lower(), *(link.parent.names[0] for link in children)]
        reach.selves |= {
            pool.digester.owner(value[0]) for name in names if (value := value_in(found, [name]))
        }
    for found, claim in claimed.items():
        filers = _filers(reach, found) if (is_person or unfiled) and not claim.identifier.is_id else set()
        if not filers or filers & reach.selves:
            reach.companions |= pool.claims(found).owners.keys() | pool.claims(found).emails
            reach.later(_turn(way := _way(found, claim)), partial(reach.own, found, way))
            if found in people:  # A byline may have their user name.
                own = found.record.fields.own
                reach.companions |= {pool.digester.owner(v) for name, v in own if "name" in name.lower()}
    reach.companions -= reach.selves


def start_again(reach: Reach, identifier: Identifier, after: int, basis: Basis) -> None:
    """From a learned identifier. It makes no record theirs that names another owner."""
    pool, is_unique = reach.pool, identifier.kind not in (Kind.IP, Kind.ADDRESS, Kind.FILE)
    reach.selves |= selves_of([identifier], pool.digester)
    for found in pool.by_identifier.get(identifier, ()) if is_unique else ():
        own = [filled for filled in reach.own_fields(found) if filled.identifier == identifier]
        claim = next(claims_to(found.record, own, has_email=True), None)
        if (
            not claim
            or names_a_stranger(claim.name)
            or (lists_strangers(found.record.table) and _filers(reach, found))
        ):
            continue
        filers = _filers(reach, found)
        is_another = filers and not filers & reach.selves
        is_theirs = (
            is_people_table(found.record.table)
            or reach.circle.owner_of(pool.claims(found)) is not Owner.OTHER
        )
        if is_theirs and not is_another:
            reach.own(found, Way(after, claim.name, basis))


def _best_claim(reach: Reach, found: Found) -> Filled | None:
    has_email = any(i.kind is Kind.EMAIL for i in reach.identifiers)
    claims = claims_to(found.record, reach.own_fields(found), has_email)
    return min(claims, key=lambda claim: _turn(_way(found, claim)), default=None)


def _way(found: Found, claim: Filled) -> Way:
    identifier, record = claim.identifier, found.record
    is_declared = identifier.is_id and identifier.weak and claim.name in record.id_fields
    basis = Basis(sort="id_field", store=found.store, table=record.place, column=claim.name)
    is_by_name = identifier.kind in (Kind.NAME, Kind.IP, Kind.ADDRESS) or identifier.shared
    return Way(
        None, claim.name, basis if is_declared else None, None, names_a_stranger(claim.name), is_by_name
    )


def _turn(way: Way) -> Turn:
    return Turn.NAME if way.is_by_name else Turn.DECLARED if way.basis else Turn.LINK


def _is_contradicted(found: Found, claimed: Mapping[Found, Filled], by_address: list[Found]) -> bool:
    """It has the request's short id and another address, while another row has the request's address."""
    identifier = claimed[found].identifier
    has_an_address = any(EMAIL.fullmatch(value) for _, value in found.record.fields.own)
    return identifier.is_id and identifier.weak and has_an_address and bool(_rivals(found, by_address))


def _rivals(found: Found, people: list[Found]) -> list[Found]:
    return [f for f in people if (f.database, f.record.place) == (found.database, found.record.place)]


def _rise_to_the_person(reach: Reach, found: Found, claim: Filled, by_address: list[Found]) -> bool:
    """The one step up: from a table of logins or addresses, to whose they are."""
    way = _way(found, claim)
    for link in (
        reach.pool.schema.parents_of(found.database, found.record.place) if reach.is_current(found) else ()
    ):
        if plain(link.child.names[0]) in ("user_id", "person_id") and (
            value := value_in(found, link.child.names)
        ):
            home = link.parent
            known = {
                value_in(f, home.names)
                for f in by_address
                if (f.database, f.record.place) == (home.store, home.table)
            }
            # Anyone can add an address to their account, and leave it unconfirmed.
            doubt = Doubt.CONTRADICTION if known and value not in known else None
            reach.selves |= set() if doubt else {reach.pool.digester.owner(value[0])}
            reach.later(
                Turn.DOUBTFUL if doubt else _turn(way), partial(_rise, reach, found, way, link, value, doubt)
            )
            return not doubt
    reach.later(_turn(way), partial(reach.own, found, way))
    return False


def _rise(
    reach: Reach, found: Found, way: Way, link: ColumnLink, value: tuple[bytes, ...], doubt: Doubt | None
) -> None:
    reach.own(found, way._replace(doubt=doubt))
    if found in reach.owned:
        home, step = link.parent, reach.owned[found]
        reach.anchors.setdefault(
            (home.store, home.table, home.names, value), Anchor(step=step, home=home, value=value)
        )
        for person in reach.pool.referring(home, value):
            reach.own(person, Way(step, link.child.names[0], doubt=doubt))


def _filers(reach: Reach, found: Found) -> set[bytes]:
    """The people under whom it is filed, as an entry in an address book is."""
    return {
        reach.pool.digester.owner(value[0])
        for link in reach.pool.schema.parents_of(found.database, found.record.place)
        if role_of(link.child.names[0]) is FieldRole.OWNER
        and plain(link.child.names[0]) != "account_id"
        and (value := value_in(found, link.child.names))
    }
