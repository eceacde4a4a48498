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
    rb"|(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff(?:\xdb\0[\x43\x84]|...(?:JFIF|Exif|Adob)))"
    rb"|(?P<gif>GIF8[79]a)",
    re.DOTALL,
)
#: What each ends in, and how many bytes follow that.
_ENDS = {"zip": (b"PK\x05\x06", 18), "png": (b"IEND", 4), "jpeg": (b"\xff\xd9", 0), "gif": (b"\0;", 0)}
_EXCELS_FLAG = 1
_RECORD_HEADER, _DIGEST_BYTES, _DRAWING_HEADER = 8, 16, 34
#: The alphabets from Latin to Arabic.
_WIDE = re.compile(rb"(?:[ -~\xa0-\xff]\0|[^\0][\x01-\x06]){4,}")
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
    """Its bytes, and where it ends. One that is cut short here is a gap where it is opened."""
    kind, start = found.lastgroup or "", found.start()
    if kind in ("drawing", "picture"):
        return _in_record(data, start, kind == "drawing")
    if kind in _ENDS:
        mark, more = _ENDS[kind]
        last = data.find(mark, _past_thumbnails(data, start) if kind == "jpeg" else start)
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


def _past_thumbnails(data: bytes, start: int) -> int:
    """Those in a JPEG's first segments end as it does."""
    at = start + 2
    while b"\xff\xc0" <= data[at : at + 2] != b"\xff\xda":
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return at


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
    """Those whose two ends are certain. As text, they show whether a match is only a look-alike."""
    for pattern, width in ((_WIDE, 2), (_NARROW, 1)):
        for run in pattern.finditer(whole := bytes(data)):
            start, end = run.span()
            if _is_counted(whole, start, end, width) or _is_between_zeros(whole, start, end, width):
                texts = [run[0]]
            elif _is_counted(whole, start + width, end, width):  # Its length reads as a letter, or is one.
                texts = [run[0][width:], *([] if run[0][1] == _EXCELS_FLAG else [run[0]])]
            else:
                continue
            data[start:end] = bytes(end - start)
            yield from (from_utf16(text).encode() if width == 2 else text for text in texts)


def _is_counted(data: bytes, start: int, end: int, width: int) -> bool:
    """Whether its length stands before it: in letters or bytes, with a last zero or with Excel's flag."""
    before, letters = data[max(start - 4, 0) : start], (end - start) // width
    short = [letters.to_bytes(4, "little")[:size] for size in (1, 2) if letters < 256**size]
    has_zero = data[end : end + width] == bytes(width)
    long = [
        ((letters + has_zero * more) * unit).to_bytes(4, "little") for more in (0, 1) for unit in (1, width)
    ]
    # One byte alone would fit by chance.
    return before.endswith((*short[-1:], *(length + bytes([width - 1]) for length in short), *long))


def _is_between_zeros(data: bytes, start: int, end: int, width: int) -> bool:
    """Unless its first letter could be the length of a first string in it."""
    is_closed = not (data[max(start - 2, 0) : start] + data[end : end + 2]).strip(b"\0")
    is_one = width == 2 and data[start] >= (end - start) // 2 and not data[start + 1]
    return is_closed and is_one
