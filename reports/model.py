"""The evidence, as report.json stores it. `python -m afterdelete.reports.model` prints its schema."""

import datetime as dt
import hashlib
import json
import re
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, computed_field

Depth = Literal["live", "history", "remnant"]
Kind = Literal["email", "name", "phone", "id", "text", "username", "ip", "iban", "address", "file"]
RuleKind = Literal[
    "retention",
    "soft_delete",
    "orphans",
    "erasability",
    "leaks",
    "deletion_log",
    "forbidden",
    "staleness",
    "contradictions",
    "provenance",
    "time_to_invalidate",
]
BreachKind = Literal[
    "expired",
    "soft_deleted",
    "orphan",
    "outlived",
    "no_owner",
    "no_source",
    "leak",
    "log_content",
    "log_incomplete",
    "not_deleted",
    "card",
    "iban",
    "national_id",
    "credential",
    "stale",
    "contradiction",
    "slow_invalidation",
]
FindingKind = Literal[
    Kind, "linked_row", "linked_key", "passage", "vector", "paraphrase", "not_read", BreachKind
]
Regime = Literal["gdpr", "ccpa"]
Role = Literal["system", "processor", "recipient"]


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCOMPLETE = "incomplete"


class Status(StrEnum):
    """The gravest first."""

    FAIL = "fail"
    REVIEW = "review"
    EXPIRING = "expiring"
    RETAINED = "retained"
    TOLERATED = "tolerated"
    DISMISSED = "dismissed"


class Refusal(StrEnum):
    """Why the policy does not excuse a finding."""

    EXEMPTION_ENDED = "exemption_ended"
    OVERDUE = "overdue"
    MADE_AFTER_ERASURE = "made_after_erasure"
    ERASURE_DATE_UNKNOWN = "erasure_date_unknown"
    BACKUP_DATE_UNKNOWN = "backup_date_unknown"
    EXPIRY_UNKNOWN = "expiry_unknown"
    LEGAL_HOLD = "legal_hold"
    EXPIRY_SUSPENDED = "expiry_suspended"
    DISMISSAL_ENDED = "dismissal_ended"
    DISMISSAL_OUTGROWN = "dismissal_outgrown"


class GapReason(StrEnum):
    MISSING = "missing"
    EMPTY = "empty"
    UNREACHABLE = "unreachable"
    DENIED = "denied"
    UNLISTED = "unlisted"
    TIMEOUT = "timeout"
    CHANGED = "changed"
    ARCHIVED = "archived"
    SOFT_DELETED = "soft_deleted"
    UNFINISHED_UPLOAD = "unfinished_upload"
    ENCRYPTED = "encrypted"
    DAMAGED = "damaged"
    IMAGE = "image"
    UNSUPPORTED = "unsupported"
    HIGH_ENTROPY = "high_entropy"
    OPAQUE = "opaque"
    LIMIT = "limit"
    MISSING_EXTRA = "missing_extra"
    ERROR = "error"
    DEPTH = "depth"
    WEAK_IDENTIFIERS = "weak_identifiers"
    TIME_LIMIT = "time_limit"
    INTERRUPTED = "interrupted"
    NOT_SEEN = "not_seen"
    COMMAND_FAILED = "command_failed"
    SNAPSHOT = "snapshot"
    NO_VALUE = "no_value"
    CONTROL = "control"


#: In a location, after an object's key.
VERSION = re.compile(r" \(version [^ ]*\)")


def derived_id(*parts: str) -> str:
    """Of a finding or a gap."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def series_of(location: str) -> str:
    """What an object's versions, and files whose names differ by a number, date or UUID, have in common."""
    unversioned = VERSION.sub("", location)
    return re.sub(
        r"(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{8,}\b|\d+|‹(?:id|phone|hash|encoded)›)+",
        "#",
        unversioned,
    )


def is_stand_in(request_id: str) -> bool:
    """A row's number, which may be someone else's in the next run."""
    return bool(re.fullmatch(r"row-\d+\+*", request_id))


