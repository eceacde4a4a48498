"""What the workers saw for one side of one rule. It holds no value, only counts and keyed digests."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from afterdelete.auditor.engine.tally import Result, Unread, add_fields
from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.rules.readings import Side
from afterdelete.auditor.search.marks import Mark
from afterdelete.auditor.search.results import SHOWN_KEYS, Matches
from afterdelete.connectors import Depth

#: A reference or a key, the record's position in its batch, and what its rule compares.
FACT = np.dtype([("key", "u8"), ("row", "u4"), ("mark", "u8"), ("since", "f8"), ("until", "f8")])
#: Half of the bars lie within the limit. The edges are in multiples of it.
AGE_EDGES = (0.25, 0.5, 0.75, 1, 1.5, 2, 5)
#: In seconds past a record's own date of expiry.
EXPIRY_EDGES = tuple(days * 86_400 for days in (-30, -7, -1, 0, 1, 7, 30))


def is_among(keys: Array, ordered: Array) -> Array:
    if not len(ordered):
        return np.zeros(len(keys), bool)
    found: Array = ordered[np.searchsorted(ordered, keys) % len(ordered)] == keys
    return found


class Breach(NamedTuple):
    location: str
    depth: Depth
    kind: str


class RecordKey(NamedTuple):
    """A record's key if it may be shown, and its unmasked place for `--reveal`."""

    key: str | None
    exact: Mark | None


@dataclass
class BatchFacts:
    """Those of one batch, for a rule that compares records with each other."""

    location: str
    each: Array
    #: By row, in a second reading.
    spots: dict[int, RecordKey] = field(default_factory=dict)


@dataclass
class Observed:
    #: All that its place holds, and those of them that the rule is about.
    stored: int = 0
    judged: int = 0
    breaches: dict[Breach, Matches] = field(default_factory=lambda: defaultdict(Matches))
    #: By (location, reason).
    gaps: dict[tuple[str, str], Unread] = field(default_factory=lambda: defaultdict(Unread))
    #: The rule's fields and patterns that were met, and (the rule's name, a stored one like it).
    fields: set[str] = field(default_factory=set)
    tables: set[str] = field(default_factory=set)
    paths: set[str] = field(default_factory=set)
    near: set[tuple[str, str]] = field(default_factory=set)
    #: By (label, limit), a count for each bar. Without a limit, the bars are those of `EXPIRY_EDGES`.
    ages: dict[tuple[str, float | None], Array] = field(default_factory=dict)
    #: Numbers of records, by what the report says of them.
    notes: Counter[str] = field(default_factory=Counter)
    facts: list[BatchFacts] = field(default_factory=list)
    #: For the time to invalidate, in seconds.
    delays: list[Array] = field(default_factory=list)

    def add(self, other: "Observed") -> None:
        add_fields(self, other, but=["ages"])
        for bars, counts in other.ages.items():
            self.ages[bars] = self.ages.get(bars, 0) + counts

    def gap(self, location: str, reason: str, detail: str, fix: str = "", count: int = 1) -> None:
        if count:
            self.gaps[location, reason].add(Unread(count, {detail}, {fix} - {""}))

    def breach(self, breach: Breach, count: int, spots: list[RecordKey]) -> None:
        if count:
            rows = [spot.key for spot in spots if spot.key][:SHOWN_KEYS]
            exact = {spot.exact for spot in spots if spot.exact}
            self.breaches[breach].add(Matches(count, rows=set(rows), exact=exact))

    def count_ages(self, label: str, limit: float | None, seconds: Array) -> None:
        if len(seconds):
            edges = EXPIRY_EDGES if limit is None else np.multiply(AGE_EDGES, limit)
            counts = np.bincount(np.searchsorted(edges, seconds), minlength=len(edges) + 1)
            self.ages[label, limit] = self.ages.get((label, limit), 0) + counts


@dataclass
class Observations(Result):
    by_side: dict[Side, Observed] = field(default_factory=lambda: defaultdict(Observed))
