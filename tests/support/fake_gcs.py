"""A bucket that answers as Google documents its JSON API, with generations, soft delete and transcoding."""

import base64
import gzip
import itertools
import json
from datetime import UTC, datetime, timedelta

import google_crc32c

from support.fake_http import Fake, page_of, part_of

_generations = itertools.count(1_700_000_000_000_001)


def stamp(days=0):
    return (datetime.now(UTC) + timedelta(days)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def as_json(body, status=200):
    return status, {"Content-Type": "application/json"}, json.dumps(body)


def refusal(status, message="No"):
    return as_json({"error": {"code": status, "message": message, "errors": [{"message": message}]}}, status)


class FakeBucket(Fake):
    """It is versioned, and has no soft delete until a test asks for that."""

    name = "invented"

    def __init__(self):
        super().__init__()
        self.items, self.bodies, self.folders, self.uploads, self.soft_days = [], {}, [], [], 0
        self.settings = {"kind": "storage#bucket", "name": self.name, "versioning": {"enabled": True}}

    def store(self, prefix="", port=None, **options):
        where = {"url": f"gs://{self.name}/{prefix}", "endpoint_url": f"http://127.0.0.1:{port or self.port}"}
        return {"kind": "gcs", **where, "anonymous": True, **options}

    def keep_deleted(self, days):
        self.soft_days = days
        self.settings["softDeletePolicy"] = {"retentionDurationSeconds": str(days * 86_400)}

    def put(self, key, body="", metadata=None, encoding=None, age=0, **more):
        self.delete(key)
        body, generation = body.encode() if isinstance(body, str) else body, str(next(_generations))
        item = {"name": key, "generation": generation, "size": str(len(body)), "timeCreated": stamp(-age)}
        item |= {"crc32c": base64.b64encode(google_crc32c.Checksum(body).digest()).decode()}
        item |= {"metadata": metadata, "contentEncoding": encoding, "storageClass": "STANDARD", **more}
        self.items.append({name: value for name, value in item.items() if value is not None})
        self.bodies[generation] = body
        return generation

    def delete(self, key):
        for item in self._listed():
            if item["name"] == key:
                item.setdefault("timeDeleted", stamp())

    def purge(self, generation):
        (item,) = [item for item in self.items if item["generation"] == generation]
        if self.soft_days:
            item |= {"softDeleteTime": stamp(), "hardDeleteTime": stamp(self.soft_days)}
        else:
            self.items.remove(item)

    def versions(self):
        return [
            (item["name"], self.bodies[item["generation"]], "timeDeleted" not in item)
            for item in self._listed()
        ]

    def hold(self, generation):
        next(item for item in self.items if item["generation"] == generation)["temporaryHold"] = True

    def is_download(self, asked):
        return asked.query.get("alt") == "media"

    def _listed(self, deleted=False):
        items = (item for item in self.items if ("softDeleteTime" in item) == deleted)
        return sorted(items, key=lambda item: (item["name"], item["generation"]))

    def answer(self, asked):
        query, rest = asked.query, asked.path.partition(f"/storage/v1/b/{self.name}")[2]
        if "uploads" in query:
            return self._uploads(query)
        if rest.startswith("/o/"):
            return self._object(asked, rest[3:])
        if rest == "/folders" and "hierarchicalNamespace" not in self.settings:
            return refusal(409, "The bucket does not support hierarchical namespace.")
        if rest == "/folders":
            return self._page("storage#folders", [{"name": name} for name in self.folders], query)
        if rest != "/o":
            return as_json(self.settings)
        if "softDeleted" in query and not self.soft_days:
            return refusal(400, "Soft delete policy is required to list soft-deleted versions")
        items = self._listed("softDeleted" in query)
        if not {"versions", "softDeleted"} & {*query}:
            items = [item for item in items if "timeDeleted" not in item]
        return self._page("storage#objects", items, query)

    def _page(self, kind, items, query):
        items = [item for item in items if item["name"].startswith(query.get("prefix", ""))]
        page, token = page_of(items, query.get("pageToken"))
        return as_json(
            {key: own for key, own in {"kind": kind, "items": page, "nextPageToken": token}.items() if own}
        )

    def _uploads(self, query):
        keys = [key for key in self.uploads if key.startswith(query.get("prefix", ""))]
        page, token = page_of(keys, query.get("upload-id-marker"))
        body = "".join(f"<Upload><Key>{key}</Key></Upload>" for key in page)
        body += f"<IsTruncated>{str(bool(token)).lower()}</IsTruncated><NextKeyMarker>k</NextKeyMarker>"
        body += f"<NextUploadIdMarker>{token}</NextUploadIdMarker>"
        root = "ListMultipartUploadsResult"
        return 200, {}, f'<{root} xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{body}</{root}>'

    def _object(self, asked, key):
        generation = asked.query["generation"]
        item = next(
            (own for own in self._listed() if (own["name"], own["generation"]) == (key, generation)), None
        )
        if not item:
            return refusal(404, f"No such object: {self.name}/{key}")
        if asked.method == "DELETE":
            if item.get("temporaryHold"):
                return refusal(403, f"Object '{key}' is under active Temporary hold")
            self.purge(generation)
            return 204, {}, ""
        body, encoding = self.bodies[generation], item.get("contentEncoding")
        if encoding == "gzip" and "gzip" not in asked.headers.get("accept-encoding", ""):
            return 200, {}, gzip.decompress(body)
        return part_of(body, asked.headers.get("range"), {"Content-Encoding": encoding} if encoding else {})
