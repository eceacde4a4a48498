"""Decodes the base64 and hex inside a buffer, at every alignment, with no Python call for each token."""

import base64
import binascii
import re
import string
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate, compress
from typing import NamedTuple

import numpy as np

from afterdelete.auditor.matching.edits import SPARSE, Array, Edits, Rewritten, padded
from afterdelete.auditor.matching.runs import BASE64_LETTERS, HEX_DIGITS, Letters, Runs
from afterdelete.connectors import fast_path
from afterdelete.connectors.batches import CELL_SEPARATOR
from afterdelete.connectors.fast_path.protocol import RunRule
from afterdelete.connectors.formats import cells, control_bytes, entropy, headerless, number_arrays, opacity
from afterdelete.connectors.formats.armour import URL_SAFE
from afterdelete.connectors.formats.clear_formats import recognise_clear
from afterdelete.connectors.formats.inner_archives import inner_archives
from afterdelete.connectors.formats.serialised import packed_object
from afterdelete.connectors.formats.signatures import FIRST_BYTES, HEAD_BYTES, recognise

_LINE_WIDTHS = range(60, 81)
_WIDEST_BREAK = 10
_LONGEST_KEY = 64
#: Of the letters that may stand beside a token, and be taken for part of it.
_LONGEST_AFFIX = 48
_SHORTEST_COMPRESSED = 12
_SHORTEST_CONTAINER = 17  # A UUID or an MD5 has 16 bytes.


def _table(members: Callable[[int], bool]) -> bytes:
    return bytes(map(members, range(256)))


_IS_WORDY = _table(lambda byte: chr(byte) in string.ascii_letters + string.digits + " .@'_+-,/\\%&#;=")
_IS_CONTROL = _table(lambda byte: byte < 32 and byte not in b"\0\t\n\r")
_STARTS_A_BREAK, _ENDS_A_BREAK = (np.isin(np.arange(256), list(own)) for own in (b"\r\n", b"\n \t"))
WORDY, CONTROLS = (fast_path.byte_set(compress(range(256), own)) for own in (_IS_WORDY, _IS_CONTROL))


class Alphabet(NamedTuple):
    name: str
    members: Letters
    #: So many letters make so many bytes.
    letters: int
    size: int
    shortest: int
    #: Six zero bytes.
    spacer: bytes
    decode: Callable[[bytes], bytes]
    encode: Callable[[bytes], bytes]

    def runs_in(self, data: bytes, shortest_number: int) -> Runs:
        """Its tokens and full lines. Decimal digits alone count only from `shortest_number` of them."""
        return self.members.runs(data, *self._lengths(shortest_number))

    def rule(self, shortest_number: int) -> RunRule:
        return self.members.rule(*self._lengths(shortest_number))

    def _lengths(self, shortest_number: int) -> tuple[int, int]:
        return self.shortest, shortest_number if self is HEX else _LINE_WIDTHS.start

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
    BASE64_LETTERS,
    4,
    3,
    8,
    b"A" * 8,
    binascii.a2b_base64,
    base64.b64encode,
)
HEX = Alphabet("hex", HEX_DIGITS, 2, 1, 12, b"0" * 12, binascii.a2b_hex, binascii.b2a_hex)


def _flags(data: bytes, table: bytes) -> Array:
    return np.frombuffer(data.translate(table), np.bool_)


def _covering(size: int, starts: Array, ends: Array) -> Array:
    """For spans in order that do not overlap."""
    bounds = np.concatenate([[0], np.stack([starts, ends], 1).ravel(), [size]])
    return np.repeat(np.arange(len(bounds) - 1) % 2 == 1, np.diff(bounds))


