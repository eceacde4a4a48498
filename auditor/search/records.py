"""Judges hits by the records and fields that they stand in."""

import re
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from afterdelete.auditor.matching.characters import encode
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.matching.matcher import Hit
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.auditor.search.field_roles import EMAIL, FieldRole, is_people_table, role_of
from afterdelete.auditor.search.id_places import IdPlaces
from afterdelete.auditor.search.labels import name_part, simplified, speaks_of_a_phone
from afterdelete.auditor.search.marks import Stretch
from afterdelete.auditor.search.split_names import SplitNames
from afterdelete.auditor.search.status import InIdField, Outcome, PlacedHit, judge
from afterdelete.connectors import Location
from afterdelete.connectors.formats.records.places import Field, Place, Record
from afterdelete.connectors.formats.records.reader import Span
from afterdelete.connectors.patterns import regex

#: In a text, hits support each other only this far apart: a whole database may be one line.
LINE_REACH = 4096

_EMAIL = regex(EMAIL.pattern.decode())
_NO_VALUE = {"", "null", "none", "nil", "\\n", "nan", "~"}
_WORD = regex(r"[^\W\d][\w.-]*(?: (?i:id)\b)?")
#: After a declared name: a value of its own, unless a list goes on to the hit.
_HAS_A_VALUE = regex(r"""\W{0,8}(?<![,;|])\d|["'\\]*\s*[=:]\W{0,4}\w""")
_LIST_SO_FAR = regex(r"\W{0,8}(?:\d+\W{0,2}(?:,|and|or)\W{0,3})+")
_CELL_STARTS = regex(r"""(?:\A|[,;|\t\n(\[│]|  )\s*["']?\Z""")
_CELL_ENDS = regex(r"""["']?(?:\s*(?:\Z|[,;|\t\r\n)\]│])|  )""")
_A_MEASURE = regex(r"\s?(?:[mµun]?s|secs?|seconds?|min|[kmg]i?b|bytes?|rows?|items?|%)(?!\w)", re.IGNORECASE)

_OF_A_LOGIN = regex(r"(?<![a-z])(?:user_?name|users?|login|handle|screen_name|author|owner|actor|home)\Z")

_FULL_NAME = regex(r"(?:(?:full|display|real|legal)_?)?name")

Placed = tuple[Hit, Place]


class Bearer(NamedTuple):
    """What a hit's record says of it. People are checksums, and only for a name or a phone."""

    #: 0 is the subject, under whichever of their ids or addresses.
    owner: int | None = None
    #: It is a name, and nothing else in the record points to the subject.
    has_only_the_name: bool = False
    #: If the record is moreover a person's own, under that name: their id and their email address.
    person: tuple[int, ...] = ()
    #: The hit is a short number where the config says that no id lives. It may fail beside an identifier.
    is_stray: bool = False


_NO_BEARER = Bearer()


class Judged(NamedTuple):
    hit: Hit
    outcome: Outcome | Doubt
    #: A row's index in its batch, or a line's number.
    record: int
    #: The columns that the hit spans.
    columns: Sequence[str] = ()
    bearer: Bearer = _NO_BEARER
    #: In a text, the names under which its record stands.
    tables: Sequence[str] = ()
    #: In a text, where it stands.
    place: Place | None = None
    #: Only for `--reveal` and `remedy`.
    stretches: Sequence[Stretch] = ()
    #: Later records that have the same hit with the same outcome, and were not judged themselves.
    repeats: Sequence[int] = ()


def names_of(location: Location, aliases: Sequence[str] = ()) -> list[str]:
    """What the config may call this table. Of one inside a file or a cell, the aliases say it all."""
    is_inside = aliases and (location.is_path and location.inner)
    return [*aliases] if is_inside else [location.place, *aliases]


def is_filled(value: str) -> bool:
    return value.lower() not in _NO_VALUE and value.strip(" \t\r\"'\\[]{}").lower() not in _NO_VALUE


