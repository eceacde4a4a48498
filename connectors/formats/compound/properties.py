"""Reads a document's properties: its title, its authors and whatever else was added."""

import struct
from collections.abc import Iterator

from afterdelete.connectors.batches import Location
from afterdelete.connectors.formats.compound import structures
from afterdelete.connectors.formats.parts import Found, Plain, pieces_of
from afterdelete.connectors.formats.windows_text import from_utf16, in_utf8

_CODE_PAGE, _UTF16 = 1, 1200
_NARROW, _WIDE, _THUMBNAIL = 0x1E, 0x1F, 0x47


def read(location: Location, data: bytes) -> Iterator[Found]:
    left, texts, page = bytearray(data), list[bytes](), 0
    for own, at in _properties(data):
        kind, size = struct.unpack_from("<H2xI", left, at)
        value = bytes(left[at + 8 : at + 8 + size * (2 if kind == _WIDE else 1)]) if own > _CODE_PAGE else b""
        if own == _CODE_PAGE:
            page = size & 0xFFFF
        elif kind == _WIDE or (kind == _NARROW and page == _UTF16):
            texts.append(from_utf16(value).encode())
        elif kind == _NARROW:
            texts += dict.fromkeys([value, in_utf8(value, page)])
        elif kind == _THUMBNAIL:  # A picture of the first page, whose text is read.
            yield Plain(location.inside("thumbnail"), pieces_of(value), is_excused=True)
        else:
            continue
        left[at + 4 : at + 8 + len(value)] = bytes(4 + len(value))
    yield Plain(location, pieces_of(b"\n".join(texts).replace(b"\0", b"\n")), is_understood=True)
    yield from structures.read(location, bytes(left))


def _properties(data: bytes) -> Iterator[tuple[int, int]]:
    """Each one's id and place, section by section. What is not listed rightly is still searched."""
    for entry in range(28, min(len(data) - 19, 28 + 20 * min(int.from_bytes(data[24:28], "little"), 2)), 20):
        start = int.from_bytes(data[entry + 16 : entry + 20], "little")
        table = data[start + 8 :][: 8 * int.from_bytes(data[start + 4 : start + 8], "little")]
        for own, offset in sorted(struct.iter_unpack("<II", table[: len(table) // 8 * 8])):
            if own and start + offset + 8 <= len(data):
                yield own, start + offset
