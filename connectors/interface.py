"""What a connector implements. docs/writing-a-connector.md walks through one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

from afterdelete.connectors.batches import Batch, Depth, Gap, Limit, Location, Name, Table
from afterdelete.connectors.changes import Change, Schema, Script
from afterdelete.connectors.scope import Scope

INTERFACE_VERSION = 1


def beside_config(path: Path, info: ValidationInfo) -> Path:
    base: Path = (info.context or {}).get("base", Path.cwd())
    return base / path.expanduser()


def _not_empty(path: object) -> object:
    if path == "":
        raise ValueError("this must not be empty")
    return path


ConfigPath = Annotated[Path, BeforeValidator(_not_empty), AfterValidator(beside_config)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]


class Options(BaseModel):
    """The keys of a store's config table that concern reading it. A connector adds its own."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    max_connections: Annotated[int, Field(ge=1)] | None = None
    max_mb_per_second: Annotated[float, Field(gt=0)] | None = None
    timeout: Seconds = 30
    retries: Annotated[int, Field(ge=0, le=10)] = 2

    def connections(self) -> int | None:
        """How many units may be read at once. None is as many as there are workers."""
        return self.max_connections

    def patience(self) -> float:
        """The longest that a healthy store may stay silent, in seconds."""
        return self.timeout

    def local_path(self) -> Path | None:
        """The file or folder on this machine that is the store, and so must not be written to."""
        return None


@dataclass(frozen=True)
class Context:
    #: A private folder for copies, shared by the store's units and removed after the last.
    scratch: Path
    scope: Scope = field(default_factory=Scope)
    #: Call during long work that yields nothing, with the bytes read. It sleeps to keep the MB/s cap.
    pulse: Callable[[int], None] = lambda size: None
    #: The run only tests access, so a listing should not read much.
    probing: bool = False
    #: Whether a stream of this identity, day and depth is likely to stay unread. It must still be readable.
    spares: Callable[[str, date | None, Depth], bool] = lambda identity, made, depth: False
    #: A text file may be read in pieces.
    may_split: bool = False
    #: No auxiliary unit will be read, so the listing need not prepare any.
    rows_only: bool = False
    #: The run has a cache, so streams with an identity may stay unread.
    is_cached: bool = False


@dataclass(frozen=True)
class Unit:
    """A piece of work that any process can do alone, and do again. Picklable, with no credentials."""

    location: Location
    detail: Any = None
    #: Estimated bytes.
    size: int = 0
    #: For a table with a schema: its other names, its columns, and its foreign keys as
    #: (column, table, column).
    aliases: Sequence[str] = ()
    columns: Sequence[str] = ()
    foreign_keys: Sequence[tuple[str, str, str]] = ()
    #: It reads a copy in `scratch`, to which the MB/s cap does not apply.
    is_copy: bool = False
    #: It reads a catalogue or a log. A store with only such units has nothing to read.
    is_auxiliary: bool = False
    #: It needs nothing of this machine, not even `scratch`, and so can be read on a cluster.
    is_portable: bool = False
    #: Of those of its streams that have one.
    identities: Sequence[str] = ()


@dataclass(frozen=True)
class Reach:
    """The depths that the units cover, and in plain sentences what lies beyond them."""

    depths: Sequence[Depth] = ()
    limits: Sequence[str] = ()
    #: The store's URL, and those to which it copies its data. A replica counts as audited if it starts
    #: with another store's address.
    address: str = ""
    replicas: Sequence[str] = ()


@dataclass(frozen=True)
class Scanned:
    """Of the scan on which a remedy rests."""

    started_at: datetime
    depths: Sequence[Depth]


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a kind of store is, for all that has to know without reading one."""

    #: The products that it reads, and what it reads of them below the live data, for the manual.
    title: str = ""
    below: str = ""
    #: Its page of the manual, unless that is named after the kind.
    page: str = ""
    #: The URL schemes that mean this kind to `--store` and `init`. `a` also claims `a+b`.
    schemes: Sequence[str] = ()
    #: Its listing names tables or collections. In any other store, a table may lie inside a file.
    has_tables: bool = False
    #: Its units name their `columns`, at least in a run that is `probing`, so `init` can propose `id_fields`.
    has_fields: bool = False
    #: Its tables lie in tenants or databases, and a gap may name one of those in place of a table.
    has_databases: bool = False
    #: The extra of afterdelete that installs its client.
    extra: str = ""
    #: Lines that `init` writes under the store's keys, as comments.
    hints: Sequence[str] = ()
    #: The name and the keys of a store for an `init` that is given none.
    example: tuple[str, Mapping[str, str]] | None = None


#: Among a connector's `schemes`, every scheme that no other claims.
OTHER_SCHEMES = "*"


def as_http(url: str) -> str:
    """`kind://host` is `https://host`, and `kind+http://host` is `http://host`."""
    scheme, _, rest = url.partition("://")
    return f"{'http' if scheme.lower().rpartition('+')[2] == 'http' else 'https'}://{rest}"


Planned = Unit | Name | Table | Gap | Limit | Reach
OptionsT = TypeVar("OptionsT", bound=Options)


class Connector(ABC, Generic[OptionsT]):
    """Reads one store, whole and without changing it. Holds no connection between calls."""

    interface_version: ClassVar[int]
    layer: ClassVar[str]
    options_type: ClassVar[type[Options]]
    #: How to remove a finding, by its depth.
    remedies: ClassVar[Mapping[Depth, str]]
    #: The depths that the store's engine fills by itself, and that an application's delete cannot reach.
    engine_depths: ClassVar[Sequence[Depth]] = ()
    traits: ClassVar[Traits] = Traits()

    def __init__(self, options: OptionsT, context: Context) -> None:
        self.options = options
        self.context = context

    @classmethod
    def engine_depths_of(cls, options: OptionsT) -> Sequence[Depth]:
        return cls.engine_depths

    @classmethod
    def keys_for(cls, url: str) -> Mapping[str, str]:
        """The config keys for a URL with one of its schemes."""
        return {"url": url}

    @classmethod
    def keys_for_path(cls, path: str) -> Mapping[str, str] | None:
        """The config keys for a local file or folder, if that is a store of this kind. It must be quick."""
        return None

    @classmethod
    def prefix_of(cls, options: OptionsT) -> str:
        """What the paths of all its objects start with. A rule may leave that out."""
        return ""

    @classmethod
    def modules_for(cls, options: OptionsT) -> Sequence[str]:
        """Slow ones that reading will import. A command imports them once, for all its workers."""
        return ()

    @abstractmethod
    def plan(self) -> Iterator[Planned]:
        """List everything that `context.scope` admits."""

    @abstractmethod
    def read(self, unit: Unit) -> Iterator[Batch | Gap | Limit]:
        """Yield all of the unit, in batches of about a megabyte."""

    def schema(self) -> Schema:
        """For `remedy`, in a store whose rows refer to each other or need a value in some columns."""
        return Schema()

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script | None:
        """For `remedy`. Without a script, the changes are listed for a person to make."""
        return None
