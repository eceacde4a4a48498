"""One batch as one rule sees it: its fields by name, and where to note what it finds."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from afterdelete.auditor.base.errors import nearest
from afterdelete.auditor.engine.tally import grouped
from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.rules import values
from afterdelete.auditor.rules.kinds import KeyFields, Where
from afterdelete.auditor.rules.observations import FACT, BatchFacts, Breach, Observed, RecordKey, is_among
from afterdelete.auditor.rules.readings import Checklist, Reading
from afterdelete.auditor.rules.times import moments
from afterdelete.auditor.search.marks import Mark, key_text
from afterdelete.auditor.search.results import SHOWN_KEYS
from afterdelete.connectors import Depth, Location, Table
from afterdelete.reports.model import GapReason

#: A clock may be wrong, or a time local. A record made later than this would never expire.
_LATEST = 86_400
_MOST_COMPARED = 200
_DATE = re.compile(rb"\d{4}-\d\d-\d\d(?:[ T]\d\d:|\Z)")


def place_of(location: Location, table: str, masker: Masker) -> str:
    """A file goes by its folder: a check knows no names, and so could not mask one in a file's."""
    if not location.is_path:
        return masker.location(Location(location.place))
    return masker.location(Location(grouped(location).place, (table,) if table else ()))


def in_column(place: str, column: str, masker: Masker) -> str:
    """A document's keys may be data, such as a person's name."""
    shown = masker.name(column)
    is_a_name = re.fullmatch(r"[a-zA-Z0-9_.:$‹›-]+", shown)
    return f"{place} › {shown if is_a_name else '‹field›'}" if column else place


def close_name(wanted: str, stored: Sequence[str]) -> str | None:
    """Also for `metadata.user_id` where there is `user_id`."""
    stored = stored[:_MOST_COMPARED]
    return nearest(wanted, stored) or nearest(wanted.rpartition(".")[2], stored)


