"""Notices stretches that look like ciphertext or compressed data, in which a search means nothing."""

from collections.abc import Iterator

import numpy as np

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.formats import control_bytes

SMALLEST = 4096
_BLOCK = 1024
_RUN = SMALLEST // _BLOCK - 1  # The whole blocks that any 4 KB holds, wherever it starts.
_LANES = 8


def watch(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Passes all chunks on, then raises if 4 KB in a row looked random."""
    rest, run, size, found = b"", 0, 0, False
    for chunk in chunks:
        yield chunk
        size += len(chunk)
        if found:
            continue
        if len(chunk) >= 2 * _BLOCK and not control_bytes.are_in(rest) and not control_bytes.are_in(chunk):
            rest, run = chunk[len(chunk) - size % _BLOCK :], 0
            continue
        data = rest + chunk
        whole = len(data) - len(data) % _BLOCK
        data, rest = data[:whole], data[whole:]
        if data.isascii():
            run = 0 if data else run
            continue
        for random in _random_blocks(data):
            run = run + 1 if random else 0
            found = found or run >= _RUN
    if found and size >= SMALLEST:
        raise Unreadable(Reason.HIGH_ENTROPY, "It holds 4 KB or more that looks encrypted or compressed.")


def _random_blocks(data: bytes) -> list[bool]:
    blocks = np.frombuffer(data, np.uint8).reshape(-1, _BLOCK)
    random = np.zeros(len(blocks), bool)
    # Text has no control bytes, and random data about 32 of these to a block.
    suspects = np.flatnonzero(np.count_nonzero(blocks < 8, axis=1) >= 8)
    cells = np.arange(len(suspects))[:, None] * _LANES + np.arange(_BLOCK) % _LANES
    counts = np.bincount((cells * 256 + blocks[suspects]).ravel(), minlength=len(suspects) * _LANES * 256)
    counts = counts.reshape(-1, _LANES, 256)
    # In an array of floats, the bytes that hold the exponent take few values. Random data shows about
    # 100 in each lane. The second test spares floats that a serialiser has tagged one by one.
    varied = np.count_nonzero(counts, axis=2).min(axis=1, initial=256) >= 75
    random[suspects] = varied & (counts.sum(axis=1).max(axis=1, initial=0) < _BLOCK // 20)
    flags: list[bool] = random.tolist()
    return flags
