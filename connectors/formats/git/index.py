"""Reads the paths in git's index, and the tables by which it looks up objects."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from afterdelete.connectors.batches import Depth, Gap, Reason, Unreadable
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.git import remedies
from afterdelete.connectors.formats.git.objects import HASHES
from afterdelete.connectors.formats.git.pack import offset_at
from afterdelete.connectors.formats.parts import Found, Label, Opening, Plain, in_memory, pieces_of

_STAT_BYTES, _HAS_MORE_FLAGS = 40, 0x4000
#: These hold only numbers.
_WITHOUT_NEWS = (b"link", b"FSMN", b"EOIE", b"IEOT", b"sdir")
#: These hold names in clear.
_WITH_NAMES = (b"TREE", b"REUC", b"UNTR")
_CACHED_FOLDER = {size: re.compile(rb"(?s)([^\0]*+)\0(?:-1 \d+\n|\d+ \d+\n.{%d})" % size) for size in HASHES}


def read_table(opening: Opening) -> Iterator[Found]:
    """Its ids look random, and are no gap."""

    def checked() -> Iterator[bytes]:
        digests, held = [new(usedforsecurity=False) for new in HASHES.values()], b""
        for chunk in opening.source.rest():
            yield chunk
            held += chunk
            for digest in digests:
                digest.update(held[: -max(HASHES)])
            held = held[-max(HASHES) :]
        for digest in digests:
            digest.update(held[: -digest.digest_size])
        if not any(held.endswith(digest.digest()) for digest in digests):
            raise Unreadable(Reason.DAMAGED, "Its checksum is wrong.")

    yield Plain(opening.location, checked(), Depth.HISTORY, is_excused=True)


def read(opening: Opening) -> Iterator[Found]:
    return in_memory(opening, "git's index", lambda data: _index(opening, data))


def _index(opening: Opening, data: bytes) -> Iterator[Found]:
    location = replace(opening.location, advice=remedies.INDEX)
    id_size, paths, extensions = _parsed_index(data)
    for path in paths:
        name = path.decode("utf-8", "surrogateescape")
        yield Label(location.inside(name), {"name": name}, Depth.HISTORY)
    for mark, content in extensions:
        if mark == b"TREE":
            content = b"\n".join(_CACHED_FOLDER[id_size].findall(content))
        if mark not in _WITHOUT_NEWS:
            yield Plain(location.inside("extensions"), pieces_of(content), Depth.HISTORY, is_excused=True)
        if mark not in (*_WITHOUT_NEWS, *_WITH_NAMES):
            yield Gap(location, Reason.UNSUPPORTED, "Git's index has an extension of no known kind.")


def _parsed_index(data: bytes) -> tuple[int, list[bytes], list[tuple[bytes, bytes]]]:
    """It does not say how long its ids are. Its checksum does, unless git was told to leave that out."""
    for size, new in HASHES.items():
        if data[-size:] in (new(data[:-size], usedforsecurity=False).digest(), bytes(size)):
            with suppress(ValueError, struct.error):
                return size, *_entries(data[:-size], size)
    raise ValueError


def _entries(data: bytes, id_size: int) -> tuple[list[bytes], list[tuple[bytes, bytes]]]:
    (version, count), at, path, held = struct.unpack_from(">4xII", data), 12, b"", 0
    paths, extensions = [], []
    for _ in range(count):
        (flags,) = struct.unpack_from(">H", data, at + _STAT_BYTES + id_size)
        start, kept = at + _STAT_BYTES + id_size + (4 if flags & _HAS_MORE_FLAGS else 2), 0
        if version == 4:  # It stores what a path does not share with the one before.
            dropped, start = offset_at(data, start)
            kept = len(path) - dropped
        end = data.index(b"\0", start)
        paths.append(path := path[:kept] + data[start:end])
        if min(len(path), 0xFFF) != flags & 0xFFF:
            raise ValueError
        if (held := held + len(path)) > limits.VALUE_BYTES:
            raise limits.too_large("list of paths", limits.VALUE_BYTES)
        at = end + 1 if version == 4 else end + 8 - (end - at) % 8
    while at < len(data):
        mark, size = struct.unpack_from(">4sI", data, at)
        extensions.append((mark, data[at + 8 : (at := at + 8 + size)]))
    if at != len(data):
        raise ValueError
    return paths, extensions
