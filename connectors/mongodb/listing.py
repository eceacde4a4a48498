"""Lists a MongoDB deployment's databases and collections as units."""

import json
from collections.abc import Callable, Container, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain, pairwise
from typing import Any

from bson import Binary, ObjectId
from pymongo.collection import Collection

from afterdelete.connectors.batches import UNIT_ROWS, Depth, Gap, Limit, Location, Name, Reason, Unreadable
from afterdelete.connectors.formats.mongo.pages import names_of, without_buckets
from afterdelete.connectors.formats.mongo.values import Fields
from afterdelete.connectors.interface import Context, Planned, Reach, Unit
from afterdelete.connectors.mongodb.client import GRANT, Client, Forbidden, connected, explained
from afterdelete.connectors.mongodb.logs import is_bookkeeping, log_named
from afterdelete.connectors.mongodb.options import MongoOptions
from afterdelete.connectors.mongodb.remedies import DEFINITION

_OF_THE_SERVER = ("config", "local")
_LOGINS = ("admin.system.users", "admin.system.roles")
_DOCUMENT_BYTES = 512
_MOST_PARTS, _SAMPLES_PER_PART = 1000, 20
#: An idle primary still writes every ten seconds.
_LONGEST_LAG = timedelta(seconds=90)

_FILES = "The server's files, its journal and its log are out of reach. They keep deleted documents."
_LOGINS_UNREAD = "The server's own users and roles were not read."
_MEMBERS = (
    "One member's oplog and profiler were read. Any others have their own, and a delayed member keeps "
    "deleted documents."
)
_SHARDS = (
    "The shards' oplogs, profilers and orphaned documents are out of reach. Declare each shard as a store."
)


@dataclass(frozen=True)
class Part:
    """What a unit reads."""

    #: For one stretch of a large collection. It holds times, and no stored value.
    query: Mapping[str, Any] = field(default_factory=dict)
    #: A view or a time series has no count, short of reading it twice.
    has_count: bool = True
    #: For a log, the collections' names by their UUIDs.
    collections: Mapping[Any, str] = field(default_factory=dict)


def plan(options: MongoOptions, context: Context) -> Iterator[Planned]:
    with connected(options) as client:
        hello = client.admin.command("isMaster", read_preference=client.read_preference)
        is_replicated, is_sharded = "setName" in hello, hello.get("msg") == "isdbgrid"
        if hello.get("secondary") and hello["localTime"] - hello["lastWrite"]["lastWriteDate"] > _LONGEST_LAG:
            detail = "The member that was read lags behind, and lacks the latest writes."
            yield Gap(Location(), Reason.CHANGED, detail, "Read the primary, or a member that keeps up.")
        databases = yield from _databases(client, options)
        listed: dict[str, Fields] = {}
        for database in dict.fromkeys([*databases, *_OF_THE_SERVER * is_replicated]):
            if not context.scope.excludes(database):
                listed |= yield from _collections(client, database, is_replicated)
        logs = [name for name in listed if log_named(name)]
        kept = [name for name in logs if not context.scope.excludes(*names_of(name))]
        has_history = kept == logs and not is_sharded and (not is_replicated or "local.oplog.rs" in kept)
        limits = [_FILES, *[_MEMBERS] * is_replicated, *[_SHARDS] * is_sharded]
        yield Reach([Depth.LIVE, *[Depth.HISTORY] * has_history], limits)
        uuids = {name: entry.get("info", {}).get("uuid") for name, entry in listed.items()}
        by_uuid = {
            own.as_uuid() if isinstance(own, Binary) else own: name for name, own in uuids.items() if own
        }
        # First, since reading the rest may push entries out of the profiler's collection.
        for name in kept:
            yield Unit(Location(name), Part(collections=by_uuid), is_auxiliary=True, is_portable=True)
        admitted = {
            name: entry
            for name, entry in listed.items()
            if name.partition(".")[0] in databases and _holds_documents(name, listed)
            if context.scope.admits(*names_of(name))
        }
        for name in admitted:
            try:
                with explained():
                    yield from _units(client, name, admitted, context)
            except Unreadable as error:
                if error.retry:
                    raise
                is_excused = name in _LOGINS and isinstance(error, Forbidden)
                yield Limit(_LOGINS_UNREAD) if is_excused else error.at(Location(name))


def _unless_denied(listing: Callable[..., Iterable[Any]], **options: bool) -> list[Fields] | None:
    try:
        with explained():
            return list(listing(**options))
    except Forbidden:
        return None


