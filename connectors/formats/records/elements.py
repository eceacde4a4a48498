"""Finds the elements of a document's long list, in a part that starts and ends anywhere, without parsing."""

import re
from collections import Counter

import numpy as np

from afterdelete.connectors import fast_path
from afterdelete.connectors.formats.records.stretches import REACH
from afterdelete.connectors.formats.records.tree import MOST_IN_A_PAIR, is_value_name
from afterdelete.connectors.patterns import regex

#: A level with fewer elements is an envelope.
_FEWEST = 8
_DEEPEST = 32
NONE = np.zeros((0, 2), np.int64)
_SIBLINGS = regex(rb"</([\w:.-]+)><\1[ >]")
#: These may be one field, however many tags they hold.
_OF_HTML = regex(rb"(?:.*:)?(?:t[rdh]|d[dt]|div|li|p)", re.IGNORECASE)
_NUMBERED = regex(rb'","\d+":"|", "\d+": "')
_NAME = regex(rb"(?<=[<:])[\w-]+|[\w-]+(?==)")


def offsets_of(character: str, data: bytes) -> np.ndarray:
    return fast_path.offsets_in(data, character.encode())


def as_one_string(data: bytes) -> np.ndarray:
    """For `np.strings.find`, which then searches many stretches of it in one call."""
    # NumPy takes NUL bytes at the end for padding, and would count them again for each stretch.
    own = data.rstrip(b"\0") or b" "
    return np.frombuffer(own, f"S{len(own)}").reshape(())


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
        return NONE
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
    buffer, quotes = np.frombuffer(data, np.uint8), _paired_quotes(data)
    if not len(quotes):
        return NONE
    lowered = buffer[: quotes[-1]] | np.uint8(0x20)  # Of square brackets, that makes curly ones.
    signs = np.flatnonzero((lowered == ord("{")) | (lowered == ord("}")))
    quotes_before = quotes.searchsorted(signs)
    is_outside = (quotes_before > 0) & (quotes_before & 1 == 0)
    signs, quotes_before = signs[is_outside], quotes_before[is_outside]
    opens = lowered[signs] == ord("{")
    depths = np.cumsum(np.where(opens, 1, -1))
    has_no_key = np.diff(quotes_before, prepend=-1) == 0
    is_element = (buffer[signs] == ord("{")) & has_no_key
    if np.count_nonzero(is_element) <= _FEWEST:
        return NONE
    level = np.partition(depths[is_element], _FEWEST)[_FEWEST]
    starts, closings = signs[is_element & (depths == level)], signs[~opens & (depths == level - 1)]
    starts = starts[starts < closings.max(initial=0)]
    spans = np.column_stack([starts, closings[np.searchsorted(closings, starts)] + 1])
    keys = quotes.reshape(-1, 2).compress(buffer.take(quotes[1::2] + 1) == ord(":"), axis=0)
    levels = np.repeat(
        np.append(level - 1, depths), np.diff(keys[:, 0].searchsorted(signs), prepend=0, append=len(keys))
    )
    keys = keys.compress(levels == level, axis=0)
    members = np.diff(np.searchsorted(keys[:, 0], spans)).ravel()
    may_be_a_pair = (members <= MOST_IN_A_PAIR).any() and _names_a_value(data, keys)
    records: np.ndarray = spans[members > (MOST_IN_A_PAIR if may_be_a_pair else 1)]
    return records


def _paired_quotes(data: bytes) -> np.ndarray:
    """Those of its whole strings, if all stand where JSON has them. The first may end a string."""
    buffer, quotes = np.frombuffer(data, np.uint8), offsets_of('"', data)[1:-1]
    if (buffer.take(quotes - 1) == ord("\\")).any():
        quotes = offsets_of('"', data.replace(b"\\\\", b"__").replace(b'\\"', b"__"))[1:-1]
    for first in (0, 1):
        own = quotes[first : len(quotes) - (len(quotes) - first) % 2]
        before, after = buffer.take(own[::2] - 1), buffer.take(own[1::2] + 1)
        if are_among(b"{[,: \t\n", before).all() and are_among(b"}],: \r\n", after).all():
            return own
    return quotes[:0]


def _names_a_value(data: bytes, keys: np.ndarray) -> bool:
    """The same few keys come again and again, so only one of each is read."""
    starts, sizes = keys[:, 0] + 1, keys[:, 1] - keys[:, 0] - 1
    words = np.ndarray(len(data) + 1, "<u8", data + bytes(8), strides=[1])
    # A key's first and last eight bytes, or all of a shorter one.
    kept = ~np.uint64(0) >> (64 - 8 * np.clip(sizes, 1, 8)).astype(np.uint64)
    heads, tails = words[starts] & kept, words[starts + np.maximum(sizes - 8, 0)] & kept
    is_new = np.ones(len(keys), bool)
    for period in range(2, MOST_IN_A_PAIR + 1):
        is_same = (heads[period:] == heads[:-period]) & (tails[period:] == tails[:-period])
        is_new[period:] &= ~(is_same & (sizes[period:] == sizes[:-period]) & (sizes[period:] <= 16))
    names = {data[start + 1 : end] for start, end in keys.compress(is_new, axis=0).tolist()}
    return any(is_value_name(name.decode(errors="replace")) for name in names)


