"""Finds the marks of compressed data in the middle of other bytes."""

import re
from collections.abc import Iterator
from functools import cache

import numpy as np

from afterdelete.connectors import fast_path
from afterdelete.connectors.fast_path.protocol import Kernels
from afterdelete.connectors.patterns import regex

#: Long enough to mean something wherever they stand.
_MARKS = [
    regex(rb"\x1f\x8b\x08[\0\x08].{4}[\0\x02\x04][\0\x03\x0a\x0b\x13\xff]", re.DOTALL),
    regex(rb"PK\x03\x04[\x0a\x14\x2d]\0"),
    regex(rb"\xfd7zXZ\0"),
    regex(rb"\x28\xb5\x2f\xfd[\0\x04\x20\x24\x60\x64\xa0\xa4]"),
    regex(rb"\x04\x22\x4d\x18[\x40-\x7c][\x40\x50\x60\x70]"),
    regex(rb"7z\xbc\xaf\x27\x1c"),
    regex(rb"BZh[1-9]1AY&SY"),
]
#: A byte of each that is rare in text, and by their numbers, four bytes of which each has one stretch.
_RARE_IN_TEXT = b"\x08\x03\xfd\xfd\x18\x1c&"
_STRETCHES = [
    *((0, b"\x1f\x8b\x08\0"), (0, b"\x1f\x8b\x08\x08"), (1, b"PK\x03\x04"), (2, b"\xfd7zX")),
    *((3, b"\x28\xb5\x2f\xfd"), (4, b"\x04\x22\x4d\x18"), (5, b"7z\xbc\xaf"), (6, b"1AY&")),
]
#: The same as patterns.
SIGNS = [b"".join(b"\\x%02x" % byte for byte in stretch) for _, stretch in _STRETCHES]


def has_inner_archive(data: bytes) -> bool:
    present = fast_path.census(data)
    return (b"\0" in present or not present.isascii()) and any(inner_archives(data))


def inner_archives(data: bytes) -> Iterator[tuple[int, int]]:
    """The spans of their marks, format by format."""
    present = fast_path.census(data)
    likely = {number for number, byte in enumerate(_RARE_IN_TEXT) if byte in present}
    if likely and (kernels := fast_path.kernels):
        found = fast_path.columns(kernels.literals(table_of_stretches(kernels), data), 3)[2]
        likely = {_STRETCHES[number][0] for number in found.tolist()}
    yield from (mark.span() for number in sorted(likely) for mark in _MARKS[number].finditer(data))


@cache
def table_of_stretches(kernels: Kernels) -> object:
    text = b"".join(stretch for _, stretch in _STRETCHES)
    return kernels.literal_table(text, np.arange(0, len(text) + 1, 4), b"\4" * len(_STRETCHES))
