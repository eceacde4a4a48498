"""Decodes the base64 and hex inside a buffer, at every alignment, with no Python call for each token."""

import base64
import binascii
import re
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np

from afterdelete.auditor.matching.edits import SPARSE, Array, Edits, Rewritten
from afterdelete.auditor.matching.runs import Classes, Runs, ends_of, repeated
from afterdelete.connectors.batches import CELL_SEPARATOR
from afterdelete.connectors.formats import cells, control_bytes, entropy, headerless, number_arrays, opacity
from afterdelete.connectors.formats.armour import URL_SAFE
from afterdelete.connectors.formats.clear_formats import recognise_clear
from afterdelete.connectors.formats.serialised import packed_object
from afterdelete.connectors.formats.signatures import FIRST_BYTES, HEAD_BYTES, INNER_ARCHIVES, recognise

_LINE_WIDTHS = range(60, 81)
_LONGEST_KEY = 64
#: Of the letters that may stand beside a token, and be taken for part of it.
_LONGEST_AFFIX = 48
_SHORTEST_COMPRESSED = 12
_SHORTEST_CONTAINER = 17  # A UUID or an MD5 has 16 bytes.


def _table(members: Callable[[int], bool]) -> bytes:
    return bytes(map(members, range(256)))


_IS_WORDY = _table(lambda byte: chr(byte) in string.ascii_letters + string.digits + " .@'_+-,/\\%&#;=")
_IS_CONTROL = _table(lambda byte: byte < 32 and byte not in b"\0\t\n\r")


@dataclass(frozen=True)
class Alphabet:
    name: str
    letters_in: Callable[[Classes], Runs]
    #: So many letters make so many bytes.
    letters: int
    size: int
    shortest: int
    #: Six zero bytes.
    spacer: bytes
    decode: Callable[[bytes], bytes]
    encode: Callable[[bytes], bytes]

    def is_opaque_from_any_start(self, data: bytes) -> bool:
        """A token takes in the letters before it, as in `v1_…` and after the first line of a PEM file."""
        letters = self.encode(data).rstrip(b"=")

        def decoded(start: int, end: int | None = None) -> bytes:
            part = letters[start:end]
            return self.decode(part[: len(part) - len(part) % self.letters])

        if any(recognise_clear(decoded(start, start + 256)) for start in range(_LONGEST_AFFIX)):
            return False
        middles = (decoded(_LONGEST_AFFIX + shift, -_LONGEST_AFFIX) for shift in range(self.letters))
        return not any(len(middle) > _LONGEST_KEY and opacity.is_plain(middle) for middle in middles)


BASE64 = Alphabet(
    "base64",
    attrgetter("base64_letters"),
    4,
    3,
    8,
    b"A" * 8,
    binascii.a2b_base64,
    base64.b64encode,
)
HEX = Alphabet("hex", attrgetter("hex_digits"), 2, 1, 12, b"0" * 12, binascii.a2b_hex, binascii.b2a_hex)


def _flags(data: bytes, table: bytes) -> Array:
    return np.frombuffer(data.translate(table), np.bool_)


def _covering(size: int, starts: Array, ends: Array) -> Array:
    """For spans in order that do not overlap."""
    bounds = np.concatenate([[0], np.stack([starts, ends], 1).ravel(), [size]])
    return np.repeat(np.arange(len(bounds) - 1) % 2 == 1, np.diff(bounds))


