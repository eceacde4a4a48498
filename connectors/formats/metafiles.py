"""Reads the text and the bitmaps of a Windows metafile, the form that documents keep pasted things in."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from afterdelete.connectors.batches import Gap, Reason, Stream
from afterdelete.connectors.formats import bitmaps, limits
from afterdelete.connectors.formats.parts import Found, Opening, Plain, in_memory, pieces_of
from afterdelete.connectors.formats.windows_text import FONT_CODE_PAGES, from_utf16, in_utf8

_PLACEABLE, _PLACEABLE_BYTES = b"\xd7\xcd\xc6\x9a", 22
#: More points than this in shapes that are no mere boxes can outline a word.
_MOST_POINTS, _BOX_POINTS = 48, 5
#: More bitmaps than this may be the strips of one, none of which shows a whole letter.
_MOST_BITMAPS = 8
_HAS_RECTANGLE, _HAS_GLYPHS = 0x06, 0x10

_WMF_TEXT, _WMF_EXTENDED_TEXT, _WMF_FONT, _WMF_COMMENT = 0x521, 0xA32, 0x2FB, 0x626
_WMF_POLYGON, _WMF_POLYGONS, _WMF_DEVICE_BITMAPS = 0x324, 0x538, (0x922, 0xB23)
#: Where the bitmap starts in each kind of record.
_WMF_BITMAPS = {0x940: 16, 0xB41: 20, 0xD33: 18, 0xF43: 22}

_EMF_HEADER, _EMF_END, _EMF_COMMENT, _EMF_NARROW_TEXT, _EMF_TEXT = 1, 14, 70, 83, 84
_EMF_OTHER_TEXTS, _EMF_LAST = (96, 97, 108), 122
#: Where each kind of record says where its bitmap is, or how many points it has.
_EMF_BITMAPS = {76: 84, 77: 84, 78: 84, 79: 96, 80: 48, 81: 48, 114: 84, 116: 84}
_EMF_SHAPES = dict.fromkeys((2, 3, 5, 6, 56, 85, 86, 88, 89, 92), 24) | dict.fromkeys((8, 91), 28)


@dataclass
class _Drawing:
    #: Each with the height at which it stands.
    texts: list[tuple[int, bytes]] = field(default_factory=list)
    bitmaps: dict[bytes, None] = field(default_factory=dict)
    comments: list[bytes] = field(default_factory=list)
    code_pages: set[int] = field(default_factory=set)
    points: int = 0
    has_more: bool = False

    def add_shape(self, points: int) -> None:
        self.points += points if points > _BOX_POINTS else 0

    def check_size(self) -> None:
        limits.check_records(len(self.texts) + len(self.bitmaps) + len(self.comments))

    def lines(self) -> Iterator[bytes]:
        """Pieces at one height may be the letters of a word, or the cells of a row."""
        for _, row in groupby(self.texts, key=lambda text: text[0]):
            pieces = [text for _, text in row]
            for line in dict.fromkeys([b" ".join(pieces), b"".join(pieces)]):
                yield from dict.fromkeys([line, *(in_utf8(line, page) for page in self.code_pages)])


def read(opening: Opening) -> Iterator[Found]:
    return in_memory(opening, "a Windows metafile", lambda data: _read(opening, data))


def _read(opening: Opening, data: bytes) -> Iterator[Found]:
    location, drawing = opening.location, _Drawing()
    end = (_enhanced if data[40:44] == b" EMF" else _old)(data, drawing)
    yield Plain(location, (line + b"\n" for line in drawing.lines()), is_understood=True)
    yield Plain(location.inside("comments"), drawing.comments, is_excused=True)
    for number, bitmap in enumerate(drawing.bitmaps, 1):
        yield Stream(location.inside(f"picture {number}"), pieces_of(bitmaps.as_file(bitmap)))
    if data[end:].strip(b"\0"):
        yield Stream(location, pieces_of(data[end:]))
    if drawing.has_more or drawing.points > _MOST_POINTS or len(drawing.bitmaps) > _MOST_BITMAPS:
        yield Gap(location, Reason.IMAGE, "A drawing has shapes that may be letters, and were not read.")


def _old(data: bytes, drawing: _Drawing) -> int:
    """Returns where it ends."""
    at = 18 + _PLACEABLE_BYTES * data.startswith(_PLACEABLE)
    while True:
        words, kind = struct.unpack_from("<IH", data, at)
        if not kind:
            return at + 6
        if words < 3:
            raise ValueError
        _old_record(kind, data[at + 6 : (at := at + 2 * words)], drawing)
        drawing.check_size()


def _old_record(kind: int, record: bytes, drawing: _Drawing) -> None:
    if kind == _WMF_TEXT:
        (size,) = struct.unpack_from("<H", record)
        drawing.texts.append((int.from_bytes(record[-4:-2]), record[2 : 2 + size]))
    elif kind == _WMF_EXTENDED_TEXT:
        height, size, options = struct.unpack_from("<h2xHH", record)
        start = 16 if options & _HAS_RECTANGLE else 8
        drawing.texts.append((height, record[start : start + size]))
        drawing.has_more |= bool(options & _HAS_GLYPHS)
    elif kind == _WMF_FONT:
        drawing.code_pages.add(FONT_CODE_PAGES.get(int.from_bytes(record[13:14]), 0))
    elif kind in _WMF_BITMAPS and len(record) > _WMF_BITMAPS[kind] + 2:
        drawing.bitmaps[record[_WMF_BITMAPS[kind] :]] = None
    elif kind in (_WMF_POLYGON, _WMF_POLYGONS):
        drawing.add_shape(len(record) // 4)
    elif kind == _WMF_COMMENT:
        drawing.comments.append(record)
    elif kind in _WMF_DEVICE_BITMAPS:
        drawing.has_more |= len(record) > 32


def _enhanced(data: bytes, drawing: _Drawing) -> int:
    at = kind = 0
    while kind != _EMF_END:
        kind, size = struct.unpack_from("<II", data, at)
        if size < 8:
            raise ValueError
        _enhanced_record(kind, data[at : (at := at + size)], drawing)
        drawing.check_size()
    return at


def _enhanced_record(kind: int, record: bytes, drawing: _Drawing) -> None:
    if kind in (_EMF_NARROW_TEXT, _EMF_TEXT):
        height, size, start, options = struct.unpack_from("<40xiIII", record)
        wide = from_utf16(record[start : start + 2 * size]).encode()
        drawing.texts.append((height, wide if kind == _EMF_TEXT else record[start : start + size]))
        drawing.has_more |= bool(options & _HAS_GLYPHS)
    elif kind in _EMF_BITMAPS:
        header, header_size, start, size = struct.unpack_from("<IIII", record, _EMF_BITMAPS[kind])
        if header_size:
            drawing.bitmaps[record[header : header + header_size] + record[start : start + size]] = None
    elif kind in _EMF_SHAPES:
        drawing.add_shape(*struct.unpack_from("<I", record, _EMF_SHAPES[kind]))
    elif kind in (_EMF_HEADER, _EMF_COMMENT):
        drawing.comments.append(record)
        # EMF+ lies in comments. A flag in its header says whether the other records draw the same.
        drawing.has_more |= record[12:18] == b"EMF+\x01\x40" and record[18:19] != b"\x01"
    else:
        drawing.has_more |= kind in _EMF_OTHER_TEXTS or kind > _EMF_LAST
