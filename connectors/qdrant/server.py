"""Reads a Qdrant server through its client's REST calls."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from afterdelete.connectors import key_pages
from afterdelete.connectors.batches import Depth, Gap, Location, Name, Reason, Table, Unreadable
from afterdelete.connectors.documents import as_tables, check_count
from afterdelete.connectors.interface import Context, Planned, Reach, Unit
from afterdelete.connectors.qdrant.options import QdrantOptions
from afterdelete.connectors.qdrant.points import as_document
from afterdelete.connectors.vector_stores import or_gap

PAGE = 500
_POINT_BYTES = 512
_MOST_WAITS, _LONGEST_WAIT = 10, 60
_LOWEST_UUID = "00000000-0000-0000-0000-000000000000"
_OUT_OF_REACH = (
    "The server's disk, where Qdrant keeps deleted points, is out of reach.",
    "In a cluster, one replica of each shard was read, and only this node's snapshots were listed.",
)
_WIDER_KEY = "Give the store an `api_key` that may read all collections, and list snapshots."


@dataclass(frozen=True)
class _Limits:
    """What a collection's strict mode lets a reader do."""

    page: int
    may_count: bool


@contextmanager
def _client(options: QdrantOptions) -> Iterator[Any]:
    from qdrant_client import QdrantClient

    settings = {"api_key": options.api_key, "timeout": math.ceil(options.timeout)}
    with closing(QdrantClient(options.address, check_compatibility=False, **settings)) as client:
        yield client


def _ask(context: Context, call: Callable[..., Any], *arguments: Any, **more: Any) -> Any:
    """Waits where a rate limit says so. The client's own messages quote the server's answer."""
    import httpx
    from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
    from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

    for _ in range(_MOST_WAITS):
        try:
            return call(*arguments, **more)
        except ResourceExhaustedResponse as error:
            for _ in range(min(error.retry_after_s, _LONGEST_WAIT)):
                context.pulse(0)
                time.sleep(1)
        except UnexpectedResponse as error:
            raise _refusal(error.status_code or 0) from error
        except ResponseHandlingException as error:
            if not isinstance(error.source, httpx.TransportError):
                raise Unreadable(Reason.ERROR, "The answer is not one of Qdrant's REST API.") from error
            detail = f"The server did not answer, or broke off ({type(error.source).__name__})."
            raise Unreadable(Reason.UNREACHABLE, detail, retry=True) from error
    raise _refusal(429)


def _refusal(status: int) -> Unreadable:
    if status in (401, 403):
        return Unreadable(Reason.DENIED, "The server refused access.", _WIDER_KEY)
    if status == 404:
        return Unreadable(Reason.MISSING, "The server does not have it.")
    is_passing = status >= 500 or status == 429
    reason = Reason.UNREACHABLE if is_passing else Reason.ERROR
    return Unreadable(reason, f"The server answered HTTP {status}.", retry=is_passing)


def plan(options: QdrantOptions, context: Context) -> Iterator[Planned]:
    with _client(options) as client:
        names = sorted(own.name for own in _ask(context, client.get_collections).collections)
        yield Reach([Depth.LIVE], _OUT_OF_REACH)
        try:
            yield from _snapshots(Location("(snapshots)"), _ask(context, client.list_full_snapshots))
        except Unreadable as error:
            if error.retry:
                raise
            # A key for some collections is given a shorter list, without a word. Only this call tells.
            detail = "The key may not list the server's snapshots, so it may not see every collection either."
            yield Gap(Location(), Reason.UNLISTED, detail, _WIDER_KEY)
        for name in filter(context.scope.admits, names):
            yield from or_gap(Location(name), _collection(client, name, context))


def _collection(client: Any, name: str, context: Context) -> Iterator[Planned]:
    location, info = Location(name), _ask(context, client.get_collection, name)
    strict, limits = info.config.strict_mode_config, _Limits(PAGE, may_count=True)
    if strict and strict.enabled:
        limits = _Limits(min(strict.max_query_limit or PAGE, PAGE), strict.search_allow_exact is not False)
    yield Unit(location, limits, (info.points_count or 0) * _POINT_BYTES, is_portable=True)
    aliases = _ask(context, client.get_collection_aliases, name).aliases
    texts = {"aliases": [alias.alias_name for alias in aliases], "indexed fields": info.payload_schema}
    texts |= {f"metadata.{key}": [str(value)] for key, value in (info.config.metadata or {}).items()}
    if info.config.params.sharding_method == "custom":
        cluster = _ask(context, client.collection_cluster_info, name)
        texts["shard keys"] = {str(own.shard_key) for own in (*cluster.local_shards, *cluster.remote_shards)}
    yield Name(location, {key: " / ".join(sorted(own)) for key, own in texts.items() if own})
    yield from _snapshots(location, _ask(context, client.list_snapshots, name))


def _snapshots(location: Location, snapshots: list[Any]) -> Iterator[Gap]:
    detail = "A snapshot keeps points as they were, in the engine's own files. It was not read."
    fix = "Delete the snapshot, or restore it on another server and audit that."
    return (Gap(location.inside(own.name), Reason.UNSUPPORTED, detail, fix) for own in snapshots)


def read(options: QdrantOptions, unit: Unit, context: Context) -> Iterator[Table]:
    name, limits, given = unit.location.place, unit.detail, 0
    with _client(options) as client:

        def fetch(bound: key_pages.Key | None, vectors: bool = False) -> key_pages.Page:
            offset = bound + _LOWEST_UUID[len(bound) :] if isinstance(bound, str) else bound
            parts = {"with_payload": not vectors, "with_vectors": vectors}
            points, more = _ask(context, client.scroll, name, limit=limits.page, offset=offset, **parts)
            return key_pages.Page([as_document(p.id, p.payload, p.vector) for p in points], more is None)

        def count() -> int:
            return int(_ask(context, client.count, name, exact=True).count) if limits.may_count else 0

        before = count()
        for documents, vectors_of in key_pages.pages(fetch, partial(fetch, vectors=True)):
            given += len(documents)
            yield from as_tables(unit.location, documents, key_name="id", vectors_of=vectors_of)
        check_count(given, before, count, "points")
