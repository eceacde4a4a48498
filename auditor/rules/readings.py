"""What the rules need read: for each, its own records and perhaps those that they refer to."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from afterdelete.auditor.config.file import Store
from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.matching.identifiers import Identifier
from afterdelete.auditor.rules.kinds import FILE, Forbidden, Linked, Retention, Rule, SoftDelete
from afterdelete.connectors import Depth, Location
from afterdelete.connectors.scope import Scope, matches

_MOST_NAMES = 20_000


class Side(NamedTuple):
    #: Its position among the rules.
    rule: int
    is_parent: bool = False


@dataclass(frozen=True)
class Reading:
    side: Side
    rule: Rule
    store: str
    tables: Sequence[str]
    paths: Sequence[str]
    #: Of a bucket's URL. A path may be written with it or without.
    prefix: str = ""

    @cached_property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(name for _, name in self.rule.fields(self.side.is_parent)))

    @cached_property
    def is_of_files(self) -> bool:
        """Its records are the files themselves."""
        return bool(self.paths and self.fields) and all(name.startswith(FILE) for name in self.fields)

    def takes_depth(self, depth: Depth) -> bool:
        """An old version is still stored, but is nobody's source and contradicts nothing."""
        return depth is Depth.LIVE or isinstance(self.rule, Retention | SoftDelete | Forbidden)

    def patterns_for(self, names: Sequence[str]) -> list[str]:
        return [p for p in self.tables if any(_is_named(name.lower(), p.lower()) for name in names)]

    def takes_table(self, names: Sequence[str]) -> bool:
        return not self.tables or bool(self.patterns_for(names))

    def paths_for(self, path: str) -> list[str]:
        names = path, path.removeprefix(self.prefix).lstrip("/")
        return [pattern for pattern in self.paths if any(matches(pattern, name) for name in names)]

    def takes_path(self, path: str) -> bool:
        return not self.paths or bool(self.paths_for(path))

    def may_lie_in(self, location: Location) -> bool:
        """Whether a gap there can hide some of its records."""
        place = location.place
        if not place:
            return True
        if location.is_path:
            starts = (pattern.removeprefix("./").split("*")[0].split("?")[0] for pattern in self.paths)
            is_above = place.endswith("/") and any(s.startswith(place) or place.startswith(s) for s in starts)
            return is_above or self.takes_path(place)
        return self.takes_table([place, place.rpartition(".")[2], place.rpartition("/")[2]])


def _is_named(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def lists_tables(store: Store) -> bool:
    return store.connector.traits.has_tables


def readings_of(rules: Sequence[Rule], stores: Mapping[str, Store]) -> Iterator[Reading]:
    def prefix(store: str) -> str:
        return stores[store].connector.prefix_of(stores[store].options)

    for number, rule in enumerate(rules):
        yield Reading(Side(number), rule, rule.store, rule.table, rule.path, prefix(rule.store))
        if isinstance(rule, Linked) and rule.has_parent:
            store = rule.parent_store or rule.store
            yield Reading(Side(number, True), rule, store, rule.parent_table, rule.parent_path, prefix(store))


class RuleScope(Scope):
    """Leaves out, without counting it, what no rule is about."""

    def __init__(self, store: Store, readings: Sequence[Reading] | None) -> None:
        super().__init__(store.options.include, store.options.exclude)
        self._readings, self._lists_tables = readings, lists_tables(store)
        #: The names of each table, and whether the config admits it.
        self.listed: dict[tuple[str, ...], bool] = {}

    def admits(self, *names: str) -> bool:
        is_admitted = super().admits(*names)
        is_wanted = self._readings is None or any(
            reading.takes_table(names) if self._lists_tables else reading.takes_path(names[0])
            for reading in self._readings
        )
        if self._lists_tables and (is_wanted or len(self.listed) < _MOST_NAMES):
            self.listed[names] = is_admitted
        return is_admitted and is_wanted


@dataclass(frozen=True)
class Checklist:
    """What the workers of a check are to judge."""

    readings: Sequence[Reading] = ()
    #: In seconds since 1970.
    now: float = 0
    #: Keys leave a worker as digests under this.
    secret: bytes = field(default_factory=lambda: os.urandom(16), repr=False)
    #: In a second reading, by rule: the digests that broke it in the first.
    suspects: Mapping[int, Array] | None = None
    #: A check reads too little to look for them, and only hides them.
    controls: Sequence[Identifier] = ()

    def of(self, store: str) -> list[Reading]:
        return [reading for reading in self.readings if reading.store == store]
