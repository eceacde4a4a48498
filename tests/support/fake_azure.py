"""A container that answers as Microsoft documents the Blob service, with versions and soft delete."""

import base64
import hashlib
import itertools
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from xml.sax.saxutils import escape

from support.fake_http import Fake, page_of, part_of

RESOURCE_ID = "/subscriptions/0/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/invented"
_numbers = itertools.count(1)


def http_date(days=0):
    return format_datetime(datetime.now(UTC) + timedelta(days), usegmt=True)


def elements(values):
    return "".join(
        f"<{name}>{escape(str(value))}</{name}>" for name, value in values.items() if value is not None
    )


def refusal(status, code, message="No"):
    headers = {"x-ms-error-code": code, "Content-Type": "application/xml"}
    return status, headers, f"<Error>{elements({'Code': code, 'Message': message})}</Error>"


def _listing(inner, token=None):
    opening = (
        '<?xml version="1.0" encoding="utf-8"?><EnumerationResults ServiceEndpoint="x" ContainerName="box">'
    )
    body = f"{opening}{inner}<NextMarker>{token or ''}</NextMarker></EnumerationResults>"
    return 200, {"Content-Type": "application/xml"}, body


@dataclass
class Blob:
    name: str
    body: bytes
    version: str | None
    properties: dict
    metadata: dict
    tags: dict = field(default_factory=dict)
    is_current: bool = True
    is_deleted: bool = False
    has_customer_key: bool = False

    def listed(self, include):
        head = {"Name": self.name, "VersionId": self.version, "Deleted": "true" if self.is_deleted else None}
        head["IsCurrentVersion"] = "true" if self.version and self.is_current else None
        properties = {"Content-Length": len(self.body), "TagCount": len(self.tags) or None} | self.properties
        tags = "".join(
            f"<Tag>{elements({'Key': key, 'Value': value})}</Tag>" for key, value in self.tags.items()
        )
        body = f"{elements(head)}<Properties>{elements(properties)}</Properties>"
        body += (
            '<Metadata Encrypted="true"/>'
            if self.has_customer_key
            else f"<Metadata>{elements(self.metadata)}</Metadata>"
        )
        return (
            f"<Blob>{body}{f'<Tags><TagSet>{tags}</TagSet></Tags>' * bool(tags and 'tags' in include)}</Blob>"
        )


class FakeContainer(Fake):
    """It is versioned, and has no soft delete until a test asks for that."""

    name = "box"

    def __init__(self):
        super().__init__()
        self.blobs, self.is_versioned, self.soft_days, self.deleted_containers = [], True, 0, []
        #: Of the account and the container, and by path what Azure Resource Manager has.
        self.headers, self.management = {}, {}

    def store(self, prefix="", port=None, **options):
        endpoint = f"http://127.0.0.1:{port or self.port}/invented"
        return {
            "kind": "azure",
            "url": f"azure://invented/{self.name}/{prefix}",
            "endpoint_url": endpoint,
            **options,
        }

    def keep_deleted(self, days):
        self.soft_days = days

    def put(self, key, body="", metadata=None, encoding=None, age=0, **properties):
        self.delete(key)
        body, number = body.encode() if isinstance(body, str) else body, next(_numbers)
        version = (
            f"{datetime.now(UTC) - timedelta(age):%Y-%m-%dT%H:%M:%S}.{number:07}Z"
            if self.is_versioned
            else None
        )
        usual = {"Last-Modified": http_date(-age), "Etag": f"0x8D{number:X}", "BlobType": "BlockBlob"}
        usual |= {"Content-Type": "text/plain", "Content-Encoding": encoding}
        usual["Content-MD5"] = base64.b64encode(hashlib.md5(body).digest()).decode()
        self.blobs.append(Blob(key, body, version, usual | properties, metadata or {}))
        return version

    def delete(self, key):
        for blob in [blob for blob in self.blobs if blob.name == key and blob.is_current]:
            blob.is_current = False
            if self.is_versioned:
                blob.version = blob.version or f"2020-01-01T00:00:00.{next(_numbers):07}Z"
            else:
                self._purge(blob)

    def purge(self, version):
        self._purge(self._version(version))

    def _purge(self, blob):
        if self.soft_days:
            blob.is_deleted, blob.is_current = True, False
            blob.properties |= {"DeletedTime": http_date(), "RemainingRetentionDays": self.soft_days - 1}
        else:
            self.blobs.remove(blob)

    def _version(self, version):
        return next(blob for blob in self.blobs if blob.version == version)

    def hold(self, version):
        self._version(version).properties["LegalHold"] = "true"

    def versions(self):
        blobs = sorted(self.blobs, key=lambda blob: blob.name)
        return [(blob.name, blob.body, blob.is_current) for blob in blobs if not blob.is_deleted]

    def is_download(self, asked):
        return "x-ms-range" in asked.headers

    def answer(self, asked):
        query, key = asked.query, asked.path.partition(f"/{self.name}/")[2]
        if asked.path.startswith(RESOURCE_ID):
            found = self.management.get(asked.path.removeprefix(RESOURCE_ID + "/"))
            body = json.dumps(found or {"error": {"code": "ManagementPolicyNotFound"}})
            return 200 if found else 404, {"Content-Type": "application/json"}, body
        if key:
            return self._blob(asked, key)
        if query.get("comp") != "list":
            return 200, self.headers, ""
        if "restype" not in query:
            properties = elements({"Last-Modified": http_date(), "Etag": "e"})
            more = f"<Deleted>true</Deleted><Properties>{properties}</Properties>"
            names = "".join(
                f"<Container><Name>{name}</Name>{more}</Container>" for name in self.deleted_containers
            )
            return _listing(f"<Containers>{names}</Containers>")
        include = query.get("include", "").split(",")
        blobs = [
            blob
            for blob in sorted(self.blobs, key=lambda blob: blob.name)
            if blob.name.startswith(query.get("prefix", ""))
            and (not blob.is_deleted or "deleted" in include)
            and (blob.is_current or not blob.version or "versions" in include)
        ]
        page, token = page_of(blobs, query.get("marker"))
        return _listing(f"<Blobs>{''.join(blob.listed(include) for blob in page)}</Blobs>", token)

    def _blob(self, asked, key):
        version = asked.query.get("versionid")
        own = (blob for blob in self.blobs if blob.name == key and not blob.is_deleted)
        if not (blob := next((b for b in own if (b.version == version if version else b.is_current)), None)):
            return refusal(404, "BlobNotFound")
        etag = blob.properties["Etag"]
        if asked.headers.get("if-match", etag).strip('"') != etag:
            return refusal(412, "ConditionNotMet")
        if asked.method == "DELETE":
            if "LegalHold" in blob.properties:
                return refusal(409, "BlobImmutableDueToLegalHold")
            if version and blob.is_current:
                return refusal(403, "OperationNotAllowedOnRootBlob")
            self._purge(blob) if version else self.delete(key)
            return 202, {}, ""
        if blob.has_customer_key:
            return refusal(409, "BlobUsesCustomerSpecifiedEncryption")
        headers = {"ETag": f'"{etag}"', "x-ms-blob-type": blob.properties["BlobType"]}
        if encoding := blob.properties["Content-Encoding"]:
            headers["Content-Encoding"] = encoding
        return part_of(blob.body, asked.headers["x-ms-range"], headers)
