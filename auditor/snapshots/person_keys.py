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
from afterdelete.auditor.snapshots.fields import Fields
from afterdelete.auditor.snapshots.index import SnapshotIndex, Use

_INSIDE_A_WORD = re.compile(rb"(?<=[\w-])[a-z0-9]")
_AFTER_A_NAME = rb"""["'\\]{0,3} ?[:=>]>? ?["'\\]{0,3}([\w-]{1,20})"""


class PersonKeys:
    """It asks the config of today, so declaring a field takes effect on a snapshot of yesterday."""

    def __init__(self, index: SnapshotIndex, places: IdPlaces) -> None:
        self._places, self._keyed = places, index.keyed_columns
        #: By value, each with its table, and whether that is the request's main one.
        self._uses: dict[bytes, list[tuple[Use, str, bool]]] = defaultdict(list)
        for request, snapshot in index.snapshots.items():
            for rank, position in enumerate(index.person_anchors(request)):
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
        self.literals = cache(lambda: Literals((value, len(value), None) for value in self._uses))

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

    def may_stand_in(self, tables: Sequence[str], table: str, field: str) -> bool:
        return self._is_declared(tuple(tables), table, field) is not None

    def rows_with(self, cells: Sequence[bytes]) -> Iterator[int]:
        if not self._uses.keys().isdisjoint(cells):
            yield from (row for row, cell in enumerate(cells) if cell in self._uses)

    def after_names(self, lowered: bytes) -> Iterator[tuple[int, int]]:
        """Where one may be the value of such a field. Only its record can tell."""
        yield from (found.span(1) for pattern in self._named for found in self._matches(pattern, lowered))

    def in_texts(self, lowered: bytes) -> Iterator[tuple[int, int, Use]]:
        """Where one of `id_paths` fits."""
        for found in (found for pattern in self._in_texts for found in self._matches(pattern, lowered)):
            if not _INSIDE_A_WORD.match(lowered, found.start()):
                yield from ((*found.span(1), use) for use, _, is_main in self._uses[found[1]] if is_main)

    def in_path(self, path: str) -> Iterator[Use]:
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
