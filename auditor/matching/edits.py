"""Replaces many short stretches of a buffer at once, and remembers where each byte came from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
#: With fewer edits than one in so many bytes, slicing is quicker than masking.
SPARSE = 600


@dataclass(frozen=True)
class Edits:
    """Stretches that do not overlap. Row i of `output`, cut to `widths[i]`, replaces stretch i."""

    starts: Array
    lengths: Array
    output: Array
    widths: Array

    @classmethod
    def join(cls, parts: list["Edits"]) -> "Edits":
        columns = max(part.output.shape[1] for part in parts)
        output = [np.pad(part.output, ((0, 0), (0, columns - part.output.shape[1]))) for part in parts]
        starts = np.concatenate([part.starts for part in parts])
        order = np.argsort(starts, kind="stable")
        return cls(
            starts[order],
            np.concatenate([part.lengths for part in parts])[order],
            np.concatenate(output)[order],
            np.concatenate([part.widths for part in parts])[order],
        )


@dataclass(frozen=True)
class Rewritten:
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
            growth = edits.widths - edits.lengths
            moved = edits.starts + np.cumsum(growth) - growth
            starts, ends = _source(edits, moved, starts)[0], _source(edits, moved, ends - 1)[1]
        return starts, ends

    def span(self, start: int, end: int) -> tuple[int, int]:
        starts, ends = self.origin(np.array([start]), np.array([end]))
        return int(starts[0]), int(ends[0])


def padded(data: bytes) -> Array:
    """The bytes as an array in which looking a short way past the end is safe."""
    return np.frombuffer(data + bytes(16), np.uint8)


def _source(edits: Edits, moved: Array, offsets: Array) -> tuple[Array, Array]:
    index = np.searchsorted(moved, offsets, "right") - 1
    past = offsets - moved[index] - edits.widths[index]
    start, end = edits.starts[index], edits.starts[index] + edits.lengths[index]
    inside = (index >= 0) & (past < 0)
    plain = np.where(index < 0, offsets, end + past)
    return np.where(inside, start, plain), np.where(inside, end, plain + 1)


def _apply(data: bytes, edits: Edits) -> bytes:
    return (_apply_few if len(edits.starts) * SPARSE < len(data) else _apply_many)(data, edits)


def _apply_few(data: bytes, edits: Edits) -> bytes:
    columns, output = edits.output.shape[1], edits.output.tobytes()
    firsts, parts = np.arange(len(edits.starts)) * columns, [b""] * (2 * len(edits.starts) + 1)
    kept = map(slice, [0, *(edits.starts + edits.lengths).tolist()], [*edits.starts.tolist(), len(data)])
    parts[::2] = map(data.__getitem__, kept)
    parts[1::2] = map(output.__getitem__, map(slice, firsts.tolist(), (firsts + edits.widths).tolist()))
    return b"".join(parts)


def _apply_many(data: bytes, edits: Edits) -> bytes:
    buffer = np.frombuffer(bytearray(data), np.uint8)
    starts, lengths, widths = edits.starts, edits.lengths, edits.widths
    room = np.maximum(widths - lengths, 0)
    if room.any():
        buffer = np.insert(buffer, np.repeat(starts, room), 0)
        starts, lengths = starts + np.cumsum(room) - room, lengths + room
    keep = np.ones(len(buffer), bool)
    for column in range(int(lengths.max())):
        if column < edits.output.shape[1]:
            written = widths > column
            buffer[starts[written] + column] = edits.output[written, column]
        keep[starts[(widths <= column) & (lengths > column)] + column] = False
    return buffer[keep].tobytes()
