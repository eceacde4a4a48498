"""Reads bytes that a program printed as numbers: `[97 110 110]`, `<Buffer 61 6e 6e>` and hex dumps."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from afterdelete.auditor.matching.assembly import Assembly, Chain, Rejoined, regions
from afterdelete.auditor.matching.edits import Array, padded
from afterdelete.auditor.matching.series import Series, TokenRule, series_in
from afterdelete.connectors.formats.inner_archives import has_inner_archive
from afterdelete.connectors.patterns import regex

_DECIMAL, _HEX = rb"(?:3[2-9]|[4-9]\d|1\d\d|2[0-4]\d|-[1-9]\d?\d?)", rb"[2-9a-f][0-9a-f]"
#: Five or six bytes of text in a row. The first one's first digit is spelled out, to make a literal.
DECIMAL_SIGNS = (
    *(
        rb"%s%s(?:[,; ]\s*(?:0, ?)?%s){4}" % (separator, first, _DECIMAL)
        for separator in (b",", b" ")
        for first in rb"4[89] 5\d 6[5-9] [78]\d 9[07-9] 1[01]\d 2[0-3]\d -[2-6]\d".split()
    ),
    rb"\t[1-9]\d\d?,\r?\n\t+[1-9]\d\d?,\r?\n\t",
    rb'"5": ?-?\d{1,3},\s*"6": ?-?\d',
)
HEX_SIGNS = (
    *(
        rb"%s%c[0-9a-f](?:%s%s){4}" % (separator, first, separator, _HEX)
        for separator in (b" ", b", ", b",", b"-")
        for first in b"34567cde"
    ),
    *(rb"(?:%s%s){5}%s" % (_HEX, separator, _HEX) for separator in (rb",?\s*0x", b" 00 ")),
    rb"(?:%s:){6}%s" % (_HEX, _HEX),
)
_GROUPS = rb"(?:[0-9a-f]{2} ){6}|(?:[0-9a-f]{4} {1,4}){3}|(?:[0-9a-f]{8} ){2}"
DUMP_SIGNS = (rb"[0-9a-f]{3}0[:|]? {1,4}(?:- )?(?:%s)" % _GROUPS,)
#: Of `od -c` and `od -b`. Each byte takes four columns, but the backslash of `\n` is gone by now.
_CELL = rb"   [ -~]| [0-3][0-7]{2}|  [\0\t\n\f\r]|  \\[av]"
CELL_SIGNS = (
    rb"[0-9a-f]{5}0 ?(?:%s){4}" % _CELL,
    # Without offsets: a vowel or a digit among characters, or a letter's or a digit's code among others.
    *(rb"   %c   [ -~]   [!-~]" % character for character in b"aeiou@012"),
    *(rb" %s[0-7](?: [0-3][0-7]{2}){3}" % start for start in b"06 14 15 16 30 31 32 33 34 35".split()),
    rb" 30[3-5] 2[0-7]{2}   ",
)

_SHORTEST = 6
_SHORTEST_CONTAINER = 17
_DIGIT = np.array(
    [int(chr(byte), 16) if chr(byte) in "0123456789abcdefABCDEF" else 999 for byte in range(256)]
)
DECIMAL_TOKENS = TokenRule(b"0123456789", len("255"), _SHORTEST, skips_keys=True)
HEX_TOKENS = TokenRule(b"0123456789abcdefxABCDEFX", len("0xff"), _SHORTEST)
_IS_WORDY = bytes(byte >= 0xC3 or byte in b"\0 .@_+-'" or bytes([byte]).isalnum() for byte in range(256))

_ROW = regex(
    rb"(?<![\w:.-])(?:0x)?([\da-f]{4,16})([:|]? {1,4}(?:- )?)"
    rb"((?:[\da-f]{2}\b(?:  ?|-)?){1,32}|(?:[\da-f]{4}\b {0,4}){1,16}(?:[\da-f]{2}\b)?"
    rb"|(?:[\da-f]{8}\b ?){1,8})",
    re.IGNORECASE,
)
_OFFSET = regex(rb"(?<![\w:.-])(?:0x)?[\da-f]{3,15}0[:|]? {1,4}(?:- )?\Z", re.IGNORECASE)
_ROW_REACH = 512
_CELLS = regex(_CELL)
_ROW_OF_CELLS = regex(rb"(?:(?<![\w:.-])([\da-f]{6,9}) ??|^)((?:%s){1,32}+)(?!\w| +\w)" % _CELL, re.MULTILINE)


def in_decimal(data: bytes, _ends: Sequence[int], _context: int) -> Iterator[Chain]:
    """Java's bytes have a sign. A typed array in JSON has each one's index as its key."""
    buffer, series = padded(data), series_in(data, DECIMAL_TOKENS)
    starts, ends, _ = series
    values, sizes = _values(buffer, starts, ends, 10, 3), ends - starts
    is_byte = (values < 256) & ((sizes == 1) | (buffer[starts] != ord("0")))
    return _lists(buffer, series, np.where(buffer[starts - 1] == ord("-"), -values, values), is_byte)


def in_hex(data: bytes, _ends: Sequence[int], _context: int) -> Iterator[Chain]:
    buffer, series = padded(data), series_in(data, HEX_TOKENS)
    starts, ends, _ = series
    digits = starts + 2 * ((buffer[starts] == ord("0")) & (buffer[starts + 1] | 0x20 == ord("x")))
    values = _values(buffer, digits, ends, 16, 2)
    for chain in _lists(buffer, series, values, (ends - digits <= 2) & (values < 256)):
        own = chain.stretches[0]
        # One row of a dump would pass for a whole text, though it starts and ends inside words.
        if len(own.text) > 32 or not _OFFSET.search(data, max(own.start - 24, 0), own.start):
            yield chain


def _values(buffer: Array, starts: Array, ends: Array, base: int, most: int) -> Array:
    """Of each token's last few digits. It is over 255 if one of them is no digit."""
    digits, values = np.where(base > _DIGIT, _DIGIT, 256).astype(np.int32), np.zeros(len(starts), np.int32)
    for place in range(most):
        values += digits.take(buffer.take(ends - 1 - place)) * (ends - starts > place) * base**place
    return values


