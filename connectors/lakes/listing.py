"""The listing of a folder or a bucket, with its files sorted into tables."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from afterdelete.connectors.batches import Depth, Name
from afterdelete.connectors.folders import Companions
from afterdelete.connectors.interface import Connector, Planned, Unit
from afterdelete.connectors.lakes.storage import Listed
from afterdelete.connectors.listed_file import ListedFile
from afterdelete.connectors.scope import Scope

#: Shorter names are not random enough to stand for one file.
_RANDOM_NAME = 32


class Listing:
    """Paths start at the store's top. A table's folder ends in a slash, unless it is the top itself."""

    def __init__(self, storage: Connector[Any], version_file: re.Pattern[str]) -> None:
        self._planned, self._prefix = list(storage.plan()), str(getattr(storage.options, "prefix", ""))
        files = {self._path(own): own for item in self._planned for own in _files(item) if _is_current(own)}
        filled = {folder for path in files for folder in _folders_of(path)}
        folders = (item for item in self._planned if isinstance(item, Name) and _is_a_folder(item))
        self._empty = {own.location.place: own for own in folders if own.location.place not in filled}
        self._names = {path.rpartition("/")[2] for path in files}
        roots = {
            found[1] for path in files if (found := re.fullmatch(f"(?s)(.*/|){version_file.pattern}", path))
        }
        #: By their folders, their files by their paths in there.
        self.tables: dict[str, dict[str, Listed]] = {root: {} for root in sorted(roots)}
        for path, file in files.items():
            if (root := self._root_of(path)) is not None:
                self.tables[root][path.removeprefix(root)] = file
        #: The paths that are not to be read as mere files.
        self.taken: set[str] = set()

    def _path(self, file: Listed) -> str:
        return file.name if isinstance(file, ListedFile) else file.key.removeprefix(self._prefix)

    def _root_of(self, path: str) -> str | None:
        return next((folder for folder in _folders_of(path) if folder in self.tables), None)

    def has_elsewhere(self, path: str) -> bool:
        """As a clone or a branch shares the files of its source."""
        return len(name := path.rpartition("/")[2]) >= _RANDOM_NAME and name in self._names

    def empty_folders_in(self, root: str) -> list[str]:
        """A partition leaves its folder behind, named after its value."""
        return [path.removeprefix(root) for path in self._empty if self._root_of(path) == root]

    def rest(self, scope: Scope) -> Iterator[Planned]:
        """What the tables have left. The name of a folder with files is searched with theirs."""
        for item in self._planned:
            if isinstance(item, Unit) and (files := _files(item)):
                left = (own for own in files if not (_is_current(own) and self._path(own) in self.taken))
                if (admitted := [own for own in left if scope.admits(self._path(own))]) == files:
                    yield item
                elif admitted:
                    yield replace(item, detail=admitted, size=sum(own.size for own in admitted))
            elif not _is_a_folder(item):
                yield item
        for path, name in self._empty.items():
            if self._root_of(path) is None and not scope.excludes(path):
                yield name


def _files(item: Planned) -> list[Listed]:
    """None of a git repository's, which stay together."""
    detail = item.detail if isinstance(item, Unit) else None
    return [*detail.files] if isinstance(detail, Companions) else detail if isinstance(detail, list) else []


def _is_current(file: Listed) -> bool:
    """A bucket's old versions belong to no table."""
    return isinstance(file, ListedFile) or file.is_current


def _is_a_folder(item: Planned) -> bool:
    return isinstance(item, Name) and item.location.place.endswith("/") and item.depth is Depth.LIVE


def _folders_of(path: str) -> Iterator[str]:
    """The innermost first, and last the top."""
    while path:
        yield (path := path[: path.rfind("/", 0, -1) + 1])
