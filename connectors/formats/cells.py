"""Picks out the cells of a table that have to be opened."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from afterdelete.connectors import fast_path
from afterdelete.connectors.batches import CELL_SEPARATOR, CHUNK_BYTES, Table, Unreadable
from afterdelete.connectors.fast_path import census
from afterdelete.connectors.formats import (
    control_bytes,
    entropy,
    headerless,
    number_arrays,
    opacity,
    wide_text,
)
from afterdelete.connectors.formats.inner_archives import has_inner_archive
from afterdelete.connectors.formats.parts import pieces_of
from afterdelete.connectors.formats.signatures import (
    HEAD_BYTES,
    TEXT_LIKE_STARTS,
    recognise,
    recognise_end,
)
from afterdelete.connectors.patterns import regex

_CELL_HEAD = headerless.HEAD
#: No UTF-8 text starts with these. MessagePack's maps and arrays do, and so do pickles.
_IS_NO_START = np.isin(np.arange(256), [*range(0x80, 0xA0), *range(0xC7, 0xCA), *range(0xDC, 0xE0)])
_STARTS = np.array([int.from_bytes(start, "little") for start in TEXT_LIKE_STARTS])
_MASKS = np.array([256 ** len(start) - 1 for start in TEXT_LIKE_STARTS])
_PLAUSIBLE_START = np.zeros(1 << 16, bool)
_PLAUSIBLE_START[_STARTS & 0xFFFF] = True
_MAY_MATTER, _ANY_START = _PLAUSIBLE_START | np.tile(_IS_NO_START, 256), np.ones(1 << 16, bool)
_DIGEST_SIZES, _SIGNATURE_SIZES = (16, 20, 24, 28, 32, 48, 64), (96, 128, 256, 384, 512)
#: Unix compress, JPEG, ORC and OpenPGP.
_NEVER_SO_SHORT = regex(rb"\x1f\x9d|\xff\xd8|ORC|[\x84\x85\xc1]")
#: Than gzip's header, and than a pickle, which ends in a full stop.
_GOES_ON_OTHERWISE = regex(rb"\x1f\x8b\x08(?![\0-\x1f].{4}[\0\2\4])|(?:\x80[\2\3]|[}\]]q).*[^.]\Z", re.DOTALL)


def looked_over(table: Table) -> dict[int, tuple[list[int], set[int]]]:
    """By column, what `worth_a_look` says of it. For a batch of text, a few passes over it tell that."""
    rows = _long_or_marked(table)
    if rows is None:
        return dict(enumerate(map(worth_a_look, table.columns)))
    return {column: (own, set()) for column, own in rows.items()}


def _long_or_marked(table: Table) -> dict[int, list[int]] | None:
    """By column, the cells that are long, or start as one of the formats. None unless all cells are text."""
    data, width = table.joined, len(table.columns)
    is_ascii = census(data).isascii()
    if not len(table) or (not is_ascii and has_inner_archive(data)):
        return None
    is_utf8 = is_ascii or control_bytes.is_utf8(data + b" ")
    controls, (cells, heads, sizes) = _cells_that_start(data, _MAY_MATTER if is_utf8 else _ANY_START)
    if controls != len(CELL_SEPARATOR) * (len(table) * width - 1):
        return None
    if not is_utf8 and headerless.may_be_snappy(heads, sizes).any():
        return None
    worth = (sizes >= entropy.SMALLEST) | _IS_NO_START.take(heads & 0xFF)
    plausible = np.flatnonzero(_PLAUSIBLE_START.take(heads & 0xFFFF))
    worth[plausible] |= (heads[plausible, None] & _MASKS == _STARTS).any(axis=1)
    rows = defaultdict(list)
    for cell in cells[worth].tolist():
        rows[cell % width].append(cell // width)
    return dict(sorted(rows.items()))


def _cells_that_start(data: bytes, wanted: np.ndarray) -> tuple[int, np.ndarray]:
    """The count of control bytes, and the number, first four bytes and size of each wanted or long cell.

    `wanted` goes by the first two bytes. Every second control byte is taken for the end of a separator.
    """
    if kernels := fast_path.kernels:
        count, rows = kernels.cells(data, control_bytes.MEMBERS, wanted, entropy.SMALLEST)
        return count, fast_path.columns(rows, 3)
    controls = np.flatnonzero(control_bytes.flags(np.frombuffer(data, np.uint8)))
    starts = np.append(0, controls[1::2] + 1)
    heads = np.ndarray(len(data) + 1, "<u4", data + bytes(4), strides=[1])[starts]
    sizes = np.diff(starts, append=len(data) + len(CELL_SEPARATOR)) - len(CELL_SEPARATOR)
    cells = np.flatnonzero(wanted.take(heads & 0xFFFF) | (sizes >= entropy.SMALLEST))
    return len(controls), np.array([cells, heads[cells], sizes[cells]])


def worth_a_look(column: Sequence[bytes]) -> tuple[list[int], set[int]]:
    """The cells that may have to be opened, and those of them that `unpacked` is for.

    The first are long, binary, start as one of the formats, or hold compressed data.
    """
    lengths = np.fromiter(map(len, column), np.int64, len(column))
    heads = np.array(column, f"S{_CELL_HEAD}").view(np.uint8).reshape(-1, _CELL_HEAD)
    joined = b"".join(column)
    is_binary = is_unsure = np.zeros(len(column), bool)
    buffer = np.frombuffer(joined + b" ", np.uint8)
    if (is_control := control_bytes.flags(buffer)).any():
        ends = np.cumsum(lengths)
        is_binary = np.logical_or.reduceat(is_control, ends - lengths) & (lengths > 0)
        may_be_compressed = headerless.may_be_compressed(heads, buffer[ends - 1], lengths)
        is_unsure = is_binary & (may_be_compressed | np.logical_not(opacity.is_key_sized(lengths)))
    starts = heads.view("<u4")[:, 0]
    if not control_bytes.is_utf8(joined + b" "):
        is_unsure = is_unsure | headerless.may_be_snappy(starts, lengths) & (lengths >= headerless.SHORTEST)
    worth = is_binary | is_unsure | (lengths >= entropy.SMALLEST) | _IS_NO_START[heads[:, 0]]
    rows = np.flatnonzero(_PLAUSIBLE_START[starts & 0xFFFF])
    worth[rows] |= (starts[rows, None] & _MASKS == _STARTS).any(axis=1)
    if has_inner_archive(joined):
        worth |= np.fromiter(map(has_inner_archive, column), bool, len(column))
    return np.flatnonzero(worth).tolist(), set(np.flatnonzero(is_unsure).tolist())


def unpacked(value: bytes) -> tuple[bytes | None, bool]:
    """Of one that no reader takes: what it decompresses to, and otherwise whether it is opaque."""
    if not control_bytes.may_be_binary(value) or number_arrays.are_singles(value):
        return None, False
    output = headerless.decompressed(value)
    return output, not output and opacity.is_opaque(value)


def is_plain(cell: bytes) -> bool:
    """Whether it can be searched where it stands."""
    return (
        len(cell) <= CHUNK_BYTES
        and not needs_opening(cell)
        and not has_inner_archive(cell)
        and not recognise_end(cell[-16:])
    )


def is_closed(value: bytes) -> bool:
    """Of bytes inside a record, where a format that is text has to be opened too."""
    return not is_plain(value) or bool(recognise(value[:HEAD_BYTES]) and not _has_mark_by_chance(value))


def has_container(blobs: Sequence[bytes], is_whole: bool) -> bool:
    """Noise may parse as MessagePack with opaque bytes inside, but hardly with these.

    MessagePack again counts only if the outer object has taken all the bytes.
    """
    return any(
        (is_closed(blob) if is_whole else not is_plain(blob)) or headerless.decompressed(blob)
        for blob in blobs
    )


def _has_mark_by_chance(data: bytes) -> bool:
    """Among a million digests or signatures, a few start as a format with a short mark does."""
    if len(data) in _DIGEST_SIZES and _NEVER_SO_SHORT.match(data):
        return True
    return len(data) in _DIGEST_SIZES + _SIGNATURE_SIZES and bool(_GOES_ON_OTHERWISE.match(data))


def needs_opening(data: bytes) -> bool:
    head = data[:HEAD_BYTES]
    if _has_mark_by_chance(data):
        return False
    if ((signature := recognise(head)) and not signature.is_text) or wide_text.wide_encoding(head):
        return True
    try:
        list(entropy.watch(pieces_of(data)) if len(data) >= entropy.SMALLEST else ())
    except Unreadable:
        return True
    return False
