"""What reading a store yields: records in batches that keep memory flat, and gaps for what was not read."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, TypeVar

# Two bytes, so that a lone 0x1f in a blob is not taken for the end of its cell.
CELL_SEPARATOR = b"\x1e\x1f"
T = TypeVar("T")

CHUNK_BYTES = 1 << 20
UNIT_BYTES = 32 << 20
UNIT_ROWS = 100_000
_MOST_FETCHED_ROWS = 2000


class Depth(StrEnum):
    LIVE = "live"
    HISTORY = "history"
    REMNANT = "remnant"


class Reason(StrEnum):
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


@dataclass(frozen=True)
class Lifetime:
    """When a file or object was made, and what its store says of its end. Days are those of UTC."""

    made: date | None = None
    #: The day on which the store will remove it for good, and the name of the rule that says so.
    removal: date | None = None
    rule: str = ""
    locked_until: date | None = None
    legal_hold: bool = False
    #: The store will not let it expire until someone acts, whatever retention the config declares.
    expiry_suspended: bool = False


#: In a step, this becomes the finding's row keys, each in single quotes, if the report shows them all.
ROW_KEYS = "‹row keys›"


@dataclass(frozen=True)
class Advice:
    """What a place is, and how to remove a person from it. Without a `remedy`, the connector's holds."""

    what: str = ""
    remedy: str = ""
    #: Commands to run in this order, each complete and with its names quoted.
    steps: tuple[str, ...] = ()
    #: What the steps lock, or destroy besides.
    warning: str = ""
    #: The steps take nothing from anyone else, so `remedy` may put them into its script.
    is_routine: bool = False


@dataclass(frozen=True)
class Location:
    """A table, collection, file or object, then the way into it. Empty for the store as a whole."""

    place: str = ""
    inner: tuple[str, ...] = ()
    version: str | None = None
    #: `place` is a path: gaps are grouped by its folder, and `id_paths` apply to it.
    is_path: bool = False
    lifetime: Lifetime = field(default=Lifetime(), compare=False)
    advice: Advice = field(default=Advice(), compare=False)

    def inside(self, part: str) -> "Location":
        return replace(self, inner=(*self.inner, part))


@dataclass(frozen=True)
class Salvage:
    """Says that a table's rows were recovered from a store's own files, and how to take them."""

    #: Each row is one cell of raw bytes, in which a value may touch its neighbours.
    undecoded: bool = False
    #: The cells are tokens of a SQLite full-text index, with spaces between. This is its `tokenize` option.
    tokenizer: str | None = None
    #: The bytes may be another database's, so a match only asks for review.
    may_be_foreign: bool = False
    #: Asked for a match only, with its row and, if undecoded, its span: is this just a copy of live data?
    repeats_live: Callable[[int, int, int], bool] | None = None
    #: The same of one cell, by its row, its column and the matched bytes (none for the cell as a whole).
    #: It is asked after the row is judged, so a live id still shows whose an overwritten name was.
    cell_repeats_live: Callable[[int, str, bytes], bool] | None = None


@dataclass(frozen=True)
class Table:
    """Rows, as one sequence of cells per column. A cell is UTF-8 text or raw bytes; NULL is empty."""

    location: Location
    names: Sequence[str]
    columns: Sequence[Sequence[bytes]]
    keys: Sequence[Any] | None = None
    depth: Depth = Depth.LIVE
    #: Other names of the table, by which `id_fields` may refer to it.
    aliases: Sequence[str] = ()
    salvage: Salvage | None = None
    #: Gives each row's embedding as float32 bytes, or empty. It is called only while the batch is searched.
    vectors: Callable[[], Sequence[bytes]] | None = None
    #: By name, gives a column's values where its cells hold only what a search needs of them.
    exact: Mapping[str, Callable[[], Sequence[bytes]]] = field(default_factory=dict)
    #: Its cells are values that the store holds, and its rows are no records.
    is_loose: bool = False
    #: What its columns seem to be called, if `names` only numbers them. These are never shown.
    labels: Sequence[str] = ()
    #: Only for a table of a database or dump inside a file, as in `Unit`. Any of its batches may add some.
    foreign_keys: Sequence[tuple[str, str, str]] | None = None

    @classmethod
    def from_rows(
        cls, location: Location, names: Sequence[str], rows: Iterable[Sequence[Any]], **rest: Any
    ) -> "Table":
        return cls(location, names, [as_cells(column) for column in zip(*rows, strict=True)], **rest)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @cached_property
    def joined(self) -> bytes:
        """Row by row."""
        cells = [b""] * (len(self) * len(self.columns))
        for position, column in enumerate(self.columns):
            cells[position :: len(self.columns)] = column
        return CELL_SEPARATOR.join(cells)

    @property
    def size(self) -> int:
        return len(self.joined) - len(CELL_SEPARATOR) * max(len(self) * len(self.columns) - 1, 0)

    def advised(self, advice: Advice) -> "Table":
        if advice == self.location.advice:
            return self
        table = replace(self, location=replace(self.location, advice=advice))
        if "joined" in vars(self):
            vars(table)["joined"] = self.joined
        return table


