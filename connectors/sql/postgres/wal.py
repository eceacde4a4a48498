"""Reads the write-ahead log, recycled files included, and gives each record to the table that it is about."""

import re
from collections.abc import Iterator

import sqlalchemy as sa

from afterdelete.connectors.batches import Table
from afterdelete.connectors.interface import Context
from afterdelete.connectors.sql.postgres.access import PageAccess
from afterdelete.connectors.sql.postgres.recovered_rows import DROPPED_TABLE, NO_TABLE, RecoveredRows
from afterdelete.connectors.sql.postgres.schema import CLASSES, FIRST_USER_OID, Storage, StoredSchema
from afterdelete.connectors.sql.postgres.tuples import split_row
from afterdelete.connectors.sql.postgres.wal_records import Stray, WalRecord, page_address, parsed, records_in
from afterdelete.connectors.sql.postgres.wal_rows import LoggedBytes, LoggedRows

_BYTES_AT_ONCE = 4 << 20
_MESSAGE = 21
#: The records without a block that hold a name of the user's: a restore point, a prepared transaction.
_NAMED = {(0, 0x70), (1, 0x10)}
_WORDS = re.compile(rb"[^\x00-\x1f]{6}")
_LISTINGS = 2


class FormerFiles:
    """A rewrite gives a table a new file. The log's own copies of `pg_class` say whose the old ones were."""

    def __init__(self, schema: StoredSchema) -> None:
        self._schema = schema
        self._types = [attribute.type for attribute in schema.class_attributes]
        self._names = [attribute.name for attribute in schema.class_attributes]
        self._oids: dict[int, int] = {}
        self._toast_owners: dict[int, int] = {}
        self.kinds: dict[int, bytes] = {}

    def learn(self, row: bytes) -> None:
        fields = {
            name: value
            for name, value in zip(self._names, split_row(row, self._types).values, strict=False)
            if isinstance(value, bytes)
        }
        if "relrewrite" in fields:
            oid, file, toast, rewritten = (
                int.from_bytes(fields.get(name, b""), "little")
                for name in ("oid", "relfilenode", "reltoastrelid", "relrewrite")
            )
            self._oids[file], self.kinds[oid] = rewritten or oid, fields.get("relkind", b"")
            self._toast_owners[toast] = rewritten or oid

    def oid(self, file: int) -> int | None:
        """A relation's first file has its oid for a number."""
        oid = self._schema.files.get(file) or self._oids.get(file)
        if oid is None:
            return file if file in self._schema.oids or file < FIRST_USER_OID else None
        if oid not in self._schema.oids and (owner := self._toast_owners.get(oid)) in self._schema.oids:
            table = self._schema.stored.get(owner)
            return table.toast or oid if table else owner
        return oid


class Log:
    def __init__(
        self, connection: sa.Connection, access: PageAccess, context: Context, recovery: RecoveredRows
    ) -> None:
        self._connection, self._access, self._context, self._recovery = connection, access, context, recovery
        self._schema, self._files = recovery.schema, FormerFiles(recovery.schema)
        self._rows = LoggedRows(access.page_size, access.version)

    def tables(self) -> Iterator[Table]:
        recovery, version, database = self._recovery, self._access.version, self._access.database
        for raw in records_in(self._pages()):
            record = None if isinstance(raw, Stray) else parsed(raw, version)
            if record is None:
                self._rows.forget()
                self._ownerless(raw)
            elif not record.blocks:
                self._blockless(record)
            elif record.blocks[0].database == database:
                for piece in self._rows.of(record):
                    if not self._placed(piece):
                        recovery.chunks.put_off("log", piece.file, piece.is_row, piece.data)
            yield from recovery.due()
        for file, is_row, data in recovery.chunks.waiting("log"):
            if not self._placed(piece := LoggedBytes(file, data, bool(is_row))):
                self._of_no_table(piece)
            yield from recovery.due()
        yield from recovery.rest()

    def _pages(self) -> Iterator[bytes]:
        """In the order in which they were written. A checkpoint renames files, so they are listed again."""
        access, connection, size = self._access, self._connection, self._access.log_page_size
        seen: set[str] = set()
        for _ in range(_LISTINGS):
            files = {
                name: length for name, length in access.log_files(connection).items() if name not in seen
            }
            seen.update(files)
            starts = {name: page_address(access.log_bytes(connection, name, 0, 24)) or 0 for name in files}
            for name in sorted(files, key=lambda name: (starts[name], name)):
                for at in range(0, files[name], _BYTES_AT_ONCE):
                    data = access.log_bytes(connection, name, at, _BYTES_AT_ONCE)
                    yield from (data[start : start + size] for start in range(0, len(data), size))
                    self._context.pulse(len(data))
                    if self._context.probing:
                        return

    def _ownerless(self, data: bytes) -> None:
        if _WORDS.search(data):
            self._recovery.sieve.add_scrap(
                self._recovery.origins.of_log("any database", is_foreign=True), data
            )

    def _blockless(self, record: WalRecord) -> None:
        if record.manager == _MESSAGE:
            if int.from_bytes(record.data[:4], "little") == self._access.database:
                self._recovery.sieve.add_scrap(self._recovery.origins.of_log("messages"), record.data)
        elif (record.manager, record.info & 0x70) in _NAMED:
            self._ownerless(record.data)

    def _placed(self, piece: LoggedBytes) -> bool:
        """False if its file is none that a relation of today is known to have had."""
        oid = self._files.oid(piece.file)
        if oid is None or (oid >= FIRST_USER_OID and oid not in self._schema.oids):
            return False
        if oid == CLASSES and piece.is_row:
            self._files.learn(piece.data)
        elif stored := self._schema.stored.get(oid):
            if piece.is_row and stored.kind in (Storage.HEAP, Storage.TOAST):
                self._recovery.row(stored, piece.data)
            else:
                self._recovery.raw(stored, piece.data)
        return True

    def _of_no_table(self, piece: LoggedBytes) -> None:
        recovery = self._recovery
        kind = self._files.kinds.get(self._files.oid(piece.file) or 0)
        data = piece.data[24:] if piece.is_row else piece.data
        if kind == b"t" and piece.is_row:
            recovery.chunk(NO_TABLE, piece.data, recovery.origins.of_log(DROPPED_TABLE))
        elif kind in (b"r", b"m", b"t"):
            recovery.sieve.add_scrap(recovery.origins.of_log(DROPPED_TABLE), data)
        elif kind != b"S":  # A dropped index, or a file that may have been a live table's.
            origin = recovery.origins.of_log("a former file", may_be_live=True, may_be_dropped=piece.is_row)
            recovery.sieve.add_scrap(origin, data)
