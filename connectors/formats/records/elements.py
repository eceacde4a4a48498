"""Finds the elements of a document's long list, in a part that starts and ends anywhere, without parsing."""

import numpy as np

from afterdelete.connectors.formats.records.stretches import REACH
from afterdelete.connectors.formats.records.tree import MOST_IN_A_PAIR, is_value_name

#: A level with fewer elements is an envelope.
_FEWEST = 8
_DEEPEST = 32
_NONE = np.zeros((0, 2), np.int64)


def offsets_of(character: str, data: bytes) -> np.ndarray:
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord(character))


def are_among(characters: bytes, buffer: np.ndarray) -> np.ndarray:
    table = np.zeros(256, bool)
    table[list(characters)] = True
    return table.take(buffer)


def indented(data: bytes, breaks: np.ndarray) -> np.ndarray:
    """The spans of blocks that the reader would cut out alone, since what holds them is out of its reach."""
    buffer, starts = np.frombuffer(data, np.uint8), breaks[breaks < len(data) - _DEEPEST - 1] + 1
    firsts, moving = starts.copy(), np.arange(len(starts))
    for _ in range(_DEEPEST):
        moving = moving[are_among(b" \t", buffer[firsts[moving]])]
        firsts[moving] += 1
    has_text = buffer[firsts] > ord(" ")
    starts, indents, leads = starts[has_text], (firsts - starts)[has_text], buffer[firsts[has_text]]
    if len(starts) <= _FEWEST:
        return _NONE
    level = np.partition(indents, _FEWEST)[_FEWEST]
    outer = np.append(0, starts[indents < level])
    starts, leads = starts[indents <= level], leads[indents <= level]
    lows, highs = starts[:-1], starts[1:]
    is_alone = (lows - outer[np.searchsorted(outer, lows, "right") - 1] > REACH) | (level == 0)
    # Lines without any indent are one record's fields, unless they open an element. PHP opens one late.
    is_alone &= are_among(b"-<{", leads[:-1]) & ~are_among(b"[{(", leads[1:]) & (highs - lows < REACH // 2)
    line_ends = np.append(breaks, len(data))[np.searchsorted(breaks, starts)]
    is_alone &= (line_ends[:-1] + 1 < highs) | (level == 0)  # One line may be a field of a very large record.
    blocks: np.ndarray = np.column_stack([lows, line_ends[1:]])[is_alone]
    return blocks


def in_json(data: bytes) -> np.ndarray:
    """The spans of the objects in the outermost long list, unless they could be fields of one record."""
    plain = data.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in data else data
    buffer, quotes = np.frombuffer(plain, np.uint8), _paired_quotes(plain)
    if not len(quotes):
        return _NONE
    lowered = buffer[: quotes[-1]] | np.uint8(0x20)  # Of square brackets, that makes curly ones.
    signs = np.flatnonzero((lowered == ord("{")) | (lowered == ord("}")))
    signs = signs[(signs > quotes[0]) & (np.searchsorted(quotes, signs) % 2 == 0)]
    opens = lowered[signs] == ord("{")
    depths = np.cumsum(np.where(opens, 1, -1))
    has_no_key = np.diff(np.searchsorted(quotes, signs), prepend=-1) == 0
    is_element = (buffer[signs] == ord("{")) & has_no_key
    if np.count_nonzero(is_element) <= _FEWEST:
        return _NONE
    level = np.partition(depths[is_element], _FEWEST)[_FEWEST]
    starts, closings = signs[is_element & (depths == level)], signs[~opens & (depths == level - 1)]
    starts = starts[starts < closings.max(initial=0)]
    spans = np.column_stack([starts, closings[np.searchsorted(closings, starts)] + 1])
    keys = quotes.reshape(-1, 2)[buffer[quotes[1::2] + 1] == ord(":")]
    keys = keys[np.append(level - 1, depths)[np.searchsorted(signs, keys[:, 0])] == level]
    members = np.diff(np.searchsorted(keys[:, 0], spans)).ravel()
    may_be_a_pair = (members <= MOST_IN_A_PAIR).any() and _names_a_value(data, keys)
    records: np.ndarray = spans[members > (MOST_IN_A_PAIR if may_be_a_pair else 1)]
    return records


def _paired_quotes(data: bytes) -> np.ndarray:
    """Those of its whole strings, if all stand where JSON has them. The first may end a string."""
    buffer, quotes = np.frombuffer(data, np.uint8), offsets_of('"', data)[1:-1]
    for first in (0, 1):
        own = quotes[first : len(quotes) - (len(quotes) - first) % 2]
        before, after = buffer[own[::2] - 1], buffer[own[1::2] + 1]
        if are_among(b"{[,: \t\n", before).all() and are_among(b"}],: \r\n", after).all():
            return own
    return quotes[:0]


def _names_a_value(data: bytes, keys: np.ndarray) -> bool:
    names = set(map(data.__getitem__, map(slice, (keys[:, 0] + 1).tolist(), keys[:, 1].tolist())))
    return any(is_value_name(name.decode(errors="replace")) for name in names)
