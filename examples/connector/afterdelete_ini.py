"""A whole connector. The store is an INI file, and each of its sections is a record."""

import configparser
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from afterdelete.connectors import (
    Action,
    Batch,
    Change,
    ConfigPath,
    Connector,
    Depth,
    Gap,
    Location,
    Options,
    Planned,
    Reach,
    Reason,
    Scanned,
    Script,
    Table,
    Traits,
    Unit,
    Unreadable,
)

SCRIPT = """\
import configparser

parser = configparser.ConfigParser(interpolation=None)
parser.read(PATH, encoding="utf-8")
for section, old, new in CHANGES:
    if section not in parser or not old.items() <= parser[section].items():
        print("Left alone, since it has changed:", repr(section))
    elif new is None:
        parser.remove_section(section)
    else:
        parser[section].update(new)
with open(PATH, "w", encoding="utf-8") as file:
    parser.write(file)
"""


class IniOptions(Options):
    path: ConfigPath

    def local_path(self) -> Path:
        return self.path


class Ini(Connector[IniOptions]):
    interface_version = 1
    layer = "files"
    options_type = IniOptions
    remedies: ClassVar = {Depth.LIVE: "Remove the section from the file."}
    traits = Traits(has_tables=True)

    @classmethod
    def keys_for_path(cls, path: str) -> Mapping[str, str] | None:
        """Optional. With it, `--store settings.ini` means this kind."""
        return {"path": path} if path.endswith(".ini") else None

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

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script:
        """Optional. `repr` keeps stored text from being taken for code."""
        listed = []
        for change in changes:
            old = {name: cell.decode() for name, cell in change.cells.items()}
            new = {name: (cell or b"").decode() for name, cell in change.new.items()}
            listed.append((old.pop("section"), old, None if change.action is Action.DELETE else new))
        text = f"PATH = {str(self.options.path)!r}\nCHANGES = {listed!r}\n\n{SCRIPT}"
        return Script(".py", "#", text, "python {}", ["The file loses its comments."])