class Tokens:
    """All tokens in one string with a spacer after each, so that one call decodes them at one alignment."""

    def __init__(self, text: Rewritten, classes: Classes, alphabet: Alphabet, shortest_number: int) -> None:
        """A token of decimal digits alone counts only from `shortest_number` of them."""
        self.alphabet, self._source = alphabet, text
        letters = alphabet.letters_in(classes)
        starts, ends = letters.spans(_LINE_WIDTHS.start)
        if (ends - starts < _LINE_WIDTHS.stop).any() and (edits := _line_breaks(text.data, *letters.spans())):
            text = text.edited(edits)
            letters = alphabet.letters_in(classes := Classes(text.data))
        if alphabet is BASE64:  # Words, paths and UUIDs have fewer capitals than any base64.
            marks = repeated(classes.capitals, letters.bits)
        else:
            marks = classes.hex_letters | letters.in_a_row(shortest_number)
        starts, ends = letters.spans(alphabet.shortest, ends_of(letters.bits, marks))
        self._text, self._starts, self._ends = text, starts, ends
        steps = ends - starts + len(alphabet.spacer)
        self._offsets = np.cumsum(steps) - steps + len(alphabet.spacer)

    def __bool__(self) -> bool:
        return bool(len(self._starts))

    def _letters(self) -> bytes:
        """With a space after each token."""
        data = self._text.data
        if len(self._starts) * SPARSE < len(data):
            return (
                b" ".join(map(data.__getitem__, map(slice, self._starts.tolist(), self._ends.tolist())))
                + b" "
            )
        buffer = np.frombuffer(bytearray(data + b" "), np.uint8)
        buffer[self._ends] = ord(" ")
        return buffer[_covering(len(buffer), self._starts, self._ends + 1)].tobytes()

    def alignments(self) -> Iterator["Decoded"]:
        alphabet = self.alphabet
        joined = (b" " + self._letters() + b" ").translate(URL_SAFE).replace(b" ", alphabet.spacer)
        for shift in range(alphabet.letters):
            data = np.frombuffer(
                bytearray(
                    alphabet.decode(joined[shift : len(joined) - (len(joined) - shift) % alphabet.letters])
                ),
                np.uint8,
            )
            firsts, lasts = (
                (at - shift) * alphabet.size // alphabet.letters
                for at in (self._offsets, self._offsets + self._ends - self._starts)
            )
            # Zeros beside a token would make it count as binary data, in which look-alikes match.
            beside = np.concatenate(
                [*(lasts + step for step in range(3)), *(firsts - step for step in range(1, 5))]
            )
            data[beside[data.take(beside) == 0]] = ord("\n")
            for at in (firsts - 3, lasts[-1:] + 3):
                data[at], data[at + 1] = CELL_SEPARATOR
            yield Decoded(
                self, data.tobytes(), shift, firsts, lasts, (self._offsets - shift) % alphabet.letters == 0
            )

    def origin(self, shift: int, start: int, end: int) -> tuple[int, int]:
        """From a span of the bytes that were decoded at this shift."""
        first, last = (at * self.alphabet.letters // self.alphabet.size + shift for at in (start, end))
        token = max(int(np.searchsorted(self._offsets, first + 1, "right")) - 1, 0)
        low, high = self._starts[token], self._ends[token]
        span = np.clip([first, last] - self._offsets[token] + low, [low, low + 1], [high - 1, high])
        return self._text.span(*span)

    def is_one_value(self, token: int) -> bool:
        """And not a list of hashes or paths, one to a line."""
        unwrapping = Rewritten(b"", self._text.steps[len(self._source.steps) :])
        written = self._source.data[slice(*unwrapping.span(self._starts[token], self._ends[token]))]
        is_hex, lines = not re.search(rb"[^0-9a-fA-F\r\n]", written), written.split()
        widths = {len(line) for line in lines[1:-1]}
        is_wrapped = len(widths) == 1 and min(widths) in _LINE_WIDTHS
        if is_hex:
            return self.alphabet is HEX and (len(lines) == 1 or (is_wrapped and widths != {64}))
        return len(lines) == 1 or is_wrapped


def _line_breaks(data: bytes, starts: Array, ends: Array) -> Edits | None:
    """Those beside a full line of letters, with the next line's indent."""
    is_line = (ends - starts >= _LINE_WIDTHS.start) & (ends - starts < _LINE_WIDTHS.stop)
    full = np.flatnonzero(is_line[:-1] | is_line[1:])
    at, lengths, buffer = ends[full], starts[full + 1] - ends[full], np.frombuffer(data, np.uint8)
    is_break = (
        np.isin(buffer[at], list(b"\r\n"))
        & np.isin(buffer[at + lengths - 1], list(b"\n \t"))
        & (lengths <= 10)
    )
    if not is_break.any():
        return None
    count = int(is_break.sum())
    return Edits(at[is_break], lengths[is_break], np.zeros((count, 0), np.uint8), np.zeros(count, np.int64))


@dataclass
class Decoded:
    """The tokens at one alignment, at which three quarters of them are noise."""

    tokens: Tokens
    data: bytes
    shift: int
    firsts: Array
    lasts: Array
    #: For each token, whether this is the alignment of its first letter.
    is_natural: Array

    def origin(self, start: int, end: int) -> tuple[int, int]:
        return self.tokens.origin(self.shift, start, end)

    @cached_property
    def _stretches(self) -> tuple[Array, Array]:
        """Those between control bytes that have six bytes of text in a row, and two more on either side."""
        buffer, is_text = np.frombuffer(self.data, np.uint8), _flags(self.data, _IS_WORDY).copy()
        follows = (buffer & 0xC0) == 0x80
        two = (buffer[:-2] - np.uint8(0xC3) < 0x19) & follows[1:-1]
        three = ((buffer[:-2] & 0xF0) == 0xE0) & follows[1:-1] & follows[2:]
        is_text[1:-1] |= (buffer[1:-1] == 0) & is_text[:-2] & is_text[2:]  # UTF-16.
        is_text[:-2] |= two | three
        is_text[1:-1] |= two | three
        is_text[2:] |= three
        pairs = is_text[:-1] & is_text[1:]
        sixes = pairs[:-4] & pairs[2:-2] & pairs[4:]
        texts = np.flatnonzero(sixes[1:] & ~sixes[:-1]) + 1
        if not len(texts):
            return texts, texts
        controls = np.flatnonzero(_flags(b"\1" + self.data + b"\1", _IS_CONTROL)) - 1
        after = np.searchsorted(controls, texts)
        after = after[np.diff(after, prepend=-1) > 0]
        return np.maximum(controls[after - 1] - 1, 0), np.minimum(controls[after] + 2, len(buffer))

    @cached_property
    def text(self) -> bytes:
        starts, ends = (bounds.tolist() for bounds in self._stretches)
        return b"".join(map(self.data.__getitem__, map(slice, starts, ends)))

    @cached_property
    def _text_ends(self) -> Array:
        return np.cumsum(self._stretches[1] - self._stretches[0])

    def origin_of_text(self, start: int, end: int) -> tuple[int, int]:
        stretches = np.searchsorted(self._text_ends, [start, end - 1], "right")
        return self.origin(
            *([start, end] - self._text_ends[stretches] + self._stretches[1][stretches]).tolist()
        )

    def blobs(self) -> Iterator[tuple[int, int]]:
        """The spans of `data` that are containers, images or ciphertext, or are not understood."""
        whole: set[int] = set()
        marked, unsure = self._worth_a_look()
        for token in sorted(marked | unsure):
            first, last = int(self.firsts[token]), int(self.lasts[token])
            is_list = last - first >= entropy.SMALLEST and not self.tokens.is_one_value(token)
            data = self.data[first : first + entropy.SMALLEST - 1 if is_list else last]
            packed = packed_object(data) if token in marked else None
            if token in marked and (
                cells.needs_opening(data)
                or (packed and cells.has_container(packed[1], packed[2] == len(data)))
            ):
                whole |= {token} if recognise(data[:HEAD_BYTES]) else set()
                yield first, last
            elif token in unsure and not is_list and self._hides_something(token, data):
                yield first, last
        for found in (found for pattern in INNER_ARCHIVES for found in pattern.finditer(self.data)):
            token = int(np.searchsorted(self.firsts, found.start(), "right")) - 1
            if token not in whole and token >= 0:
                whole.add(token)
                yield found.start(), int(self.lasts[token])

    def _hides_something(self, token: int, data: bytes) -> bool:
        if number_arrays.are_singles(data):
            return False
        if headerless.decompressed(data):
            return True
        if data.hex().isdigit():  # A long decimal number, most of whose pairs of digits decode to letters.
            return False
        if not (opacity.is_more_than_noise(data) and opacity.is_opaque(data)):
            return False
        return self.tokens.is_one_value(token) and self.tokens.alphabet.is_opaque_from_any_start(data)

    def _worth_a_look(self) -> tuple[set[int], set[int]]:
        """The tokens that may be of a format with a mark, and the binary ones that may be of another."""
        sizes, buffer = self.lasts - self.firsts, np.frombuffer(self.data, np.uint8)
        tokens = np.flatnonzero(self.is_natural & (sizes >= _SHORTEST_COMPRESSED))
        first = self.firsts[tokens]
        starts = buffer[first].astype(np.int64) << 8 | buffer[first + 1]
        # One random token in 20 starts as MessagePack does. A short one must also start with a word.
        is_worded = _flags(buffer[first + 2].tobytes(), _IS_WORDY)
        is_packed = _PACKED[starts] & (is_worded & (starts & 0xE0 == 0xA0) | (sizes[tokens] > _LONGEST_KEY))
        has_mark = (_MARKS[starts] | is_packed) & (sizes[tokens] >= _SHORTEST_CONTAINER)
        marked = set(tokens[has_mark | (sizes[tokens] >= 512)].tolist())
        if not len(tokens):
            return marked, set()
        padded, last = np.frombuffer(self.data + bytes(headerless.HEAD), np.uint8), self.lasts[tokens]
        heads = np.lib.stride_tricks.sliding_window_view(padded, headerless.HEAD)[first]
        tokens = tokens[headerless.may_be_compressed(heads, buffer[last - 1], sizes[tokens])]
        spans = zip(tokens.tolist(), self.firsts[tokens].tolist(), self.lasts[tokens].tolist(), strict=True)
        return marked, {
            token for token, start, end in spans if control_bytes.may_be_binary(self.data[start:end])
        }


_MARKS = np.isin(np.arange(1 << 16), [int.from_bytes(start) for start in FIRST_BYTES])
_PACKED = np.zeros(1 << 16, bool)
_PACKED.reshape(256, 256)[0x81:0xA0, 0x80:0xE0] = True
