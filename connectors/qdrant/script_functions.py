"""Deletes and redacts Qdrant's points, each only if it is still as it was read."""

import os
import sqlite3
import sys
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property
from typing import Any

from afterdelete.connectors.document_cells import is_unchanged, redacted


def as_fields(payload: Mapping[str, Any]) -> Mapping[str, Any]:
    """`id` is the point's own, so a payload's is called `payload.id`."""
    if "id" not in payload or "payload.id" in payload:
        return payload
    return {"payload.id" if name == "id" else name: value for name, value in payload.items()}


class Store:
    def __init__(self, folder: str | None, url: str | None) -> None:
        if folder and not os.path.exists(os.path.join(folder, "meta.json")):
            sys.exit(f"There is no store at {folder!r}.")
        self.folder, self.url = folder, url

    @cached_property
    def client(self) -> Any:
        from qdrant_client import QdrantClient

        if self.folder:
            return QdrantClient(path=self.folder)
        return QdrantClient(self.url, api_key=os.environ.get("QDRANT_API_KEY"))

    def unchanged(self, collection: str, key: str, expected: dict[str, bytes]) -> Any:
        found = self.client.retrieve(collection, [int(key) if key.isdecimal() else key])
        if found and not is_unchanged({"id": found[0].id, **as_fields(found[0].payload or {})}, expected):
            print(f"Left alone, since it has changed or was redacted already: {key!r} in {collection!r}")
            return None
        return found[0] if found else None

    def delete(self, collection: str, key: str, expected: dict[str, bytes]) -> None:
        if point := self.unchanged(collection, key, expected):
            self.client.delete(collection, [point.id], shard_key_selector=point.shard_key)

    def redact(
        self, collection: str, key: str, expected: dict[str, bytes], new: dict[str, bytes | None]
    ) -> None:
        if point := self.unchanged(collection, key, expected):
            fields = as_fields(point.payload)
            names = dict(zip(fields, point.payload, strict=True))
            changed = {names[name]: value for name, value in redacted(fields, new).items()}
            self.client.set_payload(collection, changed, [point.id], shard_key_selector=point.shard_key)

    def purge(self, collection: str) -> None:
        if client := vars(self).pop("client", None):
            client.close()
        file = os.path.join(str(self.folder), "collection", collection, "storage.sqlite")
        if os.path.exists(file):
            with closing(sqlite3.connect(file)) as db:
                db.execute("VACUUM")
