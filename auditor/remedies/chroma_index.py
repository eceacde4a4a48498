"""Puts two things right in the vector index that Chroma has just written for a copy."""

import os
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterdelete.auditor.remedies.outcome import ScrubError

Floats = NDArray[np.float32]

_HEADER = struct.Struct("<i6Q")
#: How many representable numbers apart two sums over nearly the same vector may come out.
_REACH = 256


class Layout(NamedTuple):
    version: int
    links_at: int
    capacity: int
    used: int
    slot_bytes: int
    label_at: int
    vector_at: int


def layout_of(index: Path) -> Layout:
    layout = Layout(*_HEADER.unpack_from((index / "header.bin").read_bytes()))
    if layout.version != 1:
        raise ScrubError("The installed chromadb writes its vector index in an unknown layout.")
    return layout


def blank_unused(index: Path) -> None:
    """Chroma fills the slots that it has not used with whatever its process had in memory."""
    layout = layout_of(index)
    for name, slot_bytes in (("data_level0.bin", layout.slot_bytes), ("length.bin", 4)):
        size = (index / name).stat().st_size
        os.truncate(index / name, min(size, layout.used * slot_bytes))
        os.truncate(index / name, size)


def settle_lengths(index: Path, batches: Iterable[Floats]) -> None:
    """A cosine index stores a direction and a length, and serves their product.

    Splitting that product again rounds differently, so find the split that gives the same bits back.
    Any other index never writes its lengths, which are then uninitialised memory too.
    """
    layout = layout_of(index)
    if not layout.used:
        return
    slots = np.memmap(index / "data_level0.bin", np.uint8, "r+", shape=(layout.used, layout.slot_bytes))
    lengths = np.memmap(index / "length.bin", np.float32, "r+", shape=layout.used)
    directions = slots[:, layout.vector_at : layout.label_at].view(np.float32)
    # Labels count up in the order of adding. Slots do not.
    order = np.argsort(slots[:, layout.label_at : layout.label_at + 8].view(np.uint64)[:, 0])
    for vectors in batches:
        places, order = order[: len(vectors)], order[len(vectors) :]
        wanted, direction, length = vectors[: len(places)], directions[places], lengths[places]
        if np.allclose(direction * length[:, None], wanted, rtol=1e-3, atol=1e-30):
            directions[places], lengths[places] = _split(wanted, direction, length)
        else:
            lengths[places] = 0
    slots.flush()
    lengths.flush()


def _split(vectors: Floats, directions: Floats, lengths: Floats) -> tuple[Floats, Floats]:
    """A vector without a solution stays as it is, for the check to find."""
    unsolved = np.flatnonzero((directions * lengths[:, None] != vectors).any(axis=1))
    for step in sorted(range(-_REACH, _REACH + 1), key=abs):
        if not len(unsolved):
            break
        wanted, length = (
            vectors[unsolved],
            (lengths[unsolved].view(np.int32) + step).view(np.float32)[:, None],
        )
        direction = wanted / length
        for side in (np.float32("-inf"), np.float32("inf")):
            neighbour = np.nextafter(direction, side)
            is_better = (direction * length != wanted) & (neighbour * length == wanted)
            direction = np.where(is_better, neighbour, direction)
        solved = (direction * length == wanted).all(axis=1)
        directions[unsolved[solved]], lengths[unsolved[solved]] = direction[solved], length[solved, 0]
        unsolved = unsolved[~solved]
    return directions, lengths
