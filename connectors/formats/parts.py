"""What a format's reader is given, and what it yields."""

import errno
import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar, cast

from afterdelete.connectors.batches import (
    CHUNK_BYTES,
    Depth,
    Gap,
    Limit,
    Location,
    Piece,
    Reason,
    Stream,
    Table,
    Unreadable,
)
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.source import Source

T = TypeVar("T")


class Plain(NamedTuple):
    """Bytes that are searched as they are."""

    location: Location
    chunks: Iterable[bytes]
    depth: Depth = Depth.LIVE
    #: Whether its lines are those that an editor would show.
    has_lines: bool = False
    piece: Piece | None = None
    #: A reader has made sense of them. Otherwise they are the gap `opaque`, unless they are text or numbers.
    is_understood: bool = False
    #: Nothing in them is `opaque`, not even in base64: they are a program, or a gap already.
    is_excused: bool = False
    #: Only for the text of a picture: the spans that may be misread, in order.
    unsure: Sequence[tuple[int, int]] | None = None


class Label(NamedTuple):
    """Names and metadata, by what they are called. `name` is a member's path."""

    location: Location
    texts: Mapping[str, str]
    depth: Depth = Depth.LIVE


class Member(NamedTuple):
    """A file in an archive. Its reader must have taken all of the chunks, or let them go, before the next."""

    name: str
    chunks: Iterable[bytes]


class Version(NamedTuple):
    """What a file once held. Its `path`, if it is known, was searched apart."""

    location: Location
    path: str
    chunks: Iterable[bytes]


#: A `Stream` is opened in its turn.
Found = Plain | Table | Label | Gap | Limit | Stream | Member | Version


class Pictures(NamedTuple):
    are_read: bool = True
    #: The folder in which a run's workers note what they have read from each.
    memo: Path | None = None


class Opening(NamedTuple):
    location: Location
    source: Source
    budget: limits.Budget
    level: int
    #: What the config may call a table that is this whole file.
    aliases: Sequence[str] = ()
    pictures: Pictures = Pictures()

    @contextmanager
    def spooled(self) -> Iterator[Path]:
        """All of it in a private file, for a format that cannot be read from front to back."""
        self.budget.add_copy(self.level)
        with Spool(self.budget) as spool:
            yield spool.add("file", self.source.rest())


Reader = Callable[[Opening], Iterator[Found]]


class Spool:
    """A private folder. No name in it comes from the scanned data."""

    def __init__(self, budget: limits.Budget) -> None:
        self._budget, self._size = budget, 0
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def __enter__(self) -> "Spool":
        return self

    def __exit__(self, *_: object) -> None:
        self._budget.spooled -= self._size
        if self._folder:
            self._folder.cleanup()

    def add(self, name: str, chunks: Iterable[bytes]) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory()
        with (path := Path(self._folder.name, name)).open("wb", buffering=0) as file:
            for chunk in chunks:
                self.write(file, chunk)
        return path

    def write(self, file: BinaryIO, chunk: bytes) -> None:
        self._size += len(chunk)
        self._budget.spooled += len(chunk)
        if self._budget.spooled > limits.SPOOL_BYTES:
            raise limits.Spent(
                f"It needs a temporary copy past the limit of {limits.SPOOL_BYTES / 1e9:g} GB."
            )
        try:
            is_whole = file.write(chunk) == len(chunk)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            is_whole = False
        if not is_whole:
            raise limits.Spent("TMPDIR has no room for its temporary copy.")


def ended(items: Iterator[T]) -> AbstractContextManager[Iterator[T]]:
    """A generator that is left halfway removes its temporary files now, and not when it is collected."""
    return closing(cast(Any, items)) if hasattr(items, "close") else nullcontext(items)


def chunks_of(file: Path, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    with file.open("rb") as opened:
        opened.seek(start)
        while chunk := opened.read(CHUNK_BYTES if end is None else min(CHUNK_BYTES, end - opened.tell())):
            yield chunk


def mapped(file: Path) -> mmap.mmap:
    with file.open("rb") as opened:
        return mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)


def pieces_of(data: bytes) -> Iterator[bytes]:
    return (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))


def missing_extra(what: str, extra: str = "formats") -> Unreadable:
    fix = f'In the checkout, run: pip install ".[{extra}]"'
    return Unreadable(Reason.MISSING_EXTRA, f"Reading {what} needs a library.", fix)


def damage(error: Exception, what: str) -> Unreadable:
    """A library's own message may quote the data."""
    if isinstance(error, Unreadable):
        return error
    if isinstance(error, ImportError):
        return missing_extra(what)
    if isinstance(error, MemoryError):
        return Unreadable(Reason.LIMIT, f"Reading {what} needed more memory than there is.")
    return Unreadable(Reason.DAMAGED, f"It is not valid as {what}, or is cut short ({type(error).__name__}).")


def as_gap(error: Exception, location: Location, what: str) -> Gap:
    """Raises the error again if it concerns more than this place."""
    problem = damage(error, what)
    if problem.retry or isinstance(problem, limits.Spent):
        raise problem
    return problem.at(location)


def in_memory(opening: Opening, what: str, read: Callable[[bytes], Iterator[Found]]) -> Iterator[Found]:
    """If the reader fails, or the file is too large for it, its bytes are searched as they are."""
    if len(data := opening.source.peek(limits.VALUE_BYTES + 1)) > limits.VALUE_BYTES:
        raise limits.too_large("size", limits.VALUE_BYTES)
    opening.source.skip(len(data))
    try:
        for found in read(data):
            if isinstance(found, Stream):
                opening.budget.add_member(opening.level + 1)
            yield found
    except Exception as error:
        yield as_gap(error, opening.location, what)
        yield Plain(opening.location, pieces_of(data))


def from_file(opening: Opening, what: str, read: Callable[[Path], Iterator[Found]]) -> Iterator[Found]:
    """If the reader fails, the file's bytes are searched as they are."""
    with opening.spooled() as file:
        try:
            yield from read(file)
        except Exception as error:
            yield as_gap(error, opening.location, what)
            yield Plain(opening.location, chunks_of(file))