def in_column(data: bytes) -> np.ndarray:
    """The strings of a long column, as pandas writes one, if the reader would see no other from there."""
    buffer = np.frombuffer(data, np.uint8)
    if not _NUMBERED.search(data[:REACH] + data[-REACH:]) or not len(quotes := _paired_quotes(data)):
        return NONE
    strings, lowered = quotes.reshape(-1, 2), buffer | np.uint8(0x20)
    is_key = buffer.take(strings[:, 1] + 1) == ord(":")
    firsts, lasts = buffer.take(strings[:, 0] + 1), buffer.take(strings[:, 1] - 1)
    is_numbered = is_key & are_among(b"0123456789", firsts) & are_among(b"0123456789", lasts)
    brackets = np.flatnonzero((lowered == ord("{")) | (lowered == ord("}")))
    others = np.sort(np.concatenate([[0, len(data)], brackets, strings[is_key & ~is_numbered, 0]]))
    values = strings.compress(np.append(False, is_numbered[:-1]) & ~is_key, axis=0)
    is_alone = others.searchsorted(values[:, 0] - REACH // 2) == others.searchsorted(
        values[:, 1] + REACH // 2
    )
    return values.compress(is_alone, axis=0)


def in_markup(data: bytes) -> np.ndarray:
    """The spans of the like elements that follow each other in one long line, if each has several fields."""
    tags = Counter(_SIBLINGS.findall(data, 0, REACH))
    if not tags or (b"!" in data and re.search(rb"<!(?:--|\[)", data)):
        return NONE
    tag, opens = min(tags, key=tags.__getitem__), offsets_of("<", data)
    buffer = np.frombuffer(data + bytes(len(tag) + 4), np.uint8)
    starts, ends = _tags(buffer, opens, tag), _tags(buffer, opens, b"/" + tag)
    if len(starts) < _FEWEST or not len(ends) or _OF_HTML.fullmatch(tag):
        return NONE
    ends_before = ends.searchsorted(starts)
    follows_one = opens[ends[ends_before - 1]] + len(tag) + 3 == opens[starts]
    is_whole = follows_one[:-1] & follows_one[1:] & (np.diff(ends_before) == 1)
    # A few elements of which one is called a value may be one field of a larger record.
    tags_inside = np.diff(starts) - 2
    is_whole &= tags_inside > (8 * MOST_IN_A_PAIR if _marks_a_value(data) else 4)
    return np.column_stack([opens[starts[:-1]], opens[starts[1:]]]).compress(is_whole, axis=0)


def _tags(buffer: np.ndarray, opens: np.ndarray, name: bytes) -> np.ndarray:
    """The positions in `opens` of the tags with this name."""
    kept = np.flatnonzero(are_among(b"> ", buffer.take(opens + len(name) + 1)))
    for place, byte in enumerate(name, 1):
        kept = kept[buffer.take(opens[kept] + place) == byte]
    return kept


def _marks_a_value(data: bytes) -> bool:
    return any(is_value_name(name.decode()) for name in {*_NAME.findall(data, 0, REACH)})


def in_log(data: bytes, breaks: np.ndarray) -> np.ndarray:
    """The spans of the lines that the reader takes alone: with several fields, and part of nothing else."""
    buffer = np.frombuffer(data, np.uint8)
    lowered, starts, ends = buffer | np.uint8(0x20), breaks[:-1] + 1, breaks[1:]

    def in_each(flags: np.ndarray) -> np.ndarray:
        return np.diff(np.flatnonzero(flags).searchsorted(breaks))

    is_alone = (buffer[starts] > ord(" ")) & (buffer[starts] != ord("(")) & (ends - starts <= REACH)
    is_alone &= in_each((buffer == ord("=")) | (buffer == ord(":"))) > 1
    if b"\r" in data:
        is_alone &= in_each(buffer == ord("\r")) == (buffer[ends - 1] == ord("\r"))
    if any(bracket in data for bracket in b"{}[]()"):
        opening, closing = ((lowered == ord(a)) | (buffer == ord(b)) for a, b in ("{(", "})"))
        is_alone &= in_each(opening) == in_each(closing)
    has_comma = (buffer[ends - 1] == ord(",")) | (buffer[ends - 2] == ord(","))
    may_be_a_row = has_comma | (in_each(buffer == ord("(")) > 0) if b"(" in data else has_comma
    if may_be_a_row.any():  # Of an INSERT, whose strings may have line breaks.
        is_alone &= ~may_be_a_row | ((starts > REACH) & (not _has_an_insert(lowered.tobytes())))
    return np.column_stack([starts, ends]).compress(is_alone, axis=0)


def _has_an_insert(lowered: bytes) -> bool:
    return b"values" in lowered and (b"insert" in lowered or b"replace" in lowered)