@dataclass(frozen=True)
class Piece:
    """Says that a stream is one stretch of a text file, with some context on either side."""

    #: The bytes of context before it, its own size unless it is the last, and the number of its first line.
    lead: int
    size: int | None
    line: int
    #: The file's first bytes.
    head: bytes = field(repr=False)


@dataclass(frozen=True)
class Stream:
    """The bytes of a file, an object or a blob. `chunks` may raise `Unreadable` part way."""

    location: Location
    chunks: Iterable[bytes]
    depth: Depth = Depth.LIVE
    #: The row that holds these bytes, if they are a cell.
    key: Any = None
    #: Gives the bytes of another file in the same folder, by its name. A pg_dump directory needs that.
    beside: Callable[[str], Iterable[bytes]] | None = None
    #: Stands for these very bytes for ever, as an S3 key with its version does. Its unit has to list it.
    identity: str = ""
    piece: Piece | None = None
    #: If it is a git repository's folder of objects, their files take the place of `chunks`.
    git_files: Iterable["Stream"] | None = None
    #: Or other files do that only make sense together, such as a database and its log.
    companions: Iterable["Stream"] | None = None


@dataclass(frozen=True)
class Name:
    """Says that the name of `location` is content too, as are its tags and metadata."""

    location: Location
    attributes: Mapping[str, str] = field(default_factory=dict)
    depth: Depth = Depth.LIVE
    #: When a file or object was last written, with its time zone.
    modified: datetime | None = None

    @property
    def texts(self) -> dict[str, str]:
        """All that is searched, by field. No attribute takes the place of the name itself."""
        texts = {"name": self.location.place}
        if self.attributes:
            texts["attribute names"] = " / ".join(self.attributes)
        for key, value in self.attributes.items():
            while key in texts:
                key = f"attribute {key}"
            texts[key] = value
        return texts


@dataclass(frozen=True)
class Gap:
    location: Location
    reason: Reason
    detail: str
    #: How to close it. Without one, the report gives the usual fix for the reason.
    fix: str = ""


@dataclass(frozen=True)
class Limit:
    """A sentence for the report on what a pass does not cover here, which only reading could show."""

    text: str = ""
    #: What it is about. The report puts it, masked, before the sentence.
    location: Location | None = None
    #: Those that can still be recovered. They are added up, and get a sentence of their own.
    deleted_vectors: int = 0
    #: Those that were read for their text only. They are added up too.
    pictures: int = 0


Batch = Table | Stream | Name


class Unreadable(Exception):
    """Ends a listing, a unit or a stream as a gap. With `retry`, the unit is tried again first."""

    def __init__(self, reason: Reason, detail: str, fix: str = "", retry: bool = False) -> None:
        super().__init__(reason)
        self.reason, self.detail, self.fix, self.retry = reason, detail, fix, retry

    def at(self, location: Location) -> Gap:
        return Gap(location, self.reason, self.detail, self.fix)


def unreadable(error: OSError) -> Unreadable:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return Unreadable(Reason.MISSING, "The path does not exist.")
    if isinstance(error, PermissionError):
        return Unreadable(Reason.DENIED, "This user may not read it.", "Give the audit's user read access.")
    return Unreadable(Reason.ERROR, f"The system reported: {error.strerror}.")


def summary(error: BaseException) -> str:
    """An error's first line. Later lines quote statements and rows."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


def as_cells(values: Sequence[Any]) -> Sequence[bytes]:
    """One column's values as cells, with no function call per value for the usual types."""
    types = set(map(type, values)) - {type(None)}
    if types <= {bytes}:
        return [value or b"" for value in values]
    if types == {str}:
        return [value.encode("utf-8", "surrogatepass") if value else b"" for value in values]
    if types <= {int, float}:
        return [b"" if value is None else b"%a" % value for value in values]
    return list(map(_as_cell, values))


def _as_cell(value: Any) -> bytes:
    if value is None:
        return b""
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if hasattr(value, "tolist"):  # An array's `str` leaves out its middle.
        value = value.tolist()
    if isinstance(value, dict | list | tuple):
        value = json.dumps(value, ensure_ascii=False, default=str, skipkeys=False)
    return str(value).encode("utf-8", "surrogatepass")


def in_batches(items: Iterable[tuple[T, int]], most: int) -> Iterator[tuple[list[T], int]]:
    """Groups (item, size) pairs into units. A large item gets its own."""
    batch: list[T] = []
    total = 0
    for item, size in items:
        if batch and (len(batch) == most or total + size > UNIT_BYTES):
            yield batch, total
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch, total


def in_chunks(items: Iterable[tuple[T, int]]) -> Iterator[list[T]]:
    """Groups (item, size) pairs into batches of about a megabyte. The last may be empty."""
    batch, total = [], 0
    for item, size in items:
        batch.append(item)
        if (total := total + size) >= CHUNK_BYTES:
            yield batch
            batch, total = [], 0
    yield batch


def fetched(
    fetch: Callable[[int], Sequence[Any]], as_table: Callable[[Sequence[Any]], Table]
) -> Iterator[Table]:
    """Drains a cursor. Each fetch is sized from the last, so that wide rows come a few at a time."""
    count = 4
    while rows := fetch(count):
        table = as_table(rows)
        yield table
        size = table.size + 1
        count = max(1, min(count * 4, len(rows) * CHUNK_BYTES // size, _MOST_FETCHED_ROWS))
