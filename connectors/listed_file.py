"""A file on this machine as it was listed, and its bytes, checked against that. It may grow meanwhile."""

import os
import stat
import time
from collections.abc import Iterator
from typing import NamedTuple, Self

from isal.isal_zlib import crc32

from afterdelete.connectors.batches import CHUNK_BYTES, Reason, Unreadable

_END_BYTES = 1024
#: Only a file that was written this recently is opened when it is listed.
_IN_USE_SECONDS = 7 * 86_400
#: A write within the same tick of the file system's clock leaves the file's time as it was.
_CLOCK_TICK_SECONDS = 2
#: Where times have fractions of a second.
_FINE_TICK_SECONDS = 0.1


class ListedFile(NamedTuple):
    path: str
    name: str
    size: int
    inode: int
    changed_ns: int
    #: A checksum of the two ends of a text. It tells a log that has grown from one that has started again.
    ends: int | None

    @classmethod
    def at(cls, path: str, name: str) -> Self:
        status, ends = os.stat(path), None
        if stat.S_ISREG(status.st_mode) and time.time() - status.st_mtime < _IN_USE_SECONDS:
            try:
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    data = _ends(descriptor, status.st_size)
                finally:
                    os.close(descriptor)
                ends = None if b"\0" in data else crc32(data)
            except PermissionError:  # It recurs on reading, after the name was searched.
                pass
        return cls(path, name, status.st_size, status.st_ino, status.st_ctime_ns, ends)

    @property
    def identity(self) -> str:
        """For the cache. Every write sets the time of change, and no program can set that back."""
        return repr((self.name, self.inode, self.size, self.changed_ns))

    def is_as_listed(self) -> bool:
        """And has been for so long that the next write will show."""
        try:
            status = os.stat(self.path)
        except OSError:
            return False
        tick = _FINE_TICK_SECONDS if status.st_ctime_ns % 10**9 else _CLOCK_TICK_SECONDS
        is_same = (status.st_ino, status.st_size, status.st_ctime_ns) == (
            self.inode,
            self.size,
            self.changed_ns,
        )
        return is_same and stat.S_ISREG(status.st_mode) and time.time() - status.st_ctime > tick

    def chunks(self, start: int = 0, size: int | None = None) -> Iterator[bytes]:
        """What is there now. Then it raises, if some of what was listed may have gone elsewhere unread."""
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            before, at, checksum = os.fstat(descriptor), start, 0
            is_recent = time.time() - before.st_ctime < _CLOCK_TICK_SECONDS
            for chunk in _stretch(descriptor, start, size):
                at, checksum = at + len(chunk), crc32(chunk, checksum)
                yield chunk
            after = os.fstat(descriptor)
            expected = max(self.size, before.st_size)
            if after.st_size < expected or at < (expected if size is None else min(expected, start + size)):
                raise _changed("cut short")
            if self._is_another(os.stat(self.path)):
                raise _changed("replaced")
            is_as_listed = not start and at == self.size <= _END_BYTES and checksum == self.ends
            if (
                self.ends is not None
                and not is_as_listed
                and self.ends != crc32(_ends(descriptor, self.size))
            ):
                raise _changed("rewritten")
            if is_recent or (before.st_ctime_ns, before.st_size) != (after.st_ctime_ns, after.st_size):
                again = 0
                for chunk in _stretch(descriptor, start, at - start):
                    again = crc32(chunk, again)
                    yield b""  # A sign of life.
                if again != checksum:
                    raise _changed("rewritten")
        finally:
            os.close(descriptor)

    def _is_another(self, status: os.stat_result) -> bool:
        """Some network file systems give an untouched file a new inode number."""
        is_touched = (status.st_ctime_ns, status.st_size) != (self.changed_ns, self.size)
        return status.st_ino != self.inode and is_touched


def _ends(descriptor: int, size: int) -> bytes:
    start = os.pread(descriptor, min(size, _END_BYTES), 0)
    return start + (os.pread(descriptor, _END_BYTES, size - _END_BYTES) if size > _END_BYTES else b"")


def _stretch(descriptor: int, start: int, size: int | None) -> Iterator[bytes]:
    at = start
    while chunk := os.pread(
        descriptor, CHUNK_BYTES if size is None else min(CHUNK_BYTES, start + size - at), at
    ):
        at += len(chunk)
        yield chunk


def _changed(how: str) -> Unreadable:
    return Unreadable(Reason.CHANGED, f"It was {how} during the scan, as when a log is rotated.")
