"""Reads one file of columns, with the rows and the columns that its table no longer shows."""

import os
import struct
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from afterdelete.connectors.batches import CHUNK_BYTES, Reason, Unreadable
from afterdelete.connectors.formats import arrow_arrays, limits
from afterdelete.connectors.formats.lance.manifest import FOOTER, MARK, section
from afterdelete.connectors.formats.lance.messages import Message, as_entry, as_varint
from afterdelete.connectors.formats.parts import mapped

#: The major and minor version of the format that was the default until 2024.
_LEGACY = ((0, 1), (0, 2))
_INLINE_BLOB = 0


@contextmanager
def _without_panics() -> Iterator[None]:
    """Damage can make the library panic, which is no `Exception`."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        raise ValueError from error


class DataFile:
    """`file` is a private copy."""

    def __init__(self, file: Path) -> None:
        from lance.file import LanceFileReader

        self._file = file
        with mapped(file) as data, _without_panics():
            start, *version, _ = FOOTER.unpack(data[-FOOTER.size :])
            if tuple(version) in _LEGACY:
                self._reader, schema = None, section(data, Message(section(data, start)).number(1))
            else:
                self._reader = LanceFileReader(str(file))
                schema = Message(self._reader.read_global_buffer(0)).data(1)
        self._schema = Message(schema)

    @property
    def metadata(self) -> list[bytes]:
        """Of the schema and of its fields."""
        own = (pair for field in self._schema.messages(1) for pair in field.messages(10))
        return [b"%s: %s" % (pair.data(1), pair.data(2)) for pair in (*self._schema.messages(5), *own)]

    def live_names(self, listed: Sequence[int], names: Mapping[int, str]) -> dict[str, str]:
        """What a table with these `names` calls the columns, of which it takes the fields in `listed`."""
        tops: dict[int, Message] = {}
        for field in self._schema.messages(1):
            tops[field.number(3)] = tops.get(field.number(4), field)
        if not tops.keys() >= {own for own in listed if own >= 0}:  # It was written apart from the table.
            return {top.text(2): top.text(2) for top in tops.values() if top.text(2) in names.values()}
        used = (tops[own] for own in listed if own >= 0)
        return {top.text(2): names[top.number(3)] for top in used if top.number(3) in names}

    def batches(self, rows: int) -> Iterator[Any]:
        """Each but the last has `rows` rows."""
        with _without_panics():
            yield from self._batches(self._reader, rows) if self._reader else self._legacy_batches(rows)

    def _batches(self, reader: Any, rows: int) -> Iterator[Any]:
        read = 0
        for batch in reader.read_all(batch_size=rows, batch_readahead=1).to_batches():
            read += batch.num_rows
            for number, field in enumerate(batch.schema):
                if (column := self._decoded(field, batch.column(number))) is not None:
                    batch = batch.set_column(number, field.name, column)
            yield batch
        if read != reader.num_rows():
            raise Unreadable(Reason.DAMAGED, "It has another number of rows than it says.")

    @property
    def rows_per_batch(self) -> int:
        rows = self._reader.num_rows() if self._reader else 0
        return max(min(rows * CHUNK_BYTES // self._file.stat().st_size, arrow_arrays.MOST_ROWS // 4), 16)

    def _decoded(self, field: Any, column: Any) -> Any:
        """None if the file's reader has given the values themselves."""
        import lance
        import pyarrow

        inner = list(_with_children(field))
        if any(_is_blob(own) for own in inner[1:]):
            raise Unreadable(Reason.UNSUPPORTED, "It has blobs inside a list or a struct.")
        if _is_blob(field):
            return pyarrow.array(map(self._blob, column.to_pylist()), pyarrow.large_binary())
        if any((own.metadata or {}).get(b"ARROW:extension:name") == b"lance.json" for own in inner):
            # Only a table turns its binary JSON into text.
            stored = lance.write_dataset(pyarrow.table([column], pyarrow.schema([field])), "memory://")
            return stored.to_table().column(0).combine_chunks()
        return None

    def _blob(self, place: Mapping[str, Any] | None) -> bytes | None:
        """A large one is a file of its own, which is read like any other."""
        if place is None or place.get("kind", _INLINE_BLOB) != _INLINE_BLOB:
            return place["blob_uri"].encode() if place else None
        if place["size"] > limits.VALUE_BYTES:
            raise limits.too_large("value", limits.VALUE_BYTES)
        with self._file.open("rb") as file:
            return os.pread(file.fileno(), place["size"], place["position"])

    def _legacy_batches(self, rows: int) -> Iterator[Any]:
        """The library reads these only as a table. So it gets one that names this file and no other."""
        import lance

        ids = b"".join(as_varint(field.number(3)) for field in self._schema.messages(1))
        own = b"".join(as_entry(1, field) for field in self._schema.fields[1])
        own += as_entry(2, as_entry(2, as_entry(1, b"file.lance") + as_entry(2, ids))) + b"\x18\x01"
        with tempfile.TemporaryDirectory() as folder:
            for name in ("data", "_versions"):
                Path(folder, name).mkdir()
            Path(folder, "data", "file.lance").symlink_to(self._file)
            footer = FOOTER.pack(0, *_LEGACY[1], MARK)
            Path(folder, "_versions", "1.manifest").write_bytes(struct.pack("<I", len(own)) + own + footer)
            yield from lance.dataset(folder).to_batches(
                batch_size=rows, strict_batch_size=True, batch_readahead=1
            )


def _with_children(field: Any) -> Iterator[Any]:
    yield field
    for number in range(field.type.num_fields):
        yield from _with_children(field.type.field(number))


def _is_blob(field: Any) -> bool:
    return b"lance-encoding:blob" in (field.metadata or {}) and field.type.num_fields > 0


def deleted_rows(data: bytes) -> Any:
    """From a deletion file, which is a bitmap or one column in Arrow's format."""
    import pyarrow
    from pyroaring import BitMap

    if not data.startswith(b"ARROW1"):
        if len((rows := BitMap.deserialize(data)).serialize()) < len(data):
            raise ValueError
        return rows
    (column,) = pyarrow.ipc.open_file(data).read_all().columns
    return BitMap(column.to_pylist())