def _lists(buffer: Array, series: Series, values: Array, is_byte: Array) -> Iterator[Chain]:
    starts, ends, is_first = series
    goes_on = is_byte[1:] & is_byte[:-1] & ~is_first[1:]
    # A list that is wrapped has a comma at its line's end, and a row of CSV has none.
    is_row = (buffer.take(starts[1:] - 1) == ord("\n")) & (buffer.take(starts[:-1] - 1) == ord(","))
    goes_on &= ~is_row | (buffer.take(ends[:-1]) == ord(","))
    firsts, lasts = np.flatnonzero(np.diff(goes_on, prepend=False, append=False)).reshape(-1, 2).T
    text = values.astype(np.uint8).tobytes()
    kept = _are_worth_a_look(text, firsts, lasts + 1)
    for first, last in zip(firsts[kept].tolist(), (lasts[kept] + 1).tolist(), strict=True):
        own = slice(first, last, 1 if any(text[first + 1 : last : 2]) else 2)  # Latin text in UTF-16.
        yield Chain([Rejoined(int(starts[first]), int(ends[last - 1]), text[own], True, starts[own])])


def _are_worth_a_look(text: bytes, firsts: Array, ends: Array) -> Array:
    """Lists with some text in them, of a UUID's size, or long enough for a digest or a file."""
    buffer = np.frombuffer(text, np.uint8)
    is_text = np.frombuffer(text.translate(_IS_WORDY), np.bool_).copy()
    for step in (1, 2):  # What follows the first byte of a character in UTF-8.
        is_text[step:] |= (buffer[step:] >> 6 == 2) & (buffer[:-step] >= (0xC3, 0xE0)[step - 1])
    wordy = np.concatenate([[0], np.cumsum(is_text, dtype=np.int32)])
    texts = np.append(np.flatnonzero(wordy[_SHORTEST:] - wordy[:-_SHORTEST] == _SHORTEST), len(text))
    has_text = texts[np.searchsorted(texts, firsts)] + _SHORTEST <= ends
    kept: Array = has_text | (ends - firsts == 16) | (ends - firsts >= 20)
    return kept


def in_dumps(data: bytes, ends: Sequence[int], _context: int) -> Iterator[Chain]:
    """Rows of an offset and its bytes. The next row's offset says where the column of letters begins."""
    for region in regions(ends, _ROW_REACH, len(data)):
        rows = list(_ROW.finditer(data, *region))
        own, swapped = list[Rejoined](), list[Rejoined]()
        for row, following in zip(rows, [*rows[1:], None], strict=False):
            text = bytes.fromhex(row[3].replace(b"-", b" ").decode())
            size = following and _step(row[1], following[1], len(text))
            if not size and own:
                text = text[: len(own[-1].text)]
            own.append(Rejoined(*row.span(3), text := text[: size or None], True))
            if (
                row[2].isspace() and len(row[3].split()[0]) == 4
            ):  # `hexdump` and `od -x` print 16-bit numbers.
                pairs = np.frombuffer(text, np.uint16, len(text) // 2)
                swapped.append(own[-1]._replace(text=pairs.byteswap().tobytes().rstrip(b"\0")))
            if not size:
                yield from map(Chain, filter(None, (own, swapped)))
                own, swapped = [], []


def in_cells(data: bytes, ends: Sequence[int], _context: int) -> Iterator[Chain]:
    """Rows of bytes in octal or as characters. Only a full row goes on in the next."""
    for region in regions(ends, _ROW_REACH, len(data)):
        own, rows = list[Rejoined](), list(_ROW_OF_CELLS.finditer(data, *region))
        for row in [row for row in rows if row[1]] or rows:  # `od -bc` repeats each row, without its offset.
            if own and len(own[-1].text) % 8:
                yield Chain(own)
                own = []
            cells = (cell[-1] if cell[1] == ord(" ") else int(cell, 8) for cell in _CELLS.findall(row[2]))
            own.append(Rejoined(*row.span(2), bytes(cells), True))
        if own:
            yield Chain(own)


def _step(offset: bytes, following: bytes, most: int) -> int | None:
    """`od` counts in octal, and some programs in decimal."""
    bases = [
        base
        for base, digits in ((16, rb"\w+"), (10, rb"\d+"), (8, rb"[0-7]+"))
        if re.fullmatch(digits, offset + following)
    ]
    steps = (int(following, base) - int(offset, base) for base in bases)
    return next((step for step in steps if 0 < step <= most and step % 8 == 0), None)


def containers_in(assembly: Assembly) -> Iterator[tuple[tuple[int, int], bytes]]:
    """The lists that have to be opened, as a compressed message does."""
    for chain in assembly.chains:
        data = b"".join([stretch.text for stretch in chain.stretches])
        if len(data) >= _SHORTEST_CONTAINER and has_inner_archive(data[:16]):
            yield (chain.stretches[0].start, chain.stretches[-1].end), data