class RecordJudge:
    """For the records of one table or one text."""

    def __init__(self, places: IdPlaces, tables: Sequence[str]) -> None:
        self._places, self._tables = places, tables
        self._holds_ids = places.path_test(tables)
        self._could_be_declared = cache(partial(places.could_be_declared, tables))

    def knows(self, title: str) -> bool:
        """Whether a row with this cell is one of titles."""
        return self._holds_ids((title,)) or bool(name_part(title)) or speaks_of_a_phone(title)

    def id_columns(self, titles: Sequence[str]) -> set[int]:
        return {n for n, title in enumerate(titles) if self._holds_ids((title,))}

    def placed(
        self,
        hits: Sequence[Hit],
        suspects: Sequence[Span],
        places_of: Callable[[Sequence[Span]], Sequence[Place]],
        names: Callable[[], SplitNames],
    ) -> list[Placed]:
        """The hits with their places, and the names that are found where one was suspected."""
        spans = sorted({*suspects, *((hit.start, hit.end) for hit in hits)})
        places = dict(zip(spans, places_of(spans), strict=True))
        placed = [(hit, places[hit.start, hit.end]) for hit in hits]
        seen = {
            (h.identifier, p.record, f) for h, p in placed if not h.match.doubt for f in (p.field, p.last)
        }
        for span in suspects:
            place = places[span]
            for identifier, match, fields in names().among(place.record.fields, place.field):
                if seen.isdisjoint(own := {(identifier, place.record, field) for field in fields}):
                    seen |= own
                    other = next((field for field in fields if field != place.field), None)
                    placed.append((Hit(identifier, *span, match), replace(place, last=other)))
        return sorted(placed, key=lambda pair: (pair[0].start, pair[0].end))

    def judged(self, placed: Sequence[Placed], reach: int) -> Iterator[tuple[Outcome | Doubt, Bearer]]:
        sightings = [
            PlacedHit(hit, self._in_id_field(hit, place), _is_labelled(hit, place)) for hit, place in placed
        ]
        # Indexed by record and by sort, so that thousands in one record do not take quadratic time.
        alike: dict[object, dict[object, list[PlacedHit]]] = defaultdict(lambda: defaultdict(list))
        for sighting, (hit, place) in zip(sightings, placed, strict=True):
            for record in place.record.outwards():
                sort = hit.identifier, hit.match, sighting.in_id_field
                alike[record, hit.identifier.request, record is place.record][sort].append(sighting)
        with_hits = {(hit.identifier.request, place.field) for hit, place in placed}
        owner_of = cache(self._owner)
        for sighting, (hit, place) in zip(sightings, placed, strict=True):
            request, records = hit.identifier.request, [*place.record.outwards()]
            keys = [(place.record, request, False), *((record, request, True) for record in records)]
            near = [
                s for key in keys for own in alike.get(key, {}).values() for s in _nearest(own, hit, reach)
            ]
            by_id = next(filter(None, (owner_of(record, True) for record in records)), None)
            outcome = judge(sighting, near, by_id is not None, self._places)
            if outcome is Outcome.SKIPPED and self._may_be_an_id(place):
                outcome = Doubt.WEAK
            bearer = Bearer(is_stray=self._places.declared and _is_stray(sighting))
            if hit.identifier.kind in (Kind.NAME, Kind.PHONE) and (
                field := by_id or owner_of(place.record, False)
            ):
                owner = 0 if (request, field) in with_hits else _checksum(field)
                is_alone = bool(owner) and all(map(_could_be_a_namesakes, near))
                bearer = Bearer(owner, is_alone, self._person(place) if is_alone else ())
            yield outcome, bearer

    def _person(self, place: Place) -> tuple[int, ...]:
        """The id and the address of whoever has this field as their own name."""
        *outer, title = place.field.path or [""]
        is_their_name = name_part(title) or (place.is_whole and _FULL_NAME.fullmatch(simplified(title)))
        if not is_their_name or role_of(place.field.name) is FieldRole.THIRD_PARTY:
            return ()
        beside = [f for f in place.record.fields if f.path and [*f.path[:-1]] == outer and is_filled(f.value)]
        ids = [f for f in beside if role_of(f.path[-1]) is FieldRole.OWN_ID and self._holds_ids(f.path)]
        emails = [f for f in beside if role_of(f.path[-1]) is FieldRole.OWNER and _EMAIL.fullmatch(f.value)]
        return (_checksum(ids[0]), _checksum(emails[0])) if ids and emails else ()

    def _in_id_field(self, hit: Hit, place: Place) -> InIdField:
        fills_it, is_short_id = (
            place.is_whole and place.field.is_named,
            hit.identifier.is_id and hit.match.weak,
        )
        # The `gid` of `gid://app/User/7` reads as a field's name.
        befores = (place.before, *(f"{place.field.name}{sign}{place.before}" for sign in ":="))
        if is_short_id and any(self._places.is_in_text(before, place.after) for before in befores):
            return InIdField.WHOLLY
        if not self._holds_ids(place.field.path):
            is_alike = is_short_id and fills_it and self._could_be_declared(place.field.name)
            return InIdField.UNDECLARED if is_alike else InIdField.NO
        if is_short_id and fills_it and self._refers_to_another(place):
            return InIdField.CONTRADICTED
        return InIdField.WHOLLY if fills_it else InIdField.PARTLY

    def _refers_to_another(self, place: Place) -> bool:
        """As address 7 of user 8 does. Only a table of people has a person's id as its own key."""
        tables = (*self._tables, *place.record.row.path)
        if role_of(place.field.path[-1]) is not FieldRole.OWN_ID or any(map(is_people_table, tables)):
            return False
        beside = (f for f in place.record.fields if f.path and f.path[:-1] == place.field.path[:-1])
        people = [
            field.value
            for field in beside
            if is_filled(field.value)
            and role_of(field.path[-1]) is FieldRole.OWNER
            and self._holds_ids(field.path)
            and not field.path[-1].lower().startswith("creat")
        ]
        return bool(people) and place.field.value not in people

    def _owner(self, record: Record, by_id: bool) -> Field | None:
        """Its first id field that is filled, or an email that fills a field."""
        if by_id:
            fields = (field for field in record.fields if self._holds_ids(field.path))
            return next((field for field in fields if is_filled(field.value[:80])), None)
        return next((field for field in record.fields if _EMAIL.fullmatch(field.value)), None)

    def _may_be_an_id(self, place: Place) -> bool:
        """Whether a number's own field cannot be told, while a declared name is near."""
        if not self._places.has_fields or (place.is_whole and place.field.is_named and place.field.path):
            return False
        if _A_MEASURE.match(place.after):
            return False
        is_a_cell = bool(_CELL_STARTS.search(place.before) and _CELL_ENDS.match(place.after))
        if is_a_cell and any(map(self._places.names_table, (*self._tables, *place.field.path))):
            return True
        return any(
            self._holds_ids((word[0].rstrip("."),))
            and (_LIST_SO_FAR.fullmatch(text, word.end()) or not _HAS_A_VALUE.match(text, word.end()))
            for text in (place.before, place.after, place.titles * is_a_cell)
            for word in _WORD.finditer(text)
        )