class _Part(BaseModel):
    # Only the schema needs the docstrings, and reading them costs every process a tenth of a second.
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=__name__ == "__main__", defer_build=True)


class Exemption(_Part):
    description: str | None
    basis: str
    approver: str
    form: str | None
    until: dt.date | None
    """The last day on which it holds."""
    review: dt.date | None


class Expiry(_Part):
    date: dt.date
    """The last day on which the data may still be there."""
    source: Literal["retention", "lifecycle", "grace"]
    days: int | None = None
    """The declared retention or grace period."""
    rule: str | None = None
    """The lifecycle rule's name."""
    lifecycle_date: dt.date | None = None
    """If the bucket's own rule would remove it only after the declared retention."""


class Dismissal(_Part):
    reason: str
    expires: dt.date


class Link(_Part):
    """A place that held the person's records before the deletion."""

    store: str
    location: str
    via: str
    """What led here from the link before, or from the person."""


class Finding(_Part):
    """One kind of identifier of one request, or of record that its snapshot leads to, in one place."""

    id: str
    """Derived from request, store, location, depth and kind, so it is the same in every run."""
    request: str
    """In a check, the rule's name."""
    store: str
    location: str
    depth: Depth
    status: Status
    count: int
    """Records with this status."""
    more_to_review: int = 0
    """Further records in the place of a failing finding, which alone would only ask for review."""
    kind: FindingKind
    matched: list[str]
    """How the stored text differed from the identifier."""
    doubts: list[str] = []
    """Why records are to be reviewed."""
    row_keys: list[str] = []
    """Up to 20, and only integers and UUIDs."""
    lines: list[int] = []
    """Up to 20."""
    remedy: str
    what: str | None = None
    """What kind of place this is, such as an old checkpoint of a thread."""
    steps: list[str] = []
    """The remedy's commands, in order."""
    warning: str | None = None
    """What the steps lock, or destroy besides."""
    more_excused: int = 0
    """Further records in this place that are retained or expiring."""
    made: dt.date | None = None
    """The day of the backup."""
    exemption: Exemption | None = None
    """The one that retains it, or that did until it ended."""
    expiry: Expiry | None = None
    locked_until: dt.date | None = None
    legal_hold: bool = False
    refusals: list[Refusal] = []
    dismissal: Dismissal | None = None
    dismiss_with: str | None = None
    """The config lines that would dismiss it."""
    suggest_shared: bool = False
    """The name or phone stands in the records of several owners."""
    known: bool = False
    """The baseline has it too, so it does not fail the gate."""
    chain: list[Link] = []
    """For records without an identifier of the request: one way from the person to them."""
    kept_columns: list[str] = []
    """For rows that were changed since the snapshot: the columns that still hold their values from before."""

    @property
    def place_id(self) -> str:
        """Like `id`, and the same for a whole series of files."""
        return json.dumps([self.store, series_of(self.location), self.depth, self.kind])

    @property
    def is_doubtful(self) -> bool:
        """Whether every one of its records could be a coincidence."""
        return bool(self.doubts) and not self.more_to_review

    @property
    def is_left_over(self) -> bool:
        """In a drill: whether only the drill's tolerance keeps it from failing."""
        return self.status is Status.TOLERATED and not self.is_doubtful

    @property
    def last_day(self) -> dt.date | None:
        """A lock, or a longer lifecycle rule, keeps a backup past its expiry."""
        if self.expiry is None:
            return None
        return max(filter(None, [self.expiry.date, self.expiry.lifecycle_date, self.locked_until]))

    def fails(self, strict: bool) -> bool:
        return self.status is Status.FAIL or (strict and self.status is not Status.DISMISSED)


