"""A folder or a single file on this machine."""

import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from afterdelete.connectors.batches import Batch, Depth, Gap, unreadable
from afterdelete.connectors.changes import Change, Script
from afterdelete.connectors.folders import file_units, plan_folder, read_files
from afterdelete.connectors.interface import (
    ConfigPath,
    Connector,
    Options,
    Planned,
    Reach,
    Scanned,
    Traits,
    Unit,
)
from afterdelete.connectors.listed_file import ListedFile


class FilesOptions(Options):
    path: ConfigPath
    follow_symlinks: bool = False

    def local_path(self) -> Path:
        return self.path


class Files(Connector[FilesOptions]):
    interface_version = 1
    layer = "files"
    options_type = FilesOptions
    remedies: ClassVar = {
        Depth.LIVE: "Delete the file if it is all theirs, and otherwise take the person out of its lines or "
        "its name. Then stop whatever writes identifiers there."
    }
    traits = Traits(
        title="A folder or a file",
        below="The history of git repositories",
        page="#files",
        schemes=("file",),
        hints=('exclude = ["*.lock"]',),
        example=("logs", {"path": "logs/"}),
    )

    @classmethod
    def keys_for(cls, url: str) -> Mapping[str, str]:
        return {"path": url.partition("://")[2]}

    def plan(self) -> Iterator[Planned]:
        yield Reach([Depth.LIVE], ["Deleted files and file system snapshots were not examined."])
        path = self.options.path
        try:
            is_folder = stat.S_ISDIR(path.stat().st_mode)
        except OSError as error:
            raise unreadable(error) from error
        if is_folder:
            yield from plan_folder(path, self.context, self.options.follow_symlinks)
        elif self.context.scope.admits(path.name):
            yield from file_units("", [ListedFile.at(str(path), path.name)], self.context)

    def read(self, unit: Unit) -> Iterator[Batch | Gap]:
        return read_files(unit.detail, bool(unit.identities))

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script:
        from afterdelete.connectors.files.script import script

        return script(self.options.path, changes, scan.started_at)
