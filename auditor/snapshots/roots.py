"""Finds the records that a subject owns outright: those in which an identifier fills a whole field."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.matching.spelling import How
from afterdelete.auditor.search.field_roles import EMAIL, FieldRole, is_people_table, role_of
from afterdelete.auditor.snapshots.sightings import ReachedRecord, database_name
from afterdelete.connectors.batches import CELL_SEPARATOR

_LONGEST_FIELD = 320
_BEFORE = {Kind.PHONE: re.compile(rb"(?:tel:)?[+\d ().-]*"), Kind.NAME: re.compile(rb"\s*(?:\w{2,4}\. )?")}
_NOTHING = re.compile(rb"[\s+(]*")
_AFTER = re.compile(rb"\s*|\.0+|\.")
_ONE_ADDRESS = re.compile(rb"[\w.+=#:-]+@[\w.+#:-]+")
_BATCH = 2000


@dataclass(frozen=True, eq=False)
class Found:
    """A record of one pass. Two rows may be alike, so each is only itself."""

    store: str
    record: ReachedRecord

    @property
    def database(self) -> str:
        return database_name(self.store, self.record.database)


class Filled(NamedTuple):
    """A field that an identifier stands in."""

    identifier: Identifier
    name: str
    value: bytes
    is_whole: bool


def identified_fields(pool: Sequence[Found], matcher: Matcher) -> dict[Found, list[Filled]]:
    fields = defaultdict(list)
    chosen = [found for found in pool if found.record.identifiers and not found.record.fields.is_loose]
    for first in range(0, len(chosen), _BATCH):
        cells = [
            (found, name, value)
            for found in chosen[first : first + _BATCH]
            for name, value in found.record.fields.filled()
            if len(value) <= _LONGEST_FIELD
        ]
        data = CELL_SEPARATOR.join(value for _, _, value in cells)
        starts = [0, *accumulate(len(value) + len(CELL_SEPARATOR) for _, _, value in cells)]
        for hit in matcher.search(data):
            cell, last = (bisect_right(starts, at) - 1 for at in (hit.start, hit.end - 1))
            found, name, value = cells[cell]
            if hit.identifier in found.record.identifiers and not (hit.match.touch or hit.match.doubt):
                before = data[starts[cell] : hit.start]
                after = data[hit.end : starts[last + 1] - len(CELL_SEPARATOR)]
                is_whole = _BEFORE.get(hit.identifier.kind, _NOTHING).fullmatch(before) and _AFTER.fullmatch(
                    after
                )
                is_renamed = hit.match.how is How.MAILBOX and _ONE_ADDRESS.fullmatch(value)
                fields[found].append(Filled(hit.identifier, name, value, bool(is_whole or is_renamed)))
    return fields


def claims_to(record: ReachedRecord, own: Sequence[Filled], has_email: bool) -> Iterator[Filled]:
    """Those of one request's fields that make the record its own."""
    theirs = {filled.name for filled in own}
    strangers = {
        role_of(n) for n, value in record.fields.filled() if n not in theirs and EMAIL.fullmatch(value)
    }
    other_owners = any(role_of(n) is FieldRole.OWNER and n not in theirs for n, _ in record.fields.filled())
    for filled in own:
        kind, role = filled.identifier.kind, role_of(filled.name)
        if kind is Kind.TEXT or role is FieldRole.THIRD_PARTY:
            continue
        if not filled.is_whole:
            is_own = role in (FieldRole.THREAD, FieldRole.NAMESPACE) and kind.reported in (
                Kind.ID,
                Kind.EMAIL,
            )
        elif filled.identifier.is_id:
            # Any table has a row 7.
            is_any_key = (
                role is FieldRole.OWN_ID and filled.identifier.weak and not is_people_table(record.table)
            )
            is_own = (
                (role is not FieldRole.NONE and not is_any_key)
                or filled.name in record.id_fields
                or not (other_owners or strangers)
            )
        elif kind is Kind.EMAIL:
            is_own = role is FieldRole.OWNER or FieldRole.OWNER not in strangers
        else:  # A namesake, or someone with the same telephone, has an address of their own.
            is_own = not (has_email and strangers - {FieldRole.THIRD_PARTY})
        if is_own:
            yield filled
