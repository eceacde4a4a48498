"""The snapshots of all requests, arranged for looking things up in a worker."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from afterdelete.auditor.matching.characters import encode
from afterdelete.auditor.matching.identifiers import Identifier, Kind, Origin
from afterdelete.auditor.matching.literals import Literals
from afterdelete.auditor.matching.sieve import Sieve
from afterdelete.auditor.search.field_roles import FieldRole, is_people_table, plain, role_of
from afterdelete.auditor.search.results import Tie
from afterdelete.auditor.snapshots.contents import (
    Columns,
    KnownFile,
    KnownRow,
    LinkedKey,
    RequestSnapshot,
    Vector,
)
from afterdelete.auditor.snapshots.digests import DIGEST_BYTES, Digester
from afterdelete.auditor.snapshots.fields import Fields
from afterdelete.auditor.snapshots.kept_values import Recognition, recognised
from afterdelete.auditor.snapshots.ownership import Circle, Tables
from afterdelete.auditor.snapshots.passages import WordRuns
from afterdelete.auditor.snapshots.sightings import Item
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
    #: They are only named as if they referred to it.
    is_guess: bool = False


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
    #: For a snapshot's passes, by store and folder, the files beside bare vectors that have a subject's key.
    sidecars: Mapping[tuple[str, str], set[str]] = field(default_factory=dict, repr=False)

    def learned(self) -> list[Identifier]:
        return [
            Identifier(
                request,
                own.kind,
                own.value,
                origin=snapshot.origin_of(own),
                step=own.sources[0].step,
                is_a_word=own.is_a_word,
            )
            for request, snapshot in self.snapshots.items()
            for own in snapshot.learned
        ]

    @cached_property
    def learned_values(self) -> dict[int, set[bytes]]:
        return {n: {encode(own.value).lower() for own in each.learned} for n, each in self.snapshots.items()}

    @cached_property
    def person_anchors(self) -> dict[int, list[int]]:
        """By request, the anchors of their own rows in tables of people, the main one first."""
        return {request: self._person_anchors(request) for request in self.snapshots}

    def _person_anchors(self, request: int) -> list[int]:
        snapshot, positions = self.snapshots[request], dict[tuple[str, bytes], int]()
        ranked = sorted(
            enumerate(snapshot.anchors),
            key=lambda pair: ("\0" in pair[1].home.store, "user" not in pair[1].home.table.lower()),
        )
        for position, anchor in ranked:
            is_of_people = is_people_table(anchor.home.table) or any(
                role_of(own.names[0]) is FieldRole.OWNER for own in anchor.referrers
            )
            is_theirs = (
                len(anchor.value) == 1
                and self.digester.owner(anchor.value[0]) in self.circles[request].selves
            )
            if is_of_people and is_theirs and not snapshot.steps[anchor.step].doubt:
                positions.setdefault((plain(anchor.home.table), anchor.value[0]), position)
        return list(positions.values())

    @cached_property
    def people_tables(self) -> dict[int, set[str]]:
        return {
            request: {plain(own.anchors[position].home.table) for position in self.person_anchors[request]}
            for request, own in self.snapshots.items()
        }

    @cached_property
    def keyed_columns(self) -> dict[str, set[str]]:
        merged = defaultdict(set)
        for own in self.snapshots.values():
            for table, columns in (
                own.people_columns if own.keyed_columns is None else own.keyed_columns
            ).items():
                merged[table].update(columns)
        return dict(merged)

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
    def linked_keys(self) -> dict[Item, LinkedKey]:
        return {
            self.key_item(request, position): key
            for request, own in self.snapshots.items()
            for position, key in enumerate(own.keys)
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
        groups: dict[tuple[str, str, tuple[str, ...], bool], dict[tuple[bytes, ...], list[Use]]] = (
            defaultdict(dict)
        )
        for request, own in self.snapshots.items():
            for position, anchor in enumerate(own.anchors):
                for columns in (anchor.home, *anchor.referrers):
                    uses = groups[
                        columns.store, columns.table, columns.names, columns.is_as_typed
                    ].setdefault(anchor.value, [])
                    uses.append(Use(request, position, columns is anchor.home, columns in anchor.guessed))
        by_table = defaultdict(list)
        for (store, table, names, is_as_typed), values in groups.items():
            columns = Columns(store=store, table=table, names=names, is_as_typed=is_as_typed)
            by_table[plain(table)].append((columns, values))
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
                for digest in (row.whole, *row.cut_loose, *row.marks, *filter(None, [row.key])):
                    by_digest[request, digest].append(row)
        return dict(by_digest)

    def known(self, request: int, table: str, fields: Fields) -> Recognition:
        """The row that this one is, though some values changed."""
        whole, cells = row_digests(self.digester, table, fields)
        rows = {
            id(row): row for own in (whole, *cells.values()) for row in self._rows.get((request, own), ())
        }
        found = [
            own for row in rows.values() if (own := recognised(row, whole, cells, is_people_table(table)))
        ]
        best = min(found, key=lambda own: own.is_faint, default=Recognition())
        return best._replace(is_identical=any(row.whole == whole for row in rows.values()))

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
    def files(self) -> dict[bytes, dict[Item, list[KnownFile]]]:
        """By digest. A file is the subject's only as long as what led to it is."""
        files: dict[bytes, dict[Item, list[KnownFile]]] = {}
        for request, own in self.snapshots.items():
            learned = (value for value in own.learned if own.origin_of(value) is Origin.LEARNED)
            steps: dict[bytes, int | None] = {
                b"": None,
                **{self.digester.learned(key.value): key.step for key in own.keys if not key.is_doubtful},
                **{self.digester.learned(value.value): value.sources[0].step for value in learned},
            }
            for file in (file for file in own.files if file.via in steps):
                items = files.setdefault(file.digest, {})
                new = Item(request, Tie.FILE, file.digest, steps[file.via])
                items.setdefault(next((i for i in items if i.request == request), new), []).append(file)
        return files

    @cached_property
    def largest_file(self) -> int:
        return max((file.size for own in self.snapshots.values() for file in own.files), default=0)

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
