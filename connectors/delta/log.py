"""Replays a table's log. Delta's own library would follow any path or URL that the log names."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.formats import arrow_arrays, parquet_batches
from afterdelete.connectors.lakes.storage import TableFiles

LOG = re.compile(r"_delta_log/(?:(?:\w+/)?[^./][^/]*\.(?:json|parquet|crc)|_last_checkpoint)")
_COMMIT = re.compile(r"_delta_log/(\d{20})\.json")
_CHECKPOINT = re.compile(
    r"_delta_log/(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|(\.[\w-]{36}))?\.(?:parquet|json)"
)

Action = tuple[str, Any]


@dataclass
class Version:
    """The latest."""

    metadata: Mapping[str, Any] = field(default_factory=dict)
    #: The `add` of each of its files, by their paths.
    files: dict[str, Mapping[str, Any]] = field(default_factory=dict)


def actions_in(files: TableFiles, name: str) -> Iterator[Action]:
    with files.copied(name) as copy:
        if not name.endswith(".parquet"):
            with copy.open("rb") as lines:
                for line in filter(bytes.strip, lines):
                    yield from json.loads(line).items()
            return
        with parquet_batches.opened(copy) as stored:
            for batch in parquet_batches.all_batches(copy, stored):
                for kind, column in zip(batch.schema.names, batch.columns, strict=True):
                    yield from ((kind, own) for own in arrow_arrays.python_values(column.drop_null()))


def commits(names: Iterable[str]) -> dict[int, str]:
    return {int(found[1]): name for name in sorted(names) if (found := _COMMIT.fullmatch(name))}


def _last_checkpoint(names: Iterable[str]) -> tuple[int, list[str]]:
    """Its version and its files. One of which a part is missing was never finished."""
    parts = defaultdict(list)
    for name in names:
        if found := _CHECKPOINT.fullmatch(name):
            parts[int(found[1]), int(found[2] or 1), found[3]].append(name)
    whole = [(version, own) for (version, count, _), own in parts.items() if len(own) == count]
    return max(whole, default=(-1, []))


def latest(files: TableFiles) -> Version:
    version, (start, checkpoint) = Version(), _last_checkpoint(files.listed)
    later = {number: name for number, name in commits(files.listed).items() if number > start}
    if list(later) != list(range(start + 1, start + 1 + len(later))):
        raise Unreadable(Reason.DAMAGED, "Its log lacks a commit, so its live rows cannot be told.")
    for name in checkpoint:  # Which grows by its sidecars.
        for kind, action in actions_in(files, name):
            if kind == "sidecar" and name.count("/") == 1:
                checkpoint.append(f"_delta_log/_sidecars/{unquote(action['path']).rpartition('/')[2]}")
            elif kind != "remove":
                _apply(version, kind, action)
    for name in later.values():
        # A file whose deletion vector changes is removed and added, in either order.
        for kind, action in sorted(actions_in(files, name), key=lambda own: own[0] != "remove"):
            _apply(version, kind, action)
    if not version.metadata:
        raise Unreadable(Reason.DAMAGED, "Its log has no schema.")
    return version


def _apply(version: Version, kind: str, action: Any) -> None:
    if kind == "metaData":
        version.metadata = action
    elif kind == "add":
        version.files[unquote(action["path"])] = {
            k: action.get(k) for k in ("partitionValues", "deletionVector")
        }
    elif kind == "remove":
        version.files.pop(unquote(action["path"]), None)
