"""What a snapshot holds, before it is encrypted. Content appears only as keyed digests."""

import datetime as dt
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class _Hidden(BaseModel):
    model_config = ConfigDict(
        hide_input_in_errors=True, ser_json_bytes="base64", val_json_bytes="base64", defer_build=True
    )

    def __repr__(self) -> str:
        return f"{type(self).__name__}(…)"

    __str__ = __repr__


class Step(_Hidden):
    """A place that holds records of the subject, and how it was reached. All of it is masked."""

    #: The position of the step before, unless an identifier led here.
    after: int | None
    store: str
    place: str
    via: str


class Columns(_Hidden):
    """Without a store, those of any store. Without a table, those of any table."""

    store: str
    table: str
    names: tuple[str, ...]


class Anchor(_Hidden):
    """A key of the subject's that means something only in its own column, such as a row's number."""

    step: int
    home: Columns
    value: tuple[bytes, ...]
    #: The columns that refer to it.
    referrers: list[Columns] = []


class KnownRow(_Hidden):
    """Enough to know a row again, and to tell it from a stranger's that was given its key."""

    step: int
    whole: bytes
    #: Of the row with one of its links, or all, set to NULL.
    cut_loose: list[bytes] = []
    #: Of the values that no other row had, and of those among them that are identifiers.
    marks: list[bytes]
    decisive: list[bytes] = []


class LinkedKey(_Hidden):
    """One that is recognisable wherever it stands, such as a UUID."""

    step: int
    value: str
    #: It names one record. A thread's id, say, could be given to someone else or be shared.
    names_a_record: bool


class Passages(_Hidden):
    step: int
    #: Four and eight bytes for each run of words.
    filters: bytes
    digests: bytes


class Vector(_Hidden):
    step: int
    dimensions: int
    #: Whether each of its first components is below the next.
    shape: int
    projections: list[float]


class Facts(_Hidden):
    """Only with `keep_facts`. Unlike the rest, these embeddings can be turned back into rough text."""

    model: str
    dimensions: int
    embeddings: bytes
    #: For each, the step of the record that it came from.
    steps: list[int]


class RequestSnapshot(_Hidden):
    """Of one request."""

    taken_at: dt.datetime
    expires: dt.date
    #: Digests of its identifiers, by which a scan finds its request again.
    identity: list[bytes]
    #: Digests of what stands for the subject in an owner's field, and of other owners in their records.
    selves: list[bytes] = []
    companions: list[bytes] = []
    steps: list[Step] = []
    anchors: list[Anchor] = []
    rows: list[KnownRow] = []
    keys: list[LinkedKey] = []
    passages: list[Passages] = []
    vectors: list[Vector] = []
    facts: Facts | None = None
    #: By table, the columns that refer to people, and those that refer to other tables that were followed.
    people_columns: dict[str, list[str]] = {}
    link_columns: dict[str, list[str]] = {}
    #: Tables that the subject's rows refer to, such as products.
    common_tables: list[str] = []
    #: Records with the person, for each store that was read.
    before: dict[str, int] = {}
    #: By store, why the snapshot may be missing something there.
    unread: dict[str, str] = {}
    bounds_hit: list[str] = []

    @property
    def records(self) -> int:
        return sum(self.before.values())


class SnapshotFile(_Hidden):
    format_version: Literal[1] = 1
    #: One for each request. The key is that of format 1.
    lineages: list[RequestSnapshot] = Field(min_length=1)
