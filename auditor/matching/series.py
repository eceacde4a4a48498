"""Finds short tokens that follow one another as the items of a list do."""

from typing import NamedTuple

import numpy as np

from afterdelete.auditor.matching.edits import Array, padded
from afterdelete.auditor.matching.runs import alphanumerics
from afterdelete.connectors import fast_path

_SEPARATORS = b' \t\r\n,;:"-'
_ENDS_A_LIST = bytes(not (byte in _SEPARATORS or bytes([byte]).isalnum()) for byte in range(256))
_ENDERS = fast_path.byte_set(byte for byte in range(256) if _ENDS_A_LIST[byte])
_WIDEST_GAP = 64


class TokenRule(NamedTuple):
    """A token is a run of Latin letters and digits."""

    last_bytes: bytes
    widest: int
    #: In a series.
    fewest: int
    #: A token before `":` then counts as a part of the gap.
    skips_keys: bool = False


class Series(NamedTuple):
    """The tokens of all the series in a buffer."""

    starts: Array
    ends: Array
    is_first: Array


def series_in(data: bytes, rule: TokenRule) -> Series:
    if kernels := fast_path.kernels:
        rows = kernels.series(data, fast_path.byte_set(rule.last_bytes), _ENDERS, *rule[1:], _WIDEST_GAP)
        starts, ends, is_first = fast_path.columns(rows, 3)
        return Series(starts, ends, is_first.astype(bool))
    buffer = padded(data)
    starts, ends = np.flatnonzero(np.diff(alphanumerics(buffer), prepend=False)).reshape(-1, 2).T
    if rule.skips_keys:
        is_value = (buffer[ends] != ord('"')) | (buffer[ends + 1] != ord(":"))
        starts, ends = starts[is_value], ends[is_value]
    may_end = np.isin(np.arange(256), list(rule.last_bytes))
    numbers = np.flatnonzero(may_end.take(buffer.take(ends - 1)) & (ends - starts <= rule.widest))
    starts, ends = starts[numbers], ends[numbers]
    has_ender = np.logical_or.reduceat(np.frombuffer(data.translate(_ENDS_A_LIST), np.bool_), starts)
    is_first = np.ones(len(starts), bool)
    is_first[1:] = (np.diff(numbers) > 1) | (starts[1:] - ends[:-1] > _WIDEST_GAP) | has_ender[:-1]
    counts = np.diff(np.flatnonzero(is_first), append=len(starts))
    kept = np.repeat(counts >= rule.fewest, counts)
    return Series(starts[kept], ends[kept], is_first[kept])
