"""The snapshots of all requests, arranged for looking things up in a worker."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.literals import Literals
from afterdelete.auditor.matching.sieve import Sieve
from afterdelete.auditor.search.field_roles import plain
from afterdelete.auditor.snapshots.contents import Columns, KnownRow, RequestSnapshot, Vector
from afterdelete.auditor.snapshots.digests import DIGEST_BYTES, Digester
from afterdelete.auditor.snapshots.fields import Fields
from afterdelete.auditor.snapshots.ownership import Circle, Tables
from afterdelete.auditor.snapshots.passages import WordRuns
from afterdelete.auditor.snapshots.sightings import Item, Tie
from afterdelete.auditor.snapshots.vectors import VectorFinder

if TYPE_CHECKING:
    from afterdelete.auditor.snapshots.resemblance import Resemblance

#: As a table's name: the thread column of any agent framework's table.
FRAMEWORK = "\0framework"
_SHORTEST_PASSAGE = 23


class Use(NamedTuple):
    request: int
    anchor: int
    #: These columns are the anchor's own, and do not refer to it.
    is_home: bool


@dataclass
class SnapshotIndex:
    digester: Digester
    #: By request.
    snapshots: Mapping[int, RequestSnapshot] = field(repr=False)
    #: For a snapshot's passes, by table and column, the values to count. None for a scan.
    asked: Mapping[str, Mapping[str, set[bytes]]] | None = field(default=None, repr=False)
    resemblance: "Resemblance | None" = None
    #: A request that has no snapshot is a gap.
    covers_all: bool = False

    def keys(self) -> list[Identifier]:
        return [
            Identifier(request, Kind.ID, key.value, key=position)
            for request, snapshot in self.snapshots.items()
            for position, key in enumerate(snapshot.keys)
        ]

    def key_item(self, request: int, position: int) -> Item:
        key = self.snapshots[request].keys[position]
        return Item(request, Tie.KEY, self.digester(b"key", key.value.encode()), key.step)

    @cached_property
    def record_keys(self) -> set[Item]:
        return {
            self.key_item(request, position)
            for request, own in self.snapshots.items()
            for position, key in enumerate(own.keys)
            if key.names_a_record
        }

    @cached_property
    def circles(self) -> dict[int, Circle]:
        return {
            request: Circle(
                set(own.selves),
                set(own.companions),
                {
                    *(key.value.encode() for key in own.keys),
                    *(a.value[0] for a in own.anchors if a.referrers),
                },
            )
            for request, own in self.snapshots.items()
        }

    @cached_property
    def selves(self) -> set[bytes]:
        return {digest for own in self.snapshots.values() for digest in own.selves}

    @cached_property
    def tables(self) -> Tables:
        merged = Tables(defaultdict(list), defaultdict(list))
        for own in self.snapshots.values():
            for whole, part in (
                (merged.people_columns, own.people_columns),
                (merged.link_columns, own.link_columns),
            ):
                for table, columns in part.items():
                    whole[table] = sorted({*whole[table], *columns})
        return merged

    @cached_property
    def columns(self) -> dict[str, list[tuple[Columns, dict[tuple[bytes, ...], list[Use]]]]]:
        """By the plain name of their table."""
        groups: dict[tuple[str, str, tuple[str, ...]], dict[tuple[bytes, ...], list[Use]]] = defaultdict(dict)
        for request, own in self.snapshots.items():
            for position, anchor in enumerate(own.anchors):
                for columns in (anchor.home, *anchor.referrers):
                    uses = groups[columns.store, columns.table, columns.names].setdefault(anchor.value, [])
                    uses.append(Use(request, position, columns is anchor.home))
        by_table = defaultdict(list)
        for (store, table, names), values in groups.items():
            by_table[plain(table)].append((Columns(store=store, table=table, names=names), values))
        return dict(by_table)

    def values_in(self, table: str) -> Literals[None]:
        """Of the watched columns of this table, the first one's values."""
        if table not in self._values:
            values = {value[0] for _, own in self.columns.get(table, ()) for value in own if value[0]}
            self._values[table] = Literals((value, len(value), None) for value in values)
        return self._values[table]

    @cached_property
    def _values(self) -> dict[str, Literals[None]]:
        return {}

    @cached_property
    def _rows(self) -> dict[tuple[int, bytes], list[KnownRow]]:
        by_digest = defaultdict(list)
        for request, own in self.snapshots.items():
            for row in own.rows:
                for digest in (row.whole, *row.cut_loose, *row.marks):
                    by_digest[request, digest].append(row)
        return dict(by_digest)

    def known(self, request: int, table: str, fields: Fields) -> tuple[int | None, bool]:
        """The step of the row that this one is, though some values changed; and whether none did."""
        whole, marks = row_digests(self.digester, table, fields)
        rows = (row for mark in marks.values() for row in self._rows.get((request, mark), ()))
        has = set(marks.values())
        same = (
            r
            for r in rows
            if has.intersection(r.decisive) or 2 * len(has.intersection(r.marks)) >= len(r.marks)
        )
        alike = self._rows.get((request, whole), ())
        known = chain(same, (row for row in alike if whole in row.cut_loose))
        return next((row.step for row in known), None), any(row.whole == whole for row in alike)

    @cached_property
    def passages(self) -> tuple[Sieve, dict[bytes, list[Item]]]:
        items = defaultdict(list)
        for item in self.passage_items():
            items[item.name].append(item)
        filters = b"".join(group.filters for own in self.snapshots.values() for group in own.passages)
        return Sieve(np.frombuffer(filters, "<u4")), dict(items)

    def passages_in(self, name: bytes) -> Iterator[tuple[int, int, str]]:
        """For the masker, since a file may be named after its first words."""
        sieve, items = self.passages
        if (
            sieve
            and len(name) > _SHORTEST_PASSAGE
            and (chosen := (runs := WordRuns(name, self.digester)).among(sieve))
        ):
            spans = zip(chosen, runs.spans(chosen), strict=True)
            yield from ((*span, "text") for run, span in spans if runs.digest(run) in items)

    def passage_items(self) -> Iterator[Item]:
        for request, own in self.snapshots.items():
            for group in own.passages:
                for at in range(0, len(group.digests), DIGEST_BYTES):
                    yield Item(request, Tie.PASSAGE, group.digests[at : at + DIGEST_BYTES], group.step)

    @cached_property
    def vectors(self) -> VectorFinder[Item]:
        entries = [
            (v, vector_item(request, v)) for request, own in self.snapshots.items() for v in own.vectors
        ]
        return VectorFinder(entries, self.digester)


def vector_item(request: int, vector: Vector) -> Item:
    return Item(request, Tie.VECTOR, np.array(vector.projections, np.float32).tobytes(), vector.step)


def row_digests(digester: Digester, table: str, fields: Fields) -> tuple[bytes, dict[str, bytes]]:
    """Of the whole row, and of each cell that is filled."""
    cells: Sequence[tuple[str, bytes]] = sorted((name.lower(), value) for name, value in fields.own if value)
    marks = {
        name: digester(table.encode("utf-8", "replace"), name.encode("utf-8", "replace"), value)
        for name, value in cells
    }
    return digester(b"row", *marks.values()), marks
