"""Reads a Chroma server through its client."""

import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from afterdelete.connectors.batches import Depth, Gap, Location, Name, Reason, Table, Unreadable
from afterdelete.connectors.chroma.options import ChromaOptions
from afterdelete.connectors.chroma.records import Collection, chroma_tables
from afterdelete.connectors.documents import Document, check_count
from afterdelete.connectors.interface import Context, Planned, Reach, Unit

_LISTING_PAGE = 100
# Small pages take superlinear time, and a page of 32,767 records fails.
PAGE = 5000
OVERLAP = 200
_RECORD_BYTES = 512
#: Chroma Cloud's usual quota, and how it words its refusal.
_CLOUD_PAGE = 300
_QUOTA = re.compile(r"exceeds limit of (\d+)")


@contextmanager
def _api(options: ChromaOptions) -> Iterator[Any]:
    """The client's HTTP layer. Above it, no call has a time-out and collections load stored functions."""
    from chromadb.api import ServerAPI
    from chromadb.config import Settings, System

    settings = Settings(
        _env_file=None,
        chroma_api_impl="chromadb.api.fastapi.FastAPI",
        chroma_server_host=(options.url or "").rstrip("/"),
        chroma_server_http_port=0,
        chroma_server_headers=dict(options.headers),
        anonymized_telemetry=False,
    )
    api = System(settings).instance(ServerAPI)
    api._session.timeout = options.timeout
    try:
        with _explained():
            yield api
    finally:
        api._session.close()


@contextmanager
def _explained() -> Iterator[None]:
    import httpx

    try:
        yield
    except Unreadable:
        raise
    except httpx.TransportError as error:
        detail = f"The server did not answer, or broke off ({type(error).__name__})."
        raise Unreadable(Reason.UNREACHABLE, detail, retry=True) from error
    except Exception as error:
        status = _status(error)  # The client's own message is the response's body, which may quote anything.
        if status in (401, 403):
            raise Unreadable(
                Reason.DENIED, "The server refused access.", "Check the store's `headers`."
            ) from error
        if status == 404:
            raise Unreadable(Reason.MISSING, "The server does not have it.") from error
        if status and (status >= 500 or status == 429):
            raise Unreadable(Reason.UNREACHABLE, f"The server answered HTTP {status}.", retry=True) from error
        raise Unreadable(Reason.ERROR, f"The Chroma client raised {type(error).__name__}.") from error


def _status(error: Exception) -> int | None:
    import httpx

    cause, code = error.__context__, getattr(error, "code", lambda: None)
    return cause.response.status_code if isinstance(cause, httpx.HTTPStatusError) else code()


def _listed(call: Any, **where: str) -> Iterator[Any]:
    offset = 0
    while page := call(limit=_LISTING_PAGE, offset=offset, **where):
        yield from page
        offset += len(page)


def _collections(api: Any, **where: str) -> list[Any]:
    before = api.count_collections(**where)
    models = {model.id: model for model in _listed(api.list_collections, **where)}
    check_count(len(models), before, partial(api.count_collections, **where), "collections")
    return list(models.values())


def plan(options: ChromaOptions, context: Context) -> Iterator[Planned]:
    yield Reach([Depth.LIVE], ["The server's disk, where Chroma keeps deleted records, is out of reach."])
    with _api(options) as api:
        api.heartbeat()
        if not options.tenants:
            fix = 'Declare them all on the store: tenants = ["default_tenant"].'
            yield Gap(Location(), Reason.UNLISTED, "A Chroma server cannot list its tenants.", fix)
        for tenant in options.tenants or ["default_tenant"]:
            try:
                with _explained():
                    yield from _tenant(api, tenant, options, context)
            except Unreadable as error:
                if error.retry:
                    raise
                yield error.at(Location(tenant))


def _tenant(api: Any, tenant: str, options: ChromaOptions, context: Context) -> Iterator[Planned]:
    databases = options.databases or [d["name"] for d in _listed(api.list_databases, tenant=tenant)]
    if not databases:
        raise Unreadable(Reason.EMPTY, "This tenant has no database, or does not exist.")
    for database in databases:
        api.get_database(database, tenant=tenant)
        yield Name(Location(f"{tenant}/{database}"))
        for model in _collections(api, tenant=tenant, database=database):
            collection = Collection(tenant, database, model.name)
            if context.scope.admits(*collection.names):
                yield Name(
                    collection.location, {f"metadata.{k}": str(v) for k, v in (model.metadata or {}).items()}
                )
                count = api._count(model.id, tenant=tenant, database=database)
                yield Unit(
                    collection.location, (collection, model.id), count * _RECORD_BYTES, is_portable=True
                )


class _Pages:
    """Asks for large pages, and for smaller ones once the server refuses those."""

    def __init__(self, api: Any, collection: Collection, identity: Any) -> None:
        where = {"tenant": collection.tenant, "database": collection.database}
        self._get, self.count = (partial(call, identity, **where) for call in (api._get, api._count))
        self._size = PAGE

    def at(self, offset: int) -> Any:
        while True:
            try:
                return self._get(limit=self._size, offset=offset, include=["documents", "metadatas", "uris"])
            except Exception as error:
                quota = _QUOTA.search(str(error))
                if self._size <= 2 or not (quota or _status(error) in (400, 413, 422)):
                    raise
                is_told = quota and 0 < int(quota[1]) < self._size
                self._size = int(quota[1]) if quota and is_told else min(self._size // 2, _CLOUD_PAGE)

    def vectors_of(self, records: Sequence[Document]) -> list[bytes]:
        """For records of one page, which the quota therefore allows."""
        ids = [record.key for record in records]
        with _explained():
            page = self._get(ids=ids, include=["embeddings"])
        known = dict(zip(page["ids"], page["embeddings"], strict=True))
        return [np.asarray(known.get(record_id, ()), "<f4").tobytes() for record_id in ids]


def read(options: ChromaOptions, unit: Unit) -> Iterator[Table]:
    collection, identity = unit.detail
    # Hashes of the ids, since a server whose order is not stable may give one record twice for another.
    offset, previous, seen = 0, set[str](), array("q")
    with _api(options) as api:
        pages = _Pages(api, collection, identity)
        before = pages.count()
        while True:
            page = pages.at(offset)
            ids = page["ids"]
            # A delete moves later records forward. Pages overlap, so that none slips between two.
            if previous and previous.isdisjoint(ids):
                raise Unreadable(Reason.CHANGED, "Many records were deleted while it was read.", retry=True)
            columns = (page[part] or [None] * len(ids) for part in ("documents", "uris", "metadatas"))
            records = [
                Document(record_id, {**(metadata or {}), "chroma:document": document, "chroma:uri": uri})
                for record_id, document, uri, metadata in zip(ids, *columns, strict=True)
                if record_id not in previous
            ]
            if not records:
                break
            seen.extend(hash(record.key) for record in records)
            for start in range(0, len(records), 1000):
                yield from chroma_tables(
                    unit.location, collection.name, records[start : start + 1000], vectors_of=pages.vectors_of
                )
            previous = set(ids)
            # A short page is no proof of the end: a server may cap its pages.
            offset += len(ids) - min(OVERLAP, (len(ids) + 2) // 3)
        check_count(len(np.unique(seen)), before, pages.count, "records")
