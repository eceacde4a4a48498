"""Gives each file of a Lance table its part, by the table's latest version."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass

from afterdelete.connectors.batches import Gap, Reason, Table, Unreadable
from afterdelete.connectors.formats.lance import indexes, manifest, paths
from afterdelete.connectors.formats.lance.data_files import DataFile, deleted_rows
from afterdelete.connectors.formats.lance.manifest import Fragment
from afterdelete.connectors.lakes.parts import Layout, OpenTable, Part, Role, side_by_side
from afterdelete.connectors.lakes.storage import TableFiles

_LOG = "A transaction or a version's manifest. A delete's condition is kept there."
_METADATA = "The metadata of the table's schema, as one of its files has it."
_INDEX = "A value that an index still has, though no live row does."
_OTHER_LAYOUT = "It has overlays or a tree of fragments, so some live rows were read as old ones."
_MOST_LOGS = 256


@dataclass(frozen=True)
class _Rows(Part):
    """A fragment of the latest version."""

    fragment: Fragment
    columns: Mapping[int, str]

    def read(self, table: OpenTable) -> Iterator[Table]:
        path, first = self.fragment.deletion_file, 0
        deletions = table.files.read(path) if path in self.names else self.fragment.deletions
        deleted = deletions and deleted_rows(deletions)
        with ExitStack() as stack:
            own = (name for name in self.names if name in self.fragment.files)
            files = {name: DataFile(stack.enter_context(table.files.copied(name))) for name in own}
            names = [f.live_names(self.fragment.files[name], self.columns) for name, f in files.items()]
            rows = min(file.rows_per_batch for file in files.values())
            for batches in zip(*(file.batches(rows) for file in files.values()), strict=True):
                columns = [
                    (live.get(name, name), name in live, own[name])
                    for own, live in zip(batches, names, strict=True)
                    for name in own.schema.names
                ]
                batch, dropped = side_by_side(columns)
                yield from table.rows(batch, dropped, first, deleted)
                first += batch.num_rows
            yield table.texts("schema", _METADATA, (own for f in files.values() for own in f.metadata))
        if first < self.fragment.rows:
            raise Unreadable(Reason.DAMAGED, "It has fewer rows than the table's manifest says.")


@dataclass(frozen=True)
class _OldRows(Part):
    """A file that only earlier versions use, or none."""

    def read(self, table: OpenTable) -> Iterator[Table]:
        with table.files.copied(self.names[0]) as copy:
            file = DataFile(copy)
            for batch in file.batches(file.rows_per_batch):
                yield from table.old_rows(batch)
            yield table.texts("schema", _METADATA, file.metadata)


@dataclass(frozen=True)
class _OldDeletions(Part):
    def read(self, table: OpenTable) -> Iterator[Table]:
        deleted_rows(table.files.read(self.names[0]))  # Only to see that it holds nothing else.
        yield from ()


@dataclass(frozen=True)
class _Log(Part):
    def read(self, table: OpenTable) -> Iterator[Table]:
        seen = set[bytes]()
        for name in self.names:
            yield table.texts("transactions", _LOG, manifest.strings_in(table.files.read(name), seen))


@dataclass(frozen=True)
class _Index(Part):
    index: indexes.Index

    def read(self, table: OpenTable) -> Iterator[Table | Gap]:
        location = table.below("index", _INDEX)
        for item in self.index.read(location, self.names, table.files.copied):
            yield table.copies(item) if isinstance(item, Table) else item


def layout(files: TableFiles) -> Layout:
    listed = files.listed.keys()
    latest, parts, absent = manifest.parsed(files.read(manifest.latest_first(listed)[0])), list[Part](), []
    for fragment in latest.fragments:
        needed = [*fragment.files, fragment.deletion_file]
        absent += [name for name in needed if name and name not in listed]
        if any(name in listed for name in fragment.files):
            parts.append(
                _Rows([name for name in needed if name in listed], Role.LIVE, fragment, latest.names)
            )
    rest = sorted(listed - {name for part in parts for name in part.names})
    parts += (_OldRows([name], Role.OTHER) for name in rest if paths.DATA.fullmatch(name))
    parts += (_OldDeletions([name], Role.OTHER) for name in rest if paths.DELETIONS.fullmatch(name))
    logs = [name for name in rest if paths.LOG.fullmatch(name)]
    parts += (_Log(logs[start : start + _MOST_LOGS], Role.OTHER) for start in range(0, len(logs), _MOST_LOGS))
    parts += (_Index(names, Role.COPIES, index) for index, names in indexes.listed(listed, files.read))
    gaps = [(Reason.UNSUPPORTED, _OTHER_LAYOUT)] * latest.has_other_layout
    return Layout(list(latest.names.values()), parts, absent, gaps)