def _checksum(field: Field) -> int:
    return zlib.crc32(encode(field.value.strip().lower()))


def _is_stray(sighting: PlacedHit) -> bool:
    hit, is_placed = sighting.hit, sighting.in_id_field in (InIdField.WHOLLY, InIdField.UNDECLARED)
    return hit.identifier.is_id and hit.identifier.is_number and hit.match.weak and not is_placed


def _could_be_a_namesakes(sighting: PlacedHit) -> bool:
    return sighting.hit.identifier.kind is Kind.NAME or _is_stray(sighting)


def _is_labelled(hit: Hit, place: Place) -> bool:
    """Whether its field's name, or the words just before it, say that this is a phone number or a login."""
    is_named = place.is_whole and place.field.is_named and place.field.path
    if hit.identifier.is_a_word:
        return bool(_OF_A_LOGIN.search(simplified(place.field.name if is_named else place.before[-40:])))
    return hit.match.is_bare and speaks_of_a_phone(
        f"{place.field.name} {'' if is_named else place.before[-40:]}"
    )


def _nearest(sightings: Sequence[PlacedHit], hit: Hit, reach: int) -> list[PlacedHit]:
    index = bisect_left(sightings, hit.start, key=lambda s: s.hit.start)
    return [s for s in sightings[max(index - 1, 0) : index + 2] if abs(s.hit.start - hit.start) <= reach]
