"""The rows that have matches, those that hang on them by foreign keys, and whose each of them is."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

from afterdelete.auditor.remedies.ownership import Record
from afterdelete.auditor.remedies.residue import Match, failing
from afterdelete.auditor.search.field_names import holds_shared_things
from afterdelete.auditor.search.field_roles import FieldRole, TableSort, is_people_table, plain, role_of
from afterdelete.auditor.search.id_places import IdPlaces
from afterdelete.auditor.search.marks import Cells, key_text
from afterdelete.auditor.search.results import Tie
from afterdelete.connectors import Connector, Depth, Location, Table, Unit
from afterdelete.connectors.changes import Reference
from afterdelete.reports.model import Status

Values = tuple[bytes, ...]
#: Takes a request, a place and a column.
IsExempt = Callable[[str, str, str], bool]


@dataclass(eq=False)
class Row:
    location: Location
    depth: Depth
    key: str | None
    pairs: Cells
    matches: list[Match] = field(default_factory=list)
    #: Those that it is changed for.
    requests: set[str] = field(default_factory=set)
    is_theirs: bool = False
    #: It has their name or address, and may be someone else's for all that.
    is_contested: bool = False
    #: Of a row of theirs, the columns that an exemption keeps.
    retained: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        #: Of two columns with one name, the first.
        self.cells = dict(self.pairs) | dict(reversed(self.pairs))

    @property
    def place(self) -> str:
        return self.location.place

    @property
    def failing_columns(self) -> set[str]:
        return {column for match in failing(self.matches) for column in match.columns}

    def values(self, columns: Sequence[str]) -> Values | None:
        """None unless all are filled. Only then does a foreign key refer to a row."""
        values = tuple(self.cells.get(column, b"") for column in columns)
        return values if all(values) and self.depth is Depth.LIVE else None

    def has(self, status: Status, kind: str | None = None) -> bool:
        return any(match.status is status and kind in (None, match.kind) for match in self.matches)


@dataclass
class _LiveTables:
    """Reads whole tables again, since asking the store for a key would put that into its log."""

    connector: Connector[Any]

    @cached_property
    def _units(self) -> dict[str, list[Unit]]:
        units = defaultdict(list)
        for item in self.connector.plan():
            if isinstance(item, Unit) and item.columns and not item.is_auxiliary:
                units[item.location.place].append(item)
        return units

    def has(self, place: str, columns: Sequence[str]) -> bool:
        return any(set(unit.columns).issuperset(columns) for unit in self._units[place])

    def read(self, place: str) -> Iterator[Table]:
        batches = (batch for unit in self._units[place] for batch in self.connector.read(unit))
        return (batch for batch in batches if isinstance(batch, Table))


class LinkedRows:
    def __init__(self, connector: Connector[Any], places: IdPlaces, is_exempt: IsExempt) -> None:
        self.schema, self._tables = connector.schema(), _LiveTables(connector)
        self._places, self._is_exempt = places, is_exempt
        self._rows: dict[object, Row] = {}
        self._up: dict[str, list[Reference]] = defaultdict(list)
        self._down: dict[str, list[Reference]] = defaultdict(list)
        for reference in self.schema.references:
            self._up[reference.child].append(reference)
            self._down[reference.parent].append(reference)
        #: For each value that was looked up, the rows that refer to it.
        self._children: dict[Reference, dict[Values, list[Row]]] = defaultdict(dict)
        self._theirs: dict[tuple[Reference, Values | None], Row] = {}
        self._dangling: set[tuple[Reference, Values | None]] = set()
        self._is_owned = cache(self._leads_to_people)

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows.values())

    def add(self, match: Match) -> None:
        mark = match.mark
        row = self._row(replace(mark.location, inner=()), mark.depth, mark.key, mark.cells)
        row.matches.append(match)
        row.requests.update([match.request] * match.fails)

    def settle(self, with_id: set[str], with_namesakes: set[str]) -> None:
        """Decides whose each row is. The requests are those that give an id, and those with a common name."""
        self._find_dangling()
        self._traced = {key for row in self if row.has(Status.FAIL, Tie.ROW) for key in self._keys(row)}
        named = [row for row in self if failing(row.matches) and self._may_be_contested(row)]
        self._read_children(named)
        shared = set[Row]()
        while True:
            self._theirs.clear()
            for row in self:
                row.is_theirs = False
            while new := [row for row in self if row not in shared and self._has_become_theirs(row, with_id)]:
                self._take(new)
            for row in named:
                row.is_contested = row.is_contested or self._is_contested(row, with_namesakes)
            if not (
                more := {row for row in self if row.is_theirs and (row.is_contested or self._is_shared(row))}
            ):
                return
            shared |= more

    def references_from(self, row: Row) -> list[Reference]:
        return self._up[row.place]

    def referred_columns(self, row: Row) -> set[str]:
        return {column for reference in self._down[row.place] for column in reference.targets}

    def parents(self, row: Row) -> Iterator[tuple[Reference, Row]]:
        """Those that are the subject's."""
        for reference in self._up[row.place]:
            if parent := self._theirs.get((reference, row.values(reference.columns))):
                yield reference, parent

    def is_dangling(self, row: Row, reference: Reference) -> bool:
        return (reference, row.values(reference.columns)) in self._dangling

    def record(self, row: Row) -> Record:
        declared, people = self._places.field_test([row.place, row.place.rpartition(".")[2]]), set[str]()
        certain = [match for match in row.matches if match.status in (Status.FAIL, Status.RETAINED)]
        record = Record(plain(row.place), row.pairs, certain, lambda name: name in people or declared(name))
        for reference in self._up[row.place]:
            # Of several columns, the first is usually a tenant.
            column, link = reference.columns[-1], (reference, row.values(reference.columns))
            people.update([column] * self._has_people(reference.parent))
            if (parent := self._theirs.get(link)) and (failing(row.matches) or not parent.retained):
                record.to_theirs.add(column)
            elif link in self._dangling:
                record.dangling.update([column] * all(column not in match.columns for match in certain))
            elif link in self._traced:
                record.to_mentions.add(column)
                record.to_others.add(column)
            elif self._is_owned(reference.parent) and not holds_shared_things(reference.parent):
                record.to_others.add(column)
        return record

    def _row(self, location: Location, depth: Depth, key: str | None, cells: Cells) -> Row:
        # A batch may have columns for other records' fields.
        filled, shape = tuple(pair for pair in cells if pair[1]), self.schema.tables.get(location.place)
        identity = location.place, depth, None if shape and not shape.key else key, filled
        return self._rows.get(identity) or self._rows.setdefault(identity, Row(location, depth, key, cells))

    def _has_become_theirs(self, row: Row, with_id: set[str]) -> bool:
        if row.is_theirs or row.has(Status.REVIEW, Tie.ROW):
            return False
        inherited = {request for _, parent in self.parents(row) for request in parent.requests}
        if not failing(row.matches) and (row.has(Status.DISMISSED) or not inherited):
            return False
        row.requests |= inherited
        record = self.record(row)
        users = self._referrers(row) if TableSort.PARTS.has(row.place) else []
        is_their_part = users and all(user.is_theirs for user in users) and not record.has_another_owner
        return bool(record.is_theirs or is_their_part) and not (
            record.contradicts_the_id and row.requests <= with_id
        )

    def _take(self, rows: Sequence[Row]) -> None:
        for row in rows:
            row.is_theirs = True
            row.retained = {c for m in row.matches if m.status is Status.RETAINED for c in m.columns}
            row.retained |= {c for c in row.cells for r in row.requests if self._is_exempt(r, row.place, c)}
            self._theirs |= dict.fromkeys(self._keys(row), row)
        self._read_children(rows)

    def _keys(self, row: Row) -> list[tuple[Reference, Values]]:
        """What other rows would refer to it by."""
        return [(own, values) for own in self._down[row.place] if (values := row.values(own.targets))]

    def _read_children(self, rows: Sequence[Row]) -> None:
        wanted: dict[str, dict[Reference, set[Values]]] = defaultdict(lambda: defaultdict(set))
        for reference, values in (key for row in rows for key in self._keys(row)):
            if values not in self._children[reference]:
                self._children[reference][values] = []
                wanted[reference.child][reference].add(values)
        for place, by_reference in wanted.items():
            for table in self._tables.read(place):
                for reference, sought in by_reference.items():
                    for position, own in _positions(table, reference.columns, sought):
                        self._children[reference][own].append(self._row_at(table, position))

    def _row_at(self, table: Table, position: int) -> Row:
        cells = tuple(zip(table.names, (column[position] for column in table.columns), strict=False))
        return self._row(
            table.location, table.depth, key_text(table.keys[position] if table.keys else None), cells
        )

    def _find_dangling(self) -> None:
        """A row whose parent is gone has no other owner for that."""
        wanted: dict[str, dict[Reference, set[Values]]] = defaultdict(lambda: defaultdict(set))
        for row in (row for row in self if failing(row.matches)):
            for reference in self._up[row.place]:
                if (values := row.values(reference.columns)) and self._is_owned(reference.parent):
                    wanted[reference.parent][reference].add(values)
        for place, by_reference in wanted.items():
            for table in self._tables.read(place):
                for reference, missing in by_reference.items():
                    missing -= {own for _, own in _positions(table, reference.targets, missing)}
            for reference, missing in by_reference.items():
                if self._tables.has(place, reference.targets):
                    self._dangling |= {(reference, own) for own in missing}

    def _referrers(self, row: Row) -> list[Row]:
        keys = (key for key in self._keys(row) if not _is_aside(key[0]))
        return [child for reference, values in keys for child in self._children[reference].get(values, ())]

    def _is_used_by_others(self, row: Row) -> bool:
        others = (child for child in self._referrers(row) if not child.is_theirs)
        return any(self.record(child).has_another_owner or self._has_people(child.place) for child in others)

    def _is_shared(self, row: Row) -> bool:
        """As a team is that has other members."""
        return holds_shared_things(row.place) and self._is_used_by_others(row)

    def _may_be_contested(self, row: Row) -> bool:
        """A shipping address names no owner. Only the order that refers to it shows whose it is."""
        record = self.record(row)
        return not record.names_an_owner and (record.rests_on_a_name or TableSort.PARTS.has(row.place))

    def _is_contested(self, row: Row, with_namesakes: set[str]) -> bool:
        is_their_part = TableSort.PARTS.has(row.place) and any(own.is_theirs for own in self._referrers(row))
        is_a_guess = self.record(row).rests_on_a_name and not (is_their_part or any(self.parents(row)))
        return self._is_used_by_others(row) or (is_a_guess and not with_namesakes.isdisjoint(row.requests))

    def _columns(self, place: str) -> Iterable[str]:
        return self.schema.tables[place].columns if place in self.schema.tables else ()

    def _has_people(self, place: str) -> bool:
        is_a_tenant = holds_shared_things(place) and not any("mail" in plain(c) for c in self._columns(place))
        return is_people_table(place) and not is_a_tenant

    def _leads_to_people(self, place: str) -> bool:
        seen, pending = {place}, [place]
        while pending:
            columns = self._columns(own := pending.pop())
            if self._has_people(own) or any(role_of(column) is FieldRole.OWNER for column in columns):
                return True
            pending += (parents := {r.parent for r in self._up[own] if not _is_aside(r)} - seen)
            seen |= parents
        return False


def _is_aside(reference: Reference) -> bool:
    return role_of(reference.columns[-1]) is FieldRole.THIRD_PARTY


def _positions(table: Table, names: Sequence[str], wanted: set[Values]) -> list[tuple[int, Values]]:
    columns: Mapping[str, Sequence[bytes]] = dict(zip(table.names, table.columns, strict=False))
    rows = zip(*(columns[name] for name in names), strict=True) if columns.keys() >= set(names) else ()
    return [(position, values) for position, values in enumerate(rows) if values in wanted]
