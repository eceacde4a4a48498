"""A compound file as a tree of streams, and the bytes that belong to none."""

import io
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

_HEADER_BYTES = 512


@dataclass
class Storage:
    """A reader takes out the streams that it understands. Names are as the file spells them."""

    streams: dict[str, bytes] = field(default_factory=dict)
    storages: dict[str, "Storage"] = field(default_factory=dict)

    def has(self, name: str) -> bool:
        return self._spelling(name) in self.streams

    def peek(self, name: str) -> bytes:
        """A missing stream is empty."""
        return self.streams.get(self._spelling(name), b"")

    def take(self, name: str) -> bytes:
        return self.streams.pop(self._spelling(name), b"")

    def _spelling(self, name: str) -> str:
        """Case does not count in a name."""
        return next((own for own in self.streams if own.lower() == name.lower()), name)


class _Sectors:
    """Gives each sector once, so that no loop or shared chain makes more bytes than the file has."""

    def __init__(self, data: bytes, size: int, following: Sequence[int]) -> None:
        self.left, self._size, self._following = bytearray(data), size, following
        self._taken: set[int] = set()

    def take(self, sector: int, size: int) -> bytes:
        content = bytearray()
        while len(content) < size and sector < len(self._following) and sector not in self._taken:
            self._taken.add(sector)
            start = sector * self._size
            content += (piece := self.left[start : start + min(self._size, size - len(content))])
            self.left[start : start + len(piece)] = bytes(len(piece))
            sector = self._following[sector]
        return bytes(content)

    def drop_tables(self) -> None:
        """Those that only say which sector follows which."""
        for sector in range(min(len(self._following), len(self.left) // self._size)):
            if self._following[sector] in (0xFFFFFFFC, 0xFFFFFFFD):
                self.take(sector, self._size)


class CompoundFile:
    def __init__(self, data: bytes) -> None:
        import olefile

        _check_header(data)
        self.is_whole = True
        with olefile.OleFileIO(io.BytesIO(data)) as file:
            large = _Sectors(data[file.sectorsize :], file.sectorsize, file.fat)
            table = large.take(file.first_mini_fat_sector, file.num_mini_fat_sectors * file.sectorsize)
            following = struct.unpack_from(f"<{len(table) // 4}I", table)
            small = _Sectors(large.take(file.root.isectStart, file.root.size), file.minisectorsize, following)
            self._sectors = large, small
            self.root = self._storage(file.root)
            large.drop_tables()
            #: Free sectors, the ends of used ones, and the directory with its names.
            self.unused = data[_HEADER_BYTES : file.sectorsize] + large.left + small.left

    def _storage(self, entry: Any) -> Storage:
        import olefile

        storage = Storage()
        for kid in entry.kids:
            if kid.name in storage.streams or kid.name in storage.storages:
                self.is_whole = False
            elif kid.entry_type == olefile.STGTY_STREAM:
                storage.streams[kid.name] = self._sectors[kid.is_minifat].take(kid.isectStart, kid.size)
                self.is_whole &= len(storage.streams[kid.name]) == kid.size
            else:
                storage.storages[kid.name] = self._storage(kid)
        return storage


def _check_header(data: bytes) -> None:
    """The library believes these numbers, and takes memory and time to match."""
    shift, small_shift, tables, more_tables = struct.unpack_from("<30xHH10xI24xI", data)
    sectors = len(data) >> shift
    if shift not in (9, 12) or small_shift != 6 or max(tables, more_tables) > 109 + sectors // 64:
        raise ValueError