class Tokens:
    """All tokens in one string with a spacer after each, so that one call decodes them at one alignment."""

    def __init__(self, text: Rewritten, runs: Runs, alphabet: Alphabet, shortest_number: int) -> None:
        self.alphabet, self._source = alphabet, text
        if edits := _line_breaks(text.data, runs, alphabet.members):
            text = text.edited(edits)
            runs = alphabet.runs_in(text.data, shortest_number)
        kept = np.flatnonzero(runs.is_marked) if alphabet is BASE64 else slice(None)
        self._text, self._starts, self._ends = text, runs.starts[kept], runs.ends[kept]
        steps = self._ends - self._starts + len(alphabet.spacer)
        self._offsets = np.cumsum(steps) - steps + 2 * len(alphabet.spacer)
        letters = int(steps.sum()) + 3 * len(alphabet.spacer)
        sizes = ((letters - shift) // alphabet.letters * alphabet.size for shift in range(alphabet.letters))
        #: Where the bytes of each alignment start in `decoded`.
        self._bases = list(accumulate(sizes, initial=0))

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

    def decoded(self) -> bytes:
        """All at the first alignment, then all at the next, and so on."""
        alphabet = self.alphabet
        if kernels := fast_path.kernels:
            spans = fast_path.as_numbers(np.column_stack([self._starts, self._ends]))
            return kernels.decoded(self._text.data, spans, alphabet is HEX)
        joined = (b"  " + self._letters() + b" ").translate(URL_SAFE).replace(b" ", alphabet.spacer)
        parts = (
            alphabet.decode(joined[shift : len(joined) - (len(joined) - shift) % alphabet.letters])
            for shift in range(alphabet.letters)
        )
        data = np.frombuffer(bytearray().join(parts), np.uint8)
        for shift in range(alphabet.letters):
            firsts, lasts = self.spans(slice(None), shift)
            # Zeros beside a token would make it count as binary data, in which look-alikes match.
            beside = np.concatenate(
                [*(lasts + step for step in range(3)), *(firsts - step for step in range(1, 5))]
            )
            data[beside[data.take(beside) == 0]] = ord("\n")
            for at in (firsts - 3, lasts[-1:] + 3):
                data[at], data[at + 1] = CELL_SEPARATOR
        return data.tobytes()

    def spans(self, tokens: Array | slice, shifts: Array | int) -> tuple[Array, Array]:
        """Those in `decoded` of these tokens, at these alignments."""
        size, letters, bases = self.alphabet.size, self.alphabet.letters, np.take(self._bases, shifts)
        firsts = self._offsets[tokens] - shifts
        lasts = firsts + self._ends[tokens] - self._starts[tokens]
        return bases + firsts * size // letters, bases + lasts * size // letters

    def natural_spans(self) -> tuple[Array, Array]:
        """Each token's, at the alignment of its first letter."""
        return self.spans(slice(None), self._offsets % self.alphabet.letters)

    def span_at(self, offset: int) -> tuple[int, int] | None:
        """Of the last token that starts up to this offset of `decoded`, at the same alignment."""
        shift = bisect_right(self._bases, offset) - 1
        letter = ((offset - self._bases[shift] + 1) * self.alphabet.letters - 1) // self.alphabet.size + shift
        if (token := int(np.searchsorted(self._offsets, letter, "right")) - 1) < 0:
            return None
        first, last = self.spans(slice(token, token + 1), shift)
        return int(first[0]), int(last[0])

    def origin(self, start: int, end: int) -> tuple[int, int]:
        """From a span of `decoded`."""
        shift = bisect_right(self._bases, start) - 1
        start, end = start - self._bases[shift], end - self._bases[shift]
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


def _line_breaks(data: bytes, runs: Runs, letters: Letters) -> Edits | None:
    """Those between a full line of letters and another letter, with the next line's indent."""
    if (sizes := runs.ends - runs.starts).max(initial=0) < _LINE_WIDTHS.start:
        return None
    lines = np.flatnonzero((sizes >= _LINE_WIDTHS.start) & (sizes < _LINE_WIDTHS.stop))
    if not len(lines):
        return None
    buffer, steps = padded(data), np.arange(_WIDEST_BREAK + 1)
    ends, starts = runs.ends[lines], runs.starts[lines]
    ends, starts = ends[_STARTS_A_BREAK[buffer[ends]]], starts[_ENDS_A_BREAK[buffer[starts - 1]]]
    # Before the data's start lie the zeros of its end.
    after, before = (
        _gaps(buffer[at], letters) for at in (ends[:, None] + steps, starts[:, None] - 1 - steps)
    )
    at, lengths = np.concatenate([ends, starts - before]), np.concatenate([after, before])
    is_break = (lengths > 0) & _STARTS_A_BREAK[buffer[at]] & _ENDS_A_BREAK[buffer[at + lengths - 1]]
    at, once = np.unique(at[is_break], return_index=True)
    if not len(at):
        return None
    return Edits(at, lengths[is_break][once], np.zeros((len(at), 0), np.uint8), np.zeros(len(at), np.int64))


def _gaps(rows: Array, letters: Letters) -> Array:
    """How far it is to each row's first letter. Zero without one, or if that is in another cell."""
    is_apart = np.logical_or.accumulate(rows == CELL_SEPARATOR[-1], axis=1)
    lengths: Array = (letters.is_letter[rows] & ~is_apart).argmax(axis=1)
    return lengths


class Decoded:
    """The tokens at every alignment. All but one of those are noise."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens, self.data = tokens, tokens.decoded()
        #: `text` is the stretches that read as text, joined.
        if kernels := fast_path.kernels:
            spans, self.text = kernels.texts(self.data, WORDY, CONTROLS)
            self._starts, self._ends = fast_path.columns(spans, 2)
        else:
            self._starts, self._ends = self._stretches()
            each = map(slice, self._starts.tolist(), self._ends.tolist())
            self.text = b"".join(map(self.data.__getitem__, each))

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
    def _text_ends(self) -> Array:
        return np.cumsum(self._ends - self._starts)

    def span_of_text(self, start: int, end: int) -> tuple[int, int]:
        """From a span of `text` to one of `data`."""
        stretches = np.searchsorted(self._text_ends, [start, end - 1], "right")
        first, last = ([start, end] - self._text_ends[stretches] + self._ends[stretches]).tolist()
        return first, last

    def blobs(self) -> Iterator[tuple[int, int]]:
        """The spans of `data` that are containers, images or ciphertext, or are not understood."""
        whole: set[tuple[int, int]] = set()
        firsts, lasts = self.tokens.natural_spans()
        marked, unsure = self._worth_a_look(firsts, lasts)
        for token in sorted(marked | unsure):
            first, last = int(firsts[token]), int(lasts[token])
            is_list = last - first >= entropy.SMALLEST and not self.tokens.is_one_value(token)
            data = self.data[first : first + entropy.SMALLEST - 1 if is_list else last]
            if token in marked and is_container(data):
                whole |= {(first, last)} if recognise(data[:HEAD_BYTES]) else set()
                yield first, last
            elif token in unsure and not is_list and self._hides_something(token, data):
                yield first, last
        for start, _ in inner_archives(self.data):
            if (span := self.tokens.span_at(start)) and span not in whole:
                whole.add(span)
                yield start, span[1]

    def _hides_something(self, token: int, data: bytes) -> bool:
        tokens = self.tokens
        return may_hide_something(
            data, lambda: tokens.is_one_value(token) and tokens.alphabet.is_opaque_from_any_start(data)
        )

    def _worth_a_look(self, firsts: Array, lasts: Array) -> tuple[set[int], set[int]]:
        """The tokens that may be of a format with a mark, and the binary ones that may be of another."""
        sizes, buffer = lasts - firsts, np.frombuffer(self.data, np.uint8)
        tokens = np.flatnonzero(sizes >= _SHORTEST_COMPRESSED)
        first = firsts[tokens]
        starts = buffer[first].astype(np.int64) << 8 | buffer[first + 1]
        # One random token in 20 starts as MessagePack does. A short one must also start with a word.
        is_worded = _flags(buffer[first + 2].tobytes(), _IS_WORDY)
        is_packed = _PACKED[starts] & (is_worded & (starts & 0xE0 == 0xA0) | (sizes[tokens] > _LONGEST_KEY))
        has_mark = (_MARKS[starts] | is_packed) & (sizes[tokens] >= _SHORTEST_CONTAINER)
        marked = set(tokens[has_mark | (sizes[tokens] >= 512)].tolist())
        if not len(tokens):
            return marked, set()
        # Spacers follow the last token, so each has a whole head.
        everywhere = np.ndarray(
            len(buffer) - headerless.HEAD + 1, f"V{headerless.HEAD}", self.data, strides=[1]
        )
        heads = everywhere[first].view(np.uint8).reshape(-1, headerless.HEAD)
        may_be_compressed = headerless.may_be_compressed(heads, buffer[lasts[tokens] - 1], sizes[tokens])
        return marked, set(tokens[may_be_compressed].tolist())


def is_container(token: bytes) -> bool:
    """Of a decoded token that starts as some format does."""
    if cells.needs_opening(token):
        return True
    packed = packed_object(token)
    return bool(packed and cells.has_container(packed[1], packed[2] == len(token)))


def may_hide_something(token: bytes, is_opaque_in_place: Callable[[], bool] = lambda: True) -> bool:
    """Whether a decoded token decompresses, or is opaque. Its surroundings are asked about last."""
    if not control_bytes.may_be_binary(token) or number_arrays.are_singles(token):
        return False
    if headerless.decompressed(token):
        return True
    if token.hex().isdigit():  # A long decimal number, most of whose pairs of digits decode to letters.
        return False
    return opacity.is_more_than_noise(token) and opacity.is_opaque(token) and is_opaque_in_place()


_MARKS = np.zeros(1 << 16, bool)
_MARKS[[int.from_bytes(start) for start in FIRST_BYTES]] = True
MARK_BITS = np.packbits(_MARKS, bitorder="little")
_PACKED = np.zeros(1 << 16, bool)
_PACKED.reshape(256, 256)[0x81:0xA0, 0x80:0xE0] = True
