"""Applies today's config to a snapshot, which cannot be taken again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from afterdelete.auditor.base.clock import today
from afterdelete.auditor.config.file import Config
from afterdelete.auditor.config.keys import LinkKeys, StoreKeys
from afterdelete.auditor.evidence.gaps import names_gap
from afterdelete.auditor.matching.identifiers import Identifier
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.auditor.requests.subjects import Subjects
from afterdelete.auditor.search.field_roles import FieldRole, is_people_table, plain, role_of
from afterdelete.auditor.search.id_places import IdPlaces, is_typed_as
from afterdelete.auditor.snapshots.contents import Anchor, Basis, Columns, LearnedValue, RequestSnapshot, Step
from afterdelete.auditor.snapshots.digests import Digester
from afterdelete.auditor.snapshots.index import SnapshotIndex
from afterdelete.auditor.snapshots.reach import is_struck
from afterdelete.auditor.snapshots.sightings import store_of
from afterdelete.connectors.scope import matches


def corrected(index: SnapshotIndex, subjects: Subjects, config: Config) -> SnapshotIndex:
    correction = _Correction(config, index.digester)
    snapshots = {n: correction.of(own, subjects.each[n].identifiers) for n, own in index.snapshots.items()}
    return replace(index, snapshots=snapshots)


@dataclass
class _Correction:
    config: Config
    digester: Digester

    def __post_init__(self) -> None:
        self._places = {store.name: IdPlaces(store.keys, ()) for store in self.config.stores}

    def of(self, snapshot: RequestSnapshot, identifiers: Sequence[Identifier]) -> RequestSnapshot:
        standing, learned = self._standing(snapshot)
        kept = {
            "steps": list(self._with_doubts(snapshot.steps, identifiers)),
            "learned": learned,
            "unread": {s: why for s, why in snapshot.unread.items() if not self._accepts(snapshot, s)},
            "anchors": [self._relinked(anchor) for anchor in snapshot.anchors if anchor.step in standing],
            "keys": [
                key
                for key in snapshot.keys
                if key.step in standing and not self._strikes(snapshot, key.step, key.table, key.column)
            ],
            **{
                part: [own for own in getattr(snapshot, part) if own.step in standing]
                for part in ("rows", "passages", "vectors")
            },
        }
        return snapshot.model_copy(update=kept)

    def _accepts(self, snapshot: RequestSnapshot, store: str) -> bool:
        """Whatever their counts, since the person's own files were still there at the time."""
        entries = [entry for entry in self.config.accepted_gaps if today() <= (entry.expires or date.max)]
        return store in snapshot.gaps and all(
            any(names_gap(entry, store, *gap) for entry in entries) for gap in snapshot.gaps[store]
        )

    def _standing(self, snapshot: RequestSnapshot) -> tuple[set[int], list[LearnedValue]]:
        """The steps and the values that can still be reached. Each may lead to more of the other."""
        standing: set[int] = set()
        allowed = [(n, step) for n, step in enumerate(snapshot.steps) if self._allows(snapshot, step)]
        while True:
            learned = [
                own.model_copy(update={"sources": sources})
                for own in snapshot.learned
                if (
                    sources := [
                        source
                        for source in own.sources
                        if source.step in standing
                        and not self._strikes(snapshot, source.step, source.table, source.column)
                    ]
                )
            ]
            values, before = {self.digester.learned(own.value) for own in learned}, len(standing)
            for position, step in allowed:
                value = step.basis and step.basis.value
                if value in values if value else step.after is None or step.after in standing:
                    standing.add(position)
            if len(standing) == before:
                return standing, learned

    def _keys(self, store: str) -> StoreKeys | None:
        """None for a store that this run leaves out, of which nothing is taken back."""
        return next((own.keys for own in self.config.stores if own.name == store_of(store)), None)

    def _strikes(self, snapshot: RequestSnapshot, step: int, table: str, column: str) -> bool:
        """Only the step has the table's name with its schema."""
        return is_struck(self.config.never_learn, snapshot.steps[step].table, table, column)

    def _allows(self, snapshot: RequestSnapshot, step: Step) -> bool:
        keys, basis = self._keys(step.store), step.basis
        if keys and step.table and any(matches(pattern, step.table) for pattern in keys.common):
            return False
        if basis is None or basis.sort == "value":
            return True
        if basis.sort == "key":
            return step.after is None or not self._strikes(snapshot, step.after, basis.table, basis.column)
        return not self._excludes(basis) if basis.sort == "guess" else self._declares(basis)

    def _excludes(self, basis: Basis) -> bool:
        places = self._places.get(store_of(basis.store))
        return bool(places and places.is_excluded([basis.table, plain(basis.table)], basis.column))

    def _declares(self, basis: Basis) -> bool:
        if not (places := self._places.get(store_of(basis.store))):
            return basis.sort != "guess"
        is_linked = basis.sort != "id_field" and any(
            (link.store, link.column.lower()) == (basis.store, basis.column)
            and is_typed_as(basis.table, link.table)
            for link in self.config.links
        )
        return is_linked or bool(places.patterns_for([basis.table, plain(basis.table)], basis.column))

    def _relinked(self, anchor: Anchor) -> Anchor:
        withdrawn = [own for own in anchor.declared if not self._declares(_basis("link", own))]
        withdrawn += [own for own in anchor.guessed if self._excludes(_basis("guess", own))]
        referrers = [own for own in anchor.referrers if own not in withdrawn]
        referrers += [
            Columns(store=link.store, table=link.table, names=(link.column.lower(),), is_as_typed=True)
            for link in self.config.links
            if _leads_to(link, anchor.home)
        ]
        guessed = [own for own in anchor.guessed if not self._declares(_basis("guess", own))]
        return anchor.model_copy(update={"referrers": referrers, "guessed": guessed})

    def _with_doubts(self, steps: Sequence[Step], identifiers: Sequence[Identifier]) -> Iterator[Step]:
        ids = [identifier.weak for identifier in identifiers if identifier.is_id]
        doubts: list[Doubt | None] = []
        for step in steps:
            doubt = None if step.after is None else doubts[step.after]
            if step.doubt is not Doubt.UNDECLARED:
                doubt = doubt or step.doubt
            elif step.basis and step.basis.sort == "guess" and not self._declares(step.basis):
                doubt = doubt or Doubt.UNDECLARED
            if ids and all(ids) and self._may_rest_on_an_id_field(step):
                doubt = Doubt.OLD_CONFIG
            doubts.append(doubt)
            yield step.model_copy(update={"doubt": doubt})

    def _may_rest_on_an_id_field(self, step: Step) -> bool:
        """Format 1 does not say what a step rests on, so a start at a key now undeclared is doubted."""
        keys, is_a_start = self._keys(step.store), step.after is None and not step.table
        is_at_a_key = is_a_start and role_of(step.via) is FieldRole.OWN_ID and not is_people_table(step.place)
        basis = Basis(sort="id_field", store=step.store, table=step.place, column=step.via)
        return bool(is_at_a_key and keys and keys.id_fields) and not self._declares(basis)


def _basis(sort: Literal["link", "guess"], columns: Columns) -> Basis:
    return Basis(sort=sort, store=columns.store, table=columns.table, column=columns.names[0])


def _leads_to(link: LinkKeys, home: Columns) -> bool:
    is_that_column = (link.parent_store or link.store, (link.parent_column.lower(),)) == (
        home.store,
        home.names,
    )
    return is_that_column and is_typed_as(home.table, link.parent_table)
