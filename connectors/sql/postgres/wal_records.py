"""Joins the write-ahead log's pages into records, and takes a record apart."""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from afterdelete.connectors.sql.postgres import compression

RECORD_HEADER = 24
_PAGE = struct.Struct("<HHIQI")
_CONTINUES, _IS_LONG = 0x01, 0x02
_HAS_IMAGE, _SAME_RELATION = 0x10, 0x80
_HAS_HOLE = 0x01
_LAST_BLOCK_ID = 32
_TOP_TRANSACTION, _ORIGIN, _LONG_DATA, _SHORT_DATA = 252, 253, 254, 255
_LONGEST_RECORD = 1 << 30
_U32, _BLOCK, _IMAGE, _FILE = map(struct.Struct, ("<I", "<BH", "<HHB", "<4xII"))


class Stray(bytes):
    """Bytes whose record's start is lost. An empty one only says that the log breaks off here."""


class WalBlock(NamedTuple):
    database: int
    file: int
    fork: int
    number: int
    data: bytes
    #: Packed, and without the page's free space.
    image: bytes
    image_flags: int
    hole_at: int
    hole_size: int


class WalRecord(NamedTuple):
    manager: int
    info: int
    blocks: list[WalBlock]
    data: bytes


def page_address(page: bytes) -> int | None:
    """Its place in the log. That of a recycled file's page is not the one that the file's name says."""
    if len(page) < _PAGE.size:
        return None
    magic, flags, _, address, _ = _PAGE.unpack_from(page)
    return address if magic >> 9 == 0xD000 >> 9 and flags < 16 and address % 1024 == 0 else None


def records_in(pages: Iterable[bytes]) -> Iterator[bytes]:
    """Each record's bytes, cut short if its end is lost, and `Stray` bytes."""
    pending: list[bytes] = []
    missing, expected = 0, None
    for page in pages:
        address = page_address(page)
        _, flags, _, _, left = _PAGE.unpack_from(page) if address is not None else (0,) * 5
        left = left if flags & _CONTINUES else 0
        if address != expected or left != missing:
            if pending:
                yield b"".join(pending)
            pending, missing = [], 0
            yield Stray()
        if address is None:
            expected = None
            if page.count(0) < len(page):
                yield Stray(page)
            continue
        size, at, expected = len(page), 40 if flags & _IS_LONG else 24, address + len(page)
        if left:
            rest = page[at : at + left]
            at, missing = (at + left + 7) & ~7, max(left - len(rest), 0)
            if not pending:
                yield Stray(rest)
            else:
                pending.append(rest)
                if not missing:
                    yield b"".join(pending)
                    pending = []
        while at + 8 <= size:
            (length,) = _U32.unpack_from(page, at)
            if not RECORD_HEADER <= length <= _LONGEST_RECORD:
                if page.count(0, at) < size - at:
                    yield Stray(page[at:])
                break
            if at + length > size:
                pending, missing = [page[at:]], at + length - size
            else:
                yield page[at : at + length]
            at += (length + 7) & ~7
    if pending:
        yield b"".join(pending)


def parsed(record: bytes, version: int) -> WalRecord | None:
    """None if its headers make no sense. Of one that is cut short, the last parts are short or empty."""
    try:
        return _parsed(record, version)
    except (struct.error, IndexError):
        return None


def _parsed(record: bytes, version: int) -> WalRecord | None:
    (total,) = _U32.unpack_from(record)
    at, payload, main, heads, file = RECORD_HEADER, 0, 0, [], None
    while total - at > payload:
        tag = record[at]
        at += 1
        if tag in (_SHORT_DATA, _LONG_DATA):
            main = record[at] if tag == _SHORT_DATA else _U32.unpack_from(record, at)[0]
            at, payload = at + (1 if tag == _SHORT_DATA else 4), payload + main
            break
        if tag in (_ORIGIN, _TOP_TRANSACTION):
            at += 2 if tag == _ORIGIN else 4
            continue
        flags, length = _BLOCK.unpack_from(record, at)
        at += _BLOCK.size
        image = hole_at = hole_size = image_flags = 0
        if flags & _HAS_IMAGE:
            image, hole_at, image_flags = _IMAGE.unpack_from(record, at)
            at += _IMAGE.size
            if image_flags & _HAS_HOLE and _method(image_flags, version) is not None:
                hole_size = record[at] | record[at + 1] << 8
                at += 2
        if not flags & _SAME_RELATION:
            file = _FILE.unpack_from(record, at)
            at += _FILE.size
        if file is None or tag > _LAST_BLOCK_ID:
            return None
        heads.append(
            (
                file,
                flags & 15,
                _U32.unpack_from(record, at)[0],
                length,
                image,
                image_flags,
                hole_at,
                hole_size,
            )
        )
        at, payload = at + 4, payload + image + length
    if total - at != payload:
        return None
    blocks = []
    for (database, node), fork, number, length, image, image_flags, hole_at, hole_size in heads:
        data, packed = record[at + image : at + image + length], record[at : at + image]
        blocks.append(WalBlock(database, node, fork, number, data, packed, image_flags, hole_at, hole_size))
        at += image + length
    return WalRecord(record[17], record[16], blocks, record[at : at + main])


def _method(flags: int, version: int) -> int | None:
    if version < 15:
        return compression.PGLZ if flags & 0x02 else None
    return {0x04: compression.PGLZ, 0x08: compression.LZ4, 0x10: compression.ZSTD}.get(flags & 0x1C)


def page_of(block: WalBlock, page_size: int, version: int) -> bytes:
    """The page in a block's image. It is shorter than a page if the image is damaged."""
    image, hole = block.image, 0
    if (method := _method(block.image_flags, version)) is not None:
        hole = min(block.hole_size, page_size)
        image = compression.unpacked(method, image, page_size - hole)
    elif block.image_flags & _HAS_HOLE:
        # The page's own header gives the size of the hole, also when the image is cut short.
        hole = max(min(int.from_bytes(image[14:16], "little"), page_size) - block.hole_at, 0)
    return image[: block.hole_at] + bytes(hole) + image[block.hole_at :]
