"""What a version of a Lance table consists of."""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from mmap import mmap
from uuid import UUID

from afterdelete.connectors.formats import control_bytes
from afterdelete.connectors.formats.lance import paths
from afterdelete.connectors.formats.lance.messages import Message, entries, strings
from afterdelete.connectors.formats.opacity import TOO_SHORT

FOOTER = struct.Struct("<QHH4s")
MARK = b"LANC"
#: Of the flags for readers: overlays, and fragments that are listed in other files.
_OTHER_LAYOUTS = 1 << 6 | 1 << 12


@dataclass(frozen=True)
class Fragment:
    """Some rows. Each of its files has some of their columns."""

    id: int
    #: By path, the ids of the fields that count in each.
    files: Mapping[str, Sequence[int]]
    rows: int
    #: Its deleted rows are in a file of this path, or in this bitmap. Both may be empty.
    deletion_file: str
    deletions: bytes = field(repr=False)
    #: Empty unless the table has stable row ids.
    row_ids: bytes = field(repr=False)


@dataclass(frozen=True)
class Manifest:
    #: Of the top-level fields, by their ids.
    names: Mapping[int, str]
    fragments: Sequence[Fragment]
    #: It tells which rows and cells are live in ways that are not read here.
    has_other_layout: bool


def latest_first(names: Iterable[str]) -> list[str]:
    """The manifests among a table's files. Newer tables number them downwards, in 20 digits."""
    stems = {name: own[1] for name in names if (own := paths.MANIFEST.fullmatch(name))}
    versions = {name: (1 << 64) - 1 - int(own) if len(own) == 20 else int(own) for name, own in stems.items()}
    return sorted(versions, key=versions.__getitem__, reverse=True)


def section(data: bytes | mmap, start: int) -> bytes:
    (size,) = struct.unpack_from("<I", data, start)
    if start + 4 + size > len(data):
        raise ValueError
    return data[start + 4 : start + 4 + size]


def _start(data: bytes) -> int:
    start, _, _, mark = FOOTER.unpack(data[-FOOTER.size :])
    if mark != MARK:
        raise ValueError
    return int(start)


def parsed(data: bytes) -> Manifest:
    own = Message(section(data, _start(data)))
    return Manifest(
        {top.number(3): top.text(2) for top in own.messages(1) if top.number(4) < 0},
        list(map(_fragment, own.messages(2))),
        bool(own.number(9) & _OTHER_LAYOUTS),
    )


def indexes_in(data: bytes) -> dict[str, tuple[int, bytes]]:
    """By its folder's name: the field that an index is on, and a bitmap of the fragments that it covers."""
    own = Message(section(data, _start(data)))
    indexes = Message(section(data, own.number(6))).messages(1) if own.fields[6] else []
    return {
        str(UUID(bytes=Message(index.data(1)).data(1))): ([*index.numbers(2), -1][0], index.data(5))
        for index in indexes
    }


def _fragment(own: Message) -> Fragment:
    path, deletions = "", b""
    for file in own.messages(3):
        name = f"{own.number(1)}-{file.number(2)}-{file.number(3) % (1 << 64)}"
        deletions = file.data(8)
        path = "" if deletions else f"_deletions/{name}.{'bin' if file.number(1) else 'arrow'}"
    files = {f"data/{file.text(1)}": file.numbers(2) for file in own.messages(2)}
    return Fragment(own.number(1), files, own.number(4), path, deletions, own.data(5))


def strings_in(data: bytes, seen: set[bytes]) -> Iterator[bytes]:
    """Of a manifest or a transaction. Each version repeats most of the one before, and `seen` spares that."""
    sections = [data]
    if data.endswith(MARK):
        start, end = _start(data), len(data) - FOOTER.size
        own = section(data, start)
        if start + 4 + len(own) != end:
            raise ValueError
        sections = [own, *_sections(data[:start])]
    for own in sections:
        for _, value in entries(own):
            if isinstance(value, bytes) and value not in seen:
                seen.add(value)
                yield from (own for own in strings(value) if not _is_bookkeeping(own))


def _is_bookkeeping(string: bytes) -> bool:
    """Its numbers could be taken for ids."""
    is_binary = bool(control_bytes.of(string)) or not control_bytes.is_utf8(string)
    return (
        len(string) <= TOO_SHORT
        if is_binary
        else bool(paths.OWN_WORDS.fullmatch(string.decode(errors="replace")))
    )


def _sections(data: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(data):
        yield (own := section(data, at))
        at += 4 + len(own)