def _databases(client: Client, options: MongoOptions) -> Generator[Gap, None, Sequence[str]]:
    # By default the server leaves out in silence those that the user may not read.
    every = _unless_denied(client.list_databases, nameOnly=True, authorizedDatabases=False)
    names = [own["name"] for own in every or ()]
    if options.databases:
        missing = [name for name in options.databases if every and name not in names]
        yield from (Gap(Location(name), Reason.MISSING, "There is no such database.") for name in missing)
        return options.databases
    if every is None:
        names = client.list_database_names()
        fix = f"{GRANT} Or declare the `databases` that matter."
        yield Gap(Location(), Reason.UNLISTED, "The audit's user may not list every database.", fix)
    return names


def _collections(
    client: Client, name: str, is_replicated: bool
) -> Generator[Planned, None, dict[str, Fields]]:
    """Returns their entries, by full name."""
    entries = _unless_denied(client[name].list_collections)
    if entries is None and name in _OF_THE_SERVER and not is_replicated:
        yield Limit(f"The server's own database `{name}` was not read.")
    elif entries is None:
        yield Gap(Location(name), Reason.UNLISTED, "The audit's user may not list its collections.", GRANT)
        entries = _unless_denied(client[name].list_collections, nameOnly=True, authorizedCollections=True)
    return {f"{name}.{entry['name']}": entry for entry in entries or ()}


def _holds_documents(name: str, listed: Container[str]) -> bool:
    """A time series is read as its measurements, and the definitions of views come with the listing."""
    is_of_a_series = without_buckets(name) != name and without_buckets(name) in listed
    return not (log_named(name) or is_bookkeeping(name) or is_of_a_series or name.endswith(".system.views"))


def _units(
    client: Client, namespace: str, admitted: Mapping[str, Fields], context: Context
) -> Iterator[Planned]:
    database, _, name = namespace.partition(".")
    collection, settings = client[database][name], admitted[namespace].get("options", {})
    has_count = admitted[namespace].get("type", "collection") == "collection"
    count = collection.estimated_document_count() if has_count else 0
    indexes = [] if "viewOn" in settings else _unless_denied(collection.list_indexes)
    yield Name(Location(namespace, advice=DEFINITION), _definitions(settings, indexes or ()))
    # A view shows nothing that its source does not hold, and running it may be costly.
    if f"{database}.{settings.get('viewOn', '')}" in admitted:
        return
    is_of_the_server = database in _OF_THE_SERVER or name.startswith("system.")
    sample = collection.find(limit=100) if context.probing else ()
    columns = list(dict.fromkeys(chain.from_iterable(sample)))
    # A GridFS file has to stay in one unit.
    is_whole = context.probing or name.endswith(".chunks") or settings.get("capped")
    queries = [{}] if is_whole else _stretches(collection, count)
    for query in queries:
        part, size = Part(query, has_count), count * _DOCUMENT_BYTES // len(queries)
        yield Unit(
            Location(namespace), part, size, [name], columns, is_auxiliary=is_of_the_server, is_portable=True
        )


def _definitions(settings: Fields, indexes: Iterable[Fields]) -> dict[str, str]:
    parts = {
        "definition": [settings[key] for key in ("pipeline", "validator") if key in settings],
        "indexes": [[own["name"], *own["key"], own.get("partialFilterExpression")] for own in indexes],
    }
    return {key: json.dumps(own, ensure_ascii=False, default=str) for key, own in parts.items() if own}


def _stretches(collection: Collection[Fields], count: int) -> Sequence[Mapping[str, Any]]:
    """Queries that together give each document once. Their bounds are whole seconds, and so nobody's id."""
    if (parts := min(count // UNIT_ROWS, _MOST_PARTS)) < 2:
        return [{}]
    stages: list[Fields] = [{"$sample": {"size": parts * _SAMPLES_PER_PART}}, {"$project": {"_id": 1}}]
    ids = sorted(own["_id"] for own in collection.aggregate(stages) if isinstance(own.get("_id"), ObjectId))
    if not (seconds := {own.binary[:4] for own in ids[_SAMPLES_PER_PART::_SAMPLES_PER_PART]}):
        return [{}]
    bounds = [ObjectId(second + bytes(8)) for second in sorted({bytes(4), *seconds})]
    ranges = [{"$gte": low, "$lt": high} for low, high in pairwise(bounds)]
    # A comparison takes only values of its own type. The last query is for all other types.
    return [{"_id": own} for own in (*ranges, {"$gte": bounds[-1]}, {"$not": {"$gte": bounds[0]}})]
