"""Chroma, as a folder on this machine or as a server."""

from collections.abc import Iterator
from typing import ClassVar

from afterdelete.connectors.batches import Batch, Depth, Gap
from afterdelete.connectors.chroma import folder, server
from afterdelete.connectors.chroma.options import ChromaOptions
from afterdelete.connectors.interface import Connector, Planned, Unit

_REBUILD = (
    "Chroma has no call that removes this. Copy the live records through the API into a new folder, "
    "switch to it, and delete the old folder. Do not delete rows from chroma.sqlite3: that can break the "
    "store or bring deleted records back."
)


class Chroma(Connector[ChromaOptions]):
    interface_version = 1
    layer = "vector"
    options_type = ChromaOptions
    engine_depths = (Depth.HISTORY, Depth.REMNANT)
    remedies: ClassVar = {
        Depth.LIVE: "Delete these records with collection.delete(ids=...). Chroma then still holds them in "
        "its files, so afterwards copy the live records through the API into a new folder and delete the "
        "old one.",
        Depth.HISTORY: _REBUILD,
        Depth.REMNANT: _REBUILD,
    }

    def plan(self) -> Iterator[Planned]:
        if self.options.path:
            return folder.plan(self.options.path, self.context)
        return server.plan(self.options, self.context)

    def read(self, unit: Unit) -> Iterator[Batch | Gap]:
        return folder.read(unit, self.context) if self.options.path else server.read(self.options, unit)
