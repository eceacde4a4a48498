"""A store whose listing says all but the bytes. Those are fetched in ranges, and compared with it."""

import time
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, TypeVar

from afterdelete.connectors.batches import (
    CHUNK_BYTES,
    Advice,
    Gap,
    Lifetime,
    Location,
    Name,
    Reason,
    Unreadable,
)
from afterdelete.connectors.changes import Change, Script
from afterdelete.connectors.interface import Scanned, Unit
from afterdelete.connectors.object_store import Answer, BucketOptionsT, ObjectStore
from afterdelete.connectors.object_store.errors import as_gaps, gone, wrong_answer
from afterdelete.connectors.object_store.removals import removals
from afterdelete.connectors.object_store.versions import ObjectVersion
from afterdelete.connectors.programs import call, program

T = TypeVar("T")

RANGE_BYTES = 4 << 20
_RANGES_AHEAD = 2
_LONGEST_PAUSE_SECONDS = 4

#: The reason, detail and fix of a gap.
Obstacle = tuple[Reason, str, str]
SOFT_DELETED: Obstacle = (Reason.SOFT_DELETED, "It was deleted, and can be restored but not read.", "")
CUSTOMER_KEY: Obstacle = (Reason.ENCRYPTED, "It is encrypted with a key that the customer supplies.", "")
_UNTIL_ITS_END = Advice(remedy="It is soft-deleted. The store keeps it until its soft-delete period ends.")


@dataclass(frozen=True)
class ListedVersion(ObjectVersion):
    attributes: Mapping[str, str] = field(default_factory=dict)
    lifetime: Lifetime = field(default_factory=Lifetime)
    #: Its Content-Encoding, and the checksum of its bytes as they are stored.
    encoding: str = ""
    checksum: bytes = b""
    is_deleted: bool = False
    #: Why its bytes cannot be had, and why some of its attributes cannot.
    obstacle: Obstacle | None = None
    hidden: Obstacle | None = None
    #: The arguments by which the client asks for these very bytes.
    pins: Mapping[str, Any] = field(default_factory=dict)

    @property
    def location(self) -> Location:
        advice = _UNTIL_ITS_END if self.is_deleted else Advice()
        return Location(self.key, version=self.id, is_path=True, lifetime=self.lifetime, advice=advice)

    @property
    def identity(self) -> str:
        """The ETag stands for the bytes, so one without an id can be cached too."""
        return f"{self.id} {self.etag} {self.size} {self.key}" if self.etag else ""


class ListedStore(ObjectStore[BucketOptionsT, ListedVersion]):
    #: What a role needs to list and to fetch, and what a remedy script's reader has to know.
    to_list: ClassVar[str]
    to_fetch: ClassVar[str]
    cautions: ClassVar[Sequence[str]]

    @abstractmethod
    def versions(self, prefix: str) -> Iterator[ListedVersion]: ...

    @abstractmethod
    def fetch(self, version: ListedVersion, start: int, size: int) -> bytes:
        """As they are stored, with no Content-Encoding undone."""

    @abstractmethod
    def new_checksum(self) -> Any:
        """With `update` and `digest`."""

    @abstractmethod
    def explain(self, error: Exception, permission: str) -> Unreadable: ...

    @abstractmethod
    def opening(self) -> str:
        """The call that makes the `Bucket` of the package's `script_functions.py`."""

    def asked(self, permission: str, request: Callable[[], T]) -> T:
        """The clients' own retries are off: they wait for minutes, and give no sign of life."""
        failures = 0
        while True:
            self.ahead.pulse()
            try:
                return request()
            except (Unreadable, ImportError):
                raise
            except Exception as error:
                problem = self.explain(error, permission)
                if problem.reason is not Reason.UNREACHABLE or failures == self.options.retries:
                    raise problem from error
            self.ahead.pulse()
            time.sleep(min(0.5 * 2**failures, _LONGEST_PAUSE_SECONDS))
            failures += 1

    def paged(self, permission: str, page_at: Callable[[Any], tuple[Sequence[T], Any]]) -> Iterator[T]:
        """`page_at` takes a token, at first None, and gives that page's entries and the next token."""
        token = None
        while True:
            entries, following = self.asked(permission, partial(page_at, token))
            yield from entries
            if not following:
                return
            if following == token:
                raise wrong_answer("The server gave the same page of a listing again.")
            token = following

    def admitted_units(self, versions: Iterator[ListedVersion]) -> Iterator[Unit]:
        return self.units(version for version in versions if self.admits(version.key))

    def ask(self, version: ListedVersion, is_spared: bool, is_early: bool) -> Answer:
        location, chunks = version.location, None
        with as_gaps(location) as gaps:
            # An obstacle is raised only on reading, since the cache may know what lies behind it.
            chunks = self._chunks(version) if is_spared or version.obstacle else _begun(self._chunks(version))
        if version.hidden:
            gaps.append(Gap(location.inside("metadata"), *version.hidden))
        name = Name(location, version.attributes, version.depth, version.made)
        return Answer(name, gaps, chunks, version.encoding)

    def download(self, key: str) -> Iterator[bytes]:
        current = next((own for own in self.versions(key) if own.key == key and own.is_current), None)
        if current is None:
            raise gone()
        yield from self._chunks(current)

    def _chunks(self, version: ListedVersion) -> Generator[bytes, None, None]:
        """It raises for wrong bytes only after the last, since they may still hold a person."""
        if version.obstacle:
            raise Unreadable(*version.obstacle)
        step = CHUNK_BYTES if self.context.probing else RANGE_BYTES
        is_free = self.is_uncapped and not self.context.probing

        def fetched(start: int) -> bytes:
            return self.asked(
                self.to_fetch, partial(self.fetch, version, start, min(step, version.size - start))
            )

        calls = ((partial(fetched, start), is_free and start > 0) for start in range(0, version.size, step))
        checksum, size = self.new_checksum(), 0
        with closing(self.ahead.results(calls, _RANGES_AHEAD)) as chunks:
            for chunk in chunks:
                size += len(chunk)
                checksum.update(chunk if version.checksum else b"")
                yield chunk
        if size != version.size:
            raise wrong_answer("The server sent another number of bytes than it had listed.")
        if version.checksum and checksum.digest() != version.checksum:
            raise wrong_answer("The bytes that came do not match the object's checksum.")

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script:
        # What comes with advice of its own is no version that could be deleted.
        others = [(change, change.location.advice.remedy) for change in changes]
        possible = [change for change, advice in others if not advice]
        going, left_out = removals(possible, self.versions, scan.started_at)
        calls = [
            call("bucket.remove", versions[0].key, {own.id: own.etag for own in versions}, note=note)
            for versions, note in going
        ]
        opening = [f"bucket = {self.opening()}"] if calls else []
        left_out += [(change, advice) for change, advice in others if advice]
        return program(type(self).__module__, [*opening, *calls], self.cautions, left_out)


def _begun(chunks: Generator[bytes, None, None]) -> Generator[bytes, None, None]:
    """Fetches the first now."""
    first = next(chunks, b"")

    def resumed() -> Generator[bytes, None, None]:
        with closing(chunks):
            yield first
            yield from chunks

    return resumed()
