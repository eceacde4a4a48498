"""Reduces the records that a walk has reached to a snapshot, which holds none of their content."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from afterdelete.auditor.search.field_roles import FieldRole, plain, role_of
from afterdelete.auditor.snapshots import passages, vectors
from afterdelete.auditor.snapshots.contents import KnownRow, Passages, RequestSnapshot, Vector
from afterdelete.auditor.snapshots.digests import Digester
from afterdelete.auditor.snapshots.index import row_digests, vector_item
from afterdelete.auditor.snapshots.roots import Found
from afterdelete.auditor.snapshots.sightings import Item, Tie
from afterdelete.auditor.snapshots.walk import Walk

MOST_RUNS = 1_000_000
#: A shorter value may be a stranger's too, by chance.
_SHORTEST_MARK = 8

#: How many rows have a value, by store, table, column and value.
Counts = Mapping[str, Counter[tuple[str, str, bytes]]]


def candidate_marks(walk: Walk, found: Found) -> Iterator[tuple[str, bytes]]:
    """Not keys: a stranger may be given those."""
    schema, place = walk.pool.schema, found.record.place
    keys = {name for link in schema.parents_of(found.store, place) for name in link.child.names}
    keys |= {name for link in schema.children_of(found.store, place) for name in link.parent.names}
    theirs = {
        filled.name for filled in walk.own_fields(found) if filled.is_whole and not filled.identifier.weak
    }
    for name, value in found.record.fields.own:
        is_key = (
            name.lower() in keys
            or name == found.record.id_column
            or role_of(name) in (FieldRole.THREAD, FieldRole.NAMESPACE)
        )
        if name in theirs or (len(value) >= _SHORTEST_MARK and not is_key):
            yield name.lower(), value


@dataclass
class Fingerprinter:
    digester: Digester
    #: Each pass brings the same texts again.
    _runs: dict[bytes, list[tuple[int, bytes]]] = field(default_factory=dict)

    def fill(
        self, snapshot: RequestSnapshot, walk: Walk, counts: Counts, shared: set[Item]
    ) -> RequestSnapshot:
        schema = walk.pool.schema
        current = {(f.store, f.record.place) for f in walk.owned if f.record.is_current}
        links: dict[str, set[str]] = defaultdict(set)
        for columns in (
            columns for anchor in walk.anchors.values() for columns in anchor.referrers if columns.store
        ):
            links[plain(columns.table)].update(columns.names)
        parents = {
            (link.parent.store, link.parent.table) for table in current for link in schema.parents_of(*table)
        }
        runs = self._passages(walk, shared)
        filled = {
            "selves": sorted(walk.selves),
            "companions": sorted(walk.companions),
            "steps": walk.steps,
            "anchors": list(walk.anchors.values()),
            "keys": list(walk.keys.values()),
            "rows": list(self._rows(walk, counts)),
            "passages": runs,
            "vectors": self._vectors(walk, shared),
            "people_columns": dict(schema.tables.people_columns),
            "link_columns": {table: sorted(names) for table, names in links.items() if table},
            "common_tables": sorted({plain(table) for _, table in parents - current}),
            "bounds_hit": list(_bounds_hit(walk, runs)),
        }
        return snapshot.model_copy(update=filled)

    def _rows(self, walk: Walk, counts: Counts) -> Iterator[KnownRow]:
        current = [found for found in walk.owned if found.record.is_current]
        own = Counter((f.store, f.record.place, *mark) for f in current for mark in candidate_marks(walk, f))
        for found in current:
            place = found.record.place
            whole, digests = row_digests(self.digester, found.record.table, found.record.fields)
            rare = [
                name
                for name, value in candidate_marks(walk, found)
                if counts[found.store][place, name, value] <= own[found.store, place, name, value]
            ]
            theirs = {filled.name.lower() for filled in walk.own_fields(found)}
            yield KnownRow(
                step=walk.owned[found],
                whole=whole,
                cut_loose=list(self._cut_loose(walk, found, digests)),
                marks=[digests[name] for name in rare],
                decisive=[digests[name] for name in rare if name in theirs],
            )

    def _cut_loose(self, walk: Walk, found: Found, digests: Mapping[str, bytes]) -> Iterator[bytes]:
        links = [
            set(link.child.names) for link in walk.pool.schema.parents_of(found.store, found.record.place)
        ]
        if links and digests.keys() - {(found.record.id_column or "").lower()}.union(*links):
            for cleared in [*links, *[set().union(*links)] * (len(links) > 1)]:
                if cleared & digests.keys():
                    yield self.digester(
                        b"row", *(own for name, own in digests.items() if name not in cleared)
                    )

    def _passages(self, walk: Walk, shared: set[Item]) -> list[Passages]:
        by_step: dict[int, dict[bytes, int]] = defaultdict(dict)
        seen = {item.name for item in shared if item.tie is Tie.PASSAGE}
        limit = MOST_RUNS + len(seen)
        for found, step in walk.owned.items():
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

    def _vectors(self, walk: Walk, shared: set[Item]) -> list[Vector]:
        kept, others = dict[bytes, Vector](), {item.name for item in shared if item.tie is Tie.VECTOR}
        for found, step in walk.owned.items():
            for value in (found.record.vector, *(value for _, value in found.record.fields.own)):
                for vector in (
                    vectors.vectors_in(value) if len(value) >= 4 * vectors.FEWEST_DIMENSIONS else ()
                ):
                    fingerprint = vectors.fingerprint(vector, step, self.digester)
                    if (name := vector_item(walk.request, fingerprint).name) not in others:
                        kept.setdefault(name, fingerprint)
        return list(kept.values())


def texts_of(found: Found) -> Iterator[bytes]:
    return (
        value
        for name, value in found.record.fields.own
        if role_of(name) is not FieldRole.TECHNICAL and len(value) > 8
    )


def _bounds_hit(walk: Walk, runs: list[Passages]) -> Iterator[str]:
    if walk.is_cut_short:
        yield f"The snapshot stopped at {len(walk.owned):,} records."
    if sum(len(group.filters) // 4 for group in runs) >= MOST_RUNS:
        yield f"The snapshot stopped at {MOST_RUNS:,} words of text."
