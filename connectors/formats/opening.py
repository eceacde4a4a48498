"""Unwraps streams and blobs until plain bytes are left, and names what stays closed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from afterdelete.connectors.batches import Reason, Stream, Table, Unreadable
from afterdelete.connectors.formats import deflate, entropy, wide_text
from afterdelete.connectors.formats.signatures import (
    HEAD_BYTES,
    TEXT_LIKE_STARTS,
    has_inner_archive,
    recognise,
)
from afterdelete.connectors.sizes import CHUNK_BYTES

DEEPEST_NESTING = 8

_CELL_HEAD = 16
_IS_CONTROL = np.isin(np.arange(256), [*range(9), *range(14, 27), *range(28, 32)])
_STARTS = np.array([int.from_bytes(start, "little") for start in TEXT_LIKE_STARTS])
_MASKS = np.array([256 ** len(start) - 1 for start in TEXT_LIKE_STARTS])
_PLAUSIBLE_START = np.isin(np.arange(1 << 16), _STARTS & 0xFFFF)


def opened(chunks: Iterable[bytes], head_only: bool = False) -> Iterator[bytes]:
    """All that can be searched. Raises `Unreadable` after the last chunk if that was not everything.

    `head_only` stops after the first few kilobytes.
    """
    stored = 0

    def counted() -> Iterator[bytes]:
        nonlocal stored
        for chunk in chunks:
            stored += len(chunk)
            yield chunk

    produced = 0
    for chunk in _unwrapped(counted(), head_only):
        yield chunk
        produced += len(chunk)
        if produced > max(deflate.RATIO_COUNTS_FROM, stored * deflate.LARGEST_RATIO):
            raise Unreadable(
                Reason.LIMIT, f"It expands more than {deflate.LARGEST_RATIO:,} times, past 1 GB."
            )


def _unwrapped(chunks: Iterator[bytes], head_only: bool, nesting: int = 0) -> Iterator[bytes]:
    head, chunks = _peek(chunks)
    if packed := deflate.find(head):
        if nesting == DEEPEST_NESTING:
            raise Unreadable(Reason.LIMIT, f"It is compressed more than {DEEPEST_NESTING} times over.")
        start, bits = packed
        chunks = chain([next(chunks)[start:]], chunks)
        yield from _unwrapped(deflate.inflate(chunks, bits), head_only, nesting + 1)
        if name := deflate.stored_name(head):
            yield b"\n" + name
        return
    if head_only and len(head) == HEAD_BYTES:
        chunks = iter([head])
    if signature := recognise(head):
        yield from chunks  # What stands in it as plain text is still found.
        raise Unreadable(signature.reason, f"This format was not opened: {signature.name}.")
    if (encoding := wide_text.wide_encoding(head)) and not head_only:
        yield from wide_text.transcode(chunks, encoding)
    else:
        yield from _without_inner_archive(entropy.watch(chunks))


def _without_inner_archive(chunks: Iterator[bytes]) -> Iterator[bytes]:
    tail, found = b"", False
    for chunk in chunks:
        yield chunk
        found = found or has_inner_archive(tail + chunk[:16]) or has_inner_archive(chunk)
        tail = (tail + chunk[-16:])[-16:]
    if found:
        raise Unreadable(Reason.UNSUPPORTED, "It has gzip or zip data in its middle, which was not opened.")


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    taken, size, rest = [], 0, chunks
    try:
        while size < HEAD_BYTES and (chunk := next(chunks, None)) is not None:
            taken.append(chunk)
            size += len(chunk)
    except Unreadable as error:
        rest = _raising(error)  # What came before the damage is still searched.
    first = b"".join(taken)
    return first[:HEAD_BYTES], chain([first], rest)


def _raising(error: Unreadable) -> Iterator[bytes]:
    yield from ()
    raise error


def split_off_blobs(table: Table) -> tuple[Table, list[Stream]]:
    """The table without the cells that have to be opened, and those cells as streams."""
    columns, streams = list(table.columns), []
    for index, (name, column) in enumerate(zip(table.names, table.columns, strict=False)):
        rows = [row for row in _worth_a_look(column) if not _is_plain(column[row])]
        if rows:
            columns[index] = kept = list(column)
            for row in rows:
                key = table.keys[row] if table.keys else None
                streams.append(Stream(table.location.inside(name), _pieces(kept[row]), table.depth, key))
                kept[row] = b""
    return replace(table, columns=columns), streams


def _worth_a_look(column: Sequence[bytes]) -> list[int]:
    """The cells that are long, start as binary data, or start as one of the formats."""
    lengths = np.fromiter(map(len, column), np.int64, len(column))
    heads = np.array(column, f"S{_CELL_HEAD}").view(np.uint8).reshape(-1, _CELL_HEAD)
    is_binary = (_IS_CONTROL[heads] & (np.arange(_CELL_HEAD) < lengths[:, None])).any(axis=1)
    worth = is_binary | (lengths >= entropy.SMALLEST)
    starts = heads.view("<u4")[:, 0]
    rows = np.flatnonzero(_PLAUSIBLE_START[starts & 0xFFFF])
    worth[rows] |= (starts[rows, None] & _MASKS == _STARTS).any(axis=1)
    found: list[int] = np.flatnonzero(worth).tolist()
    return found


def _is_plain(cell: bytes) -> bool:
    head = cell[:HEAD_BYTES]
    if len(cell) > CHUNK_BYTES or deflate.find(head) or recognise(head) or wide_text.wide_encoding(head):
        return False
    if len(cell) >= entropy.SMALLEST:
        try:
            list(entropy.watch(iter([cell])))
        except Unreadable:
            return False
    return not has_inner_archive(cell)


def _pieces(cell: bytes) -> Iterator[bytes]:
    return (cell[start : start + CHUNK_BYTES] for start in range(0, len(cell), CHUNK_BYTES))
