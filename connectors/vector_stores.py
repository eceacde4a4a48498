"""What the stores share that hold collections, either in a folder on this machine or on a server."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from afterdelete.connectors.batches import Gap, Location, Reason, Table, Unreadable
from afterdelete.connectors.changes import Action, Change, Script
from afterdelete.connectors.folders import file_units, plan_folder
from afterdelete.connectors.interface import ConfigPath, Connector, Context, Options, Planned, Unit, as_http
from afterdelete.connectors.listed_file import ListedFile
from afterdelete.connectors.programs import call, program, without_login

_SERVER_CONNECTIONS = 2
_VECTOR = "A redacted record keeps its vector, which was made from the old text. Embed it again."
_A_FILE = "This is no record. Change it through the store's client, or move out a file that is not its own."


class FolderOrServer(Options):
    #: The kind's own, which `url` may have in place of https and http.
    schemes: ClassVar[Sequence[str]] = ()

    path: ConfigPath | None = None
    url: str | None = Field(None, repr=False)

    @model_validator(mode="after")
    def _is_one_of_them(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("give either `path`, for a folder, or `url`, for a server")
        starts = tuple(f"{scheme}://" for scheme in ("http", "https", *self.schemes))
        if self.url is not None and not self.url.startswith(starts):
            raise ValueError("start `url` with https:// or http://")
        return self

    @property
    def address(self) -> str | None:
        return self.url and as_http(self.url)

    def connections(self) -> int | None:
        return self.max_connections or (None if self.path else _SERVER_CONNECTIONS)

    def local_path(self) -> Path | None:
        return self.path


def or_gap(location: Location, planned: Iterator[Planned]) -> Iterator[Planned]:
    """So that one collection which cannot be listed does not end the listing of the others."""
    try:
        yield from planned
    except Unreadable as error:
        if error.retry:
            raise
        yield error.at(location)


def other_files(folder: Path, context: Context, own: Iterable[str]) -> Iterator[Planned]:
    """They are searched too, but do not make a store of a folder without collections."""
    for item in plan_folder(folder, context, skip=own):
        yield replace(item, is_auxiliary=True) if isinstance(item, Unit) else item


def as_files(path: Path, context: Context, expected: str) -> Iterator[Planned]:
    """For a path that has another layout."""
    detail = f"This is not the folder of {expected}. It was read as files, and not by field."
    yield Gap(Location(), Reason.UNSUPPORTED, detail, "Check `path`. Audit a server by its `url`.")
    if path.is_dir():
        yield from plan_folder(path, context)
    else:
        yield from file_units("", [ListedFile.at(str(path), path.name)], context)


def with_fields(connector: Connector[Any], planned: Iterator[Planned]) -> Iterator[Planned]:
    """For `init`, a collection's fields are those of its first records."""
    for item in planned:
        if connector.context.probing and isinstance(item, Unit) and not item.is_auxiliary:
            with suppress(Unreadable):  # It recurs on reading.
                tables = (own for own in connector.read(item) if isinstance(own, Table))
                item = replace(item, columns=next((table.names for table in tables), ()))
        yield item


def script(package: str, options: FolderOrServer, changes: Sequence[Change], caution: str) -> Script:
    """For a `package` whose `Store` can delete and redact a record, and purge a folder's collection."""

    def spelled(change: Change) -> str:
        # A batch has a column for every field of any of its records.
        expected = {name: cell for name, cell in change.cells.items() if cell}
        record = change.location.place, change.key, expected
        if change.action is Action.DELETE:
            return call("store.delete", *record, note=change.note)
        return call("store.redact", *record, dict(change.new), note=change.note)

    own = [change for change in changes if not change.location.is_path]
    calls = [spelled(change) for change in own if change.action is not Action.PURGE]
    for place in sorted({change.location.place for change in own}) if options.path else ():
        calls.append(call("store.purge", place, note="Clear what deletes leave in the collection's files."))
    folder = options.path and str(options.path.resolve())
    opening = ["store = " + call("Store", folder, without_login(options.address))] if calls else []
    cautions = [caution, *[_VECTOR] * any(change.action is Action.OVERWRITE for change in own)]
    left_out = [(change, _A_FILE) for change in changes if change.location.is_path]
    return program(package, [*opening, *calls], cautions, left_out)
