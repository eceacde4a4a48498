"""MongoDB: a server, a replica set or a sharded cluster."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from afterdelete.connectors.batches import Batch, Depth, Gap, Limit
from afterdelete.connectors.changes import Change, Script
from afterdelete.connectors.interface import Connector, Planned, Scanned, Traits, Unit
from afterdelete.connectors.mongodb.options import MongoOptions
from afterdelete.connectors.mongodb.remedies import DELETE, OPLOG
from afterdelete.connectors.mongodb.script import script


class MongoDb(Connector[MongoOptions]):
    interface_version = 1
    layer = "database"
    options_type = MongoOptions
    engine_depths = (Depth.HISTORY,)
    remedies: ClassVar = {Depth.LIVE: DELETE, Depth.HISTORY: OPLOG.remedy}
    traits = Traits(
        title="MongoDB",
        below="The oplog, pre-images, the profiler and orphaned GridFS chunks",
        schemes=("mongodb",),
        has_tables=True,
        has_fields=True,
        has_databases=True,
        extra="mongodb",
        hints=("Every database is read, whichever the URL names. For only some:", 'databases = ["shop"]'),
    )

    def plan(self) -> Iterator[Planned]:
        from afterdelete.connectors.mongodb.listing import plan

        return plan(self.options, self.context)

    def read(self, unit: Unit) -> Iterator[Batch | Gap | Limit]:
        from afterdelete.connectors.mongodb.reading import read

        return read(self.options, self.context, unit)

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script:
        return script(self.options, changes, scan)
