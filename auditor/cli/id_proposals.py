"""Proposes `id_fields` from a database's tables. They all hold the id of its one table of people."""

import glob
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from afterdelete.auditor.search.field_roles import (
    is_named_for_a_person,
    is_people_table,
    means_the_person,
    plain,
    versioned_table,
)
from afterdelete.connectors import Unit


@dataclass(frozen=True)
class IdProposal:
    #: The key of the table of people, and every column that refers to it.
    linked: Sequence[str] = ()
    #: Those that are only named as if they did.
    named: Sequence[str] = ()
    other_tables: Sequence[str] = ()


def propose_ids(units: Iterable[Unit]) -> IdProposal:
    tables = {unit.location.place: unit for unit in units}
    by_lower = {name.lower(): name for name in tables}
    links = [
        (child, column, by_lower.get(parent.lower(), parent), target)
        for child, unit in tables.items()
        for column, parent, target in unit.foreign_keys
    ]

    def has_email(table: str) -> bool:
        return any(
            plain(column) in ("email", "email_address", "user_email") for column in tables[table].columns
        )

    referred = {parent for child, _, parent, _ in links if child != parent}
    candidates = [t for t in tables if is_people_table(t) or (has_email(t) and t in referred)]
    # A profile, or a list of addresses, belongs to a person. A tenant's `account_id` is no such link.
    parts = {
        child
        for child, column, parent, _ in links
        if parent in candidates and parent != child and means_the_person(column, parent) and has_email(parent)
        if is_named_for_a_person(column, [parent]) and plain(column) != "account_id"
    }
    ranked = sorted(
        (table for table in candidates if table not in parts),
        key=lambda t: (not has_email(t), not is_people_table(t), -sum(link[2] == t for link in links), t),
    )
    if not ranked:
        return IdProposal()
    people, *others = ranked
    own = [(child, column, target) for child, column, parent, target in links if parent == people]
    keys = {target for _, _, target in own} or {
        c for c in tables[people].columns if c.lower() in ("id", "_id")
    }
    linked = {*(f"{people}.{key}" for key in keys), *(f"{child}.{column}" for child, column, _ in own)}
    columns = {table: unit.columns for table, unit in tables.items()}
    linked |= {f"{table}.id" for table in tables if versioned_table(table, columns) == people}
    keyed = {(child, column) for child, column, _, _ in links}
    named = [
        f"{table}.{column}"
        for table in tables
        for column in columns[table]
        if is_named_for_a_person(column, [people])
        and (table, column) not in keyed
        and plain(column).endswith(("_id", "_by"))
    ]
    return IdProposal(sorted(map(glob.escape, linked)), sorted(map(glob.escape, named)), others)
