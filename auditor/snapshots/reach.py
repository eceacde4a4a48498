"""What a walk has reached of one subject, and what it has yet to do, the surest first."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count
from typing import NamedTuple

from afterdelete.auditor.matching.identifiers import Identifier, Origin
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.auditor.search.field_roles import TableSort
from afterdelete.auditor.search.id_places import covers
from afterdelete.auditor.snapshots.contents import Anchor, Basis, Columns, LinkedKey, Source, Step
from afterdelete.auditor.snapshots.fields import changed_rows
from afterdelete.auditor.snapshots.ownership import Circle
from afterdelete.auditor.snapshots.pool import Pool, value_in
from afterdelete.auditor.snapshots.roots import Filled, Found

MOST_RECORDS = 50_000


class Turn(IntEnum):
    """A record keeps the first way to it. What rests on the config comes late, to be taken back alone."""

    LINK = 0
    VALUE = 1
    KEY = 2
    DECLARED = 3
    LEARNED = 4
    NAME = 5
    DOUBTFUL = 6


class Way(NamedTuple):
    """To a record. Its doubts hold for all that hangs on that record."""

    after: int | None
    via: str
    basis: Basis | None = None
    doubt: Doubt | None = None
    #: They wrote it or have to do with it, so it may describe someone else.
    is_distant: bool = False
    is_by_name: bool = False

    @property
    def is_contradicted(self) -> bool:
        """A guessed link is not. What it leads to is kept in full, in case the config declares it."""
        return self.doubt is Doubt.CONTRADICTION


@dataclass
class Reach:
    pool: Pool
    request: int
    #: Those of the request.
    identifiers: Sequence[Identifier]
    #: The config's `never_learn`.
    struck: Sequence[str] = ()
    #: The databases inside files whose links are followed, each with the live store that it is a copy of.
    databases: dict[str, str | None] = field(default_factory=dict)
    on_owned: Callable[[Found], None] = lambda found: None
    steps: list[Step] = field(default_factory=list)
    #: The subject's records, each with its step.
    owned: dict[Found, int] = field(default_factory=dict)
    #: Entries in a log of changes that they made to another row than their own. That may be anyone's.
    edits: dict[Found, Way] = field(default_factory=dict)
    anchors: dict[tuple[str, str, tuple[str, ...], tuple[bytes, ...]], Anchor] = field(default_factory=dict)
    keys: dict[bytes, LinkedKey] = field(default_factory=dict)
    #: Keys and rows that turned out to be someone else's too. They stay watched, or they would come back.
    shared_keys: dict[bytes, LinkedKey] = field(default_factory=dict)
    shared_anchors: list[Anchor] = field(default_factory=list)
    selves: set[bytes] = field(default_factory=set)
    companions: set[bytes] = field(default_factory=set)
    ties: set[bytes] = field(default_factory=set)
    #: The learned identifiers that count as the subject's by now.
    learned: set[Identifier] = field(default_factory=set)
    is_cut_short: bool = False

    def __post_init__(self) -> None:
        self.circle = Circle(self.selves, self.companions, self.ties)
        self._positions: dict[object, int] = {}
        self._ways: list[Way] = []
        self._pending: list[tuple[Turn, int, Callable[[], object]]] = []
        self._order = count()

    def later(self, turn: Turn, work: Callable[[], object]) -> None:
        heapq.heappush(self._pending, (turn, next(self._order), work))

    def finish(self) -> None:
        while self._pending:
            heapq.heappop(self._pending)[2]()

    def own(self, found: Found, way: Way) -> None:
        if found in self.owned or found.record.is_common:
            return
        if self._is_an_edit(found):
            self.edits.setdefault(found, way)
            return
        if len(self.owned) >= MOST_RECORDS:
            self.is_cut_short = True
            return
        self.owned[found] = self.step(found, way)
        self.on_owned(found)

    def _is_an_edit(self, found: Found) -> bool:
        record = found.record
        changed = changed_rows(record.fields, record.table)
        is_anothers = changed and self.selves.isdisjoint(map(self.pool.digester.owner, changed))
        children = self.pool.schema.children_of(found.database, record.place)
        groups_edits = TableSort.CHANGES.has(record.table) and any(
            TableSort.CHANGES.has(link.child.table) for link in children
        )
        return bool(is_anothers) or groups_edits

    def step(self, found: Found, way: Way) -> int:
        place = found.store, found.record.masked_place
        if way.after is not None:
            last, before = self.steps[way.after], self._ways[way.after]
            way = way._replace(
                doubt=before.doubt or way.doubt,
                is_distant=way.is_distant or before.is_distant,
                is_by_name=way.is_by_name or before.is_by_name,
            )
            if (
                (last.store, last.place) == place
                and way.basis in (None, before.basis)
                and way[3:] == before[3:]
            ):
                return way.after  # type: ignore[return-value]  # A chain of replies is one step.
        position = self._positions.setdefault((*place, way), len(self.steps))
        if position == len(self.steps):
            self._ways.append(way)
            self.steps.append(
                Step(
                    after=way.after,
                    store=found.store,
                    place=found.record.masked_place,
                    via=self.pool.masker.name(way.via),
                    table=found.record.place,
                    basis=way.basis,
                    doubt=way.doubt,
                )
            )
        return position

    def way_to(self, found: Found) -> Way:
        return self._ways[self.owned[found]]

    def is_near(self, found: Found) -> bool:
        return not self.way_to(found).is_distant

    def is_sure(self, found: Found) -> bool:
        """A name alone may be a namesake's."""
        return not (self.way_to(found).is_contradicted or self.way_to(found).is_by_name)

    def is_current(self, found: Found) -> bool:
        """Whether it is an ordinary row of a store, or of a database in a file that is followed."""
        return found.record.is_current and (not found.record.database or found.database in self.databases)

    def is_theirs(self, identifier: Identifier) -> bool:
        is_given = identifier.origin is Origin.GIVEN and identifier.request == self.request
        return is_given or identifier in self.learned

    def own_fields(self, found: Found) -> list[Filled]:
        return [filled for filled in self.pool.identified.get(found, ()) if self.is_theirs(filled.identifier)]

    def given_values(self, found: Found) -> set[bytes]:
        return {own.value for own in self.own_fields(found) if own.identifier.origin is Origin.GIVEN}

    def upward_columns(self, found: Found) -> set[str]:
        parents = self.pool.schema.parents_of(found.database, found.record.place)
        return {name for link in parents for name in link.child.names}

    def is_struck(self, found: Found, column: str) -> bool:
        return is_struck(self.struck, found.record.place, found.record.table, column)

    def source(self, found: Found, column: str, step: int) -> Source:
        record = found.record
        shown = f"{record.masked_place} › {self.pool.masker.name(column)}"
        return Source(step=step, store=found.store, table=record.table, column=column, shown=shown)

    def anchor(self, found: Found, home: Columns) -> Anchor | None:
        value, theirs = value_in(found, home.names), self.given_values(found)
        # An address or a name is found wherever it stands, and is not for the snapshot to keep.
        if not value or any(part in theirs and not part.isdigit() for part in value):
            return None
        return self.anchors.setdefault(
            (home.store, home.table, home.names, value),
            Anchor(step=self.owned[found], home=home, value=value),
        )


def is_struck(patterns: Sequence[str], place: str, table: str, column: str) -> bool:
    """A pattern for a column also takes the members of its documents."""
    names = {column, column.partition(".")[0]}
    return any(covers(pattern, [place, table], name) for pattern in patterns for name in names)
