"""In a worker: turns what was found in one record into sightings, one for each request."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from afterdelete.auditor.matching.identifiers import Identifier
from afterdelete.auditor.search.field_roles import FieldRole, claiming_roles, is_people_table, plain, role_of
from afterdelete.auditor.search.id_places import IdPlaces
from afterdelete.auditor.search.marks import Stretch
from afterdelete.auditor.search.recorder import Recorder, Spot
from afterdelete.auditor.search.results import Tie
from afterdelete.auditor.snapshots import fields
from afterdelete.auditor.snapshots.fields import Fields
from afterdelete.auditor.snapshots.index import SnapshotIndex, Use
from afterdelete.auditor.snapshots.kept_values import Recognition, beyond_an_exemption
from afterdelete.auditor.snapshots.named_tables import NamedTable
from afterdelete.auditor.snapshots.ownership import Claims, Owner, claims_of
from afterdelete.auditor.snapshots.sightings import Clue, Item, ReachedRecord, Sighting, Traces
from afterdelete.connectors import Depth
from afterdelete.connectors.batches import as_cells
from afterdelete.connectors.scope import matches

_ENOUGH_STRANGERS = 50


@dataclass
class Lead:
    """All that was found in one record."""

    identifiers: set[Identifier] = field(default_factory=set)
    #: Those that have them, in lower case.
    named_columns: set[str] = field(default_factory=set)
    #: Those in which a short id of the request asks for review already.
    undeclared_columns: set[str] = field(default_factory=set)
    #: By column.
    items: dict[str, list[Item]] = field(default_factory=lambda: defaultdict(list))
    #: Each with its column, and whether the table is the very one that the anchor names.
    uses: list[tuple[str, Use, bool]] = field(default_factory=list)
    #: The person's own key where no link leads, each with its column.
    mentions: list[tuple[str, Use]] = field(default_factory=list)
    #: By request, tie and column. Only for `--reveal` and `remedy`.
    stretches: dict[tuple[int, Tie, str], list[Stretch]] = field(default_factory=lambda: defaultdict(list))

    def note(self, found: Item | Identifier | Use | None, at: Sequence[Stretch]) -> None:
        """For a record of a text. None is a value that may be the key of any of its links."""
        if isinstance(found, Item):
            self.stretches[found.request, found.tie, ""] += at
        elif not isinstance(found, Identifier):
            uses = [found] if found else [*(own[1] for own in self.uses), *(own[1] for own in self.mentions)]
            for request in {use.request for use in uses}:
                self.stretches[request, Tie.ROW, ""] += at


@dataclass
class Leads:
    index: SnapshotIndex
    recorder: Recorder
    places: IdPlaces
    #: The store's `common` patterns.
    common: Sequence[str] = ()
    shared: set[Item] = field(default_factory=set)
    _strangers: Counter[Item] = field(default_factory=Counter)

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
        every_use = [*lead.uses, *((column, use, True) for column, use in lead.mentions)]
        requests |= {use.request for _, use, _ in every_use}
        if not requests and self.index.asked is None:
            return
        own = read()
        whole = fields.with_outer_row(own, spot.frame)
        claims, owners = self.claims(whole, place), set()
        for request in sorted(requests):
            uses = [(column, use, is_exact) for column, use, is_exact in every_use if use.request == request]
            is_linked = any(is_exact and not (use.is_home or use.is_guess) for _, use, is_exact in uses)
            owner = self.index.circles[request].owner_of(claims, is_linked)
            if owner is not Owner.OTHER and request in identified:
                owner = Owner.SUBJECT
            is_nobodys = self.is_common(place) or (owner is Owner.NOBODY and self.is_nobodys(request, place))
            owners.add(owner := Owner.OTHER if is_nobodys else owner)
            sighting = Sighting(request, owner, [], request in identified, place.is_current, copy=place.copy)
            if uses:
                self._add_row(sighting, uses, lead, place, spot, own)
            # A row that was handed to a placeholder user does not make its text that user's.
            if not (owner is Owner.OTHER and sighting.holds and sighting.known_at is not None):
                sighting.clues += self._clues(traces, sighting, lead, spot, whole, is_nobodys)
            if sighting.clues:
                traces.note(sighting)
        if self.index.asked is not None and (identified or lead.uses or self._has_a_key(lead, owners)):
            is_id_field = self.places.field_test(place.names)
            traces.records.append(
                ReachedRecord(
                    place.own_name,
                    place.table,
                    self.recorder.masker.location(place.location),
                    whole,
                    _id_column(own, as_cells([spot.key])[0]),
                    vector(),
                    frozenset(lead.identifiers),
                    frozenset(name for name, _ in whole.filled() if is_id_field(name)),
                    place.is_current,
                    place.is_recovered,
                    self.is_common(place),
                    place.database,
                    place.location.lifetime.made,
                )
            )

    def _has_a_key(self, lead: Lead, owners: set[Owner]) -> bool:
        """A few of other people's records show that a key is shared, and there may be millions."""
        keys = {item for items in lead.items.values() for item in items if item.tie is Tie.KEY}
        self._strangers.update(keys if owners == {Owner.OTHER} else ())
        return any(owners != {Owner.OTHER} or self._strangers[key] <= _ENOUGH_STRANGERS for key in keys)

    def claims(self, own: Fields, place: NamedTable) -> Claims:
        is_id_field = self.places.field_test(place.names)
        return claims_of(own, place.table, is_id_field, self.index.tables, self.index.digester)

    def is_nobodys(self, request: int, place: NamedTable) -> bool:
        """The config calls it common, or the subject's rows refer to it, as to a table of products."""
        return self.is_common(place) or place.table in self.index.snapshots[request].common_tables

    def unclaimed(
        self, records: Iterable[tuple[int, Fields]], place: NamedTable
    ) -> Iterator[tuple[int, Fields]]:
        """Those that name no owner, or one of the subjects."""
        for position, own in () if self.is_common(place) else records:
            owners = self.claims(own, place).owners
            if not owners or not owners.keys().isdisjoint(self.index.selves):
                yield position, own

    def is_common(self, place: NamedTable) -> bool:
        return any(
            matches(pattern, name) for pattern in self.common for name in (place.location.place, *place.names)
        )

    def _add_row(
        self,
        sighting: Sighting,
        uses: list[tuple[str, Use, bool]],
        lead: Lead,
        place: NamedTable,
        spot: Spot,
        own: Fields,
    ) -> None:
        exact = [use for _, use, is_exact in uses if is_exact]
        sighting.holds = tuple(use.anchor for use in exact if use.is_home)
        sighting.refers_to = tuple(use.anchor for use in exact if not (use.is_home or use.is_guess))
        sighting.guessed = tuple(use.anchor for use in exact if use.is_guess)
        known = self.index.known(sighting.request, place.table, own)
        if known.is_faint and not sighting.holds:  # In another table, the same key is a coincidence.
            known = Recognition(is_identical=known.is_identical)
        sighting.known_at, sighting.is_identical, sighting.is_faint = (
            known.step,
            known.is_identical,
            known.is_faint,
        )
        if not exact and known.step is None:
            return
        names = {name.lower(): name for name, _ in own.own}
        column = min(uses, key=lambda use: (use[1].is_home, use[1].is_guess))[0]
        if column in lead.undeclared_columns:
            return
        sighting.clues.append(
            clue := self._clue(sighting.request, Tie.ROW, spot, names.get(column, column), own, lead)
        )
        kept = {column: weight for column, weight in known.kept.items() if column not in lead.named_columns}
        if not any(clue.key.cover):
            clue.where.kept |= (
                set() if known.is_identical else {self.recorder.masker.name(names[c]) for c in kept}
            )
            return
        # What hangs on the person, as an invoice does, is no more theirs for having lost a column.
        is_blanked = not (known.is_identical or sighting.refers_to)
        for column in beyond_an_exemption(kept, is_people_table(place.table) or is_blanked):
            key, where = self.recorder.linked(
                sighting.request,
                Tie.ROW,
                spot._replace(location=spot.location.inside(names[column])),
                [names[column]],
            )
            where.kept.add(self.recorder.masker.name(names[column]))
            sighting.clues += [] if any(key.cover) else [Clue(key, where, is_of_a_column=True)]

    def _clues(
        self, traces: Traces, sighting: Sighting, lead: Lead, spot: Spot, own: Fields, is_nobodys: bool
    ) -> Iterator[Clue]:
        for column, items in lead.items.items():
            for tie in Tie:
                same = tuple(
                    dict.fromkeys(i for i in items if i.request == sighting.request and i.tie is tie)
                )
                if not same:
                    continue
                if sighting.owner in (Owner.SUBJECT, Owner.NOBODY):
                    yield self._clue(sighting.request, tie, spot, column, own, lead, same)
                elif tie is Tie.KEY:
                    if kept := tuple(self._keys_elsewhere(traces, sighting, same, own, is_nobodys)):
                        yield self._clue(sighting.request, tie, spot, column, own, lead, kept)
                elif tie is not Tie.PARAPHRASE:
                    traces.shared.update(same)
                    self.shared.update(same)

    def _keys_elsewhere(
        self, traces: Traces, sighting: Sighting, items: Sequence[Item], own: Fields, is_nobodys: bool
    ) -> Iterator[Item]:
        """Under another owner a key asks for review, unless it is a thread's, which people take part in."""
        roles = defaultdict(set)
        for name, value in own.filled():
            roles[self.index.digester(b"key", value)].add(role_of(name))
        for item in items:
            key = self.index.linked_keys[item]
            is_claimed = sighting.owner is Owner.OTHER and roles[item.name] & claiming_roles(
                key.names_a_record
            )
            if is_claimed and (key.names_a_thread or is_nobodys):
                traces.shared.add(item)
            elif sighting.owner is Owner.ELSEWHERE and (key.names_a_record or not key.names_a_thread):
                yield item
            elif sighting.owner is Owner.OTHER and not is_nobodys:
                traces.contested.update([item] if is_claimed and not key.names_a_record else ())
                yield item

    def _clue(
        self,
        request: int,
        tie: Tie,
        spot: Spot,
        column: str,
        own: Fields,
        lead: Lead,
        items: tuple[Item, ...] = (),
    ) -> Clue:
        spot = spot._replace(location=spot.location.inside(column)) if column else spot
        # A row that is kept for one of its columns keeps its keys and its vector too.
        is_of_row = tie in (Tie.ROW, Tie.KEY, Tie.VECTOR)
        columns = [name for name, _ in own.own if name] if is_of_row else [column] if column else []
        at = lead.stretches.get((request, tie, "" if spot.line else column), ())
        return Clue(*self.recorder.linked(request, tie, spot, columns, at), items)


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
