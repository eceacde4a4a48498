"""The steps that pass over every byte, in C. Each has a twin in Python that gives the same result.

Ask for `fast_path.kernels` at each use. It is None where the extension was not built, or is turned off.
"""

import os
from collections.abc import Iterable
from functools import cache, reduce
from importlib import import_module
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from afterdelete.connectors.fast_path.protocol import Kernels

SWITCH = "AFTERDELETE_NO_EXTENSION"
is_turned_off = os.environ.get(SWITCH, "") not in ("", "0")


def _loaded() -> Kernels | None:
    try:
        module = cast(Kernels, import_module(f"{__name__}._kernels"))
    except ImportError:
        return None
    module.use_vectors(False)
    return module


kernels = None if is_turned_off else _loaded()


def byte_set(members: Iterable[int]) -> bytes:
    rows = bytearray(32)
    for byte in members:
        rows[byte & 15 | byte >> 7 << 4] |= 1 << (byte >> 4 & 7)
    return bytes(rows)


def columns(rows: bytes, count: int) -> NDArray[Any]:
    """Of the numbers that a kernel returned."""
    return np.frombuffer(rows, np.int64).reshape(-1, count).T


def as_numbers(array: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(array, np.int64)


#: In less, a few searches for single bytes are quicker. More is not worth holding on to.
_SIZES_FOR_A_CENSUS = range(1 << 12, 1 << 23)
_latest: tuple[tuple[bytes, bytes], ...] = ()


def census(data: bytes) -> bytes:
    """A text with the same byte values, but short, to ask `in` and `isascii` of. Many steps share one."""
    global _latest
    if not kernels or len(data) not in _SIZES_FOR_A_CENSUS:
        return data
    for text, distinct in _latest:
        if text is data:
            return distinct
    distinct = kernels.distinct(data)
    _latest = ((data, distinct), *_latest[:3])
    return distinct


_LINE_BREAK = byte_set(b"\n")


def count_lines(data: bytes, start: int = 0, end: int | None = None) -> int:
    """Their ends, that is. `bytes.count` takes ten times as long."""
    buffer = np.frombuffer(data, np.uint8)[start:end]
    return kernels.count(buffer, _LINE_BREAK) if kernels else int(np.count_nonzero(buffer == ord("\n")))


_LOWER = bytes(range(256)).lower()


@cache
def _set_and_others(members: bytes) -> tuple[bytes, bytes]:
    return byte_set(members), bytes(range(256)).translate(None, members)


def lowered_members(data: bytes, members: bytes) -> bytes:
    """The data with these bytes alone, and its capitals made small."""
    own, others = _set_and_others(members)
    return kernels.lowered_members(data, own) if kernels else data.translate(_LOWER, others)


def offsets_in(data: bytes, members: bytes) -> NDArray[Any]:
    """Where any of these few bytes stands."""
    if kernels:
        return np.frombuffer(kernels.offsets(data, byte_set(members)), np.int64)
    buffer = np.frombuffer(data, np.uint8)
    return np.flatnonzero(reduce(np.logical_or, (buffer == byte for byte in members)))
