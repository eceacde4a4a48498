"""Deletes and redacts rows of Lance tables, each only if it is still as it was read, and purges them."""

import re
from datetime import timedelta
from typing import Any

import lance
import pyarrow
from pyarrow import compute, types

from afterdelete.connectors.document_cells import is_unchanged, redacted


class Table:
    def __init__(self, address: str, storage: dict[str, str]) -> None:
        self.address, self.table = address, lance.dataset(address, storage_options=storage)

    def change(self, expected: dict[str, bytes], new: dict[str, bytes | None] | None = None) -> None:
        """Without `new`, the row is deleted. Only row ids reach the table's log."""
        if not (ids := self.ids_of(expected)):
            print(f"Left alone, since it has changed or was changed already: a row of {self.address!r}")
            return
        condition = f"_rowid IN ({', '.join(map(str, ids))})"
        if new is not None:
            old = self.table.to_table(filter=condition, blob_handling="all_binary")
            rows = [row | redacted(row, new) for row in old.to_pylist()]
            schema = self.table.schema
            self.table.insert(pyarrow.table([column_of(rows, field) for field in schema], schema))
        self.table.delete(condition)

    def ids_of(self, expected: dict[str, bytes]) -> list[int]:
        # A large blob is a file of its own, and was no cell.
        blobs = [field.name for field in self.table.schema if "blob" in f"{field.type} {field.metadata}"]
        expected = {name: cell for name, cell in expected.items() if cell or name not in blobs}
        fields = [field for field in self.table.schema if field.name in expected]
        plain = [f.name for f in fields if types.is_string(f.type) or types.is_integer(f.type)]
        ids = []
        columns = [field.name for field in fields]
        for batch in (
            self.table.to_batches(columns, with_row_id=True, blob_handling="all_binary") if fields else ()
        ):
            for name in (name for name in plain if expected[name]):
                batch = batch.filter(compute.equal(batch[name].cast("string"), expected[name].decode()))
            ids += [row["_rowid"] for row in batch.to_pylist() if is_unchanged(row, expected)]
        return ids

    def purge(self) -> None:
        indexes = [index for index in self.table.describe_indices() if not index.name.startswith("__")]
        shown = {field.id() for field in with_children(self.table.lance_schema.fields())}
        files = (file for fragment in self.table.get_fragments() for file in fragment.data_files())
        if any(own == -2 or (own >= 0 and own not in shown) for file in files for own in file.fields):
            # Compaction may keep a dropped or replaced column. An update writes each row anew.
            first = self.table.schema.names[0]
            self.table.update({first: quoted(first)})
        self.table.optimize.compact_files(materialize_deletions_threshold=0.0)
        for index in indexes:
            self.rebuild(index)
        self.table.update_metadata({})  # The latest version stays, with the condition of its delete.
        self.table.cleanup_old_versions(
            timedelta(0), delete_unverified=True, error_if_tagged_old_versions=False
        )
        if len(self.table.versions()) > 1:
            print(f"Left alone, since tags or branches need them: old versions of {self.address!r}")

    def rebuild(self, index: Any) -> None:
        """An index keeps the rows of a fragment that was deleted as a whole."""
        column, details = index.field_names[0], {k: v for k, v in index.details.items() if v is not None}
        try:
            if "IVF" in index.index_type:
                compression = {
                    k: v for k, v in details.get("compression", {}).items() if k.startswith("num_")
                }
                metric = details["metric_type"]
                self.table.create_index(column, index.index_type, index.name, metric, True, **compression)
            else:
                if granularity := details.get("document_granularity"):
                    details["document_granularity"] = lance.query.DocumentGranularity(granularity)
                kind: Any = re.sub("(?<=Label)", "_", index.index_type).upper()
                self.table.create_scalar_index(column, kind, index.name, replace=True, **details)
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            print(f"Left alone, since it could not be built anew: the index {index.name!r} ({error})")


def column_of(rows: list[dict[str, Any]], field: Any) -> Any:
    values = [row[field.name] for row in rows]
    is_blob = getattr(field.type, "extension_name", "").startswith("lance.blob")
    return lance.blob_array(values) if is_blob else pyarrow.array(values, field.type)


def quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def with_children(fields: list[Any]) -> list[Any]:
    return [own for field in fields for own in (field, *with_children(field.children()))]
