"""What was read of a store and what was not, masked and added up per place, with the scanner's results."""

from collections import defaultdict
from collections.abc import Callable, Container
from dataclasses import dataclass, field, fields
from datetime import date
from typing import Any, NamedTuple, Self, TypeVar

from afterdelete.auditor.matching.masker import Masker
from afterdelete.connectors import Depth, Lifetime, Location

SHOWN_EXAMPLES = 5


class Revision(NamedTuple):
    """What has changed since an object's results were cached."""

    #: From a request's position then to its position now, if it still has one.
    position: Callable[[int], int | None] = int
    #: Today's requests may be named in a location.
    mask: Callable[[str], str] = str
    depth: Depth = Depth.LIVE
    lifetime: Lifetime | None = None


def add_fields(total: Any, other: Any, but: Container[str] = ()) -> None:
    """By each field's type, so that a new one cannot be lost between a worker and the report."""
    for name in (entry.name for entry in fields(total) if entry.name not in but):
        own, more = getattr(total, name), getattr(other, name)
        if isinstance(own, defaultdict):
            for key, value in more.items():
                own[key].add(value)
            continue
        if isinstance(own, set | bool):
            own |= more
        else:
            own += more
        setattr(total, name, own)


class Result:
    """What a scanner has found. It is small, starts empty, and merges in any order."""

    def add(self, other: Self) -> None:
        add_fields(self, other)

    @property
    def is_urgent(self) -> bool:
        """Then it leaves the worker at once, since the store may hang on the next read."""
        return False

    def with_earlier(self, attempt: Self) -> Self:
        """With what still counts of a failed attempt at the same unit."""
        return self

    def revised(self, revision: Revision) -> Self:
        """A copy. Only the results of a brief that can be cached need it."""
        raise NotImplementedError


ResultT = TypeVar("ResultT", bound=Result)


@dataclass
class Unread:
    count: int = 0
    details: set[str] = field(default_factory=set)
    fixes: set[str] = field(default_factory=set)
    examples: set[str] = field(default_factory=set)

    def add(self, other: "Unread") -> None:
        self.count += other.count
        self.details = set(sorted(self.details | other.details)[:SHOWN_EXAMPLES])
        self.fixes = set(sorted(self.fixes | other.fixes)[:SHOWN_EXAMPLES])
        self.examples = set(sorted(self.examples | other.examples)[:SHOWN_EXAMPLES])


@dataclass
class Amount:
    files: int = 0
    rows: int = 0
    size: int = 0

    def add(self, other: "Amount") -> None:
        self.files += other.files
        self.rows += other.rows
        self.size += other.size


@dataclass
class Tally:
    results: dict[type[Any], Any] = field(default_factory=dict)
    #: By (location, reason).
    gaps: dict[tuple[str, str], Unread] = field(default_factory=lambda: defaultdict(Unread))
    #: By table or folder.
    read: dict[str, Amount] = field(default_factory=lambda: defaultdict(Amount))
    recovered_bytes: int = 0
    deleted_vectors: int = 0
    pictures: int = 0
    limits: set[str] = field(default_factory=set)
    tables_with_gaps: set[str] = field(default_factory=set)
    files_with_gaps: int = 0
    #: Those that are also counted in `read`.
    files_read_in_part: int = 0
    has_gap_of_unknown_size: bool = False
    #: Of what is counted in `read`, that which an earlier scan has read.
    cached: Amount = field(default_factory=Amount)
    cached_since: date | None = None

    def of(self, kind: type[ResultT]) -> ResultT:
        result: ResultT = self.results.get(kind) or self.results.setdefault(kind, kind())
        return result

    def add(self, other: "Tally") -> None:
        for kind, result in other.results.items():
            self.of(kind).add(result)
        add_fields(self, other, but=("results", "cached", "cached_since"))
        self.cached.add(other.cached)
        self.cached_since = min(filter(None, [self.cached_since, other.cached_since]), default=None)

    def keep_results_of(self, earlier_attempt: "Tally") -> None:
        for kind, result in earlier_attempt.results.items():
            self.results[kind] = self.of(kind).with_earlier(result)

    def total(self) -> Amount:
        total = Amount()
        for amount in self.read.values():
            total.add(amount)
        return total


def grouped(location: Location) -> Location:
    """Files are counted by folder, so that a million of them make a few lines of evidence."""
    return Location(folder_of(location.place)) if location.is_path else location


def folder_of(path: str) -> str:
    folder = path.rpartition("/")[0]
    return f"{folder}/*" if folder else "*"


def add_gap(
    tally: Tally,
    masker: Masker,
    location: Location,
    reason: str,
    detail: str,
    fix: str = "",
    counts_file: bool = True,
) -> None:
    unread = tally.gaps[masker.location(grouped(location)), reason]
    # Masking every name of a million archived objects would take longer than listing them.
    examples = {masker.location(location)} if location.is_path and unread.count < 1000 else set()
    unread.add(Unread(1, {masker.prose(detail)}, {masker.prose(fix)} - {""}, examples))
    count_unread(tally, masker, location, counts_file)


def count_unread(tally: Tally, masker: Masker, location: Location, counts_file: bool) -> None:
    if not location.place or location.place.endswith("/"):
        tally.has_gap_of_unknown_size = True
    elif location.is_path:
        tally.files_with_gaps += counts_file and not location.inner
    else:
        tally.tables_with_gaps.add(masker.location(Location(location.place)))
