"""What stores of objects share: their options, how versions become units, and how a unit is read."""

import re
from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import ClassVar, Generic, NamedTuple, TypeVar

from pydantic import field_validator

from afterdelete.connectors.batches import Batch, Gap, Location, Name, Reason, Stream, in_batches
from afterdelete.connectors.interface import Connector, Options, Unit
from afterdelete.connectors.object_store.prefetcher import Prefetcher
from afterdelete.connectors.object_store.versions import ObjectVersion

#: Up to this size, an object is fetched ahead of its turn.
SMALL_BYTES = 256 << 10
#: For `init`, after the store's own.
HINTS = (
    'id_paths = ["avatars/{id}.*"]',
    "How long backups are kept, if no lifecycle rule says so:",
    'retention = "35d"',
)


class BucketOptions(Options):
    #: How a URL without a prefix is written.
    url_form: ClassVar[str]

    url: str
    endpoint_url: str | None = None

    @field_validator("url")
    @classmethod
    def _names_a_bucket(cls, url: str) -> str:
        scheme, _, parts = cls.url_form.partition("://")
        if not re.match(f"{scheme}://" + re.sub(r"\w+", "[^/]+", parts), url):
            raise ValueError(f"write it as {cls.url_form} or {cls.url_form}/prefix/")
        return url

    @field_validator("endpoint_url")
    @classmethod
    def _has_a_scheme(cls, url: str | None) -> str | None:
        if url and not url.startswith(("http://", "https://")):
            raise ValueError("start it with https:// or http://")
        return url or None

    @property
    def bucket(self) -> str:
        return self.url.split("/")[self.url_form.count("/")]

    @property
    def prefix(self) -> str:
        return "/".join(self.url.split("/")[self.url_form.count("/") + 1 :])


def shared_prefix(one: str, other: str) -> str | None:
    """Of the keys that lie under both, if any can."""
    wider, narrower = sorted([one, other], key=len)
    return narrower if narrower.startswith(wider) else None


class Answer(NamedTuple):
    """What a store gives of one version."""

    name: Name
    gaps: Sequence[Gap]
    #: None if one of the gaps says why.
    chunks: Generator[bytes, None, None] | None
    #: Its Content-Encoding.
    encoding: str


BucketOptionsT = TypeVar("BucketOptionsT", bound=BucketOptions)
VersionT = TypeVar("VersionT", bound=ObjectVersion)


class ObjectStore(Connector[BucketOptionsT], Generic[BucketOptionsT, VersionT]):
    interface_version = 1
    layer = "backup"

    @classmethod
    def prefix_of(cls, options: BucketOptionsT) -> str:
        return options.prefix

    @abstractmethod
    def prepare(self) -> None:
        """Makes the client, which threads may share but not make."""

    @abstractmethod
    def ask(self, version: VersionT, is_spared: bool, is_early: bool) -> Answer:
        """If spared, its bytes must wait until they are asked for. If early, this runs in another thread."""

    @abstractmethod
    def download(self, key: str) -> Iterator[bytes]:
        """The bytes of its current version."""

    @cached_property
    def ahead(self) -> Prefetcher:
        return Prefetcher(lambda: self.context.pulse(0))

    @property
    def is_uncapped(self) -> bool:
        return not (self.options.max_connections or self.options.max_mb_per_second)

    def admits(self, key: str) -> bool:
        return self.context.scope.admits(key, key.removeprefix(self.options.prefix).lstrip("/"))

    def units(self, versions: Iterable[VersionT]) -> Iterator[Unit]:
        for batch, size in in_batches(((version, version.size) for version in versions), most=32):
            identities = [version.identity for version in batch if version.identity]
            yield Unit(
                Location(batch[0].key, is_path=True), batch, size, is_portable=True, identities=identities
            )

    def read(self, unit: Unit) -> Iterator[Batch | Gap]:
        self.prepare()
        calls, is_free = [], self.is_uncapped and len(unit.detail) > 1
        for version in unit.detail:
            is_spared = self.context.spares(version.identity, version.day, version.depth)
            is_early = is_free and (is_spared or version.size <= SMALL_BYTES)
            calls.append((partial(self.ask, version, is_spared, is_early), is_early))
        with closing(self.ahead.results(calls, len(calls))) as answers:
            for version, answer in zip(unit.detail, answers, strict=True):
                yield from self._batches(version, answer)

    def _batches(self, version: VersionT, answer: Answer) -> Iterator[Batch | Gap]:
        location = answer.name.location
        yield from answer.gaps
        if re.search(r"\b(br|deflate)\b", answer.encoding):  # Neither need have a mark.
            yield Gap(location, Reason.UNSUPPORTED, "Its Content-Encoding was not undone.")
        yield answer.name
        if answer.chunks:
            folder = version.key[: version.key.rfind("/") + 1]
            # An old version may belong to other neighbours than those of today.
            beside = (lambda name: self.download(folder + name)) if version.is_current else None
            with closing(answer.chunks) as chunks:
                yield Stream(location, chunks, version.depth, beside=beside, identity=version.identity)
