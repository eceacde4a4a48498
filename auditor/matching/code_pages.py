"""Finds identifiers in encodings that look like binary data: by a few of their bytes, then by decoding."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from afterdelete.auditor.matching.characters import is_mark, is_unspaced
from afterdelete.auditor.matching.identifiers import Identifier
from afterdelete.auditor.matching.literals import Literals
from afterdelete.connectors.batches import CELL_SEPARATOR
from afterdelete.connectors.fast_path import census
from afterdelete.connectors.patterns import regex

_REACH = 400
_SHORT = 4
_ASCII = frozenset(map(chr, range(128)))
_LONGEST_PASSAGE = 1 << 15
#: Such a byte is a character, or the end of one.
_LAST_BYTE = regex(rb"[\0-/:-\x7f]")
_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le")
_EAST_ASIAN = ("gb18030", "cp932", "euc_jp", "cp950", "big5hkscs", "cp949", "johab")
#: It is EUC-KR without the top bits, between the two shifts.
_SHIFTED, _SHIFT_OUT, _SHIFT_IN = "iso2022_kr", b"\x0e", b"\x0f"
_SHIFTED_RUN = regex(rb"\x0e[ -~]*")
_TOP_BIT = bytes(byte ^ 0x80 if ord(" ") < byte & 0x7F < 0x7F else byte for byte in range(256))
_HANGUL = regex("[가-힣]")
_SINGLE_BYTE = (
    *(
        f"cp{number}"
        for number in (1252, 1250, 1251, *range(1253, 1259), 874, 437, 737, 775, 850, 852, 857, 862, 866)
    ),
    *(f"iso8859-{number}" for number in (*range(2, 11), *range(13, 17))),
    *("koi8-r", "koi8-u", "mac-roman", "mac-latin2", "mac-cyrillic"),
)
_VIETNAMESE_TONES = regex("([\u0300\u0301\u0303\u0309\u0323])([\u0302\u0306\u031b]?)")
#: The code pages have only these look-alikes of Romanian and Persian letters.
_STAND_INS = str.maketrans("șțȘȚی", "şţŞŢي")
#: Greek capitals lose their accents, and Russian is often written without the dots on ё.
_OFTEN_LEFT_OUT = regex("(?<=[Α-ω])\u0301|(?<=[Ее])\u0308")
_CONTROLS = regex(rb"[\0-\x08\x0e-\x1a]")


@dataclass
class Passage:
    """`low:high` of a buffer, in which these identifiers have anchors at these offsets."""

    encoding: str
    low: int
    high: int
    anchors: dict[Identifier, list[int]] = field(default_factory=dict)
    text: bytes = field(default=b"", repr=False)

    def origin(self, start: int, end: int) -> tuple[int, int]:
        """From a span of `text`, which is UTF-8."""
        before, own = self._size(self.text[:start]), self._size(self.text[start:end])
        return self.low + before, self.low + before + own

    def span(self, identifier: Identifier, start: int, end: int) -> tuple[int, int] | None:
        """The same, if it holds an anchor of the identifier. Any other match may be cut off."""
        if not (anchors := self.anchors.get(identifier)):
            return None
        start, end = self.origin(start, end)
        return (start, end) if any(start <= anchor < end for anchor in anchors) else None

    def _size(self, text: bytes) -> int:
        encoding = "euc_kr" if self.encoding == _SHIFTED else self.encoding
        return len(text.decode(errors="ignore").replace("\ufffd", "?").encode(encoding, "replace"))


class Legacy:
    def __init__(self, entries: Iterable[tuple[bytes, str, Identifier]]) -> None:
        """Each is what `anchors_of` gives, and its identifier."""
        anchors = [(anchor, len(anchor), (encoding, identifier)) for anchor, encoding, identifier in entries]
        self.anchors = Literals(anchors)
        self.ascii_anchors = Literals(entry for entry in anchors if entry[0].isascii())

    def passages(self, data: bytes, is_binary: bool) -> list[Passage]:
        """Unless it `is_binary`, high bytes are UTF-8. Cyrillic in UTF-16 has none, and is still found."""
        passages, latest = list[Passage](), dict[tuple[str, int], Passage]()
        has_high_bytes = is_binary and self.anchors and not census(data).isascii()
        anchors = self.anchors if has_high_bytes else self.ascii_anchors
        for start, end, (encoding, identifier) in sorted(anchors.find(data), key=lambda found: found[0]):
            if end - start <= _SHORT and encoding not in _WIDE and _is_noise(data, start, end, identifier):
                continue
            if encoding == _SHIFTED and _SHIFT_OUT not in data[max(start - _REACH, 0) : start]:
                continue
            low, phase = _start_of_passage(data, start, encoding)
            own = latest.get((encoding, phase))
            if not (own and own.low <= low <= own.high and end - own.low < _LONGEST_PASSAGE):
                passages.append(own := Passage(encoding, low, end))
                latest[encoding, phase] = own
            stop = data.find(CELL_SEPARATOR, end, end + _REACH) if encoding in _WIDE else -1
            own.high = max(own.high, end + _REACH if stop < 0 else stop)
            own.anchors.setdefault(identifier, []).append(start)
        for own in passages:
            own.text = _decoded(data[own.low : own.high], own.encoding).encode()
        return passages


def _decoded(data: bytes, encoding: str) -> str:
    if encoding != _SHIFTED:
        return data.decode(encoding, "replace")
    # A shift becomes a character without width, so that offsets can still be counted.
    unshifted = _SHIFTED_RUN.sub(lambda run: run[0].translate(_TOP_BIT), data)
    return re.sub("[\x0e\x0f]", "\u200b", unshifted.decode("euc_kr", "replace"))


def _is_noise(data: bytes, start: int, end: int, identifier: Identifier) -> bool:
    """Binary data spells a few bytes in one of so many code pages, but not the rest of a name beside them."""
    before, after = data[max(start - _REACH, 0) : start], data[end : end + _REACH]
    if identifier.weak:
        own = before.rpartition(CELL_SEPARATOR)[2] + after.partition(CELL_SEPARATOR)[0]
        return end - start < _SHORT and bool(_CONTROLS.search(own))
    words, near = (
        re.findall(r"\b[a-z]{2,}\b", identifier.value.lower()),
        (before + data[start:end] + after).lower(),
    )
    return bool(words) and not any(word.encode() in near for word in words)


def _start_of_passage(data: bytes, anchor: int, encoding: str) -> tuple[int, int]:
    """Where a character starts, and a number that passages share if they agree on where the others do."""
    low = max(anchor - _REACH, 0)
    if encoding in _WIDE:  # It stays in its cell, since a separator would read as a letter.
        before = data[low:anchor].rpartition(CELL_SEPARATOR)[2]
        low, size = anchor - len(before), 4 if "32" in encoding else 2
        return low + (anchor - low) % size, anchor % size
    if not low or encoding in _SINGLE_BYTE:
        return low, 0
    if encoding == _SHIFTED:
        return data.find(_SHIFT_OUT, low), 0
    known = found.start() if (found := _LAST_BYTE.search(data, low, anchor)) else anchor
    return (known + 1, 0) if known < anchor - _REACH // 2 else (low + (known - low) % 2, anchor)


def anchors_of(value: str) -> Iterator[tuple[bytes, str]]:
    """With their encodings, for a value that is not ASCII."""
    value = unicodedata.normalize("NFC", value)
    letters, texts = "".join(c for c in value if c.isalpha() or is_mark(c)), _anchor_texts(value)
    encodings = *_WIDE, *_EAST_ASIAN, *_pages_for(frozenset(letters) - _ASCII)
    yield from _in_encodings(frozenset(texts), encodings)
    for anchor in filter(None, (_encoded(text, "euc_kr") for text in texts if _HANGUL.search(text))):
        for space in (b" ", _SHIFT_IN + b" " + _SHIFT_OUT)[: 1 + (b" " in anchor)]:
            yield anchor.translate(_TOP_BIT).replace(b" ", space), _SHIFTED
    if (tonal := _with_tones_apart(letters)) != letters and _encoded(tonal, "cp1258"):
        cases = (letters, letters.upper(), letters.lower())
        is_western = all(_encoded(_as_iconv(own), "cp1258") == _encoded(own, "cp1252") for own in cases)
        ways = [_with_tones_apart] if is_western else [_with_tones_apart, _as_iconv]
        spellings = {_encoded(way(text), "cp1258") for text in texts for way in ways}
        yield from ((anchor, "cp1258") for anchor in spellings if anchor)


@lru_cache(maxsize=4096)
def _in_encodings(texts: frozenset[str], encodings: Sequence[str]) -> list[tuple[bytes, str]]:
    """Many people of a large batch share a name."""
    each = ((_encoded(text, encoding), encoding, text) for encoding in encodings for text in texts)
    return list({(own, encoding): None for own, encoding, text in each if own and own != text.encode()})


@lru_cache(maxsize=4096)
def _pages_for(characters: frozenset[str]) -> list[str]:
    """Of code pages that write these alike, one stands for all. Any text is read as Windows-1252."""
    letters = "".join(characters)
    western = _encoded(letters, "cp1252")
    pages: dict[tuple[bytes, bytes | None], str] = {}
    for encoding in _SINGLE_BYTE:
        if own := _encoded(letters, encoding):
            capitals = _encoded(letters.upper(), encoding)
            if capitals or own != western:  # The Arabic page has French letters, but only small ones.
                pages.setdefault((own, capitals), encoding)
    return [page for page in pages.values() if page != "cp1252"]


def _encoded(text: str, encoding: str) -> bytes | None:
    for spelling in (text, text.translate(_STAND_INS)) if encoding in _SINGLE_BYTE else (text,):
        try:
            return spelling.encode(encoding)
        except UnicodeEncodeError:
            continue
    return None


def _with_tones_apart(text: str) -> str:
    """Windows-1258 writes a tone as a character of its own, after the vowel."""
    parts = _VIETNAMESE_TONES.sub(r"\2|\1", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", parts).replace("|", "")


def _as_iconv(text: str) -> str:
    """iconv keeps the few vowels whole for which the code page has a byte."""
    return "".join(c if _encoded(c, "cp1258") else _with_tones_apart(c) for c in text)


def _anchor_texts(value: str) -> set[str]:
    """The longest word that is not ASCII, in the likely cases; or two characters, in the likely spacings."""
    letters = [at for at, character in enumerate(value) if not character.isascii() and character.isalpha()]
    if not letters:
        return set()
    if is_unspaced(value[last := letters[-1]]) and not _encoded(value[last], "cp874"):
        pair = value[: last + 1].replace(" ", "").replace("\u3000", "")[-2:]
        return {space.join(pair) for space in ("", " ", "\u3000")} if len(pair) == 2 else set()
    words = [word for word in re.finditer(r"(?:[^\W\d_]|[\u0e31-\u0e4e])+", value) if not word[0].isascii()]
    found = max(reversed(words), key=lambda word: len(word[0]))
    texts = {word := found[0]}
    if len(word) < 3 and word != value:  # Any noise spells an initial, so what stands beside it is added.
        texts = {value[max(found.start() - 3, 0) : found.end() + 3], f", {word}", f"{word}, "}
    for text in list(texts):
        texts.add(unicodedata.normalize("NFC", _OFTEN_LEFT_OUT.sub("", unicodedata.normalize("NFD", text))))
        if set(value) & set("İıĞğŞş"):
            texts.add(text.replace("i", "İ").upper())
    return {case(text) for text in texts for case in (str, str.lower, str.upper, str.title)}
