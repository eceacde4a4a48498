"""Chroma's Rust engine, without the Python client around it.

The client builds the embedding function that a store names, sends telemetry, and can be switched by the
environment to an engine that unpickles the index's id map. The Rust engine reads that map as plain data.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afterdelete.auditor.remedies.outcome import DISK_FULL, ScrubError
from afterdelete.connectors.chroma.catalogue import DATABASE

_CACHED_INDEXES = 1024
#: By a word in Chroma's message, which cannot be shown because it may quote a record.
_CAUSES = {
    "disk is full": DISK_FULL,
    "no space left": DISK_FULL,
    "disk i/o": "Chroma could not read or write a file. A disk may be full.",
    "migration": "The installed chromadb does not know this layout. Install the application's version.",
    "hnsw": "Chroma cannot load or write a vector index.",
    "finding id": "A record has no vector in the index.",
    "malformed": "The database is damaged.",
}


@dataclass(frozen=True)
class CollectionAddress:
    id: str
    tenant: str
    database: str

    @property
    def scope(self) -> tuple[str, str]:
        return self.tenant, self.database


def engine(folder: Path) -> Any:
    """It keeps each index that it has loaded in memory, so take a new one for each collection."""
    import chromadb_rust_bindings as rust

    database = rust.SqliteDBConfig(
        url=str(folder / DATABASE), hash_type=rust.MigrationHash.MD5, migration_mode=rust.MigrationMode.Apply
    )
    return rust.Bindings(
        allow_reset=False,
        sqlite_db_config=database,
        persist_path=str(folder),
        hnsw_cache_size=_CACHED_INDEXES,
    )


@contextmanager
def explaining() -> Iterator[None]:
    try:
        yield
    except (ScrubError, OSError):
        raise
    except BaseException as error:
        if cause := next((cause for word, cause in _CAUSES.items() if word in str(error).lower()), None):
            raise ScrubError(cause) from None
        raise
