"""Reads a Milvus server through its client. It loads no collection, since that takes the server's memory."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from afterdelete.connectors import key_pages
from afterdelete.connectors.batches import Depth, Gap, Location, Name, Reason, Table, Unreadable
from afterdelete.connectors.documents import Document, as_tables, check_count
from afterdelete.connectors.interface import Context, Planned, Reach, Unit
from afterdelete.connectors.milvus.catalogue import DYNAMIC, Collection
from afterdelete.connectors.milvus.options import MilvusOptions
from afterdelete.connectors.milvus.script_functions import literal
from afterdelete.connectors.vector_stores import or_gap

PAGE = 500
_ENTITY_BYTES = 512
_OUT_OF_REACH = "The server's storage and message log, which keep deleted and expired rows, are out of reach."
_WIDER_ROLE = "Grant the login CollectionReadOnly, ShowCollections and ClusterReadOnly on * in database *."
_UNLOADED = "It is not loaded, and an audit loads nothing."
_LOAD = "Load it, if the server has the memory, or exclude it. Audit Milvus Lite by its `path`."
_QUERYING = {"*", "All", "Query", "CollectionReadOnly", "CollectionReadWrite", "CollectionAdmin"}
_DENSE = {"FLOAT_VECTOR": "<f4", "FLOAT16_VECTOR": "<f2"}
#: Milvus's own codes: a collection or database that is not there, what is not loaded, and a refusal.
_MISSING, _NOT_LOADED, _DENIED = (100, 800), (101, 103, 201, 202), (1400, 1401)
#: And those of a server that is not ready, not reachable or busy.
_PASSING = (1, 2, 4, 8)


@dataclass(frozen=True)
class _Reading:
    collection: Collection
    key: str
    #: All but the vectors, by name: `*` would leave out a field that is not loaded, without a word.
    fields: Sequence[str]
    #: The first dense vector's field, and the type of its numbers.
    vector: tuple[str, str] | None
    #: A field that was added later hides a dynamic one of its name.
    may_hide_fields: bool
    has_row_security: bool


@contextmanager
def _client(options: MilvusOptions, database: str = "") -> Iterator[Any]:
    before = set(os.environ)
    import pymilvus

    for name in set(os.environ) - before:  # Importing it loads any .env file that it finds.
        del os.environ[name]
    logging.getLogger("pymilvus").setLevel(logging.CRITICAL)  # It would print the server's messages.
    url = urlsplit(options.address or "")
    # Without the last slash, an address that ends in .db would be made a local store.
    uri = f"{url.scheme}://{url.netloc.rpartition('@')[2]}/"
    settings = {"db_name": database, "token": options.login, "timeout": options.timeout}
    with _explained(), closing(pymilvus.MilvusClient(uri, dedicated=True, **settings)) as client:
        yield client


@contextmanager
def _explained() -> Iterator[None]:
    import grpc
    from pymilvus import MilvusException

    try:
        yield
    except (MilvusException, grpc.RpcError) as error:
        # A refused login comes wrapped as a server that cannot be reached.
        raise _problem(error.__cause__ if isinstance(error.__cause__, grpc.RpcError) else error) from error


def _problem(error: Any) -> Unreadable:
    """Only its code is used, since its message may quote anything."""
    code = error.code() if callable(error.code) else error.code
    code = code if isinstance(code, int) else code.name
    if code in (*_DENIED, "PERMISSION_DENIED", "UNAUTHENTICATED"):
        return Unreadable(Reason.DENIED, "The server refused access.", f"Check `token`. {_WIDER_ROLE}")
    if code in _MISSING:
        return Unreadable(Reason.MISSING, "The server does not have it.")
    if code in _NOT_LOADED:
        return Unreadable(Reason.ARCHIVED, _UNLOADED, _LOAD)
    if code == "UNIMPLEMENTED":
        return Unreadable(Reason.UNSUPPORTED, "The server does not know this call.")
    if code in (*_PASSING, "UNAVAILABLE", "DEADLINE_EXCEEDED"):
        detail = "The server did not answer, or was busy."
        return Unreadable(Reason.UNREACHABLE, detail, retry=True)
    fix = "See the server's log. If only some of the collection's fields are loaded, load them all."
    return Unreadable(Reason.ERROR, f"The server answered with error {code}.", fix)


def plan(options: MilvusOptions, context: Context) -> Iterator[Planned]:
    with _client(options, options.database) as client:
        databases = [options.database] if options.database else client.list_databases(options.timeout)
        yield Reach([Depth.LIVE], [_OUT_OF_REACH])
        if not _sees_everything(client, options):
            detail = "Milvus lists only what the login may read, and that was not shown to be everything."
            yield Gap(Location(), Reason.UNLISTED, detail, _WIDER_ROLE)
    for database in sorted(databases):
        yield from or_gap(Location(database), _database(options, database, context))


def _sees_everything(client: Any, options: MilvusOptions) -> bool:
    user, is_a_user, _ = options.login.partition(":")
    if not options.login or not is_a_user:  # An API key does not say whose it is.
        return not options.login
    try:
        with _explained():
            roles = client.describe_user(user, options.timeout).get("roles", ())
            if user == "root" or "admin" in roles:
                return True
            grants = (
                client.describe_role(role, options.timeout, db_name="*")["privileges"] for role in roles
            )
            return any(
                own["object_name"] == "*"
                and own["db_name"] in ("*", options.database or "*")
                and own["privilege"] in _QUERYING
                for some in grants
                for own in some
            )
    except Unreadable as error:
        if error.retry:
            raise
        return error.reason is Reason.UNSUPPORTED  # Milvus Lite has no roles.


def _database(options: MilvusOptions, database: str, context: Context) -> Iterator[Planned]:
    yield Name(Location(database))
    with _client(options, database) as client:
        for name in sorted(client.list_collections(timeout=options.timeout)):
            if context.scope.admits(*(own := Collection(database, name)).names):
                yield from or_gap(own.location, _collection(client, own, options.timeout, context))


@_explained()
def _snapshots(client: Any, collection: Collection, timeout: float) -> list[str]:
    return list(client.list_snapshots(collection.name, collection.database, timeout))


def _collection(client: Any, collection: Collection, timeout: float, context: Context) -> Iterator[Planned]:
    name, location = collection.name, collection.location
    with _explained():
        described = client.describe_collection(name, timeout)
        partitions = client.list_partitions(name, timeout)
        texts = [described["description"], *(field["description"] for field in described["fields"])]
        attributes = {"description": texts, "aliases": described["aliases"], "partitions": partitions}
        attributes["properties"] = [f"{key}: {value}" for key, value in described["properties"].items()]
        yield Name(location, {key: " / ".join(own) for key, own in attributes.items() if any(own)})
        # A query passes over the partitions that are not loaded.
        unloaded = []
        for partition in partitions:
            context.pulse(0)
            if client.get_load_state(name, partition, timeout)["state"].name != "Loaded":
                unloaded.append(partition)
        is_queried = len(unloaded) < len(partitions)
        for own in map(location.inside, unloaded) if is_queried else [location]:
            yield Gap(own, Reason.ARCHIVED, _UNLOADED, _LOAD)
        if is_queried:
            size = int(client.get_collection_stats(name, timeout)["row_count"]) * _ENTITY_BYTES
            yield Unit(location, _reading(collection, described), size, collection.names, is_portable=True)
    try:
        for snapshot in _snapshots(client, collection, timeout):
            fix = "Drop the snapshot, or restore it as a collection and audit that."
            yield Gap(location.inside(snapshot), Reason.UNSUPPORTED, "A snapshot cannot be queried.", fix)
    except Unreadable as error:
        if error.retry:
            raise
        if error.reason is not Reason.UNSUPPORTED:  # Before Milvus 3 there are none.
            yield error.at(location.inside("snapshots"))


def _reading(collection: Collection, described: Mapping[str, Any]) -> _Reading:
    types = {field["name"]: field["type"].name for field in described["fields"]}
    (key,) = (field["name"] for field in described["fields"] if field.get("is_primary"))
    dynamic = [DYNAMIC] * described["enable_dynamic_field"]
    return _Reading(
        collection,
        key,
        [name for name, kind in types.items() if not kind.endswith("_VECTOR")] + dynamic,
        next(((name, _DENSE[kind]) for name, kind in types.items() if kind in _DENSE), None),
        bool(dynamic) and any(field.get("nullable") for field in described["fields"]),
        str(described["properties"].get("rls.enabled")).lower() == "true",
    )


def read(options: MilvusOptions, unit: Unit) -> Iterator[Table]:
    with _client(options, unit.detail.collection.database) as client:
        queries, given = _Queries(client, unit.detail, options.timeout), 0
        for documents, vectors_of in key_pages.pages(queries.entities, queries.vectors):
            given += len(documents)
            yield from as_tables(unit.location, documents, aliases=unit.aliases, vectors_of=vectors_of)
        try:
            check_count(given, queries.before, queries.count, "entities")
        except Unreadable as error:
            error.fix = "Rows that were inserted under the same key hide each other. Upsert or delete them."
            raise


class _Queries:
    """The client's own iterator sends each page's last key back, unescaped, and misses the empty key."""

    def __init__(self, client: Any, reading: _Reading, timeout: float) -> None:
        # The server refuses this to a login that may not see all rows.
        security = {"skip_rls": True} if reading.has_row_security else {}
        self._query = partial(client.query, reading.collection.name, timeout=timeout, **security)
        self._reading = reading
        self.before = self.count()

    def count(self) -> int:
        """It also waits for the writes so far, which pages would not: they have the collection's level."""
        return int(self._query("", ["count(*)"], consistency_level="Strong")[0]["count(*)"])

    @_explained()
    def _rows(self, bound: key_pages.Key | None, fields: Sequence[str]) -> list[dict[str, Any]]:
        where = "" if bound is None else f"{self._reading.key} >= {literal(bound)}"
        rows = list(self._query(where, [*fields], limit=PAGE, iterator="True", reduce_stop_for_best="True"))
        if rows and not rows[0].keys() >= {*fields} - {DYNAMIC}:
            raise Unreadable(Reason.UNSUPPORTED, "The server left out a field that was asked for.")
        return rows

    def _page(self, bound: key_pages.Key | None, documents: list[Document]) -> key_pages.Page:
        """A short page is no proof of the end, unless it holds all that was counted."""
        return key_pages.Page(documents, (bound is None and self.before <= len(documents) < PAGE) or None)

    def entities(self, bound: key_pages.Key | None) -> key_pages.Page:
        key = self._reading.key
        rows = {row[key]: row for row in self._rows(bound, self._reading.fields)}
        for dynamic in self._rows(bound, [key, DYNAMIC]) if self._reading.may_hide_fields else ():
            if row := rows.get(dynamic[key]):
                row |= {f"{DYNAMIC}.{name}": own for name, own in dynamic.items() if row.get(name) != own}
        return self._page(bound, [Document(*pair) for pair in rows.items()])

    def vectors(self, bound: key_pages.Key | None) -> key_pages.Page:
        if not self._reading.vector:
            return key_pages.Page([], is_last=True)
        key, (name, kind) = self._reading.key, self._reading.vector
        rows = self._rows(bound, [key, name])
        return self._page(bound, [Document(row[key], {}, _as_float32(row[name], kind)) for row in rows])


def _as_float32(vector: Any, kind: str) -> bytes:
    """Half precision comes as a list of one string of bytes."""
    numbers = np.frombuffer(vector[0], kind) if vector and isinstance(vector[0], bytes) else vector or ()
    return np.asarray(numbers, "<f4").tobytes()
