"""Deletes and redacts MongoDB's documents, each only if it is still as it was read."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC
from typing import Any
from uuid import UUID

import bson
import pymongo
from bson.errors import BSONError
from bson.raw_bson import RawBSONDocument

from afterdelete.connectors.document_cells import cell_of, is_unchanged, redacted
from afterdelete.connectors.formats.mongo.values import NATIVE, Fields, decoded

#: With it a write is conditional, and need not put the document into the server's logs.
DIGEST = {"$toHashedIndexKey": "$$ROOT"}
RARE_IDS = ["object", "binData", "date", "double", "decimal", "bool", "timestamp"]


class Store:
    def __init__(self, url: str) -> None:
        self.client: Any = pymongo.MongoClient(os.environ.get("MONGODB_URL", url), readPreference="primary")
        self.rare_ids: dict[str, dict[bytes, Any]] = {}
        self.refused = 0

    def collection(self, namespace: str) -> Any:
        database, _, name = namespace.partition(".")
        return self.client[database].get_collection(name, NATIVE.with_options(document_class=RawBSONDocument))

    def values_for(self, namespace: str, field: str, key: bytes) -> list[Any]:
        """The values of an indexed field that may read as `key`."""
        collection, text = self.collection(namespace), key.decode(errors="replace")
        values: list[Any] = [text]
        for kind in (bson.ObjectId, bson.Int64, UUID):
            with suppress(BSONError, ValueError, OverflowError):
                bson.encode({"": (own := kind(text))}, codec_options=NATIVE)
                values.append(own)
        if collection.find_one({field: {"$in": values}}):
            return values
        if namespace not in self.rare_ids:
            rare = collection.find({field: {"$type": RARE_IDS}}, [field])
            self.rare_ids[namespace] = {key_of(own.raw, field): own[field] for own in rare}
        return [self.rare_ids[namespace].get(key, text)]

    def found(self, namespace: str, key: bytes) -> Iterator[tuple[bytes, Fields]]:
        """The documents whose `_id` reads as `key`, each with a query that it matches until it changes."""
        collection, ids = self.collection(namespace), self.values_for(namespace, "_id", key)
        stages = [{"$match": {"_id": {"$in": ids}}}, {"$project": {"all": "$$ROOT", "digest": DIGEST}}]
        for own in list(collection.aggregate(stages)):
            if key_of(raw := bson.encode(own["all"], codec_options=NATIVE)) == key:
                yield raw, {"_id": own["_id"], "$expr": {"$eq": [DIGEST, own["digest"]]}}

    def change(
        self, namespace: str, expected: dict[str, bytes], write: Callable[[bytes, Fields], int]
    ) -> None:
        found = list(self.found(namespace, expected["_id"]))
        same = [(raw, query) for raw, query in found if is_unchanged(decoded(raw)[0], expected)]
        try:
            if found and not (same and write(*same[0])):
                print(f"Left alone, since it has changed or was redacted already: one in {namespace!r}")
        except (pymongo.errors.OperationFailure, BSONError, UnicodeError) as error:
            self.refused += 1
            cause = getattr(error, "code", "BSON")
            print(f"Left alone, since it cannot be written (error {cause}): one in {namespace!r}")

    def delete(self, namespace: str, expected: dict[str, bytes]) -> None:
        def write(raw: bytes, query: Fields) -> int:
            count: int = self.collection(namespace).delete_one(query).deleted_count
            if count and namespace.endswith(".files") and "chunkSize" in decoded(raw)[0]:
                self.collection(f"{namespace.removesuffix('.files')}.chunks").delete_many(
                    {"files_id": query["_id"]}
                )
            return count

        self.change(namespace, expected, write)

    def redact(self, namespace: str, expected: dict[str, bytes], new: dict[str, bytes | None]) -> None:
        def write(raw: bytes, query: Fields) -> int:
            stored, (fields,) = bson.decode(raw, NATIVE), decoded(raw)
            if len(bson.encode(stored, codec_options=NATIVE)) != len(raw):
                raise BSONError("Writing it again would lose something, such as a repeated field.")
            document = with_types(stored, fields, fields | redacted(fields, new))
            return int(self.collection(namespace).replace_one(query, document).matched_count)

        self.change(namespace, expected, write)

    def delete_file(self, bucket: str, key: bytes, began: float) -> None:
        entries = [decoded(raw)[0] for raw, _ in self.found(f"{bucket}.files", key)]
        if any(entry["uploadDate"].replace(tzinfo=UTC).timestamp() > began for entry in entries):
            print(f"Left alone, since it was uploaded after the scan began: a file in {bucket!r}")
        elif entries:
            self.delete(f"{bucket}.files", {"_id": key})
        else:
            ids = self.values_for(chunks := f"{bucket}.chunks", "files_id", key)
            # Another type's value may read the same, and have no entry either. Then neither is touched.
            if len(own := self.collection(chunks).distinct("files_id", {"files_id": {"$in": ids}})) == 1:
                self.collection(chunks).delete_many({"files_id": own[0]})

    def finish(self) -> None:
        if self.refused:
            sys.exit(f"Refused changes: {self.refused}. A view, for one, cannot be written to.")


def key_of(raw: bytes, field: str = "_id") -> bytes:
    return cell_of(field, decoded(bytes(raw))[0][field], {})


def with_types(stored: Any, old: Any, new: Any) -> Any:
    """`old` is `stored` as the audit read it. What is the same in `new` keeps its type in BSON."""
    if new is old or new == old:
        return stored
    if isinstance(stored, dict) and isinstance(new, dict):
        return {
            name: with_types(stored[name], old[name], own) if name in stored else own
            for name, own in new.items()
        }
    if isinstance(stored, list) and isinstance(new, list) and len(stored) == len(new):
        return list(map(with_types, stored, old, new))
    return new
