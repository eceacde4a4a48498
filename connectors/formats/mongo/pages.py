"""Cuts BSON into pages of documents, and lays a page out as tables."""

import struct
from collections.abc import Iterator, Sequence

from bson.errors import BSONError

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


def pages_in(source: Source) -> Iterator[list[Fields]]:
    """Each of about a megabyte. They end where no whole document follows."""
    while first := first_document(source):
        ahead, ends = source.peek(max(CHUNK_BYTES, len(first))), [0]
        end, last = 0, len(ahead) - _SMALLEST
        while end <= last and _SMALLEST <= (size := _SIZE(ahead, end)[0]) <= len(ahead) - end:
            ends.append(end := end + size)
        source.skip(end)
        yield _documents(ahead, ends)


def _documents(data: bytes, ends: Sequence[int]) -> list[Fields]:
    try:
        return decoded(data[ends[0] : ends[-1]])
    except BSONError:
        if len(ends) == 2:
            return [{"document": [UNDECODED, data[ends[0] : ends[1]]]}]
        return _documents(data, ends[: len(ends) // 2 + 1]) + _documents(data, ends[len(ends) // 2 :])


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
