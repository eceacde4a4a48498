"""One Milvus Lite collection, from its Parquet files and its write log: the live rows, and all others."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from afterdelete.connectors.batches import Depth, Gap, Location, Reason, Table, Unreadable, unreadable
from afterdelete.connectors.documents import Document, as_tables
from afterdelete.connectors.formats import arrow_arrays, parquet_batches
from afterdelete.connectors.interface import Context
from afterdelete.connectors.milvus.catalogue import DYNAMIC

#: Every write has the next number. Of a key's rows and deletes, the highest counts.
_SEQUENCE = "_seq"
_ROWS = ("wal/wal_data_*.arrow", "partitions/*/data/*.parquet")
_DELETES = ("wal/wal_delta_*.arrow", "partitions/*/delta/*.parquet")
_NEWEST_FORMAT = 2
_CHANGED = "The collection's files were flushed or compacted while they were read."
_AS_FILES = "Audit the folder as a `files` store too."


def own_files(folder: Path) -> list[Path]:
    """Those that `Segments` reads, and the indexes that were made from one of them and so hold no more."""
    files = _matching(folder, *_ROWS, *_DELETES)
    sources = {(file.parent.parent, file.stem) for file in files}
    indexes = _matching(folder, "partitions/*/indexes/*.idx", "partitions/*/indexes/*.sidx")
    return files + [own for own in indexes if (own.parent.parent, own.name.partition(".")[0]) in sources]


def _matching(folder: Path, *patterns: str) -> list[Path]:
    return [file for pattern in patterns for file in sorted(folder.glob(pattern)) if file.is_file()]


@dataclass(frozen=True)
class _Schema:
    key: str
    #: By field.
    types: Mapping[str, str]

    def documents(self, batch: Any) -> list[Document]:
        columns, vectors = {}, list[bytes]()
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            kind = "json" if name == DYNAMIC else self.types.get(name, "")
            if kind == "float_vector":
                vectors = vectors or [*map(bytes, column.flatten().to_numpy().reshape(len(column), -1))]
            elif kind != "sparse_float_vector" and name not in (_SEQUENCE, "_partition"):
                values = arrow_arrays.python_values(column)
                columns[name] = list(map(_parsed, values)) if kind == "json" else values
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        return [Document(own[self.key], _flat(own), vector) for own, vector in zip_longest(rows, vectors)]


def _parsed(text: Any) -> Any:
    with suppress(ValueError, TypeError, RecursionError):
        return json.loads(text)
    return text


def _flat(fields: dict[str, Any]) -> dict[str, Any]:
    """Dynamic fields are columns too, as in a server's answer."""
    if isinstance(dynamic := fields.get(DYNAMIC) or {}, dict) and fields.keys().isdisjoint(dynamic):
        return {name: value for name, value in fields.items() if name != DYNAMIC} | dynamic
    return fields


@dataclass(frozen=True)
class Segments:
    folder: Path
    context: Context
    live: Location
    #: The place of all other rows.
    old: Location
    aliases: Sequence[str]

    def read(self) -> Iterator[Table | Gap]:
        with _explained("The collection's schema or manifest is damaged, or of an unknown version."):
            schema, manifest = self._schema(), self._manifest()
            listed = {
                self.folder / "partitions" / partition / name
                for partition, own in manifest.get("partitions", {}).items()
                for name in (*own["data_files"], *own["delta_files"])
            }
        rows, deletes = _matching(self.folder, *_ROWS), _matching(self.folder, *_DELETES)
        # The others are kept for a snapshot, or were left by a crash.
        current = {file for file in (*rows, *deletes) if file in listed or file.suffix == ".arrow"}
        newest = self._newest(sorted(current), schema.key)
        for file in (*rows, *deletes):
            try:
                yield from self._tables(file, schema, newest if file in current and file in rows else None)
            except Unreadable as error:
                if error.retry:
                    raise
                yield error.at(self.live.inside(str(file.relative_to(self.folder))))
        with _explained(_CHANGED):
            if self._manifest() != manifest:
                raise Unreadable(Reason.CHANGED, _CHANGED, retry=True)
        if listed - current:
            raise Unreadable(Reason.DAMAGED, "The manifest lists a file that is not there.")

    def _schema(self) -> _Schema:
        fields = json.loads((self.folder / "schema.json").read_bytes())["fields"]
        (key,) = (field["name"] for field in fields if field["is_primary"])
        return _Schema(key, {field["name"]: field["dtype"] for field in fields})

    def _manifest(self) -> dict[str, Any]:
        """There is none before the first flush."""
        file = self.folder / "manifest.json"
        manifest: dict[str, Any] = json.loads(file.read_bytes()) if file.exists() else {}
        if manifest.get("manifest_format_version", 1) > _NEWEST_FORMAT:
            raise ValueError("It is too new.")
        return manifest

    def _newest(self, files: Sequence[Path], key: str) -> dict[Any, int]:
        newest: dict[Any, int] = {}
        for file in files:
            with suppress(Unreadable), _explained(""):  # It recurs when the file's rows are read.
                for batch in self._batches(file):
                    for own, number in zip(batch[key].to_pylist(), batch[_SEQUENCE].to_pylist(), strict=True):
                        newest[own] = max(number, newest.get(own, -1))
        return newest

    def _tables(self, file: Path, schema: _Schema, newest: Mapping[Any, int] | None) -> Iterator[Table]:
        """Without `newest`, no row is live. One that is newer still was logged a moment ago."""
        with _explained("The file is damaged or cut short."):
            for batch in self._batches(file):
                live, old = list[Document](), list[Document]()
                for own, number in zip(schema.documents(batch), batch[_SEQUENCE].to_pylist(), strict=True):
                    (live if newest is not None and number >= newest.get(own.key, 0) else old).append(own)
                yield from as_tables(self.live, live, aliases=self.aliases)
                if not self.context.rows_only:
                    yield from as_tables(self.old, old, depth=Depth.HISTORY, aliases=self.aliases)

    def _batches(self, file: Path) -> Iterator[Any]:
        for whole in arrow_arrays.gathered(_logged(file) if file.suffix == ".arrow" else _stored(file)):
            self.context.pulse(0)
            yield from arrow_arrays.slices(whole) if whole.num_rows else ()


def _logged(file: Path) -> Iterator[Any]:
    import pyarrow

    with pyarrow.OSFile(str(file)) as opened:
        while opened.tell() < opened.size():
            yield from map(_validated, pyarrow.ipc.open_stream(opened))


def _stored(file: Path) -> Iterator[Any]:
    with parquet_batches.opened(file) as stored:
        groups = parquet_batches.RowGroups(file, stored)
        for number in range(stored.num_row_groups):
            yield from map(_validated, groups.batches(number))


def _validated(batch: Any) -> Any:
    for column in batch.columns:
        arrow_arrays.validate(column)
    return batch


@contextmanager
def _explained(damage: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except FileNotFoundError as error:
        raise Unreadable(Reason.CHANGED, _CHANGED, retry=True) from error
    except PermissionError as error:
        raise unreadable(error) from error
    except (pyarrow.ArrowException, OSError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise Unreadable(Reason.DAMAGED, damage, _AS_FILES) from error
