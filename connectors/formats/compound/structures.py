"""Reads what is left of a document's bytes once its text is taken: styles, links, shapes and the like.

Those formats keep strings in clear, but pictures and archives may lie anywhere among them.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from afterdelete.connectors.batches import Depth, Location, Stream
from afterdelete.connectors.formats import bitmaps, compression, raw_bytes
from afterdelete.connectors.formats.parts import Found, Plain, pieces_of
from afterdelete.connectors.formats.source import Source
from afterdelete.connectors.formats.windows_text import from_utf16

_INNER_FILE = re.compile(
    # Office's records for pictures. The lowest bit of their instance says that they have a second digest.
    rb"(?P<drawing>[\x40\x50]\x3d\x1a\xf0|[\x60\x70]\x21\x1b\xf0|[\x20\x30]\x54\x1c\xf0)"
    rb"|(?P<picture>[\xa0\xb0]\x46[\x1d\x2a]\xf0|[\x20\x30]\x6e[\x1d\x2a]\xf0|[\0\x10]\x6e\x1e\xf0"
    rb"|[\x80\x90]\x7a\x1f\xf0|[\x40\x50]\x6e\x29\xf0)"
    rb"|(?P<zip>PK\x03\x04[\x0a\x14\x2d]\0)"
    rb"|(?P<wmf>[\1\2]\0\x09\0\0[\1\3].{10}\0\0)|(?P<emf>\x01\0\0\0.{36} EMF)"
    rb"|(?P<bitmap>(?:[\x28\x6c\x7c]\0\0\0..\0\0..(?:\0\0|\xff\xff)\x01\0[\x01\x04\x08\x10\x18\x20]\0[\0-\x03]\0{3}))"
    rb"|(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff[\xdb\xe0\xe1\xee]..(?:JFIF|Exif|Adob|\0))|(?P<gif>GIF8[79]a)",
    re.DOTALL,
)
#: What each ends in, and how many bytes follow that.
_ENDS = {"zip": (b"PK\x05\x06", 18), "png": (b"IEND", 4), "jpeg": (b"\xff\xd9", 0), "gif": (b"\0;", 0)}
_RECORD_HEADER, _DIGEST_BYTES, _DRAWING_HEADER = 8, 16, 34
_WIDE = re.compile(rb"(?:[ -~\xa0-\xff]\0){4,}")
_NARROW = re.compile(rb"[ -~\x80-\xfe]{4,}")


def read(location: Location, data: bytes, depth: Depth = Depth.LIVE) -> Iterator[Found]:
    left, at, number = bytearray(data), 0, 0
    while found := _INNER_FILE.search(data, at):
        at = found.start() + 1
        with suppress(ValueError, struct.error):
            chunks, at = _inner_file(found, data)
            left[found.start() : at] = bytes(at - found.start())
            number += 1
            kind = "archive" if found.lastgroup == "zip" else "picture"
            yield Stream(location.inside(f"{kind} {number}"), chunks, depth)
    yield Plain(location, pieces_of(b"\n".join(_take_strings(left))), depth, is_excused=True)
    rest = raw_bytes.watched(pieces_of(re.sub(rb"\0{64,}", bytes(64), left)), b"", location)
    yield Plain(location, rest, depth, is_excused=True)


def _inner_file(found: re.Match[bytes], data: bytes) -> tuple[Iterator[bytes], int]:
    """Its bytes, and where it ends. One that is cut short is handed on too, and is a gap there."""
    kind, start = found.lastgroup or "", found.start()
    if kind in ("drawing", "picture"):
        return _in_record(data, start, kind == "drawing")
    if kind in _ENDS:
        mark, more = _ENDS[kind]
        last = data.find(mark, start) if kind in ("zip", "png") else data.rfind(mark, start)
        end = len(data) if last < 0 else last + len(mark) + more
    elif kind == "bitmap":
        end = start + sum(bitmaps.layout(data, start))
        if end > len(data):  # Its mark is too weak to go by alone.
            raise ValueError
        return pieces_of(bitmaps.as_file(data[start:end])), end
    else:
        (size,) = struct.unpack_from("<I", data, start + (6 if kind == "wmf" else 48))
        end = start + max(size * (2 if kind == "wmf" else 1), len(found[0]))
    return pieces_of(data[start:end]), min(end, len(data))


def _in_record(data: bytes, start: int, is_drawing: bool) -> tuple[Iterator[bytes], int]:
    instance, kind, size = struct.unpack_from("<HBxI", data, start)
    first = start + _RECORD_HEADER + _DIGEST_BYTES * (2 if instance & 0x10 else 1)
    first += _DRAWING_HEADER if is_drawing else 1
    if not first < (end := start + _RECORD_HEADER + size) <= len(data):
        raise ValueError
    content = data[first:end]
    if is_drawing and not data[first - 2]:
        return compression.one_frame(Source([content]), compression.zlib_stream), end
    return pieces_of(bitmaps.as_file(content) if kind == 0x1F else content), end


def _take_strings(data: bytearray) -> Iterator[bytes]:
    """Those whose two ends are certain, which then count as text. In binary data a look-alike would too."""
    for pattern, is_whole in ((_WIDE, _is_whole_wide), (_NARROW, _is_whole_narrow)):
        for found in pattern.finditer(whole := bytes(data)):
            if is_whole(whole[max(found.start() - 4, 0) : found.start()], found[0], whole[found.end() : found.end() + 2]):
                data[found.start() : found.end()] = bytes(len(found[0]))
                yield from_utf16(found[0]).encode() if pattern is _WIDE else found[0]


def _is_whole_wide(before: bytes, text: bytes, after: bytes) -> bool:
    letters = len(text) // 2
    # A length of 32 or more reads as a letter.
    is_between_zeros = before[-2:] in (b"", b"\0\0") and after in (b"", b"\0\0") and text[0] >= letters
    return is_between_zeros or _is_counted(before, letters, b"\1") or _is_counted(before, len(text), b"")


def _is_whole_narrow(before: bytes, text: bytes, after: bytes) -> bool:
    return _is_counted(before, len(text), b"\0") or (
        after[:1] == b"\0" and before == (len(text) + 1).to_bytes(4, "little")
    )


def _is_counted(before: bytes, size: int, flag: bytes) -> bool:
    """Excel has a flag between a length and its letters."""
    lengths = [size.to_bytes(4, "little")[:width] for width in (1, 2, 4) if size < 1 << 8 * width]
    return before.endswith((*lengths, *(length + flag for length in lengths)))
