"""The evidence, as report.json stores it. `python -m afterdelete.reports.model` prints its schema."""

import json
from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict

Depth = Literal["live", "history", "remnant"]
Kind = Literal["email", "name", "phone", "id", "text"]


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCOMPLETE = "incomplete"


class Status(StrEnum):
    FAIL = "fail"
    REVIEW = "review"


class GapReason(StrEnum):
    MISSING = "missing"
    EMPTY = "empty"
    UNREACHABLE = "unreachable"
    DENIED = "denied"
    UNLISTED = "unlisted"
    TIMEOUT = "timeout"
    CHANGED = "changed"
    ARCHIVED = "archived"
    UNFINISHED_UPLOAD = "unfinished_upload"
    ENCRYPTED = "encrypted"
    DAMAGED = "damaged"
    IMAGE = "image"
    UNSUPPORTED = "unsupported"
    HIGH_ENTROPY = "high_entropy"
    LIMIT = "limit"
    MISSING_EXTRA = "missing_extra"
    ERROR = "error"
    DEPTH = "depth"
    WEAK_IDENTIFIERS = "weak_identifiers"
    TIME_LIMIT = "time_limit"
    INTERRUPTED = "interrupted"


class _Part(BaseModel):
    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )


class Finding(_Part):
    """One kind of identifier of one request, in one place."""

    id: str
    """Derived from request, store, location, depth and kind, so it is the same in every run."""
    request: str
    store: str
    location: str
    depth: Depth
    status: Status
    count: int
    """Records with this status."""
    more_to_review: int = 0
    """Further records in the place of a failing finding, which alone would only ask for review."""
    kind: Kind
    matched: list[str]
    """How the stored text differed from the identifier."""
    doubts: list[str] = []
    """Why records are to be reviewed."""
    row_keys: list[str] = []
    """Up to 20, and only integers and UUIDs."""
    lines: list[int] = []
    """Up to 20."""
    remedy: str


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
    requests: list[str] | None = None
    """The requests that it concerns, if not all."""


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


class RequestResult(_Part):
    id: str
    verdict: Verdict
    layers: dict[str, Verdict]
    identifier_kinds: list[Kind]


class Report(_Part):
    """The result of one audit."""

    format_version: Literal[1] = 1
    verdict: Verdict
    tool_version: str
    started_at: datetime
    finished_at: datetime
    strict: bool
    """Whether findings to review failed the audit."""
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

    @property
    def exit_code(self) -> int:
        return {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCOMPLETE: 3}[self.verdict]


def schema() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | Report.model_json_schema(mode="serialization"), indent=2)


if __name__ == "__main__":
    print(schema())