class Gap(_Part):
    """Something in scope that was not read, grouped by table, column or folder and by reason."""

    store: str
    location: str
    reason: GapReason
    count: int
    detail: str
    examples: list[str] = []
    fix: str
    accept_with: str | None = None
    """The config lines that would accept it."""
    accepted: str | None = None
    """The reason for which the config accepts it."""
    accepted_until: dt.date | None = None
    acceptance_lapsed: bool = False
    """The config has an entry for it, which has expired or names a lower count."""
    requests: list[str] | None = None
    """The requests that it concerns, if not all."""
    rules: list[str] | None = None
    """In a check, the rules that it concerns."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def id(self) -> str:
        """Derived from store, location and reason, so it is the same in every run."""
        return derived_id(self.store, self.location, self.reason)


class Read(_Part):
    places: int
    """Tables, collections and folders."""
    rows: int
    files: int
    """Files and object versions."""
    bytes: int
    units: int
    """Pieces of work that ran to their end."""
    units_planned: int
    recovered_bytes: int = 0
    """Those that were searched besides, from dead space, logs and indexes."""
    pictures: int = 0
    """Those whose text was read. Faces are not recognised."""


class Coverage(_Part):
    """Counts tables, collections, files and object versions."""

    read: int
    unread: int
    """Not read, or only in part."""
    more_unread: bool
    """A gap's size is unknown, as that of a store that could not be listed."""


class PlaceRead(_Part):
    location: str
    rows: int
    files: int
    bytes: int


class Exclusion(_Part):
    pattern: str | None
    """Null for what no `include` pattern matched."""
    count: int
    examples: list[str]


class Carried(_Part):
    """Object versions whose content an earlier scan had read. They count as read."""

    files: int
    bytes: int
    since: dt.date
    """The day of the earliest of those scans."""


class StoreResult(_Part):
    name: str
    kind: str
    layer: str
    source: str
    verdict: Verdict
    depths: list[Depth]
    read: Read
    places: list[PlaceRead]
    """The largest 200."""
    include: list[str]
    excluded: list[Exclusion]
    limits: list[str]
    owner: str | None = None
    coverage: Coverage | None = None
    deleted_vectors: int = 0
    """Those that can still be recovered from its files, and whose owner is not known."""
    carried: Carried | None = None
    beyond_use: bool = False
    """As the config declares. It is not checked."""
    unaudited_replicas: list[str] = []
    config_line: int | None = None
    control_found: bool | None = None
    """Whether every value that the config says it holds was found. Null if none was looked for."""


class Learned(_Part):
    """Identifiers that a snapshot took from one column of the person's records."""

    kind: Kind
    store: str
    location: str
    count: int
    doubtful: int
    """Those among them that may be someone else's, and so only ask for review."""


class Snapshot(_Part):
    """By layer, the records that are certainly the person's, with any status. Remnants are not counted."""

    taken_at: dt.datetime
    before: dict[str, int]
    """Without the layers of which the snapshot read no store."""
    after: dict[str, int]
    found_nothing: bool
    """In any of the stores that it read, as with a mistyped identifier."""
    learned: list[Learned] = []
    backup_made: dt.date | None = None
    """The day of the backup that stood in for a live store."""


class RequestResult(_Part):
    id: str
    verdict: Verdict
    layers: dict[str, Verdict]
    identifier_kinds: list[Kind]
    received: dt.date | None = None
    erased: dt.date | None = None
    returned: dt.date | None = None
    """The day on which the person signed up again."""
    regime: Regime = "gdpr"
    extension: bool = False
    deadline: dt.date | None = None
    days_left: int | None = None
    """On the day of the audit. Negative once the deadline has passed."""
    snapshot: Snapshot | None = None
    """Without one, records that have no identifier were not checked."""


class LeftOut(_Part):
    where: str
    """A row of the requests file, or a registered request's id."""
    reason: str


class System(_Part):
    """Declared in the config, and not scanned."""

    name: str
    role: Role
    owner: str | None
    note: str | None


class Event(_Part):
    """A run in which a request's verdict changed."""

    run: int
    at: dt.datetime
    verdict: Verdict
    came_back: bool = False


class Trace(_Part):
    """What the history keeps of a failing finding."""

    id: str
    request: str
    store: str
    location: str
    kind: FindingKind


