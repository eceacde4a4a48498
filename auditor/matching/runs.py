"""Classes of bytes, and their runs. Comparing whole arrays is several times quicker than a table lookup."""

import numpy as np

from afterdelete.auditor.matching.splicing import Array

_ALL_SET = np.uint64(0x0101010101010101)


def between(buffer: Array, first: str, last: str) -> Array:
    flags: Array = buffer - np.uint8(ord(first)) <= ord(last) - ord(first)
    return flags


def alphanumerics(buffer: Array, last_letter: str = "z") -> Array:
    flags = between(buffer | np.uint8(0x20), "a", last_letter)
    flags |= between(buffer, "0", "9")
    return flags


def hex_digits(buffer: Array) -> Array:
    return alphanumerics(buffer, "f")


def base64_letters(buffer: Array) -> Array:
    flags = alphanumerics(buffer)
    for sign in b"+/-_":
        flags |= buffer == sign
    return flags


def runs(flags: Array, shortest: int = 1) -> tuple[Array, Array]:
    """The starts and ends of those that are long enough."""
    if shortest >= 23:  # Then each holds whole words of eight flags, and most buffers have too few in a row.
        words = flags[: len(flags) // 8 * 8].view(np.uint64) == _ALL_SET
        flags = flags if len(runs(words, (shortest - 7) // 8)[0]) else flags[:0]
    reach = 1
    while reach < shortest:
        step = min(reach, shortest - reach)
        flags, reach = flags[:-step] & flags[step:], reach + step
    bounded = np.zeros(len(flags) + 2 if flags.any() else 2, np.bool_)
    bounded[1:-1] = flags[: len(bounded) - 2]
    edges = np.flatnonzero(bounded[1:] != bounded[:-1])
    return edges[::2], edges[1::2] + (shortest - 1)


def repeated(marks: Array, flags: Array) -> Array:
    """Where a mark follows another in the same run. In a sum, the first one's carry runs through it."""
    own, whole = (
        int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little") for bits in (marks, flags)
    )
    if not (later := (whole + own) & own):
        return np.zeros(0, np.int64)
    packed = np.frombuffer(later.to_bytes(len(flags) // 8 + 1, "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little").view(np.bool_))


def nth_set(flags: Array, ranks: Array) -> Array:
    """As `np.flatnonzero(flags)[ranks]`, without listing them all for the sake of a few."""
    if len(ranks) * 256 > len(flags):
        return np.flatnonzero(flags)[ranks]
    packed = np.packbits(flags)
    words = np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)]).reshape(-1, 8)
    totals = np.cumsum(np.bitwise_count(words.view(np.uint64)), dtype=np.int64)
    word = np.searchsorted(totals, ranks, "right")
    sums = np.cumsum(np.unpackbits(words[word], axis=1), axis=1, dtype=np.int64)
    found: Array = 64 * word + (sums + (totals[word] - sums[:, -1])[:, None] <= ranks[:, None]).sum(axis=1)
    return found
