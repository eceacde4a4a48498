"""The strings in a file's bytes and in its log: those of deleted rows, old values, and dropped tables."""

import json
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from afterdelete.connectors.batches import (
    CHUNK_BYTES,
    Advice,
    Depth,
    Gap,
    Location,
    Reason,
    Salvage,
    Table,
)
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.compression import zstd
from afterdelete.connectors.formats.duckdb import fsst, tables
from afterdelete.connectors.formats.duckdb.database import LOG_SUFFIX, Database
from afterdelete.connectors.formats.duckdb.tables import Relation
from afterdelete.connectors.formats.live_values import LiveValues
from afterdelete.connectors.formats.parts import mapped

LIMIT = (
    "Of what was deleted from DuckDB, the strings were searched, apart from their rows. Its numbers and "
    "dates were not, so a numeric id in a deleted row is not found."
)
_NO_TABLE = "(no table)"
_IN_FILE = "A deleted or overwritten value, still in the database file. CHECKPOINT and VACUUM may keep it."
_IN_LOG = "A deleted or overwritten value, still in the database's write-ahead log."
_UNDECODED = "A table with deleted rows has strings in a compression that was not decoded."
#: Those in which strings stand in clear, or that are found by their own mark.
_SEARCHED = ("Uncompressed", "Dictionary", "ZSTD", "Constant")
_SEGMENTS = """select block_id, block_offset, has_updates from pragma_storage_info(?)
    where persistent and block_id >= 0 and compression not in ?
    and segment_type in ('VARCHAR', 'BLOB', 'JSON')"""
_HEADERS_BYTES, _CHECKSUM_BYTES = 3 * 4096, 8
#: A long value goes on in the block whose number ends this one.
_NEXT_BLOCK = struct.Struct("<q")
_ZSTD_MARK = b"\x28\xb5\x2f\xfd"
_OVERLAP = 1 << 16

#: Its block, and its offset there.
_Segment = tuple[int, int]


def read(database: Database, copy: Path, pulse: Callable[[int], None]) -> Iterator[Table | Gap]:
    relations = list(tables.relations(database))
    live = LiveValues(partial(_live_values, database, relations, pulse))
    ((size,),) = database.listing("pragma_database_size", "block_size")
    current, stale = _segments(database, relations)
    location = Location(_NO_TABLE, ("dead space",), advice=Advice(_IN_FILE))

    with mapped(copy) as data:

        def block_at(number: int) -> bytes:
            start = _HEADERS_BYTES + number * size
            return data[start + _CHECKSUM_BYTES : start + size]

        yield _scraps(location, Depth.REMNANT, data[:_HEADERS_BYTES], live)
        for number in range(-((_HEADERS_BYTES - len(data)) // size)):
            block = block_at(number)
            for start, symbols in fsst.segments(block):
                if (number, start) not in current and (strings := fsst.strings(block, start, symbols)):
                    stale.discard((number, start))
                    yield _strings(location, strings, live)
            for start in _places(block, _ZSTD_MARK):
                is_a_live_blob = partial(live.explain, block[: -_NEXT_BLOCK.size], start, start + 1)
                for text in _decompressed(block[start:], block_at):
                    yield _scraps(location, Depth.REMNANT, text, live, is_a_live_blob)
            # Without their marks, those frames are not opened a second time.
            yield _scraps(location, Depth.REMNANT, block.replace(_ZSTD_MARK, bytes(4)).rstrip(b"\0"), live)
        if not all(fsst.is_clear(block_at(number), start) for number, start in stale):
            yield Gap(location, Reason.UNSUPPORTED, _UNDECODED, "Copy the database into a new file.")
    if (log := Path(f"{copy}{LOG_SUFFIX}")).exists() and log.stat().st_size:
        location = Location(_NO_TABLE, ("write-ahead log",), advice=Advice(_IN_LOG))
        with mapped(log) as data:
            for start in range(0, len(data), CHUNK_BYTES):
                yield _scraps(location, Depth.HISTORY, data[start : start + CHUNK_BYTES + _OVERLAP], live)


def _segments(database: Database, relations: Sequence[Relation]) -> tuple[set[_Segment], set[_Segment]]:
    """Of the compressed strings: those that are all live, and so were read as rows, and the others."""
    current, stale = set[_Segment](), set[_Segment]()
    for relation in relations:
        table = database.table(relation.schema, relation.name)
        ((count,),) = database.rows(f"select count(*) from {table}")
        for block, offset, has_updates in database.rows(_SEGMENTS, table, _SEARCHED):
            (current if count == relation.stored_rows and not has_updates else stale).add((block, offset))
    return current, stale


def _places(block: bytes, mark: bytes) -> Iterator[int]:
    at = -1
    while (at := block.find(mark, at + 1)) >= 0:
        yield at


def _decompressed(page: bytes, block_at: Callable[[int], bytes]) -> Iterator[bytes]:
    """As much of a frame as is still there, in pieces that overlap."""
    decoder, tail, seen, size = zstd(), b"", set[int](), 0
    while len(page) > _NEXT_BLOCK.size:
        rest, (following,) = page[: -_NEXT_BLOCK.size], _NEXT_BLOCK.unpack(page[-_NEXT_BLOCK.size :])
        while not decoder.eof and (rest or not decoder.needs_input):
            try:
                text, rest = decoder.decompress(rest, CHUNK_BYTES), b""
            except Exception:  # The rest has been overwritten, or the mark was one by chance.
                return
            if (size := size + len(text)) > limits.RATIO_COUNTS_FROM:
                raise limits.too_large("compressed segment", limits.RATIO_COUNTS_FROM)
            yield from [tail + text] if text else []
            tail = (tail + text)[-_OVERLAP:]
        page = b"" if decoder.eof or following < 0 or following in seen else block_at(following)
        seen.add(following)


def _strings(location: Location, strings: Sequence[bytes], live: LiveValues) -> Table:
    salvage = Salvage(repeats_live=lambda row, start, end: live.hold(strings[row]))
    return Table(location, ["text"], [strings], depth=Depth.REMNANT, salvage=salvage, is_loose=True)


def _scraps(
    location: Location, depth: Depth, scrap: bytes, live: LiveValues, is_live: Callable[[], bool] = bool
) -> Table:
    def repeats_live(row: int, start: int, end: int) -> bool:
        # A value that goes on in another block is cut by that one's number.
        own = scrap[: max(end, len(scrap) - _NEXT_BLOCK.size)]
        return live.explain(own, start, end) or is_live()

    return Table(location, ["bytes"], [[scrap]], None, depth, (), Salvage(True, repeats_live=repeats_live))


def _live_values(
    database: Database, relations: Sequence[Relation], pulse: Callable[[int], None]
) -> Iterator[set[bytes]]:
    for relation in relations:
        columns = [name for name, kind in relation.types.items() if not tables.is_vector(kind)]
        for table in tables.read(database, relation, columns):
            pulse(0)
            for name, column in zip(table.names, table.columns, strict=True):
                yield (cells := set(column))
                if tables.is_nested(relation.types.get(name, "")):
                    yield {text for cell in cells if cell for text in _strings_in(json.loads(cell))}


def _strings_in(value: Any) -> Iterator[bytes]:
    if isinstance(value, str):
        yield value.encode("utf-8", "surrogatepass")
    elif isinstance(value, dict | list):
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings_in(inner)