class History(_Part):
    """How a scan of the register compares with those before it."""

    run: int
    previous_run_at: dt.datetime | None
    digest: str
    """Of this run's entry, and through it of all before."""
    came_back: list[str]
    """Requests that fail after a pass, until they pass again."""
    new: list[str]
    """The ids of findings that did not fail before."""
    fixed: list[Trace]
    """Findings that failed before, and are gone from a store that has no open gap."""
    timelines: dict[str, list[Event]]
    """By request."""


class DrillStore(_Part):
    """The number of places in which each person was found. For the bystander, only live ones count."""

    name: str
    subject_before: int
    subject_after: int
    bystander_before: int
    bystander_after: int


class Loss(_Part):
    """Records of the bystander that the erasure took away."""

    store: str
    location: str
    kind: Kind
    before: int
    after: int


class Drill(_Part):
    enforced_depth: Depth
    stopped: str | None = None
    """Why the drill did not get to its audit."""
    waited_seconds: int = 0
    """From the end of `erase` to the start of the last audit."""
    further_kinds: list[Kind] = []
    """Of the identifiers that `plant` printed."""
    unplaced_id: list[str] = []
    """Stores that cannot tell the short id that `plant` printed from any other number."""
    stores: list[DrillStore] = []
    losses: list[Loss] = []

    @property
    def untested(self) -> list[str]:
        return [store.name for store in self.stores if not store.subject_before]


class Ages(_Part):
    """How old a rule's records are. The first half of the bars lies within the limit."""

    label: str
    """The sensitivity class, if the limit is that of one."""
    limit: float | None
    """In seconds, with any grace period. Without one, ages count from each record's date of expiry."""
    edges: list[float]
    """In seconds, between the bars."""
    counts: list[int]


class Point(_Part):
    """A rule's result in an earlier run."""

    at: dt.datetime
    figure: float | None
    verdict: Verdict


class RuleResult(_Part):
    name: str
    kind: RuleKind
    store: str
    location: str
    parent: str | None = None
    """Where the records lie that these refer to."""
    definition: str
    """The same in every run in which the figure measures the same."""
    verdict: Verdict
    records: int
    """Those that the rule judged."""
    breaches: int
    unit: Literal["records", "share", "seconds"]
    figure: float | None
    """Null if nothing could be judged. For contradictions, it counts topics and not records."""
    threshold: float
    is_minimum: bool
    percentile: float | None = None
    notes: dict[str, int] = {}
    """Numbers of records, by what there is to say of them."""
    ages: list[Ages] = []
    trend: list[Point] = []
    """The oldest first, without this run."""


class Report(_Part):
    """The result of one audit."""

    format_version: Literal[1] = 1
    verdict: Verdict
    tool_version: str
    started_at: dt.datetime
    finished_at: dt.datetime
    strict: bool
    """Whether every finding that is not dismissed failed the audit."""
    config_digest: str
    """Of the config's masked text, with its variables not expanded."""
    layers: dict[str, Verdict]
    requests: list[RequestResult]
    stores: list[StoreResult]
    stores_left_out: list[str]
    """Declared in the config, and not chosen for this run."""
    findings: list[Finding]
    gaps: list[Gap]
    limits: list[str]
    ignored_columns: list[str]
    """Of the requests file."""
    requests_left_out: list[LeftOut] = []
    assumptions: list[str] = []
    """What had to be assumed in reading the requests file."""
    controller: str | None = None
    contact: str | None = None
    systems: list[System] = []
    history: History | None = None
    drill: Drill | None = None
    gate: Verdict | None = None
    """With a baseline: the verdict without its known findings, which then decides the exit code."""
    config_file: str | None = None
    """Relative to its repository."""
    rules: list[RuleResult] = []
    """A check has these, and no requests."""

    @property
    def job(self) -> Literal["scan", "drill", "check"]:
        return "drill" if self.drill else "check" if self.rules else "scan"

    @property
    def exit_code(self) -> int:
        return {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCOMPLETE: 3}[self.gate or self.verdict]


if __name__ == "__main__":
    _dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(_dialect | Report.model_json_schema(mode="serialization"), indent=2))
