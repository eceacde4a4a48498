"""Follows foreign keys and declared links from a row of the subject's: down, and up only to a part."""

from collections.abc import Iterator, Sequence
from functools import partial

from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.auditor.search.field_roles import (
    FieldRole,
    TableSort,
    is_distinctive,
    is_people_table,
    means_the_person,
    plain,
    role_of,
)
from afterdelete.auditor.snapshots.contents import Anchor, Basis, Columns
from afterdelete.auditor.snapshots.links import ColumnLink
from afterdelete.auditor.snapshots.ownership import Owner
from afterdelete.auditor.snapshots.pool import value_in
from afterdelete.auditor.snapshots.reach import Reach, Turn, Way
from afterdelete.auditor.snapshots.roots import Found

_SHORTEST_TELLING = 8


def follow_links(reach: Reach, found: Found) -> None:
    for database, table in _tables_of(reach, found):
        if column := found.record.id_column:
            reach.anchor(found, Columns(store=database, table=table, names=(column.lower(),)))
        for link in reach.pool.schema.children_of(database, table):
            if link.is_declared:
                reach.later(Turn.DECLARED, partial(_follow, reach, found, link))
            else:
                _follow(reach, found, link)
        for link in reach.pool.schema.guessed_children_of(database, table):
            reach.later(Turn.DOUBTFUL, partial(_follow, reach, found, link))
    for link in reach.pool.schema.parents_of(found.database, found.record.place):
        if (
            TableSort.PARTS.has(link.parent.table)
            and role_of(link.child.names[0]) is not FieldRole.THIRD_PARTY
        ):
            reach.later(Turn.KEY, partial(_take_a_part, reach, found, link))


def _take_a_part(reach: Reach, found: Found, link: ColumnLink) -> None:
    """An order's address and an attachment's blob lie up a link, and are nobody's but theirs."""
    pool, home = reach.pool, link.parent
    if (
        not (value := value_in(found, link.child.names))
        or (home.store, home.table, home.names, value) in reach.anchors
    ):
        return
    referrers = [own.child for own in pool.schema.children_of(home.store, home.table) if own.parent == home]
    reach.shared_anchors.append(Anchor(step=reach.owned[found], home=home, value=value, referrers=referrers))
    alike = {
        found.record.place,
        *(own.parent.table for own in pool.schema.parents_of(found.database, found.record.place)),
    }
    parts = list(pool.referring(home, value))
    for other in (*parts, *(other for columns in referrers for other in pool.referring(columns, value))):
        owner = reach.circle.owner_of(pool.claims(other))
        is_a_peer = other not in parts and (other.record.place in alike or owner is Owner.ELSEWHERE)
        if other not in reach.owned and (owner is Owner.OTHER or is_a_peer):
            return
    for part in parts:
        reach.own(part, Way(reach.owned[found], link.child.names[0]))


def _tables_of(reach: Reach, found: Found) -> Iterator[tuple[str, str]]:
    """A row in a backup also stands for the row that the live store had."""
    yield found.database, found.record.place
    if (live := reach.databases.get(found.database)) and (
        table := reach.pool.schema.twin(live, found.record.place)
    ):
        yield live, table


def _follow(reach: Reach, found: Found, link: ColumnLink) -> None:
    if not (anchor := reach.anchor(found, link.parent)) or link.child in anchor.referrers:
        return
    if link.is_guess and is_distinctive(anchor.value[0]):  # That is found under any name, and is no guess.
        return
    is_taken = link.parent.store != found.database and not all(
        holder in reach.owned or _is_the_same(holder, found)
        for holder in reach.pool.referring(link.parent, anchor.value)
    )
    children = [] if is_taken else list(reach.pool.referring(link.child, anchor.value))
    refer(reach, anchor, link.child, children, link)


def _is_the_same(live: Found, copy: Found) -> bool:
    """Since the backup, the key may have been given to another row."""
    telling = {cell for cell in copy.record.fields.own if len(cell[1]) >= _SHORTEST_TELLING}
    return live.record.fields.own == copy.record.fields.own or 2 * len(
        telling & {*live.record.fields.own}
    ) > len(telling)


def refer(
    reach: Reach, anchor: Anchor, columns: Columns, children: Sequence[Found], link: ColumnLink | None = None
) -> None:
    pool, name, role = reach.pool, plain(columns.names[0]), role_of(columns.names[0])
    anchor.referrers.append(columns)
    reach.ties.add(anchor.value[0])
    basis = None
    is_guess = bool(link and link.is_guess)
    if link and (link.is_declared or is_guess):
        (anchor.guessed if is_guess else anchor.declared).append(columns)
        basis = Basis(
            sort="guess" if is_guess else "link",
            store=columns.store,
            table=columns.table,
            column=columns.names[0],
        )
    if role is FieldRole.OWNER:
        reach.companions.add(pool.digester.owner_in(name, anchor.value[0]))
    is_of_a_person = link and pool.schema.is_of_people(link.parent.store, link.parent.table)
    keeps_people = name.startswith("owner") and is_people_table(columns.table)
    is_distant = bool(is_of_a_person) and (keeps_people or not means_the_person(name, anchor.home.table))
    way = Way(
        anchor.step, ", ".join(columns.names), basis, Doubt.UNDECLARED if is_guess else None, is_distant
    )
    # To have edited or been assigned a row is not to own it. The reference itself is still a finding.
    for child in children if role is not FieldRole.THIRD_PARTY else ():
        is_theirs = reach.circle.owner_of(pool.claims(child), is_linked=True) is Owner.SUBJECT
        if is_theirs and not (
            name.startswith(("owner", "creat")) and _has_other_members(reach, child, anchor.step)
        ):
            reach.own(child, way)


def _has_other_members(reach: Reach, found: Found, step: int) -> bool:
    """As a room or a team has, which is then not its founder's alone."""
    pool = reach.pool
    for link in pool.schema.children_of(found.database, found.record.place):
        if TableSort.MEMBERS.has(link.child.table) and (value := value_in(found, link.parent.names)):
            members = map(pool.claims, pool.referring(link.child, value))
            if any(reach.circle.owner_of(claims, is_linked=True) is Owner.OTHER for claims in members):
                reach.shared_anchors.append(
                    Anchor(step=step, home=link.parent, value=value, referrers=[link.child])
                )
                return True
    return False
