"""Decides what a match means, given the record that it stands in."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from afterdelete.auditor.matching.identifiers import SHORTEST_STRONG_ID, Kind, Origin
from afterdelete.auditor.matching.matcher import Hit
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.auditor.search.id_places import IdPlaces


class InIdField(Enum):
    NO = auto()
    PARTLY = auto()
    WHOLLY = auto()
    #: The field is declared and is the row's own key, but the row refers to another person.
    CONTRADICTED = auto()
    #: The field is only named like one.
    UNDECLARED = auto()


class Outcome(Enum):
    FAIL = auto()
    #: A bare number where the config says that no id lives.
    SKIPPED = auto()
    #: Part of a longer identifier of the same request, which is reported instead.
    COVERED = auto()


_DOUBTS: dict[InIdField, Outcome | Doubt] = {
    InIdField.CONTRADICTED: Doubt.CONTRADICTION,
    InIdField.UNDECLARED: Doubt.UNDECLARED,
}


class PlacedHit(NamedTuple):
    hit: Hit
    in_id_field: InIdField = InIdField.NO
    #: Its field is named for what it is: a phone, or a login.
    is_labelled: bool = False

    @property
    def is_subjects_id(self) -> bool:
        return self.hit.identifier.is_id and self.in_id_field is InIdField.WHOLLY


def judge(
    sighting: PlacedHit, record: Sequence[PlacedHit], has_owner: bool, places: IdPlaces
) -> Outcome | Doubt:
    """`record` holds the sightings of the same request. `has_owner`: one of its id fields is filled."""
    hit = sighting.hit
    if hit.identifier.origin is Origin.DOUBTED:
        return Doubt.NOT_THEIRS
    if hit.identifier.unique or (sighting.is_subjects_id and hit.match.touch is None):
        return Outcome.FAIL
    others = [s for s in record if _could_support(s.hit, hit) or _is_another_id(s, hit)]
    if hit.match.weak and any(_is_inside(hit, other.hit) for other in others):
        return Outcome.COVERED

    def is_someone_elses(s: PlacedHit) -> bool:
        return (
            s.hit.identifier.kind in (Kind.NAME, Kind.TEXT)
            and s.hit.identifier.request in places.requests_with_id
            and not any(other.is_subjects_id for other in record)
            and has_owner
        )

    def is_stray_number(s: PlacedHit) -> bool:
        is_id = s.hit.identifier.is_id and s.hit.identifier.is_number
        is_in_none = s.in_id_field not in (InIdField.PARTLY, InIdField.WHOLLY)
        return places.declared and is_id and s.hit.match.weak and is_in_none

    if is_someone_elses(sighting):
        return Doubt.OTHER_OWNER
    is_bare = hit.match.is_bare and not (sighting.is_labelled or hit.match.doubt or hit.match.weak)
    is_a_login = (
        sighting.is_labelled and hit.identifier.is_a_word and hit.end - hit.start >= SHORTEST_STRONG_ID
    )
    if is_a_login or not (hit.match.weak or is_bare):
        return hit.match.doubt or Outcome.FAIL
    support = [
        other
        for other in others
        if (other.hit.end <= hit.start or hit.end <= other.hit.start)
        and not (
            hit.match.doubt or other.hit.match.touch or is_stray_number(other) or is_someone_elses(other)
        )
    ]
    if is_stray_number(sighting):
        if any(not other.hit.match.weak for other in support):
            return Outcome.FAIL
        return _DOUBTS.get(sighting.in_id_field, Outcome.SKIPPED)
    return Outcome.FAIL if support else Doubt.BARE if is_bare else Doubt.WEAK


def _is_another_id(sighting: PlacedHit, hit: Hit) -> bool:
    other = sighting.hit
    return sighting.is_subjects_id and other.identifier != hit.identifier and not other.match.doubt


def _could_support(other: Hit, hit: Hit) -> bool:
    """A log line is full of numbers and may list several addresses, so those prove nothing of each other."""
    own, second = hit.identifier, other.identifier
    if second == own or other.match.doubt or second.origin in (Origin.DOUBTED, Origin.PROBED):
        return False
    is_common = any(i.kind in (Kind.IP, Kind.ADDRESS) or i.origin is not Origin.GIVEN for i in (own, second))
    is_chance = own.kind is second.kind or own.is_number or second.is_number
    return not (is_common and is_chance and hit.match.weak and other.match.weak)


def _is_inside(inner: Hit, outer: Hit) -> bool:
    return (
        outer.start <= inner.start
        and inner.end <= outer.end
        and (outer.start, outer.end) != (inner.start, inner.end)
    )
