"""Milvus, as a server or as the folder of Milvus Lite."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from afterdelete.connectors.batches import Batch, Depth, Gap, Limit
from afterdelete.connectors.changes import Change, Script
from afterdelete.connectors.interface import Connector, Planned, Scanned, Traits, Unit, as_http
from afterdelete.connectors.milvus import folder, server
from afterdelete.connectors.milvus.options import MilvusOptions
from afterdelete.connectors.vector_stores import script, with_fields

_ON_A_FOLDER = "Stop everything that uses the folder first. The script needs milvus-lite."
_ON_A_SERVER = (
    "The login comes from MILVUS_TOKEN. The server's storage keeps what is deleted until its segments are "
    "compacted and their files collected."
)


class Milvus(Connector[MilvusOptions]):
    interface_version = 1
    layer = "vector"
    options_type = MilvusOptions
    engine_depths = (Depth.HISTORY,)
    remedies: ClassVar = {
        Depth.LIVE: "Delete the person's entities, and redact them in other people's. The store's files then "
        "still hold the old rows.",
        Depth.HISTORY: folder.REWRITE,
    }
    traits = Traits(
        title="Milvus, Milvus Lite",
        below="In Lite: deleted and overwritten rows, in its Parquet files and its write log",
        schemes=("milvus",),
        has_tables=True,
        has_fields=True,
        has_databases=True,
        extra="milvus",
        hints=('A server takes `url`, and a login that may read everything: token = "${MILVUS_TOKEN}"',),
    )

    @classmethod
    def keys_for(cls, url: str) -> Mapping[str, str]:
        return {"url": as_http(url)}

    @classmethod
    def keys_for_path(cls, path: str) -> Mapping[str, str] | None:
        return {"path": path} if folder.is_lite(Path(path)) else None

    def plan(self) -> Iterator[Planned]:
        path = self.options.path
        planned = folder.plan(path, self.context) if path else server.plan(self.options, self.context)
        return with_fields(self, planned)

    def read(self, unit: Unit) -> Iterator[Batch | Gap | Limit]:
        return folder.read(unit, self.context) if self.options.path else server.read(self.options, unit)

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script:
        return script(__name__, self.options, changes, _ON_A_FOLDER if self.options.path else _ON_A_SERVER)
