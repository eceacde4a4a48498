"""Tries the compressors that write no header on a whole value, and says for many short ones which may be."""

import zlib
from collections.abc import Callable

import brotli
import cramjam
import lz4.block
import numpy as np

from afterdelete.connectors.formats import control_bytes, limits
from afterdelete.connectors.formats.signatures import HEAD_BYTES, recognise

SHORTEST = 8
#: Of a key or a digest: SHA-512's. So short a value can decompress by chance.
LONGEST_KEY = 64
#: What `may_be_compressed` needs of each value.
HEAD = 16
_SHORTEST_TEXT = 6
_SNAPPY_RATIO, _LZ4_RATIO = 32, 255
_ERRORS = (zlib.error, brotli.error, cramjam.DecompressionError, lz4.block.LZ4BlockError)


def _deflate(data: bytes) -> bytes:
    inflater = zlib.decompressobj(-15)
    output = inflater.decompress(data, limits.EMBEDDED_BYTES)
    return output if inflater.eof and not inflater.unused_data else b""


def _snappy(data: bytes) -> bytes:
    size = cramjam.snappy.decompress_raw_len(data)
    fits = size <= min(len(data) * _SNAPPY_RATIO, limits.EMBEDDED_BYTES)
    return bytes(cramjam.snappy.decompress_raw(data)) if fits else b""


def _lz4(data: bytes) -> bytes:
    output: bytes = lz4.block.decompress(data, min(len(data) * _LZ4_RATIO, limits.EMBEDDED_BYTES))
    return output


def _sized_lz4(data: bytes) -> bytes:
    """Most of its bindings put the size first."""
    sizes = {int.from_bytes(data[:4], "little"), int.from_bytes(data[:4], "big")}
    output = _lz4(data[4:]) if 0 < min(sizes) <= limits.EMBEDDED_BYTES else b""
    return output if len(output) in sizes else b""


def _brotli(data: bytes) -> bytes:
    decoder = brotli.Decompressor()
    # Its buffer grows by doubling, and stops only once it is past the limit.
    output: bytes = decoder.process(data, output_buffer_limit=limits.EMBEDDED_BYTES)
    return output if decoder.is_finished() and len(output) <= limits.EMBEDDED_BYTES else b""


CODECS: dict[str, Callable[[bytes], bytes]] = {
    "raw deflate": _deflate,
    "Snappy": _snappy,
    "LZ4 block with its size": _sized_lz4,
    "LZ4 block": _lz4,
    "Brotli": _brotli,
}


def decompressed(data: bytes) -> bytes | None:
    """If one of them takes exactly these bytes, and gives what chance would not."""
    for codec in CODECS.values() if SHORTEST <= len(data) <= limits.EMBEDDED_BYTES else ():
        try:
            output = codec(data)
        except _ERRORS:
            continue
        if len(output) >= _SHORTEST_TEXT and _is_convincing(data, output):
            return output
    return None


def _is_convincing(data: bytes, output: bytes) -> bool:
    if len(output) < len(data) * 0.8 - HEAD:  # Brotli can skip any bytes as metadata.
        return False
    if len(output) > len(data) > LONGEST_KEY:
        return True
    try:
        return not control_bytes.of(output.decode().encode())
    except UnicodeDecodeError:
        return control_bytes.printable_share(output) > 0.6 and bool(recognise(output[:HEAD_BYTES]))


def may_be_snappy(words: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """By their first four bytes. It alone can refer back without a control byte, and then saves little."""
    is_long = words & 0x80 != 0
    declared = np.where(is_long, words & 0x7F | (words & 0xFF00) >> 1, words & 0x7F)
    starts_with_letters = np.where(is_long, words >> 16, words >> 8) & 3 == 0
    may_be: np.ndarray = starts_with_letters & (declared + HEAD >= sizes) & (declared <= sizes * 1.25 + HEAD)
    return may_be


def may_be_compressed(heads: np.ndarray, lasts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """By each value's first `HEAD` bytes, last byte and size. It spares nearly all keys a trial."""
    word, first = heads.view("<u4")[:, 0], heads[:, 0]
    # Snappy and LZ4 start with letters in clear, and so do blocks that did not shrink.
    letters = np.bitwise_count((heads - np.uint8(32) < 95).view("<u8")).sum(axis=1)
    shows_text = letters * 4 >= np.minimum(sizes, HEAD) * 3
    is_sized = (word < 1 << 12) | (word & 0xF0FFFF == 0)
    # A fixed block ends in seven zero bits, or in an empty block. One with its own codes is never tiny.
    is_deflate = ((first & 6 == 2) & (lasts + np.uint8(1) <= 2)) | ((first & 6 == 4) & (sizes > 32))
    is_stored = (first <= 1) & (heads[:, 1] == ~heads[:, 3])
    # Brotli gives its window in 1, 4 or 7 bits, one or two flags, and then a size that must be small.
    rest = word >> np.where(first & 1 == 0, 1, np.where(first & 14, 4, 7)).astype(np.uint32)
    is_brotli = np.where(rest & 1, rest & 0xFC00E, rest & 0x7E006) == 0
    may_be: np.ndarray = shows_text | is_sized | is_deflate | is_stored | is_brotli | (sizes > LONGEST_KEY)
    may_be &= sizes >= SHORTEST
    return may_be
