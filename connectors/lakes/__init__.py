"""What stores share that keep each table as files in a folder or a bucket, with a list of its versions."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Any, ClassVar

from afterdelete.connectors.batches import (
    Advice,
    Batch,
    Depth,
    Gap,
    Limit,
    Location,
    Name,
    Reason,
    Table,
    in_batches,
)
from afterdelete.connectors.changes import Change, Script
from afterdelete.connectors.formats.live_values import LiveValues, labelled
from afterdelete.connectors.formats.parts import as_gap
from afterdelete.connectors.interface import Connector, Planned, Reach, Scanned, Unit
from afterdelete.connectors.lakes.listing import Listing
from afterdelete.connectors.lakes.options import LakeOptions
from afterdelete.connectors.lakes.parts import Layout, OpenTable, Part, Role, without_partitions
from afterdelete.connectors.lakes.script import script
from afterdelete.connectors.lakes.storage import Listed, TableFiles
from afterdelete.connectors.scope import Scope

_MOST_PARTS = 512
_FILE_NAMES = "The name or the metadata of one of the table's files or folders."
_ABSENT = "Its latest version needs a file that is not in the store."
_ABSENT_FIX = (
    "If the table was being written to, scan again. If it is a shallow clone, audit a folder that also holds "
    "its source."
)


@dataclass(frozen=True)
class _Work:
    root: str
    parts: Sequence[Part]
    listed: Mapping[str, Listed]
    #: All the live rows. They are only read for a match among copies.
    live: "_Work | None" = None


class Lake(Connector[LakeOptions]):
    interface_version = 1
    options_type = LakeOptions
    engine_depths = (Depth.HISTORY,)
    #: The path of a file that makes a folder a table, and what that folder's name may end in.
    version_file: ClassVar[re.Pattern[str]]
    suffix: ClassVar[str] = ""
    #: The names that it makes up for its files. Their numbers could be taken for ids.
    own_names: ClassVar[re.Pattern[str]]
    #: What the script's reader has to know.
    cautions: ClassVar[Sequence[str]]

    @abstractmethod
    def layout(self, files: TableFiles) -> Layout:
        """Raises if it cannot tell which rows are live."""

    @abstractmethod
    def purge(self, address: str) -> Advice: ...

    @classmethod
    def keys_for(cls, url: str) -> Mapping[str, str]:
        """`kind://folder`, or `kind+s3://bucket/prefix`."""
        scheme, _, rest = url.partition("://")
        storage = scheme.partition("+")[2]
        return {"url": f"{storage}://{rest}"} if storage else {"path": rest}

    @classmethod
    def keys_for_path(cls, path: str) -> Mapping[str, str] | None:
        """A table, or a folder that holds nothing but tables."""

        def is_table(folder: Path) -> bool:
            files = folder.glob(f"{cls.version_file.pattern.partition('/')[0]}/*")
            return any(cls.version_file.fullmatch(own.relative_to(folder).as_posix()) for own in files)

        if not os.path.isdir(path):
            return None
        inner = (is_table(own) for own in Path(path).iterdir() if not own.name.startswith("."))
        return {"path": path} if is_table(Path(path)) or (next(inner, False) and all(inner)) else None

    @cached_property
    def _storage(self) -> Connector[Any]:
        connector, options = self.options.storage()
        return connector(options, replace(self.context, scope=Scope(), may_split=False))

    def _address(self, root: str) -> str:
        top = self.options.url or str(self.options.path and self.options.path.resolve())
        return f"{top.rstrip('/')}/{root}".rstrip("/")

    def _names(self, root: str) -> list[str]:
        """`sales/users.lance/` is `sales/users`, and also `users`."""
        path = (root.rstrip("/") or self._address(root).rpartition("/")[2]).removesuffix(self.suffix)
        return list(dict.fromkeys([path, path.rpartition("/")[2]]))

    def _admitted(self, scope: Scope, root: str, columns: Sequence[str]) -> list[str]:
        tables = self._names(root)
        return [name for name in columns if not scope.excludes(*(f"{table}.{name}" for table in tables))]

    def plan(self) -> Iterator[Planned]:
        listing = Listing(self._storage, self.version_file)
        if listing.tables:
            yield Reach([Depth.HISTORY])
        else:
            yield Gap(Location(), Reason.MISSING, f"It holds no table of {self.traits.title}.")
        for root, files in listing.tables.items():
            if self.context.scope.admits(*self._names(root)):
                yield from self._plan_table(root, listing)
            else:
                listing.taken.update(root + name for name in files)
        yield from listing.rest(self.context.scope)

    def _plan_table(self, root: str, listing: Listing) -> Iterator[Planned]:
        table = self._opened(_Work(root, (), listing.tables[root]))
        yield Name(table.location)
        yield table.texts("file names", _FILE_NAMES, listing.empty_folders_in(root))
        try:
            layout = self.layout(table.files)
        except ImportError:
            raise
        except Exception as error:
            yield as_gap(error, table.location, f"a table of {self.traits.title}")
            return
        yield from (Gap(table.location, *gap) for gap in layout.gaps)
        if not all(map(listing.has_elsewhere, layout.absent)):
            yield Gap(table.location, Reason.UNLISTED, _ABSENT, _ABSENT_FIX)
        listing.taken.update(root + name for part in layout.parts for name in part.names)
        columns = self._admitted(self.context.scope, root, layout.columns)
        for work, size, is_live in _works(root, layout.parts, listing.tables[root]):
            shown = columns if is_live else ()
            is_portable = bool(self.options.url)
            yield Unit(
                table.location,
                work,
                size,
                table.aliases,
                shown,
                is_auxiliary=not is_live,
                is_portable=is_portable,
            )

    def read(self, unit: Unit) -> Iterator[Batch | Gap | Limit]:
        if not isinstance(work := unit.detail, _Work):
            yield from self._storage.read(unit)
            return
        table, scope = self._opened(work), Scope(exclude=self.options.exclude)
        for item in self._items(work, table):
            if not isinstance(item, Table):
                yield item
            elif item.depth is Depth.LIVE or not self.context.rows_only:
                yield _only(item, self._admitted(scope, work.root, item.names))

    def _items(self, work: _Work, table: OpenTable) -> Iterator[Table | Gap]:
        for part in work.parts[: 1 if self.context.probing else None]:
            try:
                yield from part.read(table)
            except ImportError:
                raise
            except Exception as error:
                yield as_gap(error, table.location.inside(part.names[0]), f"a file of {self.traits.title}")
        yield from (gap for gaps in table.files.gaps.values() for gap in gaps)
        if work.listed:
            names = filterfalse(self.own_names.fullmatch, map(without_partitions, work.listed))
            attributes = (f"{k}: {v}" for own in table.files.attributes.values() for k, v in own.items())
            yield table.texts("file names", _FILE_NAMES, [*names, *attributes])

    def _opened(self, work: _Work) -> OpenTable:
        def live_values() -> Iterator[Iterable[bytes]]:
            items = self._items(work.live, self._opened(work.live)) if work.live else ()
            return (labelled(own) for own in items if isinstance(own, Table) and own.depth is Depth.LIVE)

        place, *aliases = self._names(work.root)
        files, purge = TableFiles(self._storage, work.listed), self.purge(self._address(work.root))
        return OpenTable(Location(place), aliases, purge, files, LiveValues(live_values))

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script:
        roots = Listing(self._storage, self.version_file).tables
        addresses = {self._names(root)[0]: self._address(root) for root in roots}
        return script(type(self).__module__, addresses, self.options, changes, self.cautions)


def _works(
    root: str, parts: Sequence[Part], listed: Mapping[str, Listed]
) -> Iterator[tuple[_Work, int, bool]]:
    """Each with its size, and whether it has live rows. A table without any still gets one."""

    def work(some: Sequence[Part], live: _Work | None = None) -> _Work:
        return _Work(root, some, {name: listed[name] for part in some for name in part.names}, live)

    live = work([part for part in parts if part.role is Role.LIVE])
    if not live.parts:
        yield live, 0, True
    for role in Role:
        sized = ((own, sum(listed[name].size for name in own.names)) for own in parts if own.role is role)
        for some, size in in_batches(sized, _MOST_PARTS):
            yield work(some, live if role is Role.COPIES else None), size, role is Role.LIVE


def _only(table: Table, names: Sequence[str]) -> Table:
    kept = [number for number, name in enumerate(table.names) if name in names]
    return replace(table, names=[table.names[n] for n in kept], columns=[table.columns[n] for n in kept])
