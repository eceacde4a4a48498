"""A Google Cloud Storage bucket or prefix: every generation, with its name and metadata."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any, ClassVar
from xml.etree import ElementTree

from afterdelete.connectors.batches import Advice, Depth, Gap, Location, Name, Reason, Unreadable
from afterdelete.connectors.gcs.lifecycle import Lifecycle, Resource, moment
from afterdelete.connectors.interface import Planned, Reach, Traits
from afterdelete.connectors.object_store import HINTS, BucketOptions
from afterdelete.connectors.object_store.errors import by_status, gone, no_answer, unlisted, wrong_answer
from afterdelete.connectors.object_store.listed import CUSTOMER_KEY, SOFT_DELETED, ListedStore, ListedVersion
from afterdelete.connectors.programs import call, without_login

_FREE_TEXT = ("contentDisposition", "contentType", "cacheControl")
_CREDENTIALS_FIX = (
    "Give the audit Google's application default credentials, as by GOOGLE_APPLICATION_CREDENTIALS."
)
_BEYOND_REACH = (
    "Not read: access lists, managed folders, resumable uploads that were never finished, and soft-deleted "
    "buckets. Copies by the Storage Transfer Service are not known."
)
_NO_SETTINGS = (
    "Lifecycle rules, and the folders of a hierarchical namespace, may be missing from this report. "
    "This call was refused: storage.buckets.get."
)
_SOFT_DELETE_IS_OFF = (
    "Soft delete is off, so no soft-deleted object can be listed. Those from when it was on are kept for up "
    "to 90 days."
)
_UPLOAD_FIX = "Abort the upload, or add a lifecycle rule with AbortIncompleteMultipartUpload."
_FOLDER = Advice(remedy="Delete the folder once it is empty: gcloud storage folders delete.")


class GcsOptions(BucketOptions):
    url_form = "gs://bucket"

    user_project: str | None = None
    anonymous: bool = False


class _SoftDeleteIsOff(Unreadable):
    pass


class Gcs(ListedStore[GcsOptions]):
    options_type = GcsOptions
    to_list, to_fetch = "storage.objects.list", "storage.objects.get"
    remedies: ClassVar = {
        Depth.LIVE: "Delete this generation by its number. If others are in it, upload a copy without the "
        "person first. In a versioned bucket, a delete without the number only hides it.",
        Depth.HISTORY: "Delete this old generation by its number.",
    }
    traits = Traits(
        title="Google Cloud Storage",
        below="Old generations, and the names and metadata of soft-deleted objects",
        page="buckets.md",
        schemes=("gs",),
        extra="gcs",
        hints=("Credentials are Google's application default credentials.", *HINTS),
    )
    cautions = (
        "It needs storage.objects.list and storage.objects.delete. With soft delete, which is on by default, "
        "the bucket keeps what is deleted until that period ends.",
    )

    @cached_property
    def _bucket(self) -> Any:
        from afterdelete.connectors.gcs.script_functions import Bucket

        options = self.options
        where = options.bucket, options.endpoint_url, options.user_project, options.anonymous
        return self.asked(self.to_list, lambda: Bucket(*where).bucket)

    def prepare(self) -> None:
        self._bucket  # noqa: B018

    def opening(self) -> str:
        options = self.options
        endpoint = without_login(options.endpoint_url)
        return call("Bucket", options.bucket, endpoint, options.user_project, options.anonymous)

    @cached_property
    def _lifecycle(self) -> Lifecycle:
        self.prepare()
        try:
            path = f"storage/v1/b/{self.options.bucket}"
            return Lifecycle(self.asked("storage.buckets.get", lambda: self._get(path).json()))
        except Unreadable as error:
            if error.reason is Reason.UNREACHABLE:
                raise
            return Lifecycle({})

    def _get(self, path: str, **query: str | None) -> Any:
        """For what the client has no call. Its session signs the request."""
        from google.api_core.exceptions import from_http_response

        client, query = self._bucket.client, {**query, "userProject": self.options.user_project}
        url = f"{client.api_endpoint.rstrip('/')}/{path}"
        response = client._http.get(url, params=query, timeout=self.options.timeout)
        if not response.ok:
            raise from_http_response(response)
        return response

    def plan(self) -> Iterator[Planned]:
        prefix = self.options.prefix
        yield from self.admitted_units(self.versions(prefix))
        limits = [_BEYOND_REACH, *([] if self._lifecycle.bucket else [_NO_SETTINGS])]
        yield Reach([Depth.LIVE, Depth.HISTORY], limits, f"gs://{self.options.bucket}/{prefix}")
        try:
            deleted = self.paged(self.to_list, partial(self._objects, prefix=prefix, soft_deleted=True))
            yield from self.admitted_units(self._version(item, 0) for item in deleted)
        except _SoftDeleteIsOff:
            yield Reach(limits=[_SOFT_DELETE_IS_OFF])
        except Unreadable as error:
            yield unlisted("Soft-deleted objects", error)
        yield from self._folders()
        yield from self._unfinished_uploads()

    def versions(self, prefix: str) -> Iterator[ListedVersion]:
        items = self.paged(self.to_list, partial(self._objects, prefix=prefix, versions=True))
        for _, own in groupby(items, lambda item: item["name"]):
            for newer, item in enumerate(sorted(own, key=lambda item: -int(item["generation"]))):
                yield self._version(item, newer)

    def _objects(self, token: str | None, **which: Any) -> tuple[Sequence[Resource], str | None]:
        listing = self._bucket.list_blobs(page_token=token, timeout=self.options.timeout, retry=None, **which)
        return _entries(next(listing.pages).raw_page, "storage#objects")

    def _version(self, item: Resource, newer: int) -> ListedVersion:
        attributes = {f"metadata.{key}": value or "" for key, value in (item.get("metadata") or {}).items()}
        contexts = item.get("contexts", {}).get("custom", {})
        attributes |= {f"context.{key}": own.get("value", "") for key, own in contexts.items()}
        attributes |= {name: item[name] for name in _FREE_TEXT if item.get(name)}
        size, is_deleted = int(item["size"]), "softDeleteTime" in item
        obstacle = SOFT_DELETED if is_deleted else CUSTOMER_KEY if "customerEncryption" in item else None
        return ListedVersion(
            item["name"],
            item["generation"],
            size,
            moment(item, "timeCreated"),
            is_current=not is_deleted and "timeDeleted" not in item,
            # The object's own ETag changes with its metadata. No checksum is listed under a KMS key.
            etag=item.get("crc32c") or item["generation"],
            attributes=attributes,
            lifetime=self._lifecycle.lifetime(item, newer),
            encoding=item.get("contentEncoding") or "",
            checksum=b64decode(item.get("crc32c") or ""),
            is_deleted=is_deleted,
            obstacle=obstacle if size else None,
        )

    def _folders(self) -> Iterator[Planned]:
        """In a hierarchical namespace, a folder outlasts its objects, and may be named after a person."""
        settings, path = self._lifecycle.bucket, f"storage/v1/b/{self.options.bucket}/folders"
        if settings and not settings.get("hierarchicalNamespace", {}).get("enabled"):
            return
        prefix = self.options.prefix

        def page_at(token: str | None) -> tuple[Sequence[Resource], str | None]:
            parent = prefix[: prefix.rfind("/") + 1] or None
            return _entries(self._get(path, prefix=parent, pageToken=token).json(), "storage#folders")

        try:
            for name in (folder["name"] for folder in self.paged("storage.folders.list", page_at)):
                if name.startswith(prefix) and self.admits(name):
                    yield Name(Location(name, is_path=True, advice=_FOLDER))
        except Unreadable as error:
            if settings:  # Else it need not have any, and a limit says so.
                yield unlisted("Folders", error)

    def _unfinished_uploads(self) -> Iterator[Planned]:
        """Only the XML API makes and lists them."""

        def page_at(after: dict[str, str] | None) -> tuple[list[str], dict[str, str] | None]:
            response = self._get(self.options.bucket, uploads="", prefix=self.options.prefix, **after or {})
            page = ElementTree.fromstring(response.content)
            if not page.tag.endswith("ListMultipartUploadsResult"):
                raise wrong_answer("The server's answer was no listing.")
            following = {
                "key-marker": page.findtext("{*}NextKeyMarker", ""),
                "upload-id-marker": page.findtext("{*}NextUploadIdMarker", ""),
            }
            keys = [upload.findtext("{*}Key", "") for upload in page.iterfind("{*}Upload")]
            return keys, following if page.findtext("{*}IsTruncated") == "true" else None

        try:
            for key in filter(self.admits, self.paged("storage.multipartUploads.list", page_at)):
                location = Location(key, is_path=True)
                yield Name(location)
                yield Gap(
                    location, Reason.UNFINISHED_UPLOAD, "A multipart upload was never finished.", _UPLOAD_FIX
                )
        except Unreadable as error:
            if error.reason is Reason.UNSUPPORTED:
                yield Reach(limits=["Unfinished uploads were not listed: the server does not offer that."])
            else:
                yield unlisted("Unfinished uploads", error)

    def fetch(self, version: ListedVersion, start: int, size: int) -> bytes:
        blob = self._bucket.blob(version.key, generation=int(version.id or 0))
        part = {"start": start, "end": start + size - 1} if size < version.size else {}
        # Raw, or the server would unpack what is stored as gzip, and ignore the range.
        options = {"raw_download": True, "single_shot_download": True, "checksum": None, "retry": None}
        return bytes(blob.download_as_bytes(timeout=self.options.timeout, **part, **options))

    def new_checksum(self) -> Any:
        import google_crc32c

        return google_crc32c.Checksum()

    def explain(self, error: Exception, permission: str) -> Unreadable:
        from google.api_core.exceptions import GoogleAPICallError
        from google.auth.exceptions import GoogleAuthError, TransportError
        from urllib3.exceptions import HTTPError

        if isinstance(error, GoogleAPICallError):
            return self._refusal(error, permission)
        if isinstance(error, ValueError | ElementTree.ParseError) and not isinstance(error, GoogleAuthError):
            return wrong_answer("The bucket's name is not valid, or the server's answer was not understood.")
        if isinstance(error, TransportError | HTTPError | OSError):
            return no_answer(error)
        if isinstance(error, GoogleAuthError):
            return Unreadable(
                Reason.DENIED, f"No usable credentials ({type(error).__name__}).", _CREDENTIALS_FIX
            )
        return Unreadable(Reason.ERROR, f"The Cloud Storage client raised {type(error).__name__}.")

    def _refusal(self, error: Any, permission: str) -> Unreadable:
        status, message = int(error.code or 0), str(error.message).lower()
        if status == 404:
            return (
                gone()
                if permission == self.to_fetch
                else Unreadable(Reason.MISSING, "The bucket does not exist.")
            )
        if status == 401:
            return Unreadable(Reason.DENIED, "The credentials were refused.", _CREDENTIALS_FIX)
        if status == 400 and "soft delete policy is required" in message:
            return _SoftDeleteIsOff(Reason.UNSUPPORTED, _SOFT_DELETE_IS_OFF)
        if status == 400 and "requester pays" in message:
            return Unreadable(
                Reason.DENIED, "The requester pays here.", "Set `user_project` to the project to bill."
            )
        if status in (400, 403) and "cloud kms" in message:
            return Unreadable(Reason.ENCRYPTED, "The server would not decrypt it with its Cloud KMS key.")
        if status == 408:
            return Unreadable(Reason.UNREACHABLE, "The request kept timing out (HTTP 408).")
        return by_status(status, type(error).__name__, permission)


def _entries(page: Any, kind: str) -> tuple[Sequence[Resource], str | None]:
    """The client takes any JSON for a last page without entries."""
    if page.get("kind") != kind:
        raise wrong_answer("The server's answer was no listing.")
    return page.get("items", []), page.get("nextPageToken")
