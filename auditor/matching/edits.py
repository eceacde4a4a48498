"""Replaces many short stretches of a buffer at once, and remembers where each byte came from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterdelete.connectors import fast_path

Array = NDArray[Any]
#: With fewer edits than one in so many bytes, slicing is quicker than masking.
SPARSE = 600
#: The same for marking bytes with one that UTF-8 has no use for, and removing that.
_FEW_DROPPED, _GAP = 30, b"\xff"
#: The most bytes that one character folds to, and an edit as the extension writes it.
WIDEST = 12
_RECORD = np.dtype([("start", "i8"), ("length", "i2"), ("width", "i2"), ("output", "u1", WIDEST)])


@dataclass(frozen=True)
class Edits:
    """Stretches that do not overlap. Row i of `output`, cut to `widths[i]`, replaces stretch i."""

    starts: Array
    lengths: Array
    output: Array
    widths: Array

    @cached_property
    def moved(self) -> Array:
        """Where each replacement starts in the result."""
        growth = self.widths - self.lengths
        moved: Array = self.starts + np.cumsum(growth) - growth
        return moved

    @classmethod
    def of_records(cls, records: bytes) -> "Edits | None":
        if not records:
            return None
        own = np.frombuffer(records, _RECORD)
        starts, lengths, widths = (own[name].astype(np.int64) for name in ("start", "length", "width"))
        return cls(starts, lengths, own["output"], widths)

    @classmethod
    def join(cls, parts: list["Edits"]) -> "Edits":
        if len(parts) == 1:
            return parts[0]
        edges = np.cumsum([0, *(len(part.starts) for part in parts)])
        output = np.zeros((edges[-1], max(part.output.shape[1] for part in parts)), np.uint8)
        for part, first in zip(parts, edges, strict=False):
            output[first : first + len(part.starts), : part.output.shape[1]] = part.output
        starts = np.concatenate([part.starts for part in parts])
        order = np.argsort(starts, kind="stable")
        return cls(
            starts[order],
            np.concatenate([part.lengths for part in parts])[order],
            output.take(order, axis=0),
            np.concatenate([part.widths for part in parts])[order],
        )


class Rewritten(NamedTuple):
    """A buffer after edits, with the way back to offsets in the original."""

    data: bytes
    steps: tuple[Edits, ...] = ()

    def edited(self, edits: Edits | None) -> "Rewritten":
        if edits is None or not len(edits.starts):
            return self
        return Rewritten(_apply(self.data, edits), (*self.steps, edits))

    def origin(self, starts: Array, ends: Array) -> tuple[Array, Array]:
        """The spans of the original that these spans were made from."""
        for edits in reversed(self.steps):
            starts, ends = _source(edits, starts, is_end=False), _source(edits, ends - 1, is_end=True)
        return starts, ends

    def span(self, start: int, end: int) -> tuple[int, int]:
        starts, ends = self.origin(np.array([start]), np.array([end]))
        return int(starts[0]), int(ends[0])


def padded(data: bytes) -> Array:
    """The bytes as an array in which looking a short way past the end is safe."""
    return np.frombuffer(data + bytes(16), np.uint8)


def _source(edits: Edits, offsets: Array, is_end: bool) -> Array:
    """The start or the end of what the byte at each offset was made from."""
    index = edits.moved.searchsorted(offsets, "right") - 1
    past = offsets - edits.moved[index] - edits.widths[index]
    start = edits.starts[index]
    end = start + edits.lengths[index]
    found = np.where(past < 0, end if is_end else start, end + past + is_end)
    return np.where(index < 0, offsets + is_end, found)


def _apply(data: bytes, edits: Edits) -> bytes:
    if kernels := fast_path.kernels:
        starts, lengths, widths = map(fast_path.as_numbers, (edits.starts, edits.lengths, edits.widths))
        return kernels.edited(data, starts, lengths, widths, np.ascontiguousarray(edits.output))
    return (_apply_few if len(edits.starts) * SPARSE < len(data) else _apply_many)(data, edits)


def _apply_few(data: bytes, edits: Edits) -> bytes:
    columns, output = edits.output.shape[1], edits.output.tobytes()
    firsts, parts = np.arange(len(edits.starts)) * columns, [b""] * (2 * len(edits.starts) + 1)
    kept = map(slice, [0, *(edits.starts + edits.lengths).tolist()], [*edits.starts.tolist(), len(data)])
    parts[::2] = map(data.__getitem__, kept)
    parts[1::2] = map(output.__getitem__, map(slice, firsts.tolist(), (firsts + edits.widths).tolist()))
    return b"".join(parts)


def _apply_many(data: bytes, edits: Edits) -> bytes:
    copy = bytearray(data)
    starts, lengths, widths = edits.starts, edits.lengths, edits.widths
    room = np.maximum(widths - lengths, 0)
    if room.any():
        copy = bytearray(np.insert(np.frombuffer(copy, np.uint8), np.repeat(starts, room), 0).data)
        starts, lengths = starts + np.cumsum(room) - room, lengths + room
    buffer = np.frombuffer(copy, np.uint8)
    for column in range(int(widths.max())):
        written = np.flatnonzero(widths > column)
        buffer[starts[written] + column] = edits.output[:, column].take(written)
    spare = lengths - widths
    dropped = np.repeat(starts + lengths - np.cumsum(spare), spare) + np.arange(spare.sum())
    if len(dropped) * _FEW_DROPPED < len(copy) and _GAP not in copy:
        buffer[dropped] = ord(_GAP)
        return bytes(copy).replace(_GAP, b"")
    keep = np.ones(len(buffer), bool)
    keep[dropped] = False
    return buffer[keep].tobytes()
