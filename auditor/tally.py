"""What a worker has read and found, masked and added up per place."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from afterdelete.auditor.identifiers import Kind
from afterdelete.auditor.lineage.sightings import Tie, Trail
from afterdelete.auditor.matching.confirming import Touch
from afterdelete.auditor.policy.exemptions import Cover
from afterdelete.connectors import Advice, Depth, Lifetime

if TYPE_CHECKING:
    from afterdelete.auditor.rules.observed import Observed
    from afterdelete.auditor.rules.readings import Side

SHOWN_KEYS = 20
SHOWN_EXAMPLES = 5


class Presumption(StrEnum):
    NOT_READ = "not_read"


class FindingKey(NamedTuple):
    request: int
    location: str
    depth: Depth
    kind: Kind | Tie | Presumption
    #: For matches in binary data, until it is known whether a look-alike explains them.
    touch: Touch | None = None
    cover: Cover = ()
    lifetime: Lifetime = Lifetime()
    advice: Advice = Advice()


@dataclass
class Matches:
    """Counts are of records."""

    failing: int = 0
    doubtful: int = 0
    hows: set[str] = field(default_factory=set)
    doubts: set[str] = field(default_factory=set)
    rows: set[str] = field(default_factory=set)
    lines: set[int] = field(default_factory=set)
    #: Checksums of up to two owners of the records, to tell one from several.
    owners: set[int] = field(default_factory=set, repr=False)
    #: For records without an identifier, the steps of the lineage that lead to them.
    steps: set[int] = field(default_factory=set)
    #: Unmasked (location, row or line). Filled only for `--reveal`.
    exact: set[tuple[str, str]] = field(default_factory=set, repr=False)

    def add(self, other: "Matches", again: bool = False) -> None:
        """`again`: the other is a second reading of the same records."""
        self.failing = max(self.failing, other.failing) if again else self.failing + other.failing
        self.doubtful = max(self.doubtful, other.doubtful) if again else self.doubtful + other.doubtful
        self.hows |= other.hows
        self.doubts |= other.doubts
        self.rows = set(first_keys(self.rows | other.rows))
        self.lines = set(sorted(self.lines | other.lines)[:SHOWN_KEYS])
        self.owners = set(sorted(self.owners | other.owners)[:2])
        self.steps |= other.steps
        self.exact |= other.exact


def first_keys(keys: set[str]) -> list[str]:
    return sorted(keys, key=lambda key: (len(key), key))[:SHOWN_KEYS]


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
    findings: dict[FindingKey, Matches] = field(default_factory=lambda: defaultdict(Matches))
    #: By (location, reason).
    gaps: dict[tuple[str, str], Unread] = field(default_factory=lambda: defaultdict(Unread))
    #: By table or folder.
    read: dict[str, Amount] = field(default_factory=lambda: defaultdict(Amount))
    lookalikes: set[tuple[int, Kind, Touch]] = field(default_factory=set)
    id_fields_seen: set[str] = field(default_factory=set)
    skipped_numbers: int = 0
    recovered_bytes: int = 0
    deleted_vectors: int = 0
    limits: set[str] = field(default_factory=set)
    tables_with_gaps: set[str] = field(default_factory=set)
    files_with_gaps: int = 0
    #: Those that are also counted in `read`.
    files_read_in_part: int = 0
    has_gap_of_unknown_size: bool = False
    #: Of what is counted in `read`, that which an earlier scan has read.
    carried: Amount = field(default_factory=Amount)
    carried_since: date | None = None
    trail: Trail = field(default_factory=Trail)
    #: In a check.
    observed: "dict[Side, Observed]" = field(default_factory=dict)

    def add(self, other: "Tally") -> None:
        for key, matches in other.findings.items():
            self.findings[key].add(matches)
        for gap, unread in other.gaps.items():
            self.gaps[gap].add(unread)
        for place, amount in other.read.items():
            self.read[place].add(amount)
        self.lookalikes |= other.lookalikes
        self.id_fields_seen |= other.id_fields_seen
        self.skipped_numbers += other.skipped_numbers
        self.recovered_bytes += other.recovered_bytes
        self.deleted_vectors += other.deleted_vectors
        self.limits |= other.limits
        self.tables_with_gaps |= other.tables_with_gaps
        self.files_with_gaps += other.files_with_gaps
        self.files_read_in_part += other.files_read_in_part
        self.has_gap_of_unknown_size |= other.has_gap_of_unknown_size
        self.trail.add(other.trail)
        for side, observed in other.observed.items():
            self.observed.setdefault(side, type(observed)()).add(observed)
        self.carried.add(other.carried)
        self.carried_since = min(filter(None, [self.carried_since, other.carried_since]), default=None)

    def keep_findings_of(self, earlier_attempt: "Tally") -> None:
        for key, matches in earlier_attempt.findings.items():
            self.findings[key].add(matches, again=True)
        self.trail = max(self.trail, earlier_attempt.trail, key=lambda trail: len(trail.sightings))

    def total(self) -> Amount:
        total = Amount()
        for amount in self.read.values():
            total.add(amount)
        return total

    def settled_findings(self) -> dict[FindingKey, Matches]:
        """Without the matches in binary data that a look-alike explains."""
        lookalikes: dict[tuple[int, str], list[Touch]] = defaultdict(list)
        for request, kind, touch in self.lookalikes:
            lookalikes[request, kind].append(touch)
        settled: dict[FindingKey, Matches] = defaultdict(Matches)
        for key, matches in self.findings.items():
            if not (key.touch and any(t.explains(key.touch) for t in lookalikes[key.request, key.kind])):
                settled[key._replace(touch=None)].add(matches)
        return settled
