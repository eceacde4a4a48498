"""In a worker: whose record a learned value stands in, which may confirm it or take it from the subject."""

from collections.abc import Callable
from dataclasses import dataclass

from afterdelete.auditor.matching.identifiers import Identifier, Kind, Origin
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.auditor.search.field_names import is_a_change, lists_strangers, names_a_stranger
from afterdelete.auditor.search.field_roles import FieldRole, is_people_table, role_of
from afterdelete.auditor.search.records import Judged
from afterdelete.auditor.search.status import Outcome
from afterdelete.auditor.snapshots.fields import Fields, changed_rows, leaves_of
from afterdelete.auditor.snapshots.leads import Leads
from afterdelete.auditor.snapshots.learning.learner import COMMON
from afterdelete.auditor.snapshots.learning.offers import same_value
from afterdelete.auditor.snapshots.learning.values import identifier_in
from afterdelete.auditor.snapshots.named_tables import NamedTable
from afterdelete.auditor.snapshots.ownership import Owner
from afterdelete.auditor.snapshots.sightings import Holder, Traces

#: Alone they prove nothing, and in a record of the person's they are certain.
_NEED_A_TIE = (Kind.IP, Kind.ADDRESS, Kind.USERNAME)


def needs_its_record(judged: Judged) -> bool:
    identifier = judged.hit.identifier
    return identifier.origin is not Origin.GIVEN or (identifier.kind in _NEED_A_TIE and judged.hit.match.weak)


@dataclass
class Holders:
    leads: Leads

    def reconsidered(
        self, traces: Traces, judged: Judged, place: NamedTable, read: Callable[[], Fields]
    ) -> Judged:
        identifier = judged.hit.identifier
        same = same_value(identifier.kind, identifier.value)
        note = identifier.request, same, Holder(place.table)
        if identifier.request not in self.leads.index.snapshots or (
            identifier.origin is Origin.PROBED and note in traces.holders
        ):
            return judged
        fields = read()
        held_in, values = (
            _fields_with(identifier, fields),
            self.leads.index.learned_values[identifier.request],
        )
        owner = self._owner(identifier.request, _without(fields, held_in, values), place)
        if owner is Owner.SUBJECT and judged.outcome is Doubt.WEAK:
            return judged._replace(outcome=Outcome.FAIL)
        is_filed = lists_strangers(place.table) or (
            identifier.kind is not Kind.IP and changed_rows(fields, place.table)
        )
        is_theirs_too = held_in and not (is_filed or place.is_recovered)
        if (
            not is_theirs_too
            or owner not in (Owner.OTHER, Owner.ELSEWHERE)
            or identifier.origin is Origin.GIVEN
        ):
            return judged
        # In a log line, `user=` may as well name a service.
        if self.leads.index.asked is not None and not fields.is_loose:
            traces.holders.add((*note[:2], Holder(place.table, is_a_person=owner is Owner.OTHER)))
            if self.leads.is_nobodys(identifier.request, place):
                traces.holders.add((*note[:2], Holder(COMMON)))
        # Since the snapshot, the number or the login may have been given to someone else.
        is_reassigned = judged.outcome is Outcome.FAIL and owner is Owner.OTHER
        return judged._replace(outcome=Doubt.OTHER_OWNER) if is_reassigned else judged

    def _owner(self, request: int, fields: Fields, place: NamedTable) -> Owner:
        index = self.leads.index
        if is_people_table(place.table) and place.table not in index.people_tables[request]:
            # Subscriber 5 need not be user 5, nor anyone but the subject.
            fields = fields._replace(
                own=tuple(c for c in fields.own if role_of(c[0]) is not FieldRole.OWN_ID)
            )
        owner = index.circles[request].owner_of(self.leads.claims(fields, place))
        if owner is Owner.ELSEWHERE and place.table not in index.tables.link_columns:
            return Owner.NOBODY  # A session or a thread that the snapshot does not know may be theirs.
        return Owner.OTHER if owner is Owner.NOBODY and self.leads.is_nobodys(request, place) else owner


def _fields_with(identifier: Identifier, fields: Fields) -> set[str]:
    """Those that have it as their value, and not as a mention or as someone's whom they name."""
    same, letters = same_value(identifier.kind, identifier.value), identifier.value.lower()
    return {
        name
        for name, text in leaves_of(fields)
        # A log of changes is filed under whoever made them.
        if not (names_a_stranger(name) or ("." in name and is_a_change(name)))
        and (text.lower() == letters or ((value := identifier_in(name, text)) and same_value(*value) == same))
    }


def _without(fields: Fields, names: set[str], values: set[bytes]) -> Fields:
    """What is in question cannot say whose the record is."""
    own, inner = (
        tuple((name, value) for name, value in cells if name not in names and value.lower() not in values)
        for cells in (fields.own, fields.inner)
    )
    return fields._replace(own=own, inner=inner)
