"""Picks out the cells of a table that have to be opened."""

from collections.abc import Sequence

import numpy as np

from afterdelete.connectors.batches import CELL_SEPARATOR, CHUNK_BYTES, Table, Unreadable
from afterdelete.connectors.formats import entropy, wide_text
from afterdelete.connectors.formats.parts import pieces_of
from afterdelete.connectors.formats.signatures import (
    HEAD_BYTES,
    TEXT_LIKE_STARTS,
    has_inner_archive,
    recognise,
    recognise_end,
)

_CELL_HEAD = 16
_IS_CONTROL = np.isin(np.arange(256), [*range(9), *range(14, 27), *range(28, 32)])
#: No UTF-8 text starts with these. MessagePack's maps and arrays do, and so do pickles.
_IS_NO_START = np.isin(np.arange(256), [*range(0x80, 0xA0), *range(0xC7, 0xCA), *range(0xDC, 0xE0)])
_STARTS = np.array([int.from_bytes(start, "little") for start in TEXT_LIKE_STARTS])
_MASKS = np.array([256 ** len(start) - 1 for start in TEXT_LIKE_STARTS])
_PLAUSIBLE_START = np.isin(np.arange(1 << 16), _STARTS & 0xFFFF)


def are_all_short_text(table: Table) -> bool:
    """A quick answer for a whole batch, where no cell is worth a look."""
    data = CELL_SEPARATOR + table.joined + bytes(4)
    buffer = np.frombuffer(data, np.uint8)[:-4]
    is_control = (buffer < 32) & (buffer - np.uint8(9) > 4) & (buffer != 27)
    starts = np.flatnonzero(buffer == CELL_SEPARATOR[-1]) + 1
    cells = len(table) * len(table.columns)
    if len(starts) != cells or np.count_nonzero(is_control) != len(CELL_SEPARATOR) * cells:
        return False
    heads = np.ndarray(len(data) - 3, "<u4", data, strides=[1]).take(starts)
    plausible = heads[_PLAUSIBLE_START.take(heads & 0xFFFF)]
    return not (
        np.diff(starts, append=len(buffer)).max() >= entropy.SMALLEST
        or _IS_NO_START.take(heads & 0xFF).any()
        or (plausible[:, None] & _MASKS == _STARTS).any()
        or (not data.isascii() and has_inner_archive(data))
    )


def worth_a_look(column: Sequence[bytes]) -> list[int]:
    """The cells that are long, start as binary data or as one of the formats, or hold compressed data."""
    lengths = np.fromiter(map(len, column), np.int64, len(column))
    heads = np.array(column, f"S{_CELL_HEAD}").view(np.uint8).reshape(-1, _CELL_HEAD)
    is_binary = (_IS_CONTROL[heads] & (np.arange(_CELL_HEAD) < lengths[:, None])).any(axis=1)
    worth = is_binary | (lengths >= entropy.SMALLEST) | _IS_NO_START[heads[:, 0]]
    starts = heads.view("<u4")[:, 0]
    rows = np.flatnonzero(_PLAUSIBLE_START[starts & 0xFFFF])
    worth[rows] |= (starts[rows, None] & _MASKS == _STARTS).any(axis=1)
    if has_inner_archive(b"".join(column)):
        worth |= np.fromiter(map(has_inner_archive, column), bool, len(column))
    found: list[int] = np.flatnonzero(worth).tolist()
    return found


def is_plain(cell: bytes) -> bool:
    """Whether it can be searched where it stands."""
    return (
        len(cell) <= CHUNK_BYTES
        and not needs_opening(cell)
        and not has_inner_archive(cell)
        and not recognise_end(cell[-16:])
    )


def needs_opening(data: bytes) -> bool:
    head = data[:HEAD_BYTES]
    if ((signature := recognise(head)) and not signature.is_text) or wide_text.wide_encoding(head):
        return True
    try:
        list(entropy.watch(pieces_of(data)) if len(data) >= entropy.SMALLEST else ())
    except Unreadable:
        return True
    return False
