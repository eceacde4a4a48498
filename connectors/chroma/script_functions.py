"""Deletes and redacts Chroma's records, each only if it is still as it was read."""

import json
import os
import shutil
import subprocess
import sys
from typing import Any

import chromadb

#: A tenant, a database and a collection.
Where = tuple[str, str, str]


class Store:
    """A server's headers come from CHROMA_HEADERS, as a JSON object."""

    def __init__(self, folder: str | None, url: str | None) -> None:
        if folder and not os.path.exists(os.path.join(folder, "chroma.sqlite3")):
            sys.exit(f"There is no store at {folder!r}.")
        self.folder, self.url, self.clients = folder, url, dict[tuple[str, str], Any]()

    def collection(self, where: Where) -> Any:
        if where[:2] not in self.clients:
            own = {"tenant": where[0], "database": where[1]}
            settings = chromadb.Settings(anonymized_telemetry=False)
            headers = json.loads(os.environ.get("CHROMA_HEADERS", "{}"))
            self.clients[where[:2]] = (
                chromadb.PersistentClient(self.folder, settings, **own)
                if self.folder
                else chromadb.HttpClient(self.url, headers=headers, settings=settings, **own)
            )
        return self.clients[where[:2]].get_collection(where[2], embedding_function=None)

    def unchanged(self, where: Where, key: str, expected: dict[str, str]) -> dict[str, Any] | None:
        found = self.collection(where).get([key], include=["documents", "metadatas", "uris", "embeddings"])
        if not found["ids"]:
            return None
        record = {name: found[name][0] for name in ("documents", "metadatas", "uris", "embeddings")}
        fields = [("document", record["documents"]), ("uri", record["uris"])]
        fields += (record["metadatas"] or {}).items()
        if all(any(own == name and is_same(v, text) for own, v in fields) for name, text in expected.items()):
            return record
        print(f"Left alone, since it has changed or was redacted already: {key!r} in {where[2]!r}")
        return None

    def delete(self, where: Where, key: str, expected: dict[str, str]) -> None:
        if self.unchanged(where, key, expected):
            self.collection(where).delete([key])

    def redact(self, where: Where, key: str, expected: dict[str, str], new: dict[str, str | None]) -> None:
        if not (record := self.unchanged(where, key, expected)):
            return
        metadata, changes = record["metadatas"] or {}, {}
        for name in {"document", "uri"} & new.keys():
            if record[f"{name}s"] == expected[name]:
                changes[f"{name}s"] = [new[name] or ""]
        own = {n: v for n, v in new.items() if n in metadata and is_same(metadata[n], expected[n])}
        own = {n: v if v is None or isinstance(metadata[n], str) else json.loads(v) for n, v in own.items()}
        self.collection(where).update([key], [record["embeddings"]], [own] if own else None, **changes)

    def scrub(self) -> None:
        """Chroma has no call that clears its files, so a copy of its live records takes their place."""
        for client in self.clients.values():
            client.close()
        folder = str(self.folder)
        clean, old = f"{folder}.clean", f"{folder}.old"
        if os.path.lexists(old):
            sys.exit(f"Move {old!r} away first. The records are changed, and the files not yet scrubbed.")
        subprocess.run([sys.executable, "-m", "afterdelete.auditor", "scrub", folder, clean], check=True)
        os.rename(folder, old)
        os.rename(clean, folder)
        shutil.rmtree(old)


def is_same(value: Any, text: str) -> bool:
    if value is None or isinstance(value, str):
        return (value or "") == text
    try:
        read = json.loads(text.lower() if isinstance(value, bool) else text)
    except ValueError:
        return False
    if isinstance(value, list) and isinstance(read, list):
        return [str(item).lower() for item in value] == [str(item).lower() for item in read]
    return bool(value == read)