@dataclass
class RuleRows:
    table: Table
    reading: Reading
    checklist: Checklist
    observed: Observed
    masker: Masker
    reveal: bool
    #: Masked.
    place: str
    depth: Depth
    _objects: dict[int, list[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.table)

    def cells(self, name: str) -> Sequence[bytes]:
        """Of a column, or of a member of a JSON column, as in `metadata.user_id`."""
        if (index := self._index(name)) is not None:
            self.observed.fields.add(name)
            return self._column(index)
        parts = name.split(".")
        for cut in range(len(parts) - 1, 0, -1):
            if (index := self._index(".".join(parts[:cut]))) is not None:
                return self._members(index, parts, cut)
        self._note_near(name, "", name, self.table.names)
        return [b""] * len(self)

    def _column(self, index: int) -> Sequence[bytes]:
        exact = self.table.exact.get(self.table.names[index])
        return exact() if exact else self.table.columns[index]

    def _parsed(self, index: int) -> list[Any]:
        """Also JSON that was stored as a string of JSON."""
        cells = self._column(index)
        found = [
            values.parsed(values.written(v)) if isinstance(v, str) else v for v in map(values.parsed, cells)
        ]
        broken = [value is None and values.is_filled(cell) for cell, value in zip(cells, found, strict=True)]
        self.lack(np.array(broken, bool), self.table.names[index], "is not valid JSON", is_needed=True)
        return found

    def _index(self, name: str) -> int | None:
        names = self.table.names
        if name in names:
            return names.index(name)
        return next((index for index, own in enumerate(names) if own.lower() == name.lower()), None)

    def _members(self, index: int, parts: list[str], cut: int) -> list[bytes]:
        if index not in self._objects:
            self._objects[index] = self._parsed(index)
        found, name = self._objects[index], ".".join(parts)
        for level, part in enumerate(parts[cut:], cut):
            objects = [each if isinstance(each, dict) else {} for each in found]
            if not any(part in each for each in objects):
                stored = list({key: None for each in objects for key in each})
                self._note_near(name, ".".join([*parts[:level], ""]), part, stored)
                return [b""] * len(self)
            found = [each.get(part) for each in objects]
        self.observed.fields.add(name)
        return list(map(values.written, found))

    def _note_near(self, name: str, before: str, part: str, stored: Sequence[str]) -> None:
        if name not in self.observed.fields and (close := close_name(part, stored)):
            self.observed.near.add((name, self.masker.name(before + close)))

    def flags(self, name: str, test: Callable[[bytes], bool]) -> Array:
        cells = self.cells(name)
        known = {cell: test(cell) for cell in set(cells)}
        return np.array([known[cell] for cell in cells], bool)

    def chosen(self, where: Where) -> Array:
        chosen = np.ones(len(self), bool)
        for name, wanted in where.items():
            chosen &= self.flags(name, lambda cell, wanted=wanted: values.equals(cell, wanted))  # type: ignore[misc]
        return chosen

    def live(self, among: Array, ended: Sequence[str], expires: str | None = None) -> Array:
        live = among.copy()
        for name in ended:
            is_time = self.flags(name, lambda cell: bool(_DATE.match(cell)))  # Which may still lie ahead.
            is_ahead = self.times(name, live & is_time, is_needed=False, is_past=False) > self.checklist.now
            live &= is_ahead | ~self.flags(name, values.is_set)
        if expires:
            live &= ~(self.times(expires, live, is_needed=False, is_past=False) < self.checklist.now)
        return live

    def times(self, name: str, among: Array, is_needed: bool = True, is_past: bool = True) -> Array:
        """NaN where there is none, and outside `among`. What is lacking among them becomes a gap."""
        zone = self.reading.rule.timezone
        times, unreadable = moments(self.cells(name), ZoneInfo(zone) if zone else UTC)
        ahead = among & (times > self.checklist.now + _LATEST) & is_past
        self.lack(among & unreadable, name, "holds something that is no time", is_needed=True)
        self.lack(ahead, name, "lies in the future", is_needed=True)
        if is_needed:
            self.lack(among & np.isnan(times) & ~unreadable, name)
        times[~among | ahead] = np.nan
        return times

    def keys(self, key: KeyFields) -> list[bytes]:
        """Empty for a record that lacks any part."""
        parts = [self._keys_in(self.cells(name), key) for name in key.field]
        if len(parts) == 1:
            return parts[0]
        return [b"\x1f".join(own) if all(own) else b"" for own in zip(*parts, strict=True)]

    def _keys_in(self, cells: Sequence[bytes], key: KeyFields) -> list[bytes]:
        if key.pattern:
            matches = map(values.id_pattern(key.pattern).fullmatch, cells)
            cells = [found[1] if found else b"" for found in matches]
        return list(map(values.as_key, cells))

    def has(self, key: KeyFields) -> Array:
        has = np.array(list(map(bool, self.keys(key))), bool)
        for name in key.field:
            has &= self.flags(name, values.says_something)
        return has

    def references(self, key: KeyFields, among: Array, reports: bool = True) -> Iterator[tuple[int, bytes]]:
        """(row, key) for each that a record has. An empty list says that it has none."""
        lacking = np.zeros(len(self), bool)
        is_simple = len(key.field) == 1
        cells = self.cells(key.field[0]) if is_simple else self.keys(key)
        for row in np.flatnonzero(among).tolist():
            own = self._keys_in(values.items_of(cells[row]), key) if is_simple else [cells[row]]
            yield from ((row, each) for each in own if each)
            lacking[row] = not all(own)
        if reports:
            self.lack_key(lacking, key)

    def lack_key(self, lacking: Array, key: KeyFields) -> None:
        self.lack(
            lacking, key.field[-1], "is empty, or does not fit the `pattern`" if key.pattern else "is empty"
        )

    def lack(self, rows: Array, name: str, what: str = "is empty", is_needed: bool = False) -> None:
        shown, count = self.masker.name(name), int(rows.sum())
        if name in self.reading.rule.optional and not is_needed:
            self.observed.notes[f"`{shown}` {what}, as the rule allows"] += count
            return
        fix = "Correct these records." + (
            "" if is_needed else " If they need none, add the field to `optional`."
        )
        self.observed.gap(f"{self.place} › {shown}", GapReason.NO_VALUE, f"`{shown}` {what}.", fix, count)

    def digests(self, keys: Sequence[bytes]) -> Array:
        secret = self.checklist.secret
        return np.frombuffer(
            b"".join([hashlib.blake2b(secret + key, digest_size=8).digest() for key in keys]), np.uint64
        )

    def facts(self, pairs: Sequence[tuple[int, bytes]], **by_row: Array) -> None:
        """Sends on these (row, key), each with its row's `mark`, `since` and `until`."""
        each = np.zeros(len(pairs), FACT)
        each["key"], each["row"] = self.digests([key for _, key in pairs]), [row for row, _ in pairs]
        for name, column in by_row.items():
            each[name] = column[each["row"]]
        spots = {}
        if (suspects := self.checklist.suspects) is not None:
            each = each[is_among(each["key"], suspects[self.reading.side.rule])]
            if not self.reading.side.is_parent:
                spots = {row: self.spot(row) for row in each["row"].tolist()}
        if len(each):
            self.observed.facts.append(BatchFacts(self.place, each, spots))

    def breach(self, rows: Array, kind: str, column: str = "") -> None:
        found = np.flatnonzero(rows).tolist()
        place = in_column(self.place, column, self.masker)
        spots = list(map(self.spot, found if self.reveal else found[:SHOWN_KEYS]))
        self.observed.breach(Breach(place, self.depth, kind), len(found), spots)

    def spot(self, row: int) -> RecordKey:
        key = self.table.keys[row] if self.table.keys else None
        return spot_of(self.table.location, key, self.masker, self.reveal)


@dataclass(frozen=True)
class Line:
    """In place of a row's key, for a record of a text file."""

    number: int


def spot_of(location: Location, key: Any, masker: Masker, reveal: bool) -> RecordKey:
    if isinstance(key, Line):
        return RecordKey(None, Mark(location, line=key.number) if reveal else None)
    shown = None if key is None else masker.row_key(key)
    return RecordKey(shown, Mark(location, key_text(key)) if reveal else None)
