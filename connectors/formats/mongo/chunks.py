"""Joins the chunks of GridFS files that come in any order, as they do in a dump or an oplog."""

import sqlite3
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from afterdelete.connectors.batches import Depth, Location, Stream
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.mongo.values import Fields

#: An id that was used again has each of its numbers twice.
_IN_ORDER = """select place, file, row_number() over (partition by place, file, n order by rowid) upload,
    rowid from chunks order by place, file, upload, n"""


def is_chunk(fields: Fields) -> bool:
    return "files_id" in fields and isinstance(fields.get("data"), bytes) and isinstance(fields.get("n"), int)


class ChunkPile:
    """It lies in a temporary database without a name, so that no copy outlasts the process."""

    def __init__(self) -> None:
        self._places: dict[tuple[Location, Depth], int] = {}
        self._db, self._size = sqlite3.connect(""), 0
        self._db.execute("create table chunks(place, file, n, data)")

    def close(self) -> None:
        self._db.close()

    def take_from(self, fields: Fields, location: Location, depth: Depth) -> None:
        """Takes the `data` out of a chunk. Its other fields are read as any document's are."""
        place = self._places.setdefault((location, depth), len(self._places))
        file, data = str(fields["files_id"]).encode("utf-8", "surrogatepass"), bytes(fields.pop("data"))
        self._size += len(data)
        if self._size > limits.SPOOL_BYTES:
            raise limits.too_large("set of GridFS files", limits.SPOOL_BYTES)
        try:
            self._db.execute("insert into chunks values (?, ?, ?, ?)", (place, file, fields.pop("n"), data))
        except sqlite3.OperationalError as error:
            raise limits.Spent("TMPDIR has no room for a temporary copy of its GridFS files.") from error

    def files(self) -> Iterator[Stream]:
        places = list(self._places)
        for (place, file, _), rows in groupby(self._db.execute(_IN_ORDER), lambda row: row[:3]):
            location, depth = places[place]
            yield Stream(location.inside("data"), map(self._data, rows), depth, key=file)

    def _data(self, row: Any) -> bytes:
        data: bytes = self._db.execute("select data from chunks where rowid = ?", row[3:]).fetchone()[0]
        return data
