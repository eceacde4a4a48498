"""Cuts BSON into pages of documents, and lays a page out as tables."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bson.errors import BSONError

from afterdelete.connectors import fast_path
from afterdelete.connectors.batches import CHUNK_BYTES, Depth, Gap, Location, Reason, Table
from afterdelete.connectors.documents import Document, as_tables
from afterdelete.connectors.formats.mongo.values import COMPRESSED, ENCRYPTED, UNDECODED, Fields, decoded
from afterdelete.connectors.formats.source import Source

_SIZE = struct.Struct("<i").unpack_from
#: The server's limit is 16 MiB, and an entry of its log may be a little larger.
_SMALLEST, _LARGEST = 5, 17 << 20
_UNREAD = {
    ENCRYPTED: (Reason.ENCRYPTED, "It has values that the application's driver encrypted.", ""),
    COMPRESSED: (
        Reason.UNSUPPORTED,
        "It has compressed columns of a time series, of which only long strings were read.",
        "Restore a dump, and audit the server. In the oplog, accept the gap or let its entries roll over.",
    ),
    UNDECODED: (Reason.DAMAGED, "A document is not valid as BSON, and was searched as bytes.", ""),
}
_ANY_UNREAD = UNDECODED.partition(" ")[0].encode()


def first_document(source: Source) -> bytes:
    """It stays in the source. Empty, unless a whole one comes next."""
    size = int.from_bytes(source.peek(4), "little")
    data = source.peek(size) if _SMALLEST <= size <= _LARGEST else b""
    return data if len(data) == size and data.endswith(b"\0") else b""


@dataclass(frozen=True)
class Page:
    """Whole documents, one after another."""

    data: bytes
    #: Where each starts, and where the last ends.
    bounds: Sequence[int]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def documents(self) -> list[Fields]:
        return _documents(self.data, self.bounds)

    def quick_table(self, location: Location, aliases: Sequence[str]) -> Table | None:
        """What `tables_of` gives, without an object for each value. None unless all are of usual types."""
        if not (columns := fast_path.kernels and fast_path.kernels.bson_columns(self.data)):
            return None
        try:
            texts = {name.decode(): cells.decode() for name, cells in columns}
        except UnicodeDecodeError:
            return None
        keys = texts["_id"].split("\0")[:-1] if "_id" in texts else None
        cells = [own.split(b"\0")[:-1] for _, own in columns]
        return Table(location, list(texts), cells, keys, aliases=aliases)


def pages_in(source: Source) -> Iterator[Page]:
    """Each of about a megabyte. They end where no whole document follows."""
    while first := first_document(source):
        ahead, bounds = source.peek(max(CHUNK_BYTES, len(first))), [0]
        end, last = 0, len(ahead) - _SMALLEST
        while end <= last and _SMALLEST <= (size := _SIZE(ahead, end)[0]) <= len(ahead) - end:
            bounds.append(end := end + size)
        yield Page(source.read(end), bounds)


def _documents(data: bytes, bounds: Sequence[int]) -> list[Fields]:
    try:
        return decoded(data[bounds[0] : bounds[-1]])
    except BSONError:
        if len(bounds) == 2:
            return [{"document": [UNDECODED, data[bounds[0] : bounds[1]]]}]
        return _documents(data, bounds[: len(bounds) // 2 + 1]) + _documents(data, bounds[len(bounds) // 2 :])


def tables_of(
    location: Location, page: Sequence[Fields], aliases: Sequence[str], depth: Depth = Depth.LIVE
) -> Iterator[Table | Gap]:
    documents = [Document(fields.get("_id"), fields) for fields in page]
    for table in as_tables(location, documents, depth=depth, aliases=aliases):
        yield table
        for name, cells in (
            zip(table.names, table.columns, strict=True) if _ANY_UNREAD in table.joined else ()
        ):
            column = b"".join(cells)
            yield from (
                Gap(location.inside(name), *gap) for m, gap in _UNREAD.items() if m.encode() in column
            )


def names_of(namespace: str) -> tuple[str, str]:
    """A collection's, with its database and without."""
    return namespace, namespace.partition(".")[2] or namespace


def without_buckets(namespace: str) -> str:
    """A time series is known by its own name, and stored under that of its buckets."""
    return namespace.replace(".system.buckets.", ".", 1)
