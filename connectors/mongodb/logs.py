"""The collections in which the server keeps earlier documents and queries, and those that hold neither."""

from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from afterdelete.connectors.batches import Advice
from afterdelete.connectors.formats.mongo.oplog import written_by
from afterdelete.connectors.formats.mongo.values import Fields
from afterdelete.connectors.mongodb.remedies import IMAGE, OPLOG, PROFILE

#: Keys, sessions and elections.
_BOOKKEEPING = (
    *("admin.system.keys", "admin.system.version", "config.system.sessions", "config.transactions"),
    *("config.system.indexBuilds", "local.startup_log", "local.replset.*", "local.system.replset"),
    "local.system.rollback.id",
)
#: Of an entry of the profiler. The rest are figures, and plans that repeat the command.
_PROFILED = ("command", "originatingCommand", "query", "updateobj", "errMsg", "user", "appName", "client")


class Log(NamedTuple):
    title: str
    advice: Advice
    #: From an entry and the collections' names by UUID: documents, each with its collection's name or "".
    documents_in: Callable[[Fields, Mapping[Any, str]], Iterable[tuple[str, Fields]]]


def _profiled(entry: Fields, _: object) -> Iterable[tuple[str, Fields]]:
    return [(entry.get("ns", ""), {name: entry[name] for name in _PROFILED if name in entry} or entry)]


def _pre_image(entry: Fields, collections: Mapping[Any, str]) -> Iterable[tuple[str, Fields]]:
    return [(collections.get(entry.get("_id", {}).get("nsUUID"), ""), entry.get("preImage", entry))]


_LOGS = {
    "local.oplog.rs": Log("oplog", OPLOG, lambda entry, _: written_by(entry)),
    "config.system.preimages": Log("pre-images", IMAGE, _pre_image),
    "config.image_collection": Log("images", IMAGE, lambda entry, _: [("", entry.get("image", entry))]),
}
_PROFILER = Log("profiler", PROFILE, _profiled)


def log_named(namespace: str) -> Log | None:
    return _PROFILER if namespace.partition(".")[2] == "system.profile" else _LOGS.get(namespace)


def is_bookkeeping(namespace: str) -> bool:
    return any(fnmatchcase(namespace, pattern) for pattern in _BOOKKEEPING)
