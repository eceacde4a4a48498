"""Delta Lake's tables, in a folder or a bucket."""

import re
from typing import ClassVar

from afterdelete.connectors.batches import Advice, Depth
from afterdelete.connectors.delta.layout import OWN_NAMES, layout
from afterdelete.connectors.interface import Traits
from afterdelete.connectors.lakes import Lake
from afterdelete.connectors.lakes.parts import Layout
from afterdelete.connectors.lakes.storage import TableFiles

_PURGE = (
    "Rewrite the files that have deletion vectors or dropped columns, vacuum the table, and let its log "
    "expire. VACUUM alone keeps a delete's condition. The script from `afterdelete remedy` does it all, and "
    "the steps, in Python, all but the rewriting."
)
_LOSS = (
    "No earlier version and no change feed can be read afterwards, and running queries and streams may fail. "
    "Nothing else may write to the table meanwhile."
)
_STRAYS = "The vacuum also removes any other file in the table's folder."


class Delta(Lake):
    layer = "database"
    version_file = re.compile(r"_delta_log/\d{20}\.[\w.-]+")
    own_names = OWN_NAMES
    cautions = (_LOSS,)
    remedies: ClassVar = {
        Depth.LIVE: "Delete the person's rows, and redact them in other people's. The old files and the log "
        "then still hold the person, until the table is vacuumed and its log has expired.",
        Depth.HISTORY: _PURGE,
    }
    traits = Traits(
        title="Delta Lake",
        below="Old files, rows behind a deletion vector, dropped columns, the change feed and the log",
        schemes=("delta",),
        has_tables=True,
        has_fields=True,
        extra="delta",
        hints=('A bucket takes url = "s3://bucket/prefix/" in place of `path`.',),
    )

    def layout(self, files: TableFiles) -> Layout:
        return layout(files)

    def purge(self, address: str) -> Advice:
        steps = (
            "import deltalake",
            f"table = deltalake.DeltaTable({address!r})",
            "before = table.metadata().configuration",
            'usual = {"delta.logRetentionDuration": "interval 30 days", '
            '"delta.deletedFileRetentionDuration": "interval 7 days"}',
            'table.alter.set_table_properties(dict.fromkeys(usual, "interval 0 seconds"))',
            "table.vacuum(dry_run=False, full=True)",
            "table.create_checkpoint()",
            "table.cleanup_metadata()",
            "table.alter.set_table_properties({k: before.get(k, v) for k, v in usual.items()})",
        )
        return Advice("", _PURGE, steps, f"{_LOSS} {_STRAYS}", is_routine=True)
