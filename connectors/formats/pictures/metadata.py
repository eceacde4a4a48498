"""What a picture's file holds beside its pixels: packed texts, thumbnails, and whatever follows its end."""

import re
from collections.abc import Iterator

from PIL import Image

_JPEG_START = re.compile(rb"\xff\xd8\xff[\xc4\xdb\xe0-\xef]")
#: Not a stuffed zero, a restart or a fill byte.
_JPEG_MARKER = re.compile(rb"\xff[^\0\x01\xd0-\xd8\xff]")
#: How ImageMagick and exiv2 keep EXIF and IPTC in a PNG.
_HEX_PROFILE = re.compile(r"\n[^\n]*\n *\d+\n((?:[0-9a-f]{2}|\n)+)")


def texts_of(page: Image.Image) -> Iterator[bytes]:
    """Of a decoded page. A PNG may compress these, so that a search of the file misses them."""
    for value in page.info.values():
        if isinstance(value, str):
            profile = _HEX_PROFILE.fullmatch(value)
            yield bytes.fromhex(profile[1]) if profile else value.encode("utf-8", "replace")
        elif isinstance(value, bytes):
            yield value


def thumbnails_of(page: Image.Image) -> Iterator[bytes]:
    """An editor may crop or black out a picture, and leave its thumbnail as it was."""
    blocks = [page.info.get("exif"), *page.info.get("photoshop", {}).values()]
    for block in blocks:
        if isinstance(block, bytes) and (found := _JPEG_START.search(block)):
            yield block[found.start() :]


def end_of(data: bytes) -> int:
    """Where the picture ends, in the formats that say so."""
    if data.startswith(b"\x89PNG"):
        return _end_of_png(data)
    if data.startswith(b"\xff\xd8"):
        return _end_of_jpeg(data)
    if data.startswith(b"GIF"):
        return _end_of_gif(data)
    if data.startswith(b"RIFF"):
        return 8 + int.from_bytes(data[4:8], "little")
    if data.startswith(b"BM"):
        return int.from_bytes(data[2:6], "little") or len(data)
    return len(data)


def _end_of_png(data: bytes) -> int:
    at, kind = 8, b""
    while at < len(data) and kind != b"IEND":
        kind, at = data[at + 4 : at + 8], at + 12 + int.from_bytes(data[at : at + 4])
    return at


def _end_of_jpeg(data: bytes) -> int:
    at = 2
    while marker := _JPEG_MARKER.search(data, at):
        if marker[0] == b"\xff\xd9":
            return marker.end()
        at = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
    return len(data)


def _end_of_gif(data: bytes) -> int:
    def palette(flags_at: int) -> int:
        flags = int.from_bytes(data[flags_at : flags_at + 1])
        return 6 << (flags & 7) if flags & 0x80 else 0

    at = 13 + palette(10)
    while (kind := data[at : at + 1]) in (b"!", b","):
        at += 2 if kind == b"!" else 11 + palette(at + 9)
        while at < len(data) and data[at]:
            at += 1 + data[at]
        at += 1
    return at + 1 if kind == b";" else len(data)
