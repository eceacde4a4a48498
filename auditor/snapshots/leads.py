"""In a worker: turns what was found in one record into sightings, one for each request."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from afterdelete.auditor.matching.identifiers import Identifier
from afterdelete.auditor.search.field_roles import FieldRole, claiming_roles, plain, role_of
from afterdelete.auditor.search.id_places import IdPlaces
from afterdelete.auditor.search.recorder import Recorder, Spot
from afterdelete.auditor.snapshots import fields
from afterdelete.auditor.snapshots.fields import Fields
from afterdelete.auditor.snapshots.index import SnapshotIndex, Use
from afterdelete.auditor.snapshots.ownership import Owner, claims_of
from afterdelete.auditor.snapshots.sightings import Clue, Item, ReachedRecord, Sighting, Tie, Traces
from afterdelete.connectors import Depth, Location
from afterdelete.connectors.batches import as_cells
from afterdelete.connectors.scope import matches


@dataclass(frozen=True)
class NamedTable:
    location: Location
    names: Sequence[str]
    table: str
    is_current: bool = False
    is_recovered: bool = False


@dataclass
class Lead:
    """All that was found in one record."""

    identifiers: set[Identifier] = field(default_factory=set)
    #: By column.
    items: dict[str, list[Item]] = field(default_factory=lambda: defaultdict(list))
    #: Each with its column, and whether the table is the very one that the anchor names.
    uses: list[tuple[str, Use, bool]] = field(default_factory=list)


@dataclass
class Leads:
    index: SnapshotIndex
    recorder: Recorder
    places: IdPlaces
    #: The store's `common` patterns.
    common: Sequence[str] = ()
    shared: set[Item] = field(default_factory=set)

    def follow(
        self,
        traces: Traces,
        lead: Lead,
        place: NamedTable,
        spot: Spot,
        read: Callable[[], Fields],
        vector: Callable[[], bytes] = bytes,
    ) -> None:
        if spot.frame.may_be_foreign or spot.frame.repeats_live():
            return
        identified = {identifier.request for identifier in lead.identifiers}
        traces.identified.update(() if spot.frame.depth is Depth.REMNANT else identified)
        requests = {item.request for items in lead.items.values() for item in items}
        requests |= {use.request for _, use, _ in lead.uses}
        if not requests and self.index.asked is None:
            return
        own, cell = read(), spot.frame.cell
        whole = own
        if cell and cell.row:  # What was unpacked from a cell belongs to whoever has that row.
            outer = fields.of_row(*cell.row)
            whole = own._replace(inner=(*own.inner, *outer.own, *outer.inner))
        is_id_field = self.places.field_test(place.names)
        is_common = self._is_common(place)
        claims = claims_of(whole, place.table, is_id_field, self.index.tables, self.index.digester)
        for request in sorted(requests):
            uses = [(column, use, is_exact) for column, use, is_exact in lead.uses if use.request == request]
            is_linked = any(is_exact and not use.is_home for _, use, is_exact in uses)
            owner = self.index.circles[request].owner_of(claims, is_linked)
            if owner is not Owner.OTHER and request in identified:
                owner = Owner.SUBJECT
            if is_common or (
                owner is Owner.NOBODY and place.table in self.index.snapshots[request].common_tables
            ):
                owner = Owner.OTHER
            sighting = Sighting(request, owner, [], request in identified, place.is_current)
            if uses:
                self._add_row(sighting, uses, place, spot, own)
            # A row that was handed to a placeholder user does not make its text that user's.
            if not (owner is Owner.OTHER and sighting.holds and sighting.known_at is not None):
                sighting.clues += self._clues(traces, sighting, lead, spot, whole)
            if sighting.clues:
                traces.note(sighting)
        has_key = any(item.tie is Tie.KEY for items in lead.items.values() for item in items)
        if self.index.asked is not None and (identified or has_key or lead.uses):
            key = as_cells([spot.key])[0]
            traces.records.append(
                ReachedRecord(
                    place.location.place,
                    place.table,
                    self.recorder.masker.location(place.location),
                    whole,
                    _id_column(own, key),
                    vector(),
                    frozenset(lead.identifiers),
                    frozenset(name for name, _ in whole.filled() if is_id_field(name)),
                    place.is_current,
                    place.is_recovered,
                    is_common,
                )
            )

    def unclaimed(
        self, records: Iterable[tuple[int, Fields]], place: NamedTable
    ) -> Iterator[tuple[int, Fields]]:
        """Those that name no owner, or one of the subjects."""
        index, is_id_field = self.index, self.places.field_test(place.names)
        for position, own in () if self._is_common(place) else records:
            owners = claims_of(own, place.table, is_id_field, index.tables, index.digester).owners
            if not owners or not owners.keys().isdisjoint(index.selves):
                yield position, own

    def _is_common(self, place: NamedTable) -> bool:
        return any(
            matches(pattern, name) for pattern in self.common for name in (place.location.place, *place.names)
        )

    def _add_row(
        self,
        sighting: Sighting,
        uses: list[tuple[str, Use, bool]],
        place: NamedTable,
        spot: Spot,
        own: Fields,
    ) -> None:
        sighting.known_at, sighting.is_identical = self.index.known(sighting.request, place.table, own)
        sighting.holds = tuple(use.anchor for _, use, is_exact in uses if is_exact and use.is_home)
        sighting.refers_to = tuple(use.anchor for _, use, is_exact in uses if is_exact and not use.is_home)
        if sighting.holds or sighting.refers_to or sighting.known_at is not None:
            column = min(uses, key=lambda use: use[1].is_home)[0]
            shown = next((name for name, _ in own.own if name.lower() == column), column)
            sighting.clues.append(self._clue(sighting.request, Tie.ROW, spot, shown, own))

    def _clues(
        self, traces: Traces, sighting: Sighting, lead: Lead, spot: Spot, own: Fields
    ) -> Iterator[Clue]:
        for column, items in lead.items.items():
            for tie in Tie:
                same = tuple(
                    dict.fromkeys(i for i in items if i.request == sighting.request and i.tie is tie)
                )
                if not same:
                    continue
                if sighting.owner in (Owner.SUBJECT, Owner.NOBODY):
                    yield self._clue(sighting.request, tie, spot, column, own, same)
                elif tie is Tie.KEY:
                    if kept := tuple(self._keys_elsewhere(traces, sighting, same, own)):
                        yield self._clue(sighting.request, tie, spot, column, own, kept)
                elif tie is not Tie.PARAPHRASE:
                    traces.shared.update(same)
                    self.shared.update(same)

    def _keys_elsewhere(
        self, traces: Traces, sighting: Sighting, items: Sequence[Item], own: Fields
    ) -> Iterator[Item]:
        """A stranger's record may quote a key. If it is that record's own, the key is shared."""
        roles = defaultdict(set)
        for name, value in own.filled():
            roles[self.index.digester(b"key", value)].add(role_of(name))
        for item in items:
            names_a_record = item in self.index.record_keys
            if sighting.owner is Owner.OTHER and roles[item.name] & claiming_roles(names_a_record):
                traces.shared.add(item)
            elif sighting.owner is Owner.ELSEWHERE and names_a_record:
                yield item

    def _clue(
        self, request: int, tie: Tie, spot: Spot, column: str, own: Fields, items: tuple[Item, ...] = ()
    ) -> Clue:
        spot = replace(spot, location=spot.location.inside(column)) if column else spot
        # A row that is kept for one of its columns keeps its keys and its vector too.
        is_of_row = tie in (Tie.ROW, Tie.KEY, Tie.VECTOR)
        columns = [name for name, _ in own.own if name] if is_of_row else [column] if column else []
        return Clue(*self.recorder.linked(request, tie, spot, columns), items)


def _id_column(own: Fields, key: bytes) -> str | None:
    keyed = [name for name, value in own.own if key and value == key]
    named = [
        name
        for name, value in own.own
        if value and role_of(name) is FieldRole.OWN_ID and plain(name) != "key"
    ]
    # A rowid that is no column may equal any of them by chance, but then that is not the first.
    return next(
        iter([*(n for n in keyed if n in named), *named, *(n for n in keyed if n == own.own[0][0])]), None
    )
