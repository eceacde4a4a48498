"""What a snapshot holds, before it is encrypted. But for identifiers and keys, content is digests."""

import datetime as dt
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from afterdelete.auditor.matching.identifiers import Kind, Origin
from afterdelete.auditor.matching.spelling import Doubt


class _Hidden(BaseModel):
    model_config = ConfigDict(
        hide_input_in_errors=True, ser_json_bytes="base64", val_json_bytes="base64", defer_build=True
    )

    def __repr__(self) -> str:
        return f"{type(self).__name__}(…)"

    __str__ = __repr__


class Basis(_Hidden):
    """What a step rests on that the config can take back: a column, or the digest of a learned value."""

    sort: Literal["id_field", "link", "guess", "key", "value"]
    store: str = ""
    table: str = ""
    column: str = ""
    value: bytes = b""

    def __hash__(self) -> int:
        return hash((self.sort, self.store, self.table, self.column, self.value))


class Step(_Hidden):
    """A place that holds records of the subject, and how it was reached. `place` and `via` are masked."""

    #: The position of the step before, unless an identifier led here.
    after: int | None
    store: str
    place: str
    via: str
    #: As the store calls it. Format 1 lacks it.
    table: str = ""
    basis: Basis | None = None
    doubt: Doubt | None = None


class Source(_Hidden):
    """A column that a value was learned from."""

    step: int
    store: str
    table: str
    column: str
    #: Masked.
    shown: str


class LearnedValue(_Hidden):
    kind: Kind
    value: str
    origin: Origin
    is_a_word: bool = False
    sources: list[Source]


class Columns(_Hidden):
    """Without a store, those of any store. Without a table, those of any table."""

    store: str
    table: str
    names: tuple[str, ...]
    #: The table's name is the config's, which may lack a schema.
    is_as_typed: bool = False


class Anchor(_Hidden):
    """A key of the subject's that means something only in its own column, such as a row's number."""

    step: int
    home: Columns
    value: tuple[bytes, ...]
    #: The columns that refer to it.
    referrers: list[Columns] = []
    #: Those among them that only the config linked.
    declared: list[Columns] = []
    #: And those that only their names linked.
    guessed: list[Columns] = []


class KnownRow(_Hidden):
    """Enough to know a row again, and to tell it from a stranger's that was given its key."""

    step: int
    whole: bytes
    #: Of the row with one of its links, or all, set to NULL.
    cut_loose: list[bytes] = []
    #: Of the values that no other row had, and of those among them that are identifiers.
    marks: list[bytes]
    decisive: list[bytes] = []
    #: Of the cell with its own key, and of each other cell that says something, with its `Weight`.
    key: bytes = b""
    traits: list[tuple[bytes, int]] = []


class LinkedKey(_Hidden):
    """One that is recognisable wherever it stands, such as a UUID."""

    step: int
    value: str
    #: It names one record. A thread's id, say, could be given to someone else or be shared.
    names_a_record: bool
    #: It is nobody's alone once a stranger's record has it too. Format 1 took every key so.
    names_a_thread: bool = True
    #: It may as well be another owner's, or that of a thing which is nobody's.
    is_doubtful: bool = False
    #: Where it was taken from.
    table: str = ""
    column: str = ""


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


class KnownFile(_Hidden):
    """One that its path shows to be the subject's."""

    model_config = ConfigDict(frozen=True)

    digest: bytes
    size: int
    #: The digest of the learned value or the key in its path. Empty for an identifier of the request.
    via: bytes
    #: Where other people's files of its sort lie: their paths' start, and the number of their folders.
    store: str
    folder: str
    depth: int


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
    learned: list[LearnedValue] = []
    files: list[KnownFile] = []
    facts: Facts | None = None
    #: By table, the columns that refer to people, and those that refer to other tables that were followed.
    people_columns: dict[str, list[str]] = {}
    link_columns: dict[str, list[str]] = {}
    #: By table, the columns that are named like a person's id and have a foreign key. Format 1 lacks it.
    keyed_columns: dict[str, list[str]] | None = None
    #: Tables that the subject's rows refer to, such as products.
    common_tables: list[str] = []
    #: Records with the person, for each store that was read.
    before: dict[str, int] = {}
    #: By store, why the snapshot may be missing something there.
    unread: dict[str, str] = {}
    #: By store, the location and the reason of each gap, where `unread` is about nothing else.
    gaps: dict[str, list[tuple[str, str]]] = {}
    bounds_hit: list[str] = []
    #: The day of the backup that stood in for a live store.
    backup_made: dt.date | None = None

    def origin_of(self, value: LearnedValue) -> Origin:
        """No value is surer than the way to the records that had it."""
        is_doubted = value.origin is Origin.LEARNED and all(self.steps[s.step].doubt for s in value.sources)
        return Origin.DOUBTED if is_doubted else value.origin

    @property
    def records(self) -> int:
        return sum(self.before.values())


class SnapshotFile(_Hidden):
    format_version: Literal[1, 2] = 2
    #: One for each request. The key is that of format 1.
    lineages: list[RequestSnapshot] = Field(min_length=1)
