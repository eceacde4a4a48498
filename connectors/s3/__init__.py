"""An S3 bucket or prefix: every version, with its key, tags and metadata."""

import re
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

from pydantic import field_validator

from afterdelete.connectors.batches import (
    CHUNK_BYTES,
    Batch,
    Depth,
    Gap,
    Lifetime,
    Location,
    Name,
    Reason,
    Stream,
    Unreadable,
    in_batches,
)
from afterdelete.connectors.interface import Connector, Options, Planned, Reach, Unit
from afterdelete.connectors.s3.errors import error_code, explain
from afterdelete.connectors.s3.lifecycle import Lifecycle, Version, versions_in
from afterdelete.connectors.s3.prefetcher import Prefetcher, drained
from afterdelete.connectors.s3.settings import BucketSettings

_FREE_TEXT_HEADERS = ("ContentDisposition", "ContentType", "CacheControl", "WebsiteRedirectLocation")
#: Up to this size, an object is fetched ahead of its turn.
_SMALL_BYTES = 256 << 10


class S3Options(Options):
    url: str
    endpoint_url: str | None = None
    region: str | None = None
    profile: str | None = None
    requester_pays: bool = False
    versions: bool = True
    tags: bool = True

    @field_validator("url")
    @classmethod
    def _names_a_bucket(cls, url: str) -> str:
        if not url.startswith("s3://") or not url[5:].partition("/")[0]:
            raise ValueError("write it as s3://bucket or s3://bucket/prefix/")
        return url

    @field_validator("endpoint_url")
    @classmethod
    def _has_a_scheme(cls, url: str | None) -> str | None:
        if url and not url.startswith(("http://", "https://")):
            raise ValueError("start it with https:// or http://")
        return url or None


class _Answer(NamedTuple):
    item: Version
    tags: dict[str, str]
    response: dict[str, Any]
    gaps: list[Gap]
    chunks: Generator[bytes, None, None] | None


def _location(version: Version, lifetime: Lifetime) -> Location:
    # An unversioned bucket calls each object's one version "null".
    plain = version.id == "null" and version.is_current and not version.is_marker
    return Location(version.key, version=None if plain else version.id, is_path=True, lifetime=lifetime)


def _identity(version: Version) -> str:
    """The version "null" is overwritten in place."""
    return "" if version.id in (None, "null") else f"{version.id} {version.size} {version.made} {version.key}"


def _depth(version: Version) -> Depth:
    return Depth.LIVE if version.is_current and not version.is_marker else Depth.HISTORY


def _day(moment: datetime | None) -> date | None:
    return moment and moment.astimezone(UTC).date()


