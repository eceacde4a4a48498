"""Reads a zip archive, and the members that its directory has lost or no longer lists."""

import bz2
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from afterdelete.connectors.batches import Gap, Reason, Stream, Unreadable
from afterdelete.connectors.formats import compression, office
from afterdelete.connectors.formats.parts import (
    Found,
    Label,
    Member,
    Opening,
    Plain,
    as_gap,
    chunks_of,
    damage,
    mapped,
)
from afterdelete.connectors.formats.source import Source

_HEADER = struct.Struct("<4s2xHH8xI4xHH")
_UNDECODED = re.compile("[\udc80-\udcff]")
_MARK = b"PK\x03\x04"
_STORED, _DEFLATED, _BZIP2, _ZSTD = 0, 8, 12, 93
#: Between two members there may be a record of the first one's sizes.
_LONGEST_DESCRIPTOR = 24


def read(opening: Opening) -> Iterator[Found]:
    with opening.spooled() as file:
        try:
            archive = zipfile.ZipFile(file)
        except Exception as error:
            yield as_gap(error, opening.location, "zip")
            yield from _unlisted(opening, file, 0, file.stat().st_size)
            return
        with archive:
            yield from _listed(opening, file, archive)


def _listed(opening: Opening, file: Path, archive: zipfile.ZipFile) -> Iterator[Found]:
    document, done = office.OfficeDocument(opening, file, archive), 0
    yield from document.read()
    if archive.comment:
        yield Plain(opening.location.inside("comment"), [archive.comment])
    for info in sorted(archive.infolist(), key=lambda info: info.header_offset):
        if info.header_offset - done > _LONGEST_DESCRIPTOR:
            yield from _unlisted(opening, file, done, info.header_offset)
        location = opening.location.inside(name := _name_of(info))
        try:
            start = _data_start(file, info.header_offset)
        except Exception as error:
            yield as_gap(error, location, "zip")
            continue
        done = max(done, start + info.compress_size)
        if name != info.orig_filename and _UNDECODED.search(name):
            yield Label(opening.location, {"member name": info.orig_filename})  # In zip's own code page.
        if info.comment:
            yield Plain(location.inside("comment"), [info.comment])
        if info.flag_bits & 1:
            yield Member(name, [])
            yield Gap(location, Reason.ENCRYPTED, "It is protected by a password.")
        else:
            yield Member(name, document.left_of(info.filename, _content(file, archive, info, start)))
    if archive.start_dir - done > _LONGEST_DESCRIPTOR:
        yield from _unlisted(opening, file, done, archive.start_dir)


def _name_of(info: zipfile.ZipInfo) -> str:
    """Many programs write UTF-8 or a local encoding without the flag that says so."""
    if info.flag_bits & 0x800 or not all(
        ord(c) < 128 or c.encode("cp437", "ignore") for c in info.orig_filename
    ):
        return info.orig_filename
    return info.orig_filename.encode("cp437").decode("utf-8", "surrogateescape")


def _data_start(file: Path, offset: int) -> int:
    mark, *_, name, extra = _HEADER.unpack(b"".join(chunks_of(file, offset, offset + _HEADER.size)))
    if mark != _MARK:
        raise zipfile.BadZipFile
    return int(offset + _HEADER.size + name + extra)


def _content(file: Path, archive: zipfile.ZipFile, info: zipfile.ZipInfo, start: int) -> Iterator[bytes]:
    """Not through `zipfile` if possible: it withholds what precedes damage, and has no cap on bzip2."""
    checksum, size, source = 0, 0, Source(chunks_of(file, start, start + info.compress_size))
    try:
        decoded = _decoded(source, info.compress_type)
        for chunk in decoded or _by_library(archive, info):
            checksum, size = zlib.crc32(chunk, checksum), size + len(chunk)
            yield chunk
    except NotImplementedError:
        raise Unreadable(
            Reason.UNSUPPORTED, f"Zip's compression method {info.compress_type} was not opened."
        ) from None
    except Exception as error:
        raise damage(error, "zip") from error
    if checksum != info.CRC:
        raise Unreadable(Reason.DAMAGED, "Its checksum is wrong.")
    # Some writers let the size of a member of over 4 GB wrap around.
    if (size - info.file_size) % (1 << 32) or (decoded and any(c.strip(b"\0") for c in source.rest())):
        raise Unreadable(Reason.DAMAGED, "It has another size than the archive lists.")


def _by_library(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    with archive.open(info) as member:
        while chunk := member.read(1 << 12):  # It expands all that it reads at once.
            yield chunk


def _decoded(source: Source, method: int) -> Iterator[bytes] | None:

    codecs: dict[int, compression.Codec] = {
        _DEFLATED: compression.raw_deflate,
        _BZIP2: bz2.BZ2Decompressor,
        _ZSTD: compression.zstd,
    }
    if method == _STORED or not source.peek(1):
        return source.rest()
    return compression.one_frame(source, codecs[method]) if method in codecs else None


def _unlisted(opening: Opening, file: Path, start: int, end: int) -> Iterator[Found]:
    """Goes by the members' own headers. What lies between them is searched as it is."""
    with mapped(file) as data:
        while (at := data.find(_MARK, max(start, 0), end)) >= 0 and at + _HEADER.size <= end:
            yield Plain(opening.location, chunks_of(file, start, at))
            _, flags, method, size, name_size, extra_size = _HEADER.unpack_from(data, at)
            name = data[at + _HEADER.size : at + _HEADER.size + name_size].decode("utf-8", "surrogateescape")
            start = min(at + _HEADER.size + name_size + extra_size, end)
            is_sized = method == _STORED and size and not flags & 8
            source = Source(chunks_of(file, start, min(start + size, end) if is_sized else end))
            chunks = _decoded(source, method) if (method or is_sized) and not flags & 1 else None
            # A damaged header's "name" may be any of the data, and must not become a location.
            is_a_name = name.isprintable() and len(name) < 256
            yield Label(opening.location, {"unlisted member": "" if is_a_name else name})
            yield Member(name if is_a_name else "(unnamed)", chunks or [])
            if chunks is None and (method or flags & 1):
                yield Gap(
                    opening.location,
                    Reason.ENCRYPTED if flags & 1 else Reason.UNSUPPORTED,
                    "A member that is not listed was not opened.",
                )
            start += source.tell()
    yield (
        Stream(opening.location, chunks_of(file, start, end))
        if start
        else Plain(opening.location, chunks_of(file, 0, end))
    )
