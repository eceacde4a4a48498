"""Keeps the old pages in a copy's write-ahead log and journal, which opening the copy would destroy."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from afterdelete.connectors.formats.sqlite.cells import number
from afterdelete.connectors.formats.sqlite.copies import APART
from afterdelete.connectors.formats.sqlite.pages import layout_of

NAMES = {"-wal": "write-ahead log", "-journal": "journal"}
_ENTRY = struct.Struct(">II")
_SECTOR = 512
_OVERLAP = 512
_MOST_GROWTH = 1 << 20


class Image(NamedTuple):
    #: 0 for bytes that are no whole page.
    page: int
    offset: int
    size: int


def kept_file(database: Path, suffix: str) -> Path:
    return Path(f"{database}{suffix}.pages")


def keep_old_pages(database: Path, pulse: Callable[[int], None]) -> None:
    """Each page of a log, and each page of the database that applying the log may replace or cut off."""
    with database.open("rb") as main:
        layout, length = layout_of(main.read(100)), main.seek(0, 2)
        for suffix in NAMES:
            log = next(filter(Path.exists, (Path(f"{database}{suffix}{end}") for end in ("", APART))), None)
            if not (layout and log and log.stat().st_size):
                continue
            size, named, count = layout.page_size, set[int](), -(-length // layout.page_size)
            with log.open("rb") as source, kept_file(database, suffix).open("wb") as kept:
                least = count
                pages = _frames(source, size) if suffix == "-wal" else _journal(source, size, count)
                for page, data, new_count in pages:
                    kept.write(_ENTRY.pack(page, len(data)) + data)
                    pulse(len(data))
                    named.add(page)
                    least = min(least, new_count or least)
                for page in sorted({*named, *range(least + 1, count + 1)} - {0}):
                    main.seek((page - 1) * size)
                    data = main.read(size)
                    kept.write(_ENTRY.pack(page, len(data)) + data)
                    pulse(len(data))


def _frames(log: BinaryIO, size: int) -> Iterator[tuple[int, bytes, int]]:
    """Also those after the last valid one, which are left from before a checkpoint."""
    if number(log.read(32), 8) != size:
        log.seek(0)
        yield from ((0, data, 0) for data in _overlapping(log))
    while frame := log.read(24 + size):
        yield number(frame, 0), frame[24:], number(frame, 4)


def _overlapping(log: BinaryIO) -> Iterator[bytes]:
    before = b""
    while data := log.read(1 << 16):
        yield before + data
        before = data[-_OVERLAP:]


def _journal(log: BinaryIO, size: int, count: int) -> Iterator[tuple[int, bytes, int]]:
    """A finished transaction blanks the header only, so records are told by their page numbers."""
    at, original = 0, number(log.read(20), 16)
    while log.seek(at) == at and (record := log.read(size + 8)):
        if len(record) == size + 8 and 0 < number(record, 0) <= count + _MOST_GROWTH:
            yield number(record, 0), record[4:-4], original
            at += len(record)
        else:
            skipped = _SECTOR - at % _SECTOR
            if record[:skipped].strip(b"\0") and at:
                yield 0, record[: skipped + _OVERLAP], original
            at += skipped


class OldPages:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.images: list[Image] = []
        self._by_page: dict[int, list[Image]] = defaultdict(list)
        while entry := file.read(_ENTRY.size):
            page, size = _ENTRY.unpack(entry)
            if not size:  # The page lies past the end of the database, or its frame was cut off.
                continue
            self.images.append(Image(page, file.tell(), size))
            self._by_page[page].append(self.images[-1])
            file.seek(size, 1)

    def data(self, image: Image) -> bytes:
        self._file.seek(image.offset)
        return self._file.read(image.size)

    def nearest(self, page: int, to: Image) -> Image | None:
        """Pages that were written together lie together."""
        versions = self._by_page.get(page, ()) if page else ()
        return min(versions, key=lambda image: abs(image.offset - to.offset), default=None)
