"""Lays Chroma's records out as tables, the same way for a folder and a server."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from afterdelete.connectors.batches import Depth, Location, Table
from afterdelete.connectors.documents import Document, as_tables

_OWN_KEYS = {"chroma:document": "document", "chroma:uri": "uri"}


def _logged_vectors(records: Sequence[Document]) -> list[bytes]:
    """A damaged entry of the write log may have anything there."""
    return [record.vector if isinstance(record.vector, bytes) else b"" for record in records]


@dataclass(frozen=True)
class Collection:
    tenant: str
    database: str
    name: str

    @property
    def names(self) -> tuple[str, str]:
        return f"{self.tenant}/{self.database}/{self.name}", self.name

    @property
    def is_default(self) -> bool:
        return (self.tenant, self.database) == ("default_tenant", "default_database")

    @property
    def location(self) -> Location:
        return Location(self.names[self.is_default])


def logged_fields(metadata: Any) -> Mapping[str, Any]:
    try:
        fields = json.loads(metadata or b"{}")
    except (ValueError, TypeError, RecursionError):
        fields = None
    return fields if isinstance(fields, dict) else {"metadata": metadata}


def chroma_tables(
    location: Location,
    alias: str,
    records: Sequence[Document],
    depth: Depth = Depth.LIVE,
    vectors_of: Callable[[Sequence[Document]], Sequence[bytes]] = _logged_vectors,
) -> Iterator[Table]:
    """One column for the id, and one for each metadata key, of which the document is one."""
    tables = as_tables(location, records, key_name="id", depth=depth, aliases=[alias], vectors_of=vectors_of)
    return (replace(table, names=[_OWN_KEYS.get(name, name) for name in table.names]) for table in tables)
