"""What `afterdelete remedy` asks of a connector: a script for the store's owner, which it never runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from afterdelete.connectors.batches import Depth, Location


class Action(StrEnum):
    #: A row, a file or an object's version.
    DELETE = "delete"
    #: Some of a row's cells.
    OVERWRITE = "overwrite"
    #: Some of a file's lines.
    REWRITE = "rewrite"
    #: What the engine has left, by the steps of the location's advice.
    PURGE = "purge"


@dataclass(frozen=True)
class LineEdit:
    number: int
    #: With its line break.
    old: bytes = field(repr=False)
    #: Each is a start, an end and what takes that place. Without any, the line is removed.
    replacements: Sequence[tuple[int, int, bytes]] = ()


@dataclass(frozen=True, repr=False)
class Change:
    """Unmasked, but for its note. Changes come in the order in which they must be made."""

    action: Action
    location: Location
    depth: Depth = Depth.LIVE
    #: The row's, as its `Table` had it.
    key: str | None = None
    #: As they were read. A row that no longer has them must be left alone.
    cells: Mapping[str, bytes] = field(default_factory=dict)
    #: None takes the value away.
    new: Mapping[str, bytes | None] = field(default_factory=dict)
    lines: Sequence[LineEdit] = ()
    #: One line of printable text for the script's reader: what is done, and for which request.
    note: str = ""


@dataclass(frozen=True, repr=False)
class Script:
    #: Of its file's name, such as ".sql".
    suffix: str
    #: What starts a line of comment, for the heading that `remedy` puts before it.
    comment: str
    text: str
    #: The command that runs it, with {} for its file.
    command: str
    #: In sentences, what needs downtime or special rights.
    cautions: Sequence[str] = ()
    #: The changes that it does not make, each with what to do instead.
    left_out: Sequence[tuple[Change, str]] = ()


@dataclass(frozen=True)
class Column:
    is_nullable: bool = True
    #: A value of its type that says nothing, if there is one.
    blank: bytes | None = b""
    #: Text, bytes or a document, of which a part can be replaced.
    is_text: bool = True
    is_unique: bool = False
    is_generated: bool = False
    #: The most characters that it takes.
    length: int | None = None


@dataclass(frozen=True)
class Reference:
    """A foreign key, between two places."""

    child: str
    columns: tuple[str, ...]
    parent: str
    targets: tuple[str, ...]


@dataclass(frozen=True)
class Shape:
    """Of a table whose rows can be changed."""

    columns: Mapping[str, Column]
    key: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schema:
    #: By place.
    tables: Mapping[str, Shape] = field(default_factory=dict)
    references: Sequence[Reference] = ()
