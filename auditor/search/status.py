"""Decides what a match means, given the record that it stands in."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.matching.matcher import Hit
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.auditor.search.id_places import IdPlaces


class InIdField(Enum):
    NO = auto()
    PARTLY = auto()
    WHOLLY = auto()


class Outcome(Enum):
    FAIL = auto()
    #: A bare number where the config says that no id lives.
    SKIPPED = auto()
    #: Part of a longer identifier of the same request, which is reported instead.
    COVERED = auto()


@dataclass(frozen=True)
class PlacedHit:
    hit: Hit
    in_id_field: InIdField = InIdField.NO
    is_called_a_phone: bool = False

    @property
    def is_subjects_id(self) -> bool:
        return self.hit.identifier.kind is Kind.ID and self.in_id_field is InIdField.WHOLLY


def judge(
    sighting: PlacedHit, record: Sequence[PlacedHit], has_owner: bool, places: IdPlaces
) -> Outcome | Doubt:
    """`record` holds the sightings of the same request. `has_owner`: one of its id fields is filled."""
    hit = sighting.hit
    if hit.identifier.unique or (sighting.is_subjects_id and hit.match.touch is None):
        return Outcome.FAIL
    others = [s for s in record if s.hit.identifier != hit.identifier and not s.hit.match.doubt]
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
        is_id = s.hit.identifier.kind is Kind.ID and s.hit.identifier.is_number
        return places.declared and is_id and s.hit.match.weak and s.in_id_field is InIdField.NO

    if is_someone_elses(sighting):
        return Doubt.OTHER_OWNER
    is_bare = hit.match.is_bare and not (sighting.is_called_a_phone or hit.match.doubt or hit.match.weak)
    if not (hit.match.weak or is_bare):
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
        return Outcome.FAIL if any(not other.hit.match.weak for other in support) else Outcome.SKIPPED
    return Outcome.FAIL if support else Doubt.BARE if is_bare else Doubt.WEAK


def _is_inside(inner: Hit, outer: Hit) -> bool:
    return (
        outer.start <= inner.start
        and inner.end <= outer.end
        and (outer.start, outer.end) != (inner.start, inner.end)
    )
