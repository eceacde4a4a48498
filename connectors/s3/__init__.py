"""An S3 bucket or prefix: every version, with its key, tags and metadata."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

from pydantic import field_validator

from afterdelete.connectors.batches import (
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
from afterdelete.connectors.changes import Change, Script
from afterdelete.connectors.interface import Connector, Options, Planned, Reach, Scanned, Unit
from afterdelete.connectors.programs import without_login
from afterdelete.connectors.s3.downloads import difference, downloaded
from afterdelete.connectors.s3.errors import error_code, explained, wrong_answer
from afterdelete.connectors.s3.lifecycle import Lifecycle, Version, versions_in
from afterdelete.connectors.s3.prefetcher import Prefetcher, drained
from afterdelete.connectors.s3.script import script
from afterdelete.connectors.s3.settings import BucketSettings

_FREE_TEXT_HEADERS = ("ContentDisposition", "ContentType", "CacheControl", "WebsiteRedirectLocation")
#: Up to this size, an object is fetched ahead of its turn.
_SMALL_BYTES = 256 << 10
_NO_ID = "An old version is listed without an id, as by Google's XML API, so it cannot be asked for."
_NO_ID_FIX = "Copy the old versions to a folder with the provider's own tool and audit that, or delete them."


class S3Options(Options):
    url: str
    endpoint_url: str | None = None
    region: str | None = None
    profile: str | None = None
    requester_pays: bool = False
    versions: bool = True
    tags: bool = True
    md5_etags: bool = True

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
        Depth.LIVE: "Delete this version by its id, in every replica too. If others are in it, upload a copy "
        "without the person first. In a versioned bucket, a delete without the id only hides it.",
        Depth.HISTORY: "Delete this old version or delete marker by its id. Repeat that in every replica: "
        "version deletes are not replicated.",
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
        with explained(permission):
            page: dict[str, Any] = {}
            for page in self._client.get_paginator(operation).paginate(**self._bucket, **arguments):
                # boto3 takes an empty body, or any XML, for a last page without entries.
                if "IsTruncated" not in page:
                    raise wrong_answer("The server's answer was no listing.")
                if page.get("KeyCount", 0) > len(page.get("Contents", [])):
                    raise wrong_answer("A listing has fewer keys than it says.")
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
            stored = [version for version in versions if not version.is_marker]
            for old in (version for version in stored if not (version.id or version.is_current)):
                location = _location(old, Lifetime(_day(old.made)))
                yield Name(location, depth=Depth.HISTORY)
                yield Gap(location, Reason.UNSUPPORTED, _NO_ID, _NO_ID_FIX)
            for batch, size in in_batches(((v, v.size) for v in stored if v.id or v.is_current), most=32):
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

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script:
        listing = ("list_objects_v2", "s3:ListBucket")
        if Depth.HISTORY in scan.depths:
            listing = ("list_object_versions", "s3:ListBucketVersions")

        def versions_of(key: str) -> Iterator[Version]:
            return (own for page in versions_in(self._pages(*listing, Prefix=key)) for own in page)

        client = {
            "endpoint_url": without_login(self.options.endpoint_url),
            "region_name": self.options.region,
        }
        settings = {name: value for name, value in client.items() if value}
        return script(self._bucket, settings, changes, versions_of, scan.started_at)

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
            with _as_gaps(location.inside("tags")) as tag_gaps, explained(f"s3:Get{of}Tagging"):
                tags = {t["Key"]: t["Value"] for t in self._client.get_object_tagging(**where)["TagSet"]}
        with _as_gaps(location) as gaps, explained(f"s3:Get{of}"):
            try:
                response = (self._client.head_object if is_spared else self._client.get_object)(**where)
            except Exception as error:
                if error_code(error) == "InvalidObjectState":
                    response = self._client.head_object(**where)
                raise
        gaps[:0] = (gap for gap in tag_gaps if gap.reason is not Reason.ARCHIVED)  # The body's gap says so.
        if response and difference(item, response):
            item = self._overwritten(item, response) or item
        if response and "Body" not in response and (detail := difference(item, response)):
            gaps.append(wrong_answer(detail).at(location))
        if self.options.tags and not tag_gaps and response.get("TagCount", 0) > len(tags):
            gaps.append(wrong_answer("It has more tags than the server listed.").at(location.inside("tags")))
        chunks = self._fetched(where, item) if is_spared and response else None
        if "Body" in response:
            chunks = self._chunks(response, where, item)
            if is_early and response.get("ContentLength", _SMALL_BYTES + 1) <= _SMALL_BYTES:
                chunks = drained(chunks)  # Frees the connection.
        return _Answer(item, tags, response, gaps, chunks)

    def _overwritten(self, item: Version, response: dict[str, Any]) -> Version | None:
        """What has taken the place of an object without versions, if a new listing bears the response out."""
        if _identity(item) or not item.is_current:
            return None
        with suppress(Unreadable), explained("s3:ListBucket"):
            page = self._client.list_objects_v2(**self._bucket, Prefix=item.key, MaxKeys=1)
            for now in next(versions_in(iter([page]))):
                if now.key == item.key and not difference(now, response):
                    return replace(item, size=now.size, etag=now.etag)
        return None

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

    def _fetched(self, where: dict[str, str], item: Version | None = None) -> Generator[bytes, None, None]:
        with explained("s3:GetObject"):
            response = self._client.get_object(**where)
        if item and difference(item, response):
            item = self._overwritten(item, response) or item
        yield from self._chunks(response, where, item)

    def _lifetime(self, item: Version, tags: dict[str, str], response: dict[str, Any]) -> Lifetime:
        # An object without versions may have been overwritten since it was listed.
        item = replace(item, made=response.get("LastModified") or item.made)
        removal, rule = self._settings[0].removal(item, tags) or (None, "")
        # By its header, since older releases of boto3 do not know it.
        headers = response.get("ResponseMetadata", {}).get("HTTPHeaders", {})
        is_suspended = headers.get("x-amz-object-lock-event-hold") == "ON" or bool(
            removal and response.get("ReplicationStatus") in ("PENDING", "FAILED")
        )
        return Lifetime(
            _day(item.made),
            None if is_suspended else removal,
            "" if is_suspended else rule,
            _day(response.get("ObjectLockRetainUntilDate")),
            response.get("ObjectLockLegalHoldStatus") == "ON",
            is_suspended,
        )

    def _chunks(
        self, response: dict[str, Any], where: dict[str, str], item: Version | None
    ) -> Generator[bytes, None, None]:
        again = partial(self._client.get_object, **where)
        return downloaded(response, item, again, self.options.retries, self.options.md5_etags)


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
