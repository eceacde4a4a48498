"""Decompresses streams of any number of members or frames, as far as they go."""

import bz2
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from isal import igzip_lib

from afterdelete.connectors.batches import Reason, Stream, Unreadable
from afterdelete.connectors.formats.parts import Found, Label, Opening, Reader
from afterdelete.connectors.formats.source import Source

#: Makes an object with `decompress(data, max_length)`, `needs_input`, `eof` and `unused_data`.
Codec = Callable[[], Any]

_STEP = 1 << 17
_REPLAYED_BYTES = 1 << 21
_SNAPPY_START = b"\xff\x06\0\0sNaPpY"


class _Zlib:
    """The standard library's, which gives what it can before an error, under the others' interface."""

    def __init__(self, bits: int) -> None:
        self._inner, self.needs_input = zlib.decompressobj(bits), True

    def decompress(self, data: bytes, max_length: int) -> bytes:
        output = self._inner.decompress(self._inner.unconsumed_tail + data, max_length)
        self.needs_input = len(output) < max_length and not self._inner.unconsumed_tail
        return output

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


def gzip() -> Any:
    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)


def zlib_stream() -> Any:
    return _Zlib(15)


def raw_deflate() -> Any:
    return _Zlib(-15)


def zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd as library
    else:
        from backports import zstd as library
    return library.ZstdDecompressor(options={library.DecompressionParameter.window_log_max: 31})


def lz4() -> Any:
    from lz4.frame import LZ4FrameDecompressor

    return LZ4FrameDecompressor()


def one_frame(source: Source, codec: Codec) -> Iterator[bytes]:
    """Leaves the source just past the frame."""
    decompressor, fed, given, size = codec(), list[bytes](), 0, 1 << 12
    data = b""
    while not decompressor.eof:
        fresh = b""
        if decompressor.needs_input:
            source.skip(len(data))
            data = fresh = source.peek(size := min(2 * size, _STEP))
            fed += [data] if len(fed) * _STEP < _REPLAYED_BYTES else []
        is_starved = decompressor.needs_input and not fresh
        try:
            output = decompressor.decompress(fresh, _STEP)
        except Exception as error:
            source.skip(len(data))
            yield _before_the_damage(codec, b"".join(fed), given)
            raise Unreadable(Reason.DAMAGED, "The compressed data is corrupt.") from error
        if is_starved and not output and not decompressor.eof:
            raise Unreadable(Reason.DAMAGED, "The compressed data ends early.")
        given += len(output)
        yield output
    source.skip(len(data) - len(decompressor.unused_data or b""))


def _before_the_damage(codec: Codec, data: bytes, given: int) -> bytes:
    """A call that fails gives none of its output, perhaps all of a small file. So go again slowly."""
    decompressor, output = _Zlib(31) if codec is gzip else codec(), bytearray()
    with suppress(Exception):
        for start in range(0, len(data) if given < 8 * _REPLAYED_BYTES else 0, 32):
            output += decompressor.decompress(data[start : start + 32], 64)
            while not (decompressor.needs_input or decompressor.eof) and len(output) < given + _STEP:
                output += decompressor.decompress(b"", 64)
    return bytes(output[given:])


def frames(source: Source, codec: Codec, starts: tuple[bytes, ...]) -> Iterator[bytes]:
    while True:
        yield from one_frame(source, codec)
        source.skip_zeros()  # Tape blocks pad between members.
        if not source.peek(8).startswith(starts):
            return


def _reader(codec: Codec, *starts: bytes) -> Reader:
    def read(opening: Opening) -> Iterator[Found]:
        yield Stream(opening.location, frames(opening.source, codec, starts))

    return read


_SKIPPABLE = [bytes([0x50 + number]) + b"\x2a\x4d\x18" for number in range(16)]
read_bzip2 = _reader(bz2.BZ2Decompressor, b"BZh")
read_xz = _reader(lzma.LZMADecompressor, b"\xfd7zXZ")
read_zstd = _reader(zstd, b"\x28\xb5\x2f\xfd", *_SKIPPABLE)
read_lz4 = _reader(lz4, b"\x04\x22\x4d\x18", *_SKIPPABLE)


def read_gzip(opening: Opening) -> Iterator[Found]:
    head = opening.source.peek(4096)
    if len(head) > 12 and head[3] & 8:
        start = 12 + int.from_bytes(head[10:12], "little") if head[3] & 4 else 10
        yield Label(
            opening.location,
            {"original name": head[start:].partition(b"\0")[0].decode("utf-8", "surrogateescape")},
        )
    yield Stream(opening.location, frames(opening.source, gzip, (b"\x1f\x8b",)))


def read_zlib(opening: Opening) -> Iterator[Found]:
    opening.source.skip(zlib_start(opening.source.peek(4096)) or 0)
    yield Stream(
        opening.location,
        frames(opening.source, zlib_stream, (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")),
    )


def zlib_start(head: bytes) -> int | None:
    if _is_zlib(head):
        return 0
    # MySQL's COMPRESS() puts a length first.
    return 4 if head[3:6] == b"\0\x78\x9c" and _is_zlib(head[4:]) else None


def _is_zlib(head: bytes) -> bool:
    if len(head) < 8 or head[0] & 0x8F != 8 or int.from_bytes(head[:2]) % 31:
        return False
    # Two bytes are no proof: text may start with `x^`, and so may a hash.
    inflater = zlib.decompressobj()
    try:
        inflater.decompress(head, 1 << 20)
    except zlib.error:
        return False
    return inflater.eof or (len(head) >= 1024 and not head.isascii())


def read_snappy(opening: Opening) -> Iterator[Found]:
    import cramjam

    def blocks(source: Source) -> Iterator[bytes]:
        while header := source.peek(4):
            frame = source.read(4 + int.from_bytes(header[1:], "little"))
            try:
                yield bytes(cramjam.snappy.decompress(_SNAPPY_START + frame))
            except (cramjam.DecompressionError, OSError) as error:
                yield frame
                raise Unreadable(Reason.DAMAGED, "The compressed data is corrupt, or ends early.") from error

    yield Stream(opening.location, blocks(opening.source))
