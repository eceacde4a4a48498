"""Tells text from binary data. Compressors that leave most letters in clear still write control bytes."""

import codecs

import numpy as np

from afterdelete.connectors import fast_path
from afterdelete.connectors.patterns import regex

#: White space and a terminal's escape are text.
CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32)])
MEMBERS = fast_path.byte_set(CONTROLS)
_OTHERS = bytes(byte for byte in range(256) if byte not in CONTROLS)
_UNPRINTABLE = bytes([*range(9), *range(14, 32), *range(127, 256)])
_CONTINUATIONS = bytes(range(0x80, 0xC0))
#: As Hive's files have. Lengths and offsets take many more values.
_MOST_SEPARATORS = 3
#: What a crash or a rotation leaves in a log.
_HOLE = regex(bytes(16) + rb"\0*")
#: A bell, a backspace and DOS's end of file.
_OF_TERMINALS = b"\a\b\x1a"
#: Text from a PDF has control bytes for its symbols. No compressor writes so much without breaking UTF-8.
_LONG, _SPARSE = 256, 50
_SHORT, _CACHED = 1 << 13, 1 << 17


def flags(buffer: np.ndarray) -> np.ndarray:
    is_control: np.ndarray = (buffer < 32) & (buffer - np.uint8(9) > 4) & (buffer != 27)
    return is_control


def are_in(data: bytes) -> bool:
    """In blocks that fit the processor's cache, of which only the few low bytes get a second look."""
    if len(data := fast_path.census(data)) < _SHORT:
        return bool(of(data))
    buffer = np.frombuffer(data, np.uint8)
    blocks = (buffer[at : at + _CACHED] for at in range(0, len(data), _CACHED))
    return any(flags(block.take(np.flatnonzero(block < 32))).any() for block in blocks)


def of(data: bytes) -> bytes:
    return data.translate(None, _OTHERS)


def printable_share(data: bytes) -> float:
    return len(data.translate(None, _UNPRINTABLE)) / max(len(data), 1)


def is_utf8(block: bytes) -> bool:
    """It may end inside a letter."""
    try:
        return block.isascii() or bool(codecs.utf_8_decode(block, "strict", False))
    except UnicodeDecodeError:
        return False


def may_be_binary(value: bytes) -> bool:
    return bool(of(value)) or not is_utf8(value)


def is_text(block: bytes) -> bool:
    """UTF-8 may have a few control bytes, and another code page only those of a terminal."""
    if not (controls := of(block)):
        return True
    if bytes(16) in block or block.endswith(b"\0"):
        controls = of(block := _HOLE.sub(b"\n", block.rstrip(b"\0")))
    # A block of a longer text may start inside a letter.
    if not is_utf8(block if len(block) < _LONG else block[:3].lstrip(_CONTINUATIONS) + block[3:]):
        return not controls.strip(_OF_TERMINALS)
    if len(block) >= max(_LONG, len(controls) * _SPARSE):
        return True
    for _ in range(_MOST_SEPARATORS):
        controls = controls.replace(controls[:1], b"")
    return not controls
