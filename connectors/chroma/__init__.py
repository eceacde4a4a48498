"""Chroma, as a folder on this machine or as a server."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from afterdelete.connectors.batches import Batch, Depth, Gap, Limit
from afterdelete.connectors.changes import Change, Script
from afterdelete.connectors.chroma import folder, server
from afterdelete.connectors.chroma.options import ChromaOptions
from afterdelete.connectors.chroma.remedies import DELETE, REBUILD
from afterdelete.connectors.chroma.script import script
from afterdelete.connectors.interface import Connector, Planned, Scanned, Unit


class Chroma(Connector[ChromaOptions]):
    interface_version = 1
    layer = "vector"
    options_type = ChromaOptions
    engine_depths = (Depth.HISTORY, Depth.REMNANT)
    remedies: ClassVar = {Depth.LIVE: DELETE, Depth.HISTORY: REBUILD, Depth.REMNANT: REBUILD}

    def plan(self) -> Iterator[Planned]:
        if self.options.path:
            return folder.plan(self.options.path, self.context)
        return server.plan(self.options, self.context)

    def read(self, unit: Unit) -> Iterator[Batch | Gap | Limit]:
        return folder.read(unit, self.context) if self.options.path else server.read(self.options, unit)

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script:
        return script(self.options, changes)
