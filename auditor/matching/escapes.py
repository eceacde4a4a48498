"""Undoes backslash escapes, percent-encoding, HTML entities and colour codes, also when stacked.

Some escapes may be none: the `\\t` in `C:\\Users\\tom`, the `%da` in `LIKE '%dana%'`. Such a buffer
gets a second reading that leaves them alone.
"""

import html
import string
from dataclasses import replace
from functools import lru_cache

import numpy as np

from afterdelete.auditor.matching.edits import Array, Edits, Rewritten, padded
from afterdelete.auditor.matching.runs import between
from afterdelete.connectors import fast_path
from afterdelete.connectors.patterns import regex

_ROUNDS = 3
_COLOUR = regex(rb"\x1b\[[0-9;]{0,32}[mK]")
_ENTITY = regex(rb"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,24});")

_DIGIT = np.full(256, 255, np.int64)
for _digit in string.hexdigits:
    _DIGIT[ord(_digit)] = int(_digit, 16)

_PUNCTUATION = np.zeros(256, bool)
_PUNCTUATION[list(string.punctuation.encode())] = True

_LEAD_BITS = np.array([0, 0, 0xC0, 0xE0, 0xF0])

_CONTROL = np.full(256, -1, np.int64)
_CONTROL[list(b"nrtbf0")] = list(b"\n\r\t\f\f\0")


class _BackslashesFound:
    """Both readings mostly begin with the same text."""

    _first: tuple[bytes, tuple[list[Edits], list[Edits]]] | None = None

    def __call__(self, data: bytes, doubtful: bool) -> tuple[Edits | None, bool]:
        """Also whether any is doubtful."""
        if kernels := fast_path.kernels:
            records, doubted = kernels.backslashes(data, doubtful)
            return Edits.of_records(records), doubted
        self._first = self._first or (data, _backslashes(data))
        certain, uncertain = self._first[1] if self._first[0] is data else _backslashes(data)
        edits = certain + uncertain if doubtful else certain
        return Edits.join(edits) if edits else None, bool(uncertain)


def readings(data: bytes | Rewritten) -> list[Rewritten]:
    """The buffer with every escape undone; then, if it differs, with only the certain ones undone."""
    text = Rewritten(data) if isinstance(data, bytes) else data
    backslashes = _BackslashesFound()
    full, doubted = _unescape(text, backslashes, doubtful=True)
    return [full, _unescape(text, backslashes, doubtful=False)[0]] if doubted else [full]


def without_percents(data: bytes) -> Rewritten:
    return Rewritten(data).edited(_percents(data))


def _unescape(text: Rewritten, backslashes: _BackslashesFound, doubtful: bool) -> tuple[Rewritten, bool]:
    doubted = False
    for _ in range(_ROUNDS):
        before = text
        if doubtful and b"%" in fast_path.census(text.data):
            text = text.edited(_percents(text.data))
            doubted |= text is not before
        if b"\\" in fast_path.census(text.data):
            edits, has_doubtful = backslashes(text.data, doubtful)
            text, doubted = text.edited(edits), doubted or has_doubtful
        if b"&" in fast_path.census(text.data):
            text = text.edited(_entities(text.data))
        if b"\x1b" in fast_path.census(text.data):
            text = text.edited(_colours(text.data))
        if text is before:
            break
    return text, doubted


def _numbers(buffer: Array, starts: Array, skip: int, digits: int, base: int = 16) -> tuple[Array, Array]:
    """Those starts that are followed by so many digits, and the numbers that the digits spell."""
    numbers, valid = np.zeros(len(starts), np.int64), np.ones(len(starts), bool)
    for place in range(skip, skip + digits) if len(starts) else ():
        digit = _DIGIT.take(buffer.take(starts + place))
        numbers = numbers * base + digit
        valid &= digit < base
    return starts[valid], numbers[valid]


def _to_bytes(starts: Array, length: int, values: Array, width: int = 1) -> Edits:
    count = len(starts)
    return Edits(starts, np.full(count, length), values.astype(np.uint8)[:, None], np.full(count, width))


