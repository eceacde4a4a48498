"""Reduces the records that a walk has reached to a snapshot, which holds none of their content."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from afterdelete.auditor.search.field_roles import FieldRole, TableSort, is_named_for_a_person, plain, role_of
from afterdelete.auditor.search.results import Tie
from afterdelete.auditor.snapshots import passages, vectors
from afterdelete.auditor.snapshots.contents import KnownRow, Passages, RequestSnapshot, Vector
from afterdelete.auditor.snapshots.digests import Digester
from afterdelete.auditor.snapshots.index import row_digests, vector_item
from afterdelete.auditor.snapshots.kept_values import SHORTEST_MARK, weight_of
from afterdelete.auditor.snapshots.reach import Reach
from afterdelete.auditor.snapshots.roots import Found
from afterdelete.auditor.snapshots.sightings import Item

MOST_RUNS = 1_000_000

#: How many rows have a value: by store, and then by database, table, column and value.
Counts = Mapping[str, Counter[tuple[str, str, str, bytes]]]


def telling_cells(reach: Reach, found: Found) -> Iterator[tuple[str, bytes, bool]]:
    """Not keys, since a stranger may be given those. Each with whether it is enough to know the row by."""
    children = reach.pool.schema.children_of(found.database, found.record.place)
    keys = reach.upward_columns(found) | {name for link in children for name in link.parent.names}
    theirs = {
        filled.name for filled in reach.own_fields(found) if filled.is_whole and not filled.identifier.weak
    }
    for name, value in found.record.fields.own:
        is_key = (
            name.lower() in keys
            or name == found.record.id_column
            or role_of(name) in (FieldRole.THREAD, FieldRole.NAMESPACE)
            or (is_named_for_a_person(name) and len(value) < SHORTEST_MARK)
        )
        if name in theirs or (value and not is_key):
            yield name.lower(), value, name in theirs or len(value) >= SHORTEST_MARK


@dataclass
class Fingerprinter:
    digester: Digester
    #: Each pass brings the same texts again.
    _runs: dict[bytes, list[tuple[int, bytes]]] = field(default_factory=dict)

    def fill(
        self, snapshot: RequestSnapshot, reach: Reach, counts: Counts, shared: set[Item]
    ) -> RequestSnapshot:
        schema = reach.pool.schema
        current = {(f.database, f.record.place) for f in reach.owned if reach.is_current(f)}
        links: dict[str, set[str]] = defaultdict(set)
        for anchor in reach.anchors.values():
            for columns in (own for own in anchor.referrers if own.store and own not in anchor.guessed):
                links[plain(columns.table)].update(columns.names)
        parents = {
            (link.parent.store, link.parent.table) for table in current for link in schema.parents_of(*table)
        }
        runs = self._passages(reach, shared)
        filled = {
            "selves": sorted(reach.selves),
            "companions": sorted(reach.companions),
            "steps": reach.steps,
            "anchors": list(reach.anchors.values()),
            "keys": list(reach.keys.values()),
            "rows": list(self._rows(reach, counts)),
            "passages": runs,
            "vectors": self._vectors(reach, shared),
            "people_columns": dict(schema.tables.people_columns),
            "link_columns": {table: sorted(names) for table, names in links.items() if table},
            "keyed_columns": {table: sorted(names) for table, names in schema.keyed_columns.items()},
            "common_tables": sorted(
                {plain(table) for _, table in parents if not TableSort.PARTS.has(table)}
                - {plain(t) for _, t in current}
            ),
            "bounds_hit": list(_bounds_hit(reach, runs)),
        }
        return snapshot.model_copy(update=filled)

    def _rows(self, reach: Reach, counts: Counts) -> Iterator[KnownRow]:
        cells = {found: list(telling_cells(reach, found)) for found in reach.owned if reach.is_current(found)}
        own = Counter((f.database, f.record.place, *cell[:2]) for f, each in cells.items() for cell in each)
        rows = Counter((found.database, found.record.place) for found in cells)
        for found, each in cells.items():
            record, counted = found.record, counts[found.store]
            whole, digests = row_digests(self.digester, record.table, record.fields)
            strangers = counted[record.database, record.place, "", b""] - rows[found.database, record.place]
            rare, traits = [], []
            for name, value, is_a_mark in each:
                everyone = counted[record.database, record.place, name, value]
                others = max(everyone - own[found.database, record.place, name, value], 0)
                rare += [name] * (is_a_mark and not others)
                if (weight := weight_of(name, value, others, strangers)) is not None:
                    traits.append((digests[name], weight.value))
            theirs = {filled.name.lower() for filled in reach.own_fields(found) if not filled.identifier.weak}
            yield KnownRow(
                step=reach.owned[found],
                whole=whole,
                cut_loose=list(self._cut_loose(reach, found, digests)),
                marks=[digests[name] for name in rare],
                decisive=[digests[name] for name in rare if name in theirs],
                key=digests.get((record.id_column or "").lower(), b""),
                traits=traits,
            )

    def _cut_loose(self, reach: Reach, found: Found, digests: Mapping[str, bytes]) -> Iterator[bytes]:
        links = [
            set(link.child.names) for link in reach.pool.schema.parents_of(found.database, found.record.place)
        ]
        if links and digests.keys() - {(found.record.id_column or "").lower()}.union(*links):
            for cleared in [*links, *[set().union(*links)] * (len(links) > 1)]:
                if cleared & digests.keys():
                    yield self.digester(
                        b"row", *(own for name, own in digests.items() if name not in cleared)
                    )

    def _passages(self, reach: Reach, shared: set[Item]) -> list[Passages]:
        by_step: dict[int, dict[bytes, int]] = defaultdict(dict)
        seen = {item.name for item in shared if item.tie is Tie.PASSAGE}
        limit = MOST_RUNS + len(seen)
        for found, step in reach.owned.items():
            for value in texts_of(found):
                if value not in self._runs:
                    self._runs[value] = list(passages.fingerprints(value, self.digester))
                for filter, digest in self._runs[value]:
                    if digest not in seen and len(seen) < limit:
                        seen.add(digest)
                        by_step[step][digest] = filter
        # In the order of their digests, which hides which run follows which.
        return [
            Passages(
                step=step,
                filters=np.sort(np.array(list(runs.values()), "<u4")).tobytes(),
                digests=b"".join(sorted(runs)),
            )
            for step, runs in by_step.items()
        ]

    def _vectors(self, reach: Reach, shared: set[Item]) -> list[Vector]:
        kept, others = dict[bytes, Vector](), {item.name for item in shared if item.tie is Tie.VECTOR}
        for found, step in reach.owned.items():
            for value in (found.record.vector, *(value for _, value in found.record.fields.own)):
                for vector in (
                    vectors.vectors_in(value) if len(value) >= 4 * vectors.FEWEST_DIMENSIONS else ()
                ):
                    fingerprint = vectors.fingerprint(vector, step, self.digester)
                    if (name := vector_item(reach.request, fingerprint).name) not in others:
                        kept.setdefault(name, fingerprint)
        return list(kept.values())


def texts_of(found: Found) -> Iterator[bytes]:
    return (
        value
        for name, value in found.record.fields.own
        if role_of(name) is not FieldRole.TECHNICAL and len(value) > 8
    )


def _bounds_hit(reach: Reach, runs: list[Passages]) -> Iterator[str]:
    if reach.is_cut_short:
        yield f"The snapshot stopped at {len(reach.owned):,} records."
    if sum(len(group.filters) // 4 for group in runs) >= MOST_RUNS:
        yield f"The snapshot stopped at {MOST_RUNS:,} words of text."
