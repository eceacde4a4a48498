"""Lays Chroma's records out as tables, the same way for a folder and a server."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from afterdelete.connectors.batches import Depth, Location, Table, as_cells

_OWN_KEYS = {"chroma:document": "document", "chroma:uri": "uri"}
_MOST_CELLS = 200_000


class ChromaRecord(NamedTuple):
    id: Any
    fields: Mapping[str, Any]
    #: As its entry in the write log has it.
    vector: Any = None


def _own_vectors(records: Sequence[ChromaRecord]) -> list[bytes]:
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


def as_tables(
    location: Location,
    alias: str,
    records: Sequence[ChromaRecord],
    depth: Depth = Depth.LIVE,
    vectors_of: Callable[[Sequence[ChromaRecord]], Sequence[bytes]] = _own_vectors,
) -> Iterator[Table]:
    """One column for the id, and one for each metadata key, of which the document is one."""
    keys = list(dict.fromkeys(key for _, fields, _ in records for key in fields))
    if len(records) > 1 and len(keys) * len(records) > _MOST_CELLS:  # Each record may have its own keys.
        for half in (records[: len(records) // 2], records[len(records) // 2 :]):
            yield from as_tables(location, alias, half, depth, vectors_of)
    elif records:
        ids = [record.id for record in records]
        columns = [as_cells(ids), *(as_cells([fields.get(key) for _, fields, _ in records]) for key in keys)]
        yield Table(
            location,
            ["id", *(_OWN_KEYS.get(key, key) for key in keys)],
            columns,
            ids,
            depth,
            [alias],
            vectors=partial(vectors_of, records),
        )