def _to_characters(starts: Array, length: int, codes: Array) -> Edits:
    """Code points as UTF-8. A negative one writes nothing."""
    codes = np.where((codes > 0x10FFFF) | (codes >> 11 == 0x1B), 0xFFFD, codes)
    widths = (codes >= 0).astype(np.int64) + (codes >= 0x80) + (codes >= 0x800) + (codes >= 0x10000)
    output = np.zeros((len(codes), 4), np.uint8)
    output[:, 0] = _LEAD_BITS[widths] | codes >> np.maximum(6 * (widths - 1), 0)
    for column in range(1, widths.max(initial=0)):
        output[:, column] = 0x80 | (codes >> np.maximum(6 * (widths - 1 - column), 0)) & 0x3F
    return Edits(starts, np.full(len(starts), length), output, widths)


def _percents(data: bytes) -> Edits | None:
    if kernels := fast_path.kernels:
        return Edits.of_records(kernels.percents(data))
    buffer = padded(data)
    starts, values = _numbers(buffer, np.flatnonzero(buffer == ord("%")), 1, 2)
    return _to_bytes(starts, 3, values)


def _backslashes(data: bytes) -> tuple[list[Edits], list[Edits]]:
    """The certain and the uncertain escapes. A run of backslashes counts as one, however often quoted."""
    buffer = padded(data)
    at = np.flatnonzero(buffer == ord("\\"))
    letter = buffer.take(at + 1)

    quoting = at[_PUNCTUATION.take(letter)]
    short, codes = _numbers(buffer, at[letter == ord("u")], 2, 4)
    long, long_codes = _numbers(buffer, at[letter == ord("U")], 2, 8)
    hexadecimal, hexadecimal_values = _numbers(buffer, at[letter == ord("x")], 2, 2)
    octal, octal_values = _numbers(buffer, at[between(letter, "0", "3")], 1, 3, base=8)
    is_control = _CONTROL.take(letter) >= 0
    is_control[at.searchsorted(octal)] = False
    control = at[is_control]

    # `home\u123456` is more likely a folder than a character.
    numeric = np.zeros(len(short), bool)
    numeric[short.searchsorted(_numbers(buffer, short[codes >= 0x1000], 2, 4, base=10)[0])] = True
    pairs = np.flatnonzero((codes[:-1] >> 10 == 0x36) & (codes[1:] >> 10 == 0x37) & (np.diff(short) < 16))
    codes[pairs] = 0x10000 + ((codes[pairs] & 0x3FF) << 10) + (codes[pairs + 1] & 0x3FF)
    codes[pairs + 1] = -1

    certain = [
        _to_bytes(quoting, 1, quoting, width=0),
        _to_characters(short[~numeric], 6, codes[~numeric]),
        _to_characters(long, 10, long_codes),
    ]
    uncertain = [
        _to_characters(short[numeric], 6, codes[numeric]),
        _to_bytes(hexadecimal, 4, hexadecimal_values),
        _to_bytes(octal, 4, octal_values),
        _to_bytes(control, 2, _CONTROL[buffer[control + 1]]),
    ]
    return [e for e in certain if len(e.starts)], [e for e in uncertain if len(e.starts)]


def _colours(data: bytes) -> Edits | None:
    """Each leaves its ESC, which ends a word, and which the confirmer skips inside one."""
    if kernels := fast_path.kernels:
        return Edits.of_records(kernels.colours(data))
    starts, ends = np.array([m.span() for m in _COLOUR.finditer(data)], np.int64).reshape(-1, 2).T
    return replace(_to_bytes(starts, 0, np.full(len(starts), 0x1B)), lengths=ends - starts)


@lru_cache(maxsize=4096)
def entity(source: bytes) -> bytes:
    """Empty for what is none."""
    # `html.unescape` would also take the `&copy` out of `&copyright;`.
    text = html.unescape(source.decode()) if _ENTITY.fullmatch(source) else ""
    return text.encode() if len(text) == 1 else b""


def _entities(data: bytes) -> Edits | None:
    if kernels := fast_path.kernels:
        return Edits.of_records(kernels.entities(data, entity))
    found = [(m.start(), len(m[0]), text) for m in _ENTITY.finditer(data) if (text := entity(m[0]))]
    if not found:
        return None
    starts, lengths, texts = zip(*found, strict=True)
    output = np.array(texts, "S4").view(np.uint8).reshape(-1, 4)
    return Edits(np.array(starts), np.array(lengths), output, np.array(list(map(len, texts))))
