"""A whole connector. The store is an INI file, and each of its sections is a record."""

import configparser
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from afterdelete.connectors import (
    Batch,
    ConfigPath,
    Connector,
    Depth,
    Gap,
    Location,
    Options,
    Planned,
    Reach,
    Reason,
    Table,
    Unit,
    Unreadable,
)


class IniOptions(Options):
    path: ConfigPath

    def local_path(self) -> Path:
        return self.path


class Ini(Connector[IniOptions]):
    interface_version = 1
    layer = "files"
    options_type = IniOptions
    remedies: ClassVar = {Depth.LIVE: "Remove the section from the file."}

    def plan(self) -> Iterator[Planned]:
        yield Reach([Depth.LIVE], ["Comments in the file were not read."])
        if not self.options.path.is_file():
            raise Unreadable(Reason.MISSING, "The file does not exist.")
        if self.context.scope.admits("sections"):
            yield Unit(Location("sections"), size=self.options.path.stat().st_size)

    def read(self, unit: Unit) -> Iterator[Batch | Gap]:
        parser = configparser.ConfigParser(interpolation=None)
        try:
            parser.read_string(self.options.path.read_text(encoding="utf-8"))
        except (configparser.Error, UnicodeError) as error:
            raise Unreadable(Reason.DAMAGED, "The file is not valid INI.") from error
        for name, section in parser.items():
            yield Table.from_rows(unit.location, ["section", *section], [[name, *section.values()]])
