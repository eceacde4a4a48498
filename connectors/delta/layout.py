"""Gives each file of a Delta table its part, by the table's latest version."""

import base64
import json
import re
import string
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote
from uuid import UUID

from afterdelete.connectors.batches import Depth, Table, in_chunks
from afterdelete.connectors.delta import log
from afterdelete.connectors.delta.columns import Columns
from afterdelete.connectors.documents import Document, as_tables
from afterdelete.connectors.formats import arrow_arrays, deletion_vectors, parquet_batches
from afterdelete.connectors.lakes.parts import Layout, OpenTable, Part, Role, side_by_side, without_partitions
from afterdelete.connectors.lakes.storage import TableFiles

OWN_NAMES = re.compile(
    r"(?:\w\w/|_change_data/)?(?:part|cdc)-\d+-[0-9a-f-]{36}[\w.-]*|_delta_log/\d{20}\.[\w.-]+"
    r"|(?:\w\w/)?deletion_vector_[0-9a-f-]{36}\.bin"
)
_LOG = "A commit in the table's log. A delete's condition is kept there."
_STATISTICS = "A value that the log keeps of a file: its partition, or the least or the greatest of a column."
_METADATA = "The metadata of one of the table's files."
#: Z85, which Python decodes only from version 3.13 on, is base85 with other letters.
_FROM_Z85 = str.maketrans(
    f"{string.digits}{string.ascii_letters}.-:+=^!/*?&<>()[]{{}}@%$#",
    f"{string.digits}{string.ascii_uppercase}{string.ascii_lowercase}!#$%&()*+-;<=>?@^_`{{|}}~",
)
_UUID_LETTERS = 20
_ACTION_BYTES = 1000


@dataclass(frozen=True)
class _Rows(Part):
    """A data file, and maybe the file with its deletion vector."""

    columns: Columns
    partition: Mapping[str, str | None]
    deletions: Mapping[str, Any] | None = None

    def read(self, table: OpenTable) -> Iterator[Table]:
        import pyarrow

        deleted, first = self._deleted(table.files), 0
        with table.files.copied(self.names[0]) as copy, parquet_batches.opened(copy) as stored:
            for batch in arrow_arrays.gathered(parquet_batches.all_batches(copy, stored)):
                for name, value in self.partition.items():
                    if name not in batch.schema.names:
                        batch = batch.append_column(name, pyarrow.repeat(value or "", batch.num_rows))
                batch, dropped = side_by_side(list(self.columns.named(batch)))
                if self.role is Role.LIVE:
                    yield from table.rows(batch, dropped, first, deleted)
                else:
                    yield from table.old_rows(batch)
                first += batch.num_rows
            metadata = (
                own for key, own in (stored.metadata.metadata or {}).items() if key != b"ARROW:schema"
            )
            yield table.texts("schema", _METADATA, metadata)

    def _deleted(self, files: TableFiles) -> Any:
        if not (own := self.deletions):
            return None
        from pyroaring import BitMap64

        if own["storageType"] == "i":
            vector = _z85(own["pathOrInlineDv"])[: own["sizeInBytes"]]
        else:
            vector = deletion_vectors.vector_at(files.read(self.names[1]), own.get("offset") or 1)
        rows = BitMap64.deserialize(vector.removeprefix(deletion_vectors.MARK))
        if len(rows) != own["cardinality"]:
            raise ValueError
        return rows


@dataclass(frozen=True)
class _LogFile(Part):
    columns: Columns

    def read(self, table: OpenTable) -> Iterator[Table]:
        actions = ((action, _ACTION_BYTES) for _, action in log.actions_in(table.files, self.names[0]))
        for some in in_chunks(actions):
            values: list[Mapping[str, Any]] = []
            yield table.texts("log", _LOG, [text for action in some for text in _texts(action, values)])
            named = [Document(None, {self.columns.name_of(k): v for k, v in own.items()}) for own in values]
            for own in as_tables(table.below("statistics", _STATISTICS), named, depth=Depth.HISTORY):
                yield table.copies(own)


def _texts(value: Any, values: list[Mapping[str, Any]], name: str = "") -> Iterator[str | bytes]:
    """All in an action but its sizes, counts and times. What it keeps of rows goes to `values`, by column."""
    if name in ("minValues", "maxValues", "partitionValues", "partitionValues_parsed"):
        values += [dict(value)] if value else []
    elif name == "stats" and value:
        yield from _texts(json.loads(value), values)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield key
            yield from _texts(inner, values, key) if key != "operationMetrics" else ()
    elif isinstance(value, list | tuple):
        yield from (text for inner in value for text in _texts(inner, values))
    elif name == "path" and value:
        yield OWN_NAMES.sub("", without_partitions(unquote(value)))
    elif isinstance(value, str | bytes):
        yield value


def _z85(text: str) -> bytes:
    return base64.b85decode(text.translate(_FROM_Z85))


def _file_of(deletions: Mapping[str, Any] | None) -> list[str]:
    if not deletions or deletions["storageType"] == "i":
        return []
    path = deletions["pathOrInlineDv"]
    if deletions["storageType"] != "u":
        return [unquote(path)]
    folder, own = path[:-_UUID_LETTERS], UUID(bytes=_z85(path[-_UUID_LETTERS:]))
    return [f"{folder}/deletion_vector_{own}.bin".removeprefix("/")]


def _partition_of(path: str) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {unquote(name): unquote(value) for name, equals, value in pairs if equals}


def _columns(files: TableFiles, metadata: Mapping[str, Any]) -> Columns:
    """Only earlier commits know what a dropped column was called."""
    is_mapped = dict(metadata.get("configuration") or {}).get("delta.columnMapping.mode", "none") != "none"
    commits = log.commits(files.listed).values() if is_mapped else ()
    earlier = (own for name in commits for kind, own in log.actions_in(files, name) if kind == "metaData")
    return Columns.of([own["schemaString"] for own in (*earlier, metadata)])


def layout(files: TableFiles) -> Layout:
    listed, latest, parts, absent = files.listed.keys(), log.latest(files), list[Part](), []
    columns = _columns(files, latest.metadata)
    by_name = {own: name for name in listed if OWN_NAMES.fullmatch(own := name.rpartition("/")[2])}
    for path, add in latest.files.items():
        # An absolute path is never followed, but a file of its random name may be here all the same.
        paths = [path, *_file_of(add["deletionVector"])]
        names = [by_name.get(own.rpartition("/")[2], own) if _is_absolute(own) else own for own in paths]
        absent += (missing := [name for name in names if name not in listed])
        if names[0] in listed:
            deletions = None if missing else add["deletionVector"]
            here = [name for name in names if name in listed]
            parts.append(_Rows(here, Role.LIVE, columns, dict(add["partitionValues"] or {}), deletions))
    for name in sorted(listed - {name for part in parts for name in part.names}):
        if log.LOG.fullmatch(name):
            parts.append(_LogFile([name], Role.COPIES, columns))
        elif name.endswith(".parquet"):
            parts.append(_Rows([name], Role.OTHER, columns, _partition_of(name)))
    return Layout(list(columns.live.values()), parts, absent)


def _is_absolute(path: str) -> bool:
    return path.startswith("/") or ":/" in path
