"""Deletes and redacts rows of Delta tables, each only if it is still as it was read, and purges them."""

import os
import re
from typing import Any

import deltalake
import pyarrow
from pyarrow import types

from afterdelete.connectors.document_cells import is_unchanged, redacted

RETENTION = {
    "delta.logRetentionDuration": "interval 30 days",
    "delta.deletedFileRetentionDuration": "interval 7 days",
}
OWN_FILE = re.compile(r"(?:[^/]*=[^/]*/|\w\w/|_change_data/)*\.?(?:part|cdc|deletion_vector)[-_][^/]{36,}")


class Table:
    def __init__(self, address: str, storage: dict[str, str]) -> None:
        self.address, self.table = address, deltalake.DeltaTable(address, storage_options=storage)
        self.schema = pyarrow.schema(self.table.schema().to_arrow())

    def rows(self, condition: str) -> Any:
        query = deltalake.QueryBuilder().register("own", self.table)
        reader = pyarrow.RecordBatchReader.from_stream(query.execute(f"SELECT * FROM own WHERE {condition}"))
        return reader.cast(self.schema)

    def change(self, expected: dict[str, bytes], new: dict[str, bytes | None] | None = None) -> None:
        """Without `new`, the row is deleted. Rows that only share its plain values are written back."""
        expected = {name: cell for name, cell in expected.items() if name not in self.spelled_otherwise()}
        plain = [field for field in self.schema if is_plain(field) and expected.get(field.name)]
        condition = " AND ".join(equality(field, expected[field.name].decode()) for field in plain) or "true"
        alike = self.rows(condition).read_all()
        are_theirs = [bool(expected) and is_unchanged(row, expected) for row in alike.to_pylist()]
        if not any(are_theirs):
            print(f"Left alone, since it has changed or was changed already: a row of {self.address!r}")
            return
        staying = alike.filter([not own for own in are_theirs])
        if new is not None:
            rows = [row | redacted(row, new) for row in alike.filter(are_theirs).to_pylist()]
            staying = pyarrow.concat_tables([staying, pyarrow.Table.from_pylist(rows, self.schema)])
        merge = self.table.merge(staying, "false", "new", "own").when_not_matched_insert_all()
        merge.when_not_matched_by_source_delete(condition).execute()

    def spelled_otherwise(self) -> list[str]:
        """By the table than by its files and folders."""
        partitions = self.table.metadata().partition_columns
        return [
            f.name
            for f in self.schema
            if "timestamp" in str(f.type) or (f.name in partitions and not is_plain(f))
        ]

    def purge(self) -> None:
        settings = self.table.metadata().configuration
        has_vectors = "deletionVectors" in (self.table.protocol().reader_features or ())
        may_have_dropped = settings.get("delta.columnMapping.mode", "none") != "none"
        if may_have_dropped or (has_vectors and self.table.deletion_vectors().read_all().num_rows):
            deltalake.write_deltalake(self.table, self.rows("true"), mode="overwrite")
        self.table.alter.set_table_properties(dict.fromkeys(RETENTION, "interval 0 seconds"))
        try:
            # A full vacuum takes any file that the log does not list. A light one leaves the change feed.
            unlisted = {*self.table.vacuum(full=True)} - {*self.table.vacuum(full=False)}
            is_alone = all(map(OWN_FILE.fullmatch, unlisted))
            self.table.vacuum(dry_run=False, full=is_alone)
            if not is_alone:
                print(f"Left alone, since other files lie among them: the unlisted files of {self.address!r}")
            self.table.create_checkpoint()
            self.table.cleanup_metadata()
        finally:
            self.table.alter.set_table_properties(
                {name: settings.get(name, own) for name, own in RETENTION.items()}
            )
        for folder, _, _ in os.walk(self.address, topdown=False):
            if "=" in os.path.relpath(folder, self.address) and not os.listdir(folder):  # A partition's.
                os.rmdir(folder)


def is_plain(field: Any) -> bool:
    return bool(types.is_string(field.type) or types.is_integer(field.type))


def equality(field: Any, text: str) -> str:
    value = int(text) if types.is_integer(field.type) else "'" + text.replace("'", "''") + "'"
    return 'own."{}" = {}'.format(field.name.replace('"', '""'), value)
