"""Lists a Milvus Lite folder. Lite is never started: it rewrites what it opens, and parses its indexes."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from afterdelete.connectors.batches import Advice, Batch, Depth, Gap, Name, unreadable
from afterdelete.connectors.folders import read_files
from afterdelete.connectors.interface import Context, Planned, Reach, Unit
from afterdelete.connectors.milvus.catalogue import DEFAULT_DATABASE, Collection
from afterdelete.connectors.milvus.segments import Segments, own_files
from afterdelete.connectors.vector_stores import as_files, other_files

REWRITE = (
    "Milvus Lite has no call that removes this. Stop the application, and rewrite the collection's files."
)
_OLD_ROW = "A deleted or overwritten entity, or the key of one, still in the collection's files."
_LOCKS = "Nothing may use the folder meanwhile. The collection's snapshots have to be dropped first."


@dataclass(frozen=True)
class _Rows:
    folder: Path
    advice: Advice


def is_lite(path: Path) -> bool:
    return (path / "LOCK").is_file() and (path / "collections").is_dir()


def plan(path: Path, context: Context) -> Iterator[Planned]:
    try:
        path = path.resolve(strict=True)
        if not (collections := list(_collections(path))) and not is_lite(path):
            yield from as_files(path, context, "Milvus Lite 3")
            return
        yield Reach([Depth.LIVE, Depth.HISTORY])
        own: list[Path] = []
        for collection, folder in collections:
            if not context.scope.admits(*collection.names):
                own.append(folder)
                continue
            own += (files := own_files(folder))
            location = collection.location
            step = shlex.join(["python", "-m", __package__, str(path), location.place])
            rows = _Rows(folder, Advice(_OLD_ROW, REWRITE, (step,), _LOCKS, is_routine=True))
            yield Name(location)
            yield Unit(location, rows, sum(map(_size, files)), aliases=collection.names)
    except OSError as error:
        raise unreadable(error) from error
    yield from other_files(path, context, [str(file.relative_to(path)) for file in own])


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:  # It was compacted meanwhile.
        return 0


def _collections(path: Path) -> Iterator[tuple[Collection, Path]]:
    """One that this misses, as behind a folder that may not be listed, is met again as files."""
    for schema in sorted(path.glob("collections/*/schema.json")):
        yield Collection(DEFAULT_DATABASE, schema.parent.name), schema.parent
    for schema in sorted(path.glob("databases/*/collections/*/schema.json")):
        yield Collection(schema.parents[2].name, schema.parent.name), schema.parent


def read(unit: Unit, context: Context) -> Iterator[Batch | Gap]:
    if not isinstance(rows := unit.detail, _Rows):
        return read_files(rows)
    old = replace(unit.location, inner=("deleted rows",), advice=rows.advice)
    return Segments(rows.folder, context, unit.location, old, unit.aliases).read()
