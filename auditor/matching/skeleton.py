"""Reduces text to its bare letters and digits, so that one literal stands for every spelling.

`Zoë O'Brien`, `ZOE  O’BRIEN` and `zoe_obrien` all become `zoeobrien`; `+44 (20) 7946-0958` becomes
`442079460958`. A literal found there is only a candidate, which `confirming` accepts or rejects.
"""

from functools import cached_property

import numpy as np

from afterdelete.auditor.matching.characters import bare, encode, fold
from afterdelete.auditor.matching.edits import WIDEST, Array, Edits, Rewritten, padded
from afterdelete.auditor.matching.runs import Ranked, alphanumerics, blocks_of
from afterdelete.connectors import fast_path

#: No view of a skeleton holds this byte.
ABSENT = b"\1"

_DROPPED = bytes(b for b in range(128) if not chr(b).isalnum())
_LETTERS = bytes(range(256)).translate(None, _DROPPED)
KEPT = fast_path.byte_set(_LETTERS)

_UNKNOWN, _UNCHANGED, _CHANGED = 0, 1, 2
_LEAD_LENGTH = np.array([1] * 0xC2 + [2] * 0x1E + [3] * 0x10 + [4] * 5 + [1] * 11)
_SMALLEST_CODE = np.array([0, 0, 0x80, 0x800, 0x10000])

# Filled as characters are met: folding all of Unicode would add seconds to every start.
_state = np.zeros(0x110000, np.uint8)
_widths = np.zeros(0x110000, np.uint8)
_output = np.zeros((0x110000, WIDEST), np.uint8)
FOLDS = _state, _widths, _output


class Skeleton:
    def __init__(self, text: bytes) -> None:
        self.bare = Rewritten(text).edited(
            None if fast_path.census(text).isascii() else _bare_characters(text)
        )

    @cached_property
    def letters(self) -> bytes:
        """Letters and digits only, with nothing between words."""
        return fast_path.lowered_members(self.bare.data, _LETTERS)

    @cached_property
    def words(self) -> bytes:
        """Latin words between spaces, for literals so short that `letters` is full of them."""
        if kernels := fast_path.kernels:
            return kernels.words(self.bare.data)
        # That one bit makes a capital small, leaves a digit alone, and makes a space of zero.
        blocks = (own * alphanumerics(own).view(np.uint8) | 0x20 for own in blocks_of(self.bare.data))
        return b"".join([b" ", *(block.data for block in blocks), b" "])

    @cached_property
    def _ranked_letters(self) -> Ranked:
        return Ranked(self.bare.data, lambda block: alphanumerics(block) | (block >= 0x80))

    def _offsets_of_letters(self, ranks: Array) -> Array:
        if kernels := fast_path.kernels:
            order, offsets = ranks.argsort(kind="stable"), np.empty(len(ranks), np.int64)
            found = kernels.ranked(self.bare.data, KEPT, fast_path.as_numbers(ranks[order]))
            offsets[order] = np.frombuffer(found, np.int64)
            return offsets
        return self._ranked_letters.offsets(ranks)

    def spans_of_letters(self, starts: Array, ends: Array) -> tuple[Array, Array]:
        at = self._offsets_of_letters(np.concatenate([starts, ends - 1]))
        return self.bare.origin(at[: len(starts)], at[len(starts) :] + 1)

    def spans_of_words(self, starts: Array, ends: Array) -> tuple[Array, Array]:
        """For spans that include the space on either side."""
        return self.bare.origin(starts, ends - 2)


def letters_of(folded: str) -> bytes:
    if folded.isascii():
        return folded.encode().translate(None, _DROPPED)
    return encode("".join(map(bare, folded)).replace(" ", ""))


def learn(codes: bytes) -> None:
    """Adds the code points that the extension has met to `FOLDS`."""
    for code in set(memoryview(codes).cast("q")):
        _learn(code)


def _learn(code: int) -> None:
    text = encode("".join(map(bare, fold(chr(code)))))
    if text == encode(chr(code)) or len(text) > WIDEST:
        _state[code] = _UNCHANGED
    else:
        _output[code, : len(text)], _widths[code] = list(text), len(text)
        _state[code] = _CHANGED


def _characters(text: bytes) -> tuple[Array, Array, Array]:
    """Start, length and code point of all that is not ASCII, as Python's `surrogateescape` decodes it."""
    buffer = padded(text)
    starts = np.flatnonzero(buffer >= 0xC2)
    leads = buffer.take(starts)
    lengths = _LEAD_LENGTH.take(leads)
    codes, valid = leads & (0x7F >> lengths), lengths > 1
    for offset in range(1, lengths.max(initial=0)):
        byte, needed = buffer.take(starts + offset), lengths > offset
        valid &= ~needed | (byte >> 6 == 2)
        codes = np.where(needed, codes << 6 | byte & 0x3F, codes)
    valid &= (codes >= _SMALLEST_CODE[lengths]) & (codes <= 0x10FFFF) & (codes >> 11 != 0x1B)
    starts, lengths, codes = starts[valid], lengths[valid], codes[valid]

    stray = buffer >= 0x80
    if np.count_nonzero(stray) == lengths.sum():
        return starts, lengths, codes
    for offset in range(4):
        stray[starts[lengths > offset] + offset] = False
    strays = np.flatnonzero(stray)
    order = np.argsort(np.concatenate([starts, strays]), kind="stable")
    return (
        np.concatenate([starts, strays])[order],
        np.concatenate([lengths, np.ones_like(strays)])[order],
        np.concatenate([codes, buffer[strays].astype(np.int64) + 0xDC00])[order],
    )


def _bare_characters(text: bytes) -> Edits | None:
    while kernels := fast_path.kernels:
        records, unknown = kernels.folds(text, FOLDS)
        if not unknown:
            return Edits.of_records(records)
        learn(unknown)
    starts, lengths, codes = _characters(text)
    for code in np.flatnonzero(np.bincount(codes[_state[codes] == _UNKNOWN])).tolist():
        _learn(code)
    changed = _state[codes] == _CHANGED
    codes = codes[changed]
    return Edits(
        starts[changed], lengths[changed], _output.take(codes, axis=0), _widths[codes].astype(np.int64)
    )
