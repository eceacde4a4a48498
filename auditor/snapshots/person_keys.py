"""Finds the key of the person's own row where no link leads: in fields named like `user_id`, and in texts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from afterdelete.auditor.matching.characters import decode, encode
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.literals import Literals
from afterdelete.auditor.search.field_roles import (
    FieldRole,
    is_distinctive,
    is_named_for_a_person,
    is_people_table,
    means_any_person,
    role_of,
)
from afterdelete.auditor.search.id_places import IdPlaces
from afterdelete.auditor.search.rows import cells_at
from afterdelete.auditor.snapshots.fields import Fields, of_row
from afterdelete.auditor.snapshots.index import SnapshotIndex, Use
from afterdelete.auditor.snapshots.named_tables import NamedTable
from afterdelete.connectors import Table

_INSIDE_A_WORD = re.compile(rb"(?<=[\w-])[a-z0-9]")
_AFTER_A_NAME = rb"""["'\\]{0,3} ?[:=>]>? ?["'\\]{0,3}([\w-]{1,20})"""


class PersonKeys:
    """It asks the config of today, so declaring a field takes effect on a snapshot of yesterday."""

    def __init__(self, index: SnapshotIndex, places: IdPlaces) -> None:
        self._places, self._keyed = places, index.keyed_columns
        #: By value, each with its table, and whether that is the request's main one.
        self._uses: dict[bytes, list[tuple[Use, str, bool]]] = defaultdict(list)
        for request, snapshot in index.snapshots.items():
            for rank, position in enumerate(index.person_anchors[request]):
                anchor = snapshot.anchors[position]
                # A distinctive key, and an id of the request, are looked for everywhere.
                if not (
                    is_distinctive(value := anchor.value[0]) or places.is_requested(request, decode(value))
                ):
                    self._uses[value].append((Use(request, position, False), anchor.home.table, not rank))
        self._tables = sorted({table for uses in self._uses.values() for _, table, _ in uses})
        endings = {b"id", b"_by", *(encode(name) for name in places.plain_names if not name.endswith("id"))}
        self._named = [re.compile(re.escape(ending) + _AFTER_A_NAME) for ending in endings]
        self._in_texts = [
            re.compile(encode(rf"{start}(\w{{1,20}})(?={end})")) for start, end in places.in_texts
        ]
        self._in_paths = places.with_ids([Identifier(0, Kind.ID, decode(value)) for value in self._uses])
        self._is_declared = cache(self._declares)
        self._literals = cache(lambda: Literals((value, len(value), None) for value in self._uses))

    def __bool__(self) -> bool:
        return bool(self._uses)

    def _declares(self, tables: tuple[str, ...], table: str, field: str) -> bool | None:
        """False for a field that is only named like a person's id, and None for any other."""
        if field.lower() in self._keyed.get(table, ()) or self._places.is_excluded(tables, field):
            return None
        if role_of(field) is FieldRole.OWN_ID and is_people_table(table):
            return None  # The person's own row, which is known by what it holds.
        if self._places.path_test(tables)(tuple(field.split("."))):
            return True
        return False if is_named_for_a_person(field, self._tables) else None

    def in_rows(self, table: Table, data: bytes, place: NamedTable) -> Iterator[tuple[int, str, Use]]:
        """Each with its row and its column."""
        if table.salvage and (table.salvage.undecoded or table.salvage.tokenizer):
            return
        path, lowered = table.location.place, data.lower()
        rows = {row for row, _, _ in cells_at(table, [start for start, _ in self._after_names(lowered)])}
        for name, cells in zip(table.labels or table.names, table.columns, strict=False):
            if self._may_stand_in(place, name) and not self._uses.keys().isdisjoint(cells):
                rows.update(row for row, cell in enumerate(cells) if cell in self._uses)
        for row in sorted(rows):
            yield from ((row, *own) for own in self.in_fields(of_row(table, row), place.names, place.table))
        if table.location.is_path and table.names[0] == "name" and table.columns[0] == [encode(path)]:
            yield from ((0, "name", use) for use in self._in_path(path))
            return
        found = list(self._by_patterns(lowered))
        for (_, _, use), (row, column, _) in zip(found, cells_at(table, [f[0] for f in found]), strict=True):
            yield row, column.lower(), use

    def in_text(
        self, data: bytes, titles: Sequence[str], place: NamedTable
    ) -> Iterator[tuple[int, int, Use | None]]:
        """Without a use where only the record's fields can tell."""
        yield from self._by_patterns(lowered := data.lower())
        yield from ((start, end, None) for start, end in self._after_names(lowered))
        if any(self._may_stand_in(place, title) for title in titles):
            yield from ((start, end, None) for start, end in self._literals().whole_words(data))

    def _may_stand_in(self, place: NamedTable, field: str) -> bool:
        return self._is_declared(tuple(place.names), place.table, field) is not None

    def _after_names(self, lowered: bytes) -> Iterator[tuple[int, int]]:
        yield from (found.span(1) for pattern in self._named for found in self._matches(pattern, lowered))

    def _by_patterns(self, lowered: bytes) -> Iterator[tuple[int, int, Use]]:
        """Where one of `id_paths` fits."""
        for found in (found for pattern in self._in_texts for found in self._matches(pattern, lowered)):
            if not _INSIDE_A_WORD.match(lowered, found.start()):
                yield from ((*found.span(1), use) for use, _, is_main in self._uses[found[1]] if is_main)

    def _in_path(self, path: str) -> Iterator[Use]:
        for identifier in set(self._in_paths.ids_in_path(path)):
            yield from (use for use, _, is_main in self._uses[encode(identifier.value)] if is_main)

    def _matches(self, pattern: re.Pattern[bytes], lowered: bytes) -> Iterator[re.Match[bytes]]:
        if not self._uses.keys().isdisjoint(pattern.findall(lowered)):
            yield from (found for found in pattern.finditer(lowered) if found[1] in self._uses)

    def in_fields(self, fields: Fields, tables: Sequence[str], table: str) -> Iterator[tuple[str, Use]]:
        """Each with its column."""
        for name, value in fields.filled():
            if (
                value in self._uses
                and (is_declared := self._is_declared(tuple(tables), table, name)) is not None
            ):
                is_specific = is_named_for_a_person(name, self._tables) and not means_any_person(name)
                for use, home, is_main in self._uses[value]:
                    if is_named_for_a_person(name, [home]) if is_specific else is_main:
                        column = name if name in dict(fields.own) else name.partition(".")[0]
                        yield column.lower(), use._replace(is_guess=not is_declared)
