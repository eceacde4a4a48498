"""The seam between the engine and the features: a brief makes scanners, and a scanner is given batches."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import ClassVar

from afterdelete.auditor.config.file import Store
from afterdelete.auditor.engine.cached import Cached
from afterdelete.auditor.engine.tally import Amount, Tally, folder_of
from afterdelete.auditor.matching.masker import Masker
from afterdelete.connectors import (
    Batch,
    Depth,
    Gap,
    Limit,
    Location,
    Name,
    Planned,
    Stream,
    Table,
    Unit,
    Unreadable,
)
from afterdelete.connectors.formats import limits, pg_dump
from afterdelete.connectors.formats.containers import (
    Part,
    parts_of_companions,
    parts_of_piece,
    parts_of_repository,
    parts_of_stream,
)
from afterdelete.connectors.formats.decrypt_command import decrypted
from afterdelete.connectors.formats.frames import Cell, Frame
from afterdelete.connectors.formats.parts import Pictures, ended
from afterdelete.connectors.scope import Scope, matches

#: Called with each amount of stored bytes, and with 0 after each piece of work.
Pulse = Callable[[int], None]


@dataclass
class Scanner(ABC):
    """In a worker: takes the batches of one task, and adds what it reads and finds to `tally`, masked.

    A pulse may send the tally off and put a new one in its place, so keep no hold of it.
    """

    store: Store
    masker: Masker
    pulse: Pulse
    reveal: bool

    def __post_init__(self) -> None:
        self.tally = Tally()
        self.pictures = Pictures(self.store.keys.read_pictures)
        #: The table or folder that was counted last, also masked.
        self._counting: tuple[str | None, str] = None, ""

    def take(self, item: Batch | Gap | Limit) -> None:
        if isinstance(item, Gap):
            self.take_gap(item)
        elif isinstance(item, Limit):
            self.take_limit(item)
        elif isinstance(item, Name):
            self.take_name(item)
        elif isinstance(item, Table):
            self.take_table(item)
        else:
            self.take_stream(item)
        self.pulse(0)

    @abstractmethod
    def take_gap(self, gap: Gap) -> None: ...

    @abstractmethod
    def take_limit(self, limit: Limit) -> None: ...

    @abstractmethod
    def take_name(self, name: Name) -> None: ...

    @abstractmethod
    def take_table(self, table: Table) -> None: ...

    @abstractmethod
    def take_stream(self, stream: Stream) -> None: ...

    def catch_up(self) -> None:  # noqa: B027
        """Takes the small batches that it has held back. Until then, `tally` may lack their findings."""

    def take_empty(self, unit: Unit) -> None:
        """A table without rows counts as read."""
        self.count(unit.location, Amount())

    def may_skip(self, made: date | None, cached: Cached | None) -> bool:
        """Whether a file or object of that day need not be read."""
        return bool(cached and not cached.missing)

    def skip(self, stream: Stream, cached: Cached | None) -> None:
        if cached:
            self.tally.add(cached.as_of(stream.depth, stream.location.lifetime))

    def count(self, location: Location, amount: Amount) -> None:
        self._amount_at(location).add(amount)

    def _amount_at(self, location: Location) -> Amount:
        place = folder_of(location.place) if location.is_path else location.place
        if place != self._counting[0]:
            self._counting = place, self.masker.location(Location(place))
        return self.tally.read[self._counting[1]]

    def frame(self, depth: Depth, stored: int = 0, cell: Cell | None = None, path: str = "") -> Frame:
        budget = limits.Budget(partial(self.pulse, 0), stored)
        return Frame(budget, 0, depth, cell, path, pictures=self.pictures)

    def parts_of(self, stream: Stream, cell: Cell | None = None, head_only: bool = False) -> Iterator[Part]:
        """Counts, decrypts and unwraps it."""
        location, piece = stream.location, stream.piece
        path = location.place if location.is_path else ""
        frame = self.frame(stream.depth, 0, cell, path)
        if stream.beside and pg_dump.DATA_FILE.fullmatch(path) and not head_only:
            frame = frame._replace(rows_reader=pg_dump.Directory(stream.beside("toc.dat")).reader_of(path))
        if stream.git_files is not None:
            files = ((file.location, self._content(file)) for file in stream.git_files)
            return parts_of_repository(location, files, frame)
        if stream.companions is not None:
            files = ((file.location, self._content(file)) for file in stream.companions)
            return iter(()) if head_only else parts_of_companions(files, frame)
        chunks = self._content(stream)
        if piece:
            return parts_of_piece(location, chunks, piece, frame)
        return parts_of_stream(location, chunks, frame, head_only)

    def _content(self, stream: Stream) -> Iterable[bytes]:
        location, keys = stream.location, self.store.keys
        self._amount_at(location).files += not (stream.piece and stream.piece.lead)
        if location.is_path and keys.decrypt and any(matches(p, location.place) for p in keys.decrypt_paths):
            return decrypted(self._counted(stream), keys.decrypt, self.store.options.timeout)
        return self._counted(stream)

    def _counted(self, stream: Stream) -> Iterator[bytes]:
        """The context around a piece belongs to its neighbours."""
        at, low = 0, stream.piece.lead if stream.piece else 0
        high = low + stream.piece.size if stream.piece and stream.piece.size else math.inf
        for chunk in stream.chunks:
            own = int(max(min(at + len(chunk), high) - max(at, low), 0)) if stream.piece else len(chunk)
            self._amount_at(stream.location).size += own
            at += len(chunk)
            self.pulse(len(chunk))
            yield chunk


def each_part(location: Location, parts: Iterator[Part], take: Callable[[Part], None]) -> Gap | None:
    """Hands over all that one batch unfolds to. Returns the gap that ended it early, if one did."""
    try:
        with ended(parts):
            for part in parts:
                take(part)
    except Unreadable as error:
        if error.retry:
            raise
        return error.at(location)
    return None


class Brief(ABC):
    """What the workers of one reading are to look for. It is pickled for them, and holds no credential."""

    #: Only the start of each unit and stream is read, to see whether it can be.
    probing: bool = False
    #: Only whole, ordinary records are wanted: no file in pieces, and no log or dead space of an engine.
    rows_only: ClassVar[bool] = False
    #: The classes that its results are made of. The cache unpickles no others.
    result_parts: ClassVar[Sequence[type]] = ()

    @abstractmethod
    def masker(self, secrets: Iterable[str]) -> Masker:
        """It hides all that is looked for."""

    @abstractmethod
    def scanner(self, store: Store, masker: Masker, pulse: Pulse, reveal: bool) -> Scanner: ...

    @property
    def lists_only(self) -> bool:
        return False

    def scope_for(self, store: Store) -> Scope:
        return Scope(store.options.include, store.options.exclude)

    def narrowed(self, planned: Iterable[Planned], store: Store) -> Iterable[Planned]:
        return planned

    def sought(self) -> Sequence[str]:
        """For the cache: by request, all that is looked for. Without any, nothing is cached."""
        return ()

    def obstacle_to_cluster(self) -> str | None:
        return None
