"""Tells text from binary data. Compressors that leave most letters in clear still write control bytes."""

import codecs
import re

import numpy as np

#: White space and a terminal's escape are text.
CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32)])
_OTHERS = bytes(byte for byte in range(256) if byte not in CONTROLS)
_UNPRINTABLE = bytes([*range(9), *range(14, 32), *range(127, 256)])
_CONTINUATIONS = bytes(range(0x80, 0xC0))
#: As Hive's files have. Lengths and offsets take many more values.
_MOST_SEPARATORS = 3
#: What a crash or a rotation leaves in a log.
_HOLE = re.compile(bytes(16) + rb"\0*")
_CONTROL = f"[{re.escape(CONTROLS.decode())}]"
_BESIDE_NO_LETTER = re.compile(f"{_CONTROL}.{{0,8}}[\udc80-\udcff]|[\udc80-\udcff].{{0,8}}{_CONTROL}", re.S)


def flags(buffer: np.ndarray) -> np.ndarray:
    is_control: np.ndarray = (buffer < 32) & (buffer - np.uint8(9) > 4) & (buffer != 27)
    return is_control


def of(data: bytes) -> bytes:
    return data.translate(None, _OTHERS)


def printable_share(data: bytes) -> float:
    return len(data.translate(None, _UNPRINTABLE)) / max(len(data), 1)


def is_text(block: bytes) -> bool:
    """In any code page. It may have a few kinds of control bytes, but none beside what is not UTF-8."""
    if not (controls := of(block)):
        return True
    for _ in range(_MOST_SEPARATORS):
        controls = controls.replace(controls[:1], b"")
    if controls or block.isascii():
        return not controls
    whole = block[:3].lstrip(_CONTINUATIONS) + block[3:]  # A block may start and end inside a letter.
    text, _ = codecs.utf_8_decode(_HOLE.sub(b"\n", whole), "surrogateescape", False)
    return not _BESIDE_NO_LETTER.search(text)
