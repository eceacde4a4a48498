"""Qdrant, as a server or as the folder of its client's local mode."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from afterdelete.connectors.batches import Batch, Depth, Gap, Limit
from afterdelete.connectors.changes import Change, Script
from afterdelete.connectors.interface import Connector, Planned, Scanned, Traits, Unit, as_http
from afterdelete.connectors.qdrant import folder, server
from afterdelete.connectors.qdrant.options import QdrantOptions
from afterdelete.connectors.vector_stores import script, with_fields

_ON_A_FOLDER = (
    "Stop everything that uses the folder first. To change a point, Qdrant's client unpickles the folder, as "
    "your application does: run the script only on a folder that you trust."
)
_ON_A_SERVER = "The key comes from QDRANT_API_KEY. The server's disk and its snapshots keep what is deleted."


class Qdrant(Connector[QdrantOptions]):
    interface_version = 1
    layer = "vector"
    options_type = QdrantOptions
    engine_depths = (Depth.HISTORY, Depth.REMNANT)
    remedies: ClassVar = {
        Depth.LIVE: "Delete the person's points, and redact them in other people's. The store's files may "
        "then still hold the old payloads.",
        Depth.HISTORY: folder.REWRITE,
        Depth.REMNANT: folder.REWRITE,
    }
    traits = Traits(
        title="Qdrant",
        below="In a folder: dead space. On a server, each snapshot is a gap.",
        schemes=("qdrant",),
        has_tables=True,
        has_fields=True,
        extra="qdrant",
        hints=('A server takes `url`, and a read-only key for all collections: api_key = "${QDRANT_KEY}"',),
    )

    @classmethod
    def keys_for(cls, url: str) -> Mapping[str, str]:
        return {"url": as_http(url)}

    @classmethod
    def keys_for_path(cls, path: str) -> Mapping[str, str] | None:
        return {"path": path} if folder.is_local_store(Path(path)) else None

    def plan(self) -> Iterator[Planned]:
        path = self.options.path
        planned = folder.plan(path, self.context) if path else server.plan(self.options, self.context)
        return with_fields(self, planned)

    def read(self, unit: Unit) -> Iterator[Batch | Gap | Limit]:
        if self.options.path:
            return folder.read(unit, self.context)
        return server.read(self.options, unit, self.context)

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script:
        return script(__name__, self.options, changes, _ON_A_FOLDER if self.options.path else _ON_A_SERVER)