class S3(Connector[S3Options]):
    interface_version = 1
    layer = "backup"
    options_type = S3Options
    remedies: ClassVar = {
        Depth.LIVE: "Upload a copy without the person if the rest is needed, then delete this version: "
        "aws s3api delete-object --bucket BUCKET --key KEY --version-id VERSION. In a versioned bucket, "
        "a delete without the version id only hides it.",
        Depth.HISTORY: "Delete this old version or delete marker: aws s3api delete-object --bucket BUCKET "
        "--key KEY --version-id VERSION. Repeat that in every replica: version deletes are not replicated.",
    }

    @property
    def _bucket(self) -> dict[str, str]:
        payer = {"RequestPayer": "requester"} if self.options.requester_pays else {}
        return {"Bucket": self.options.url[5:].partition("/")[0], **payer}

    @property
    def _prefix(self) -> str:
        return self.options.url[5:].partition("/")[2]

    @cached_property
    def _ahead(self) -> Prefetcher:
        return Prefetcher(lambda: self.context.pulse(0))

    @cached_property
    def _client(self) -> Any:
        import boto3
        from botocore.config import Config

        options = self.options
        config = Config(
            connect_timeout=min(options.timeout, 10),
            read_timeout=options.timeout,
            retries={"mode": "standard", "total_max_attempts": options.retries + 1},
        )
        session = boto3.Session(profile_name=options.profile, region_name=options.region)
        client = session.client("s3", endpoint_url=options.endpoint_url, config=config)
        for event in ("before-send", "response-received"):  # Each attempt is a sign of life.
            client.meta.events.register(f"{event}.s3", lambda **_: self._ahead.pulse())
        return client

    @cached_property
    def _settings(self) -> tuple[Lifecycle, Reach]:
        return BucketSettings(self._client, self._bucket["Bucket"], self._prefix).read()

    def plan(self) -> Iterator[Planned]:
        if not self.options.tags:
            yield Reach(limits=["Object tags were not read: the config sets tags = false."])
        if self.options.versions:
            try:
                yield from self._units("list_object_versions", "s3:ListBucketVersions")
                yield Reach([Depth.LIVE, Depth.HISTORY])
            except Unreadable as error:
                if error.reason not in (Reason.DENIED, Reason.UNSUPPORTED):
                    raise
                fix = error.fix or "If this store keeps no old versions, say so with versions = false."
                yield Gap(Location(), error.reason, f"Old versions could not be listed. {error.detail}", fix)
                yield from self._current_units()
        else:
            yield Reach(limits=["Old versions were not listed: the config sets versions = false."])
            yield from self._current_units()
        yield from self._unfinished_uploads()
        yield self._settings[1]

    def _current_units(self) -> Iterator[Planned]:
        yield from self._units("list_objects_v2", "s3:ListBucket")
        yield Reach([Depth.LIVE])

    def _pages(self, operation: str, permission: str, **arguments: str) -> Iterator[dict[str, Any]]:
        with _explained(permission):
            page: dict[str, Any] = {}
            for page in self._client.get_paginator(operation).paginate(**self._bucket, **arguments):
                yield page
        if page.get("IsTruncated"):
            raise Unreadable(Reason.UNLISTED, "The server cut a listing short and gave no next page.")

    def _admits(self, key: str) -> bool:
        return self.context.scope.admits(key, key.removeprefix(self._prefix).lstrip("/"))

    def _units(self, operation: str, permission: str) -> Iterator[Planned]:
        for page in versions_in(self._pages(operation, permission, Prefix=self._prefix)):
            versions = [version for version in page if self._admits(version.key)]
            for marker in (version for version in versions if version.is_marker):
                yield Name(_location(marker, Lifetime(_day(marker.made))), depth=Depth.HISTORY)
            for batch, size in in_batches(((v, v.size) for v in versions if not v.is_marker), most=32):
                identities = list(filter(None, map(_identity, batch)))
                yield Unit(
                    Location(batch[0].key, is_path=True), batch, size, is_portable=True, identities=identities
                )

    def _unfinished_uploads(self) -> Iterator[Planned]:
        try:
            # Not by prefix: MinIO lists no upload under a folder's prefix.
            for page in self._pages("list_multipart_uploads", "s3:ListBucketMultipartUploads"):
                for upload in page.get("Uploads", []):
                    key = upload["Key"]
                    if key.startswith(self._prefix) and self._has_upload(upload) and self._admits(key):
                        location = Location(key, is_path=True)
                        yield Name(location)
                        yield Gap(
                            location, Reason.UNFINISHED_UPLOAD, "A multipart upload was never finished."
                        )
        except Unreadable as error:
            detail = f"Unfinished uploads could not be listed. {error.detail}"
            yield Gap(Location(), error.reason, detail, error.fix)

    def _has_upload(self, upload: dict[str, Any]) -> bool:
        """MinIO lists the uploads of all its buckets. Only a clear denial that it exists drops one."""
        try:
            self._client.list_parts(
                **self._bucket, Key=upload["Key"], UploadId=upload["UploadId"], MaxParts=1
            )
        except Exception as error:
            return error_code(error) != "NoSuchUpload"
        return True

    def read(self, unit: Unit) -> Iterator[Batch | Gap]:
        options, calls = self.options, []
        is_free = not (options.max_connections or options.max_mb_per_second) and len(unit.detail) > 1
        self._settings  # noqa: B018 (It also makes the client, which threads may share but not make.)
        for item in unit.detail:
            is_spared = self.context.spares(_identity(item), _day(item.made), _depth(item))
            is_early = is_free and (is_spared or item.size <= _SMALL_BYTES)
            calls.append((partial(self._ask, item, is_spared, is_early), is_early))
        with closing(self._ahead.results(calls)) as answers:
            for answer in answers:
                yield from self._read_object(answer)

    def _where(self, item: Version) -> dict[str, str]:
        return {**self._bucket, "Key": item.key, **({"VersionId": item.id} if item.id else {})}

    def _ask(self, item: Version, is_spared: bool, is_early: bool) -> _Answer:
        where, location = self._where(item), _location(item, Lifetime())
        of = "ObjectVersion" if item.id else "Object"
        response: dict[str, Any] = {}
        tags: dict[str, str] = {}
        tag_gaps: list[Gap] = []
        # Asked for every object, since a response leaves out the tag count without the permission.
        if self.options.tags:
            with _as_gaps(location.inside("tags")) as tag_gaps, _explained(f"s3:Get{of}Tagging"):
                tags = {t["Key"]: t["Value"] for t in self._client.get_object_tagging(**where)["TagSet"]}
        with _as_gaps(location) as gaps, _explained(f"s3:Get{of}"):
            try:
                response = (self._client.head_object if is_spared else self._client.get_object)(**where)
            except Exception as error:
                if error_code(error) == "InvalidObjectState":
                    response = self._client.head_object(**where)
                raise
        gaps[:0] = (gap for gap in tag_gaps if gap.reason is not Reason.ARCHIVED)  # The body's gap says so.
        chunks = self._fetched(where) if is_spared and response else None
        if "Body" in response:
            chunks = self._chunks(response, where)
            if is_early and response["ContentLength"] <= _SMALL_BYTES:  # Frees the connection.
                chunks = drained(chunks)
        return _Answer(item, tags, response, gaps, chunks)

    def _read_object(self, answer: _Answer) -> Iterator[Batch | Gap]:
        item, tags, response, gaps, chunks = answer
        location = _location(item, Lifetime())
        yield from gaps
        if re.search(r"\b(br|deflate)\b", response.get("ContentEncoding", "")):  # Neither need have a mark.
            yield Gap(location, Reason.UNSUPPORTED, "Its Content-Encoding was not undone.")
        if response.get("MissingMeta"):
            yield Gap(location.inside("metadata"), Reason.UNSUPPORTED, "S3 cannot return some metadata.")
        attributes = {f"tag.{key}": value for key, value in tags.items()}
        attributes |= {f"metadata.{k}": _header_text(v) for k, v in response.get("Metadata", {}).items()}
        attributes |= {name: _header_text(response[name]) for name in _FREE_TEXT_HEADERS if name in response}
        location = _location(item, self._lifetime(item, tags, response))
        yield Name(location, attributes, _depth(item), response.get("LastModified") or item.made)
        if chunks:
            with closing(chunks):
                # An old version may belong to other neighbours than those of today.
                beside = partial(self._beside, item.key) if item.is_current else None
                yield Stream(location, chunks, _depth(item), beside=beside, identity=_identity(item))

    def _beside(self, key: str, name: str) -> Iterator[bytes]:
        return self._fetched({**self._bucket, "Key": key[: key.rfind("/") + 1] + name})

    def _fetched(self, where: dict[str, str]) -> Generator[bytes, None, None]:
        with _explained("s3:GetObject"):
            response = self._client.get_object(**where)
        yield from self._chunks(response, where)

    def _lifetime(self, item: Version, tags: dict[str, str], response: dict[str, Any]) -> Lifetime:
        # An object without versions may have been overwritten since it was listed.
        item = replace(item, made=response.get("LastModified") or item.made)
        removal, rule = self._settings[0].removal(item, tags) or (None, "")
        return Lifetime(
            _day(item.made),
            removal,
            rule,
            _day(response.get("ObjectLockRetainUntilDate")),
            response.get("ObjectLockLegalHoldStatus") == "ON",
        )

    def _chunks(self, response: dict[str, Any], where: dict[str, str]) -> Any:
        """The body, resumed where it broke off."""
        offset, failures, size, etag = 0, 0, response["ContentLength"], response["ETag"]
        while True:
            try:
                with _explained("s3:GetObject"):
                    if failures:
                        response = self._client.get_object(**where, Range=f"bytes={offset}-", IfMatch=etag)
                    if response["ContentLength"] != size - offset:
                        raise Unreadable(Reason.ERROR, "The server ignored a request to resume a download.")
                    with closing(response["Body"]) as body:
                        while chunk := body.read(CHUNK_BYTES):
                            offset += len(chunk)
                            yield chunk
                return
            except Unreadable as error:
                failures += 1
                if error.reason is not Reason.UNREACHABLE or failures > self.options.retries:
                    raise
                time.sleep(0.2)


@contextmanager
def _explained(permission: str) -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except Exception as error:
        raise explain(error, permission) from error


@contextmanager
def _as_gaps(location: Location) -> Iterator[list[Gap]]:
    """Lets the unit go on after one object's error, unless the store itself is gone."""
    gaps: list[Gap] = []
    try:
        yield gaps
    except Unreadable as error:
        if error.reason is Reason.UNREACHABLE:
            raise
        gaps.append(error.at(location))


def _header_text(value: str) -> str:
    """S3 returns text outside ASCII as RFC 2047 words; other servers pass on its UTF-8 bytes."""
    try:
        if "=?" in value:
            return f"{make_header(decode_header(value))} {value}"
        return value.encode("latin-1").decode()
    except (UnicodeError, LookupError, HeaderParseError):
        return value
