"""Chroma, as a folder on this machine or as a server."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from afterdelete.connectors.batches import Batch, Depth, Gap, Limit
from afterdelete.connectors.changes import Change, Script
from afterdelete.connectors.chroma.catalogue import DATABASE
from afterdelete.connectors.chroma.options import ChromaOptions
from afterdelete.connectors.chroma.remedies import DELETE, REBUILD
from afterdelete.connectors.chroma.script import script
from afterdelete.connectors.interface import Connector, Planned, Scanned, Traits, Unit


class Chroma(Connector[ChromaOptions]):
    interface_version = 1
    layer = "vector"
    options_type = ChromaOptions
    engine_depths = (Depth.HISTORY, Depth.REMNANT)
    remedies: ClassVar = {Depth.LIVE: DELETE, Depth.HISTORY: REBUILD, Depth.REMNANT: REBUILD}
    traits = Traits(
        title="Chroma",
        below="In a folder: the write log, dead space, and the full-text and vector indexes",
        page="#chroma",
        schemes=("chroma", "http", "https"),
        has_tables=True,
        has_databases=True,
        extra="chroma",
        hints=(
            "A server takes `url` in place of `path`. It cannot list its tenants, so declare them:",
            'tenants = ["default_tenant"]',
            'headers = { Authorization = "Bearer ${CHROMA_TOKEN}" }',
        ),
        example=("memory", {"path": "chroma/"}),
    )

    @classmethod
    def keys_for(cls, url: str) -> Mapping[str, str]:
        scheme, _, rest = url.partition("://")
        return {"path": rest} if scheme == "chroma" else {"url": url}

    @classmethod
    def keys_for_path(cls, path: str) -> Mapping[str, str] | None:
        return {"path": path} if Path(path).name == DATABASE or Path(path, DATABASE).is_file() else None

    def plan(self) -> Iterator[Planned]:
        # Only now, since any scan of a path loads every connector.
        from afterdelete.connectors.chroma import folder, server

        if self.options.path:
            return folder.plan(self.options.path, self.context)
        return server.plan(self.options, self.context)

    def read(self, unit: Unit) -> Iterator[Batch | Gap | Limit]:
        from afterdelete.connectors.chroma import folder, server

        return folder.read(unit, self.context) if self.options.path else server.read(self.options, unit)

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script | None:
        from afterdelete.connectors.chroma import moved_memory

        if self.options.path and moved_memory.has_moved(self.options.path):
            return None
        return script(self.options, changes)
