"""What the search for identifiers has found, masked and added up per place."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Self

from afterdelete.auditor.engine.tally import Result, Revision
from afterdelete.auditor.matching.confirmation import Touch
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.auditor.search.exemptions import Cover
from afterdelete.auditor.search.marks import Mark, with_status
from afterdelete.connectors import Advice, Depth, Lifetime
from afterdelete.reports.model import Status

SHOWN_KEYS = 20


class Tie(StrEnum):
    """The kinds of finding that need no identifier. A record is reported under the first that holds."""

    ROW = "linked_row"
    KEY = "linked_key"
    FILE = "file"
    PASSAGE = "passage"
    VECTOR = "vector"
    PARAPHRASE = "paraphrase"


class Presumption(StrEnum):
    NOT_READ = "not_read"


class FindingKey(NamedTuple):
    request: int
    location: str
    depth: Depth
    #: An identifier's `Kind`, or whatever else ties the records to the request.
    kind: StrEnum
    #: For matches in binary data, until it is known whether a look-alike explains them.
    touch: Touch | None = None
    cover: Cover = ()
    lifetime: Lifetime = Lifetime()
    advice: Advice = Advice()
    #: For a name, a checksum of its record's owner, until it is known whether that is a namesake.
    owner: int | None = None

    def revised(self, request: int, revision: Revision) -> "FindingKey":
        return self._replace(
            request=request,
            location=revision.mask(self.location),
            depth=max(self.depth, revision.depth, key=list(Depth).index),
            lifetime=revision.lifetime or self.lifetime,
        )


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
    #: For records without an identifier, the steps of the snapshot that lead to them.
    steps: set[int] = field(default_factory=set)
    #: Masked. For rows that were changed, the columns that still hold their values from before.
    kept: set[str] = field(default_factory=set)
    #: Filled only for `--reveal` and `remedy`.
    exact: set[Mark] = field(default_factory=set, repr=False)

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
        self.kept |= other.kept
        self.exact |= other.exact


def first_keys(keys: set[str]) -> list[str]:
    return sorted(keys, key=lambda key: (len(key), key))[:SHOWN_KEYS]


@dataclass
class Matched(Result):
    findings: dict[FindingKey, Matches] = field(default_factory=lambda: defaultdict(Matches))
    lookalikes: set[tuple[int, Kind, Touch]] = field(default_factory=set)
    #: By request, the checksums of the ids and addresses of other people who have the same name.
    namesakes: set[tuple[int, int]] = field(default_factory=set, repr=False)
    #: For `remedy`: all that certainly ties a record to a snapshot, of which a finding names only one.
    ties: dict[FindingKey, Matches] = field(default_factory=lambda: defaultdict(Matches), repr=False)
    id_fields_seen: set[str] = field(default_factory=set)
    #: By masked column or folder.
    skipped_numbers: Counter[str] = field(default_factory=Counter)
    #: By position, the store's controls that stand in its live data.
    controls: set[int] = field(default_factory=set)

    @property
    def is_urgent(self) -> bool:
        return bool(self.findings)

    def with_earlier(self, attempt: Self) -> Self:
        for key, matches in attempt.findings.items():
            self.findings[key].add(matches, again=True)
        return self

    def revised(self, revision: Revision) -> Self:
        new = replace(self, findings=defaultdict(Matches), lookalikes=set(), skipped_numbers=Counter())
        for place, count in self.skipped_numbers.items():
            new.skipped_numbers[revision.mask(place)] += count
        for key, matches in self.findings.items():
            if (request := revision.position(key.request)) is not None:
                new.findings[key.revised(request, revision)].add(matches)
        new.namesakes = {
            (now, owner) for then, owner in self.namesakes if (now := revision.position(then)) is not None
        }
        for then, kind, touch in self.lookalikes:
            if (request := revision.position(then)) is not None:
                new.lookalikes.add((request, kind, touch))
        return new

    def settled(self) -> dict[FindingKey, Matches]:
        """A match in binary data only asks for review, if a look-alike in the store could explain it."""
        lookalikes: dict[tuple[int, str], list[Touch]] = defaultdict(list)
        for request, kind, touch in self.lookalikes:
            lookalikes[request, kind].append(touch)
        settled: dict[FindingKey, Matches] = defaultdict(Matches)
        for key, matches in self.findings.items():
            if key.touch and any(t.explains(key.touch) for t in lookalikes[key.request, key.kind]):
                doubtful, doubts = matches.failing + matches.doubtful, {*matches.doubts, Doubt.JOINED}
                exact = with_status(matches.exact, Status.REVIEW)
                matches = replace(matches, failing=0, doubtful=doubtful, doubts=doubts, exact=exact)
            settled[key._replace(touch=None)].add(matches)
        return settled
