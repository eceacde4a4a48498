"""Recognises arrays of numbers, such as embeddings, by the byte of each that holds its magnitude."""

from collections.abc import Iterable

from afterdelete.connectors.formats import control_bytes

#: Of a block, these bytes or one in 64 may be something else: a header, a NaN, a model's dead dimensions.
_STRAY_BYTES = 64
_FEWEST = 5
_FEWEST_HALVES = 32


def _signed(magnitudes: Iterable[int]) -> bytes:
    return bytes(byte | sign for byte in magnitudes for sign in (0, 0x80))


_SINGLES, _DOUBLES, _HALVES = _signed(range(0x30, 0x50)), _signed(range(0x3D, 0x43)), _signed(range(0x50))
#: A serialiser may put a tag before each float.
_FLOATS = [
    (slice(offset, None, stride), width, usual)
    for stride, width, usual in ((4, 4, _SINGLES), (8, 8, _DOUBLES), (9, 8, _DOUBLES), (5, 4, _SINGLES))
    for offset in reversed(range(stride))
]
_POSITIVE = bytes(range(0x80))


def are_singles(value: bytes) -> bool:
    """A quick answer for the usual embedding."""
    return len(value) >= 64 and not value[3::4].translate(None, _SINGLES) and _has_mantissas(value)


def _has_mantissas(block: bytes) -> bool:
    """Digits and capitals would pass for floats."""
    return control_bytes.printable_share(block) < 0.75


def are_numbers(block: bytes) -> bool:
    """Of either byte order, and wherever the first one starts."""
    fits = _are_words(block) or any(_are_floats(block, *layout) for layout in _FLOATS) or _are_halves(block)
    return fits and _has_mantissas(block)


def _are_floats(block: bytes, lane: slice, width: int, usual: bytes) -> bool:
    tops = block[lane]
    odd = tops.translate(None, usual)
    if (floats := len(tops) - len(odd)) < _FEWEST:
        return False
    zeros = odd.count(0) if odd else 0
    strays = len(odd) - (min(zeros, block.count(bytes(width))) if zeros else 0)
    return strays * width <= max(_STRAY_BYTES, len(block) // 64) and floats >= 16 * strays


def _are_halves(block: bytes) -> bool:
    """They fill so much of a byte's range that there must be many, and of both signs."""
    return any(
        len(tops) >= _FEWEST_HALVES
        and not tops.translate(None, _HALVES)
        and 0.2 < len(tops.translate(None, _POSITIVE)) / len(tops) < 0.8
        for tops in (block[1::2], block[::2])
    )


def _are_words(block: bytes) -> bool:
    """Of four bytes, each a float or an integer that leaves its highest unused, as in a spatial index."""
    return any(not tops.translate(None, _SINGLES + b"\0\xff") for tops in (block[3::4], block[::4]))
