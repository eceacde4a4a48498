"""LanceDB's tables, or any others in the Lance format, in a folder or a bucket."""

from typing import ClassVar

from afterdelete.connectors.batches import Advice, Depth
from afterdelete.connectors.formats.lance.paths import MANIFEST, OWN_WORDS
from afterdelete.connectors.interface import Traits
from afterdelete.connectors.lakes import Lake
from afterdelete.connectors.lakes.parts import Layout
from afterdelete.connectors.lakes.storage import TableFiles
from afterdelete.connectors.lancedb.layout import layout

_PURGE = (
    "Rewrite the table's files, build its indexes anew, and remove its old versions. `optimize` alone keeps "
    "a few deleted rows. The script from `afterdelete remedy` does it all. The steps, in Python, leave out "
    "indexes and dropped columns."
)
_LOSS = "No earlier version can be restored afterwards. Nothing else may write to the table meanwhile."
_VECTOR = "A redacted row keeps its vector, which was made from the old text. Embed it again."


class LanceDb(Lake):
    layer = "vector"
    version_file, suffix = MANIFEST, ".lance"
    own_names = OWN_WORDS
    cautions = (_LOSS, _VECTOR)
    remedies: ClassVar = {
        Depth.LIVE: "Delete the person's rows, and redact them in other people's. The table's files then "
        "still hold the old text, until it is compacted and its old versions are removed.",
        Depth.HISTORY: _PURGE,
    }
    traits = Traits(
        title="LanceDB",
        below="Old versions, rows behind a deletion file, dropped columns, transactions and indexes",
        schemes=("lancedb",),
        has_tables=True,
        has_fields=True,
        extra="lancedb",
        hints=('A bucket takes url = "s3://bucket/prefix/" in place of `path`.',),
    )

    def layout(self, files: TableFiles) -> Layout:
        return layout(files)

    def purge(self, address: str) -> Advice:
        steps = (
            "import datetime, lance",
            f"table = lance.dataset({address!r})",
            "table.optimize.compact_files(materialize_deletions_threshold=0.0)",
            "table.update_metadata({})",
            "table.cleanup_old_versions(datetime.timedelta(0), delete_unverified=True)",
        )
        return Advice("", _PURGE, steps, _LOSS, is_routine=True)
