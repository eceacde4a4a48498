"""Reads pg_dump's archives: the custom format, and the toc.dat that names the other forms' data files."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from afterdelete.connectors.batches import Gap, Reason, Stream, Unreadable
from afterdelete.connectors.formats import compression
from afterdelete.connectors.formats.parts import Found, Opening, Reader
from afterdelete.connectors.formats.source import Source
from afterdelete.connectors.patterns import regex

if TYPE_CHECKING:  # Every scan asks for `DATA_FILE`, and few need the SQL.
    from afterdelete.connectors.formats.sql_dump import Dump

DATA_FILE = regex(r"(?:.*/)?(\d+\.dat)(?:\.gz|\.lz4|\.zst)?", re.DOTALL)
_OLDEST, _NEWEST = (1, 12), (1, 16)
_CUSTOM = 1
_ROWS, _LARGE_OBJECTS = b"\1", b"\3"
_CODECS = {1: compression.zlib_stream, 2: compression.lz4, 3: compression.zstd}


class TocEntry(NamedTuple):
    id: int
    has_data: bool
    name: str
    #: Its name and its statements, comments and statistics among them.
    text: bytes
    definition: bytes
    copy: bytes
    file: str


class TableOfContents:
    """The header and the table of contents."""

    def __init__(self, source: Source) -> None:
        self._source, header = source, self._bytes(source, 11)
        self._version, (self._int_size, self._offset_size, form) = tuple(header[5:7]), header[8:]
        if not _OLDEST <= self._version <= _NEWEST:
            raise Unreadable(Reason.UNSUPPORTED, "This version of pg_dump's archives was not opened.")
        self.is_custom = form == _CUSTOM
        self.compression = self._bytes(source, 1)[0] if self._version >= (1, 15) else int(bool(self.number()))
        for _ in range(7):  # The time of the dump.
            self.number()
        self.database, _, _ = (self._string() for _ in range(3))
        self._count = self.number()

    def entries(self) -> Iterator[TocEntry]:
        for _ in range(self._count):
            identity, has_data = self.number(), bool(self.number())
            _, _, tag, _ = (self._string() for _ in range(4))
            self.number()
            definition, _, copy, schema, _ = (self._string() for _ in range(5))
            if self._version >= (1, 14):
                self._string()
            if self._version >= (1, 16):
                self.number()
            owner, _ = self._string(), self._string()
            while self._string():  # What it depends on.
                pass
            file = b"" if self.is_custom else self._string()
            self._bytes(self._source, (1 + self._offset_size) * self.is_custom)
            name = b".".join(filter(None, [schema, tag])).decode("utf-8", "surrogateescape")
            yield TocEntry(
                identity,
                has_data,
                name,
                b"\n".join([tag, owner, definition, b""]),
                definition,
                copy,
                file.decode("latin-1"),
            )

    def number(self) -> int:
        data = self._bytes(self._source, 1 + self._int_size)
        return int.from_bytes(data[1:], "little") * (-1 if data[0] else 1)

    def _string(self) -> bytes:
        return self._bytes(self._source, max(self.number(), 0))

    @staticmethod
    def _bytes(source: Source, size: int) -> bytes:
        if len(source.peek(size)) < size:
            raise Unreadable(Reason.DAMAGED, "The dump is corrupt, or ends early.")
        return source.read(size)


def read(opening: Opening) -> Iterator[Found]:
    from afterdelete.connectors.formats.sql_dump import Dump

    source, location, dump = opening.source, opening.location, Dump(opening.location)
    contents = TableOfContents(source)
    entries: list[TocEntry] = []

    def texts() -> Iterator[bytes]:
        yield contents.database + b"\n"
        for entry in contents.entries():
            dump.learn(entry.definition)
            entries.extend([entry] * entry.has_data)
            yield entry.text

    yield Stream(location.inside("definitions"), texts())
    yield from dump.links()
    awaited = {entry.id: entry for entry in entries if contents.is_custom}
    while awaited and (kind := source.peek(1)) in (_ROWS, _LARGE_OBJECTS):
        source.skip(1)
        if (entry := awaited.pop(contents.number(), None)) is None:
            raise Unreadable(Reason.DAMAGED, "The dump is corrupt.")
        if kind == _ROWS:
            yield from read_rows(opening, dump, entry, _block(source, contents))
        while kind == _LARGE_OBJECTS and (oid := contents.number()):
            yield Stream(location.inside("large objects").inside(str(oid)), _block(source, contents))
    for entry in awaited.values():  # There is no end marker.
        yield Gap(location.inside(entry.name), Reason.DAMAGED, "The dump lacks this table's data.")


def read_rows(opening: Opening, dump: "Dump", entry: TocEntry, data: Iterable[bytes]) -> Iterator[Found]:
    rows = Source(chain([entry.copy], opening.budget.counted(-1 - opening.level, data)))
    yield from dump.read(rows)
    if rows.failure:
        yield rows.failure.at(opening.location.inside(entry.name))


def _block(source: Source, contents: TableOfContents) -> Iterator[bytes]:
    def stored() -> Iterator[bytes]:
        while (size := contents.number()) > 0:
            yield from source.take(size)

    block = Source(stored())
    try:
        while contents.compression and block.peek(1):
            yield from compression.one_frame(block, _CODECS[contents.compression])
    except Unreadable:
        yield from block.rest()  # So that the next table is found.
        raise
    yield from block.rest()
    if block.failure:
        raise block.failure


class Directory:
    """What a toc.dat says of the files beside it."""

    def __init__(self, toc: Iterable[bytes]) -> None:
        try:
            self._entries = list(TableOfContents(Source(toc)).entries())
        except Unreadable:  # Its own reading reports that. The data files are then searched as text.
            self._entries = []
        self._by_file = {entry.file: entry for entry in self._entries if entry.file}

    def reader_of(self, name: str) -> Reader | None:
        found = DATA_FILE.fullmatch(name)
        if not (found and (entry := self._by_file.get(found[1]))):
            return None

        def read_file(opening: Opening) -> Iterator[Found]:
            from afterdelete.connectors.formats.sql_dump import Dump

            dump = Dump(opening.location)
            for other in self._entries if not entry.copy else ():
                dump.learn(other.definition)
            # The tar form leaves out the line that ends the rows.
            yield from read_rows(
                opening, dump, entry, chain(opening.source.rest(), [b"\n\\.\n"] * bool(entry.copy))
            )

        return read_file
