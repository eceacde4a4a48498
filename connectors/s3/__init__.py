"""An S3 bucket or prefix: every version, with its key, tags and metadata."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from functools import cached_property, partial
from typing import Any, ClassVar

from afterdelete.connectors.batches import Depth, Gap, Lifetime, Location, Name, Reason, Unreadable
from afterdelete.connectors.changes import Change, Script
from afterdelete.connectors.interface import Planned, Reach, Scanned, Traits
from afterdelete.connectors.object_store import HINTS, SMALL_BYTES, Answer, BucketOptions, ObjectStore
from afterdelete.connectors.object_store.errors import as_gaps, unlisted, wrong_answer
from afterdelete.connectors.object_store.prefetcher import drained
from afterdelete.connectors.object_store.versions import NO_ID, day_of
from afterdelete.connectors.programs import without_login
from afterdelete.connectors.s3.client import client_for
from afterdelete.connectors.s3.downloads import difference, downloaded
from afterdelete.connectors.s3.errors import error_code, explained
from afterdelete.connectors.s3.lifecycle import Lifecycle, Version, versions_in
from afterdelete.connectors.s3.script import script
from afterdelete.connectors.s3.settings import BucketSettings

_FREE_TEXT_HEADERS = ("ContentDisposition", "ContentType", "CacheControl", "WebsiteRedirectLocation")
_NAMELESS = "An old version is listed without an id, as by Google's XML API, so it cannot be asked for."
_NAMELESS_FIX = (
    "Copy the old versions to a folder with the provider's own tool and audit that, or delete them."
)


class S3Options(BucketOptions):
    url_form = "s3://bucket"

    region: str | None = None
    profile: str | None = None
    requester_pays: bool = False
    versions: bool = True
    tags: bool = True
    md5_etags: bool = True


def _location(version: Version, lifetime: Lifetime) -> Location:
    plain = version.id == NO_ID and version.depth is Depth.LIVE
    return Location(version.key, version=None if plain else version.id, is_path=True, lifetime=lifetime)


class S3(ObjectStore[S3Options, Version]):
    options_type = S3Options
    remedies: ClassVar = {
        Depth.LIVE: "Delete this version by its id, in every replica too. If others are in it, upload a copy "
        "without the person first. In a versioned bucket, a delete without the id only hides it.",
        Depth.HISTORY: "Delete this old version or delete marker by its id. Repeat that in every replica: "
        "version deletes are not replicated.",
    }
    traits = Traits(
        title="Amazon S3, and servers like it",
        below="Old versions and delete markers",
        page="buckets.md",
        schemes=("s3",),
        hints=(
            "Credentials come from the usual AWS variables, profile or role.",
            'endpoint_url = "http://127.0.0.1:9000"',
            *HINTS,
        ),
        example=("backups", {"url": "s3://my-backups/db/"}),
    )

    @property
    def _bucket(self) -> dict[str, str]:
        payer = {"RequestPayer": "requester"} if self.options.requester_pays else {}
        return {"Bucket": self.options.bucket, **payer}

    @cached_property
    def _client(self) -> Any:
        options = self.options
        client = client_for(options, options.endpoint_url, options.region, options.profile)
        for event in ("before-send", "response-received"):  # Each attempt is a sign of life.
            client.meta.events.register(f"{event}.s3", lambda **_: self.ahead.pulse())
        return client

    @cached_property
    def _settings(self) -> tuple[Lifecycle, Reach]:
        return BucketSettings(self._client, self._bucket["Bucket"], self.options.prefix).read()

    @classmethod
    def modules_for(cls, options: S3Options) -> Sequence[str]:
        return ["boto3"]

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
                fix = "If this store keeps no old versions, say so with versions = false."
                yield unlisted("Old versions", error, fix)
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

    def _units(self, operation: str, permission: str) -> Iterator[Planned]:
        for page in versions_in(self._pages(operation, permission, Prefix=self.options.prefix)):
            versions = [version for version in page if self.admits(version.key)]
            for marker in (version for version in versions if version.is_marker):
                yield Name(_location(marker, Lifetime(marker.day)), depth=Depth.HISTORY)
            stored = [version for version in versions if not version.is_marker]
            for old in (version for version in stored if not (version.id or version.is_current)):
                location = _location(old, Lifetime(old.day))
                yield Name(location, depth=Depth.HISTORY)
                yield Gap(location, Reason.UNSUPPORTED, _NAMELESS, _NAMELESS_FIX)
            yield from self.units(version for version in stored if version.id or version.is_current)

    def _unfinished_uploads(self) -> Iterator[Planned]:
        try:
            # Not by prefix: MinIO lists no upload under a folder's prefix.
            for page in self._pages("list_multipart_uploads", "s3:ListBucketMultipartUploads"):
                for upload in page.get("Uploads", []):
                    key = upload["Key"]
                    if key.startswith(self.options.prefix) and self._has_upload(upload) and self.admits(key):
                        location = Location(key, is_path=True)
                        yield Name(location)
                        yield Gap(
                            location, Reason.UNFINISHED_UPLOAD, "A multipart upload was never finished."
                        )
        except Unreadable as error:
            yield unlisted("Unfinished uploads", error)

    def _has_upload(self, upload: dict[str, Any]) -> bool:
        """MinIO lists the uploads of all its buckets. Only a clear denial that it exists drops one."""
        try:
            self._client.list_parts(
                **self._bucket, Key=upload["Key"], UploadId=upload["UploadId"], MaxParts=1
            )
        except Exception as error:
            return error_code(error) != "NoSuchUpload"
        return True

    def prepare(self) -> None:
        self._settings  # noqa: B018

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script:
        listing = ("list_objects_v2", "s3:ListBucket")
        if Depth.HISTORY in scan.depths:
            listing = ("list_object_versions", "s3:ListBucketVersions")

        def versions_under(key: str) -> Iterator[Version]:
            return (own for page in versions_in(self._pages(*listing, Prefix=key)) for own in page)

        client = {
            "endpoint_url": without_login(self.options.endpoint_url),
            "region_name": self.options.region,
        }
        settings = {name: value for name, value in client.items() if value}
        return script(self._bucket, settings, changes, versions_under, scan.started_at)

    def _where(self, item: Version) -> dict[str, str]:
        return {**self._bucket, "Key": item.key, **({"VersionId": item.id} if item.id else {})}

    def ask(self, item: Version, is_spared: bool, is_early: bool) -> Answer:
        where, location = self._where(item), _location(item, Lifetime())
        of = "ObjectVersion" if item.id else "Object"
        response: dict[str, Any] = {}
        tags: dict[str, str] = {}
        tag_gaps: list[Gap] = []
        # Asked for every object, since a response leaves out the tag count without the permission.
        if self.options.tags:
            with as_gaps(location.inside("tags")) as tag_gaps, explained(f"s3:Get{of}Tagging"):
                tags = {t["Key"]: t["Value"] for t in self._client.get_object_tagging(**where)["TagSet"]}
        with as_gaps(location) as gaps, explained(f"s3:Get{of}"):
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
            if is_early and response.get("ContentLength", SMALL_BYTES + 1) <= SMALL_BYTES:
                chunks = drained(chunks)  # Frees the connection.
        if response.get("MissingMeta"):
            gaps.append(
                Gap(location.inside("metadata"), Reason.UNSUPPORTED, "S3 cannot return some metadata.")
            )
        return Answer(self._name(item, tags, response), gaps, chunks, response.get("ContentEncoding", ""))

    def _overwritten(self, item: Version, response: dict[str, Any]) -> Version | None:
        """What has taken the place of an object without versions, if a new listing bears the response out."""
        if item.identity or not item.is_current:
            return None
        with suppress(Unreadable), explained("s3:ListBucket"):
            page = self._client.list_objects_v2(**self._bucket, Prefix=item.key, MaxKeys=1)
            for now in next(versions_in(iter([page]))):
                if now.key == item.key and not difference(now, response):
                    return replace(item, size=now.size, etag=now.etag)
        return None

    def _name(self, item: Version, tags: dict[str, str], response: dict[str, Any]) -> Name:
        attributes = {f"tag.{key}": value for key, value in tags.items()}
        attributes |= {f"metadata.{k}": _header_text(v) for k, v in response.get("Metadata", {}).items()}
        attributes |= {name: _header_text(response[name]) for name in _FREE_TEXT_HEADERS if name in response}
        location = _location(item, self._lifetime(item, tags, response))
        return Name(location, attributes, item.depth, response.get("LastModified") or item.made)

    def download(self, key: str) -> Iterator[bytes]:
        return self._fetched({**self._bucket, "Key": key})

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
            item.day,
            None if is_suspended else removal,
            "" if is_suspended else rule,
            day_of(response.get("ObjectLockRetainUntilDate")),
            response.get("ObjectLockLegalHoldStatus") == "ON",
            is_suspended,
        )

    def _chunks(
        self, response: dict[str, Any], where: dict[str, str], item: Version | None
    ) -> Generator[bytes, None, None]:
        again = partial(self._client.get_object, **where)
        return downloaded(response, item, again, self.options.retries, self.options.md5_etags)


def _header_text(value: str) -> str:
    """S3 returns text outside ASCII as RFC 2047 words; other servers pass on its UTF-8 bytes."""
    try:
        if "=?" in value:
            return f"{make_header(decode_header(value))} {value}"
        return value.encode("latin-1").decode()
    except (UnicodeError, LookupError, HeaderParseError):
        return value
