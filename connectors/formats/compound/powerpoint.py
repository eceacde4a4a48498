"""Reads a PowerPoint 97-2003 presentation record by record, and so also what earlier saves left in it."""

import struct
from collections.abc import Iterator

from afterdelete.connectors.batches import Location, Reason, Stream, Unreadable
from afterdelete.connectors.formats import compression, limits
from afterdelete.connectors.formats.compound import structures
from afterdelete.connectors.formats.compound.storage import Storage
from afterdelete.connectors.formats.parts import Found, Plain, pieces_of
from afterdelete.connectors.formats.source import Source

MAIN = "PowerPoint Document"
_HEADER = struct.Struct("<HHI")
_ENCRYPTED = b"\xdf\xc4\xd1\xf3"
_CODECS = {0xFA0: "utf-16-le", 0xFA8: "latin-1", 0xFBA: "utf-16-le"}
_OBJECT, _SOUND = 0x1011, 0x7E7
_LINES = str.maketrans("\r\x0b", "\n\n")


def read(location: Location, storage: Storage) -> Iterator[Found]:
    user = storage.peek("Current User")
    if user[12:16] == _ENCRYPTED or storage.has("EncryptedSummary"):
        raise Unreadable(Reason.ENCRYPTED, "It is protected by a password.")
    data = storage.peek(MAIN)
    if storage.has("Header"):
        raise Unreadable(Reason.UNSUPPORTED, "This format was not opened: PowerPoint 95 or older.")
    left, texts, files = bytearray(data), list[str](), 0
    for kind, instance, start, end in _atoms(data, int.from_bytes(user[16:20], "little") or len(data)):
        if kind in _CODECS:
            texts.append(data[start:end].decode(_CODECS[kind], "replace").translate(_LINES))
            limits.check_records(len(texts))
        elif kind in (_OBJECT, _SOUND):
            files += 1
            yield Stream(
                location.inside(f"object {files}"), _file(data[start:end], kind == _OBJECT and instance == 1)
            )
        else:
            continue
        left[start:end] = bytes(end - start)
    yield Plain(location, pieces_of("\n".join(texts).encode()), is_understood=True)
    storage.take(MAIN)
    yield from structures.read(location.inside(MAIN), bytes(left))
    for name in ("Pictures", "Current User"):
        yield from structures.read(location.inside(name), storage.take(name))


def _atoms(data: bytes, last_save: int) -> Iterator[tuple[int, int, int, int]]:
    """The kind, instance and span of each record that holds no others. Anything may follow the last save."""
    at, ends = 0, [len(data)]
    while ends:
        if at + _HEADER.size > ends[-1]:
            at = ends.pop()
            continue
        form, kind, size = _HEADER.unpack_from(data, at)
        at += _HEADER.size
        if at + size > ends[-1]:
            if at <= last_save + _HEADER.size:
                raise ValueError
            at = ends[-1]
        elif form & 0xF == 0xF and not data.startswith(b"PK", at):  # Table styles are a zip, marked so.
            ends.append(at + size)
            limits.check_records(len(ends))
        else:
            yield kind, form >> 4, at, (at := at + size)


def _file(content: bytes, is_compressed: bool) -> Iterator[bytes]:
    """PowerPoint does not always end its compressed data, so the size before it is what counts."""
    if not is_compressed:
        yield from pieces_of(content)
        return
    missing = int.from_bytes(content[:4], "little")
    try:
        for chunk in compression.one_frame(Source([content[4:]]), compression.zlib_stream):
            missing -= len(chunk)
            yield chunk
    except Unreadable:
        if missing:
            raise
