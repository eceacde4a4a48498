"""One of git's objects, and the file of a loose one."""

import hashlib
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.parts import chunks_of
from afterdelete.connectors.patterns import regex

#: By the size of an id in bytes.
HASHES = {20: hashlib.sha1, 32: hashlib.sha256}
_HEADER = regex(rb"(commit|tree|blob|tag) (\d{1,19})\0")
_TREES = {size: regex(rb"(?s)(?:[0-7]{5,7} [^\0]+\0.{%d})*+" % size) for size in HASHES}


class Kind(IntEnum):
    """By their numbers in a pack."""

    COMMIT = 1
    TREE = 2
    BLOB = 3
    TAG = 4


@dataclass(frozen=True)
class GitObject:
    kind: Kind
    #: In hex.
    id: bytes
    size: int
    #: Reads it anew with each call.
    chunks: Callable[[], Iterable[bytes]]

    @property
    def short_id(self) -> str:
        """A longer one could be masked as a phone number or a hash."""
        return self.id[:8].decode()

    def content(self) -> bytes:
        if self.size > limits.VALUE_BYTES:
            raise limits.too_large("git object", limits.VALUE_BYTES)
        return b"".join(self.chunks())

    def entries(self) -> list[tuple[bytes, int, bytes]]:
        """Of a tree: each name, mode and id."""
        from dulwich.objects import parse_tree

        content, id_size = self.content(), len(self.id) // 2
        if not _TREES[id_size].fullmatch(content):
            raise Unreadable(Reason.DAMAGED, "It is not valid as a git tree.")
        return list(parse_tree(content, id_size))


def id_of(kind: Kind, size: int, chunks: Iterable[bytes], id_size: int) -> bytes:
    digest = HASHES[id_size](b"%s %d\0" % (kind.name.lower().encode(), size), usedforsecurity=False)
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest().encode()


def is_loose_object(head: bytes) -> bool:
    try:
        return bool(_HEADER.match(zlib.decompressobj().decompress(head, 32)))
    except zlib.error:
        return False


def loose_object(file: Path, start: int, end: int, path: str) -> GitObject:
    """From a stretch of a file, already inflated. `path` is where it was stored."""
    header = _HEADER.match(b"".join(chunks_of(file, start, min(start + 32, end))))
    if not header or int(header[2]) != end - start - header.end():
        raise Unreadable(Reason.DAMAGED, "The git object has another size than its header says.")
    kind, size = Kind[header[1].decode().upper()], int(header[2])

    def chunks() -> Iterator[bytes]:
        return chunks_of(file, end - size, end)

    is_long = bool(re.search(r"(?:^|/)[0-9a-f]{62}\Z", path))
    if kind is Kind.TREE and size <= limits.VALUE_BYTES:  # It may have lost its name.
        is_long = is_long or not _TREES[20].fullmatch(b"".join(chunks()))
    return GitObject(kind, id_of(kind, size, chunks(), 32 if is_long else 20), size, chunks)
