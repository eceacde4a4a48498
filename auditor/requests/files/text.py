"""Turns the bytes of a requests file into text.

A wrongly decoded name is found nowhere, which would be a false pass. So where the bytes do not
settle the encoding, none is trusted: an identifier is searched for in each plausible spelling.
"""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.base.user_files import marked_encoding
from afterdelete.auditor.requests.files.garbled_words import foreign_words, is_garbled

#: The likelier ones first, with the names that a report gives them.
LEGACY = {
    **{f"cp{page}": f"Windows-{page}" for page in (1252, 1250, 1254, 1257, 1251, 1253)},
    "gb18030": "GB18030",
    "cp932": "Shift-JIS",
    "cp950": "Big5",
    "cp949": "EUC-KR",
    "euc_jp": "EUC-JP",
    **{f"cp{page}": f"Windows-{page}" for page in (1255, 1256, 1258, 874)},
    "mac_roman": "Mac Roman",
    "cp850": "DOS 850",
    "cp852": "DOS 852",
    "cp866": "DOS 866",
    "iso8859_2": "ISO 8859-2",
    "iso8859_15": "ISO 8859-15",
    "koi8_r": "KOI8-R",
}
_WINDOWS_BYTES = {ord(c): b for b in range(0x80, 0xA0) for c in bytes([b]).decode("cp1252", "ignore")}
_WORDS_JUDGED = 2000
_FIX = "Save it as UTF-8, or set `encoding` in the config's [requests]."


class Respelling(NamedTuple):
    """Reads a cell as if its file had been in another encoding."""

    read_as: str
    meant: str

    def __call__(self, cell: str) -> str:
        if cell.isascii():
            return cell
        try:
            if self.read_as == "cp1252":  # Windows passes on the five bytes that Python's codec refuses.
                return cell.translate(_WINDOWS_BYTES).encode("latin-1").decode(self.meant)
            return cell.encode(self.read_as).decode(self.meant)
        except UnicodeError:
            return cell


#: Mends UTF-8 that a spreadsheet once opened as Windows-1252.
MENDING = Respelling("cp1252", "utf-8")


@dataclass(frozen=True)
class DecodedFile:
    text: str = field(repr=False)
    encoding: str
    respellings: tuple[Respelling, ...] = ()
    guessed: bool = False


def decode(file: str, data: bytes, declared: str | None, known_titles: Callable[[str], int]) -> DecodedFile:
    """`known_titles` counts the titles that a text's header is understood to have."""
    certain = marked_encoding(data) or declared or _wide_encoding(data)
    encoding = codecs.lookup(certain or "utf-8").name.removesuffix("-sig")
    try:
        text = data.decode(encoding).lstrip("\ufeff")
    except UnicodeError as error:
        if not certain:
            return _guess(file, data, known_titles)
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"{file}, line {line}: the text is not valid {encoding}. {_FIX}") from None
    if text.isascii():
        return DecodedFile(text, encoding)
    if not encoding.startswith("utf"):
        # The config may name the encoding of an earlier file, and this one be UTF-8.
        by_chance = any(_is_utf_8_by_chance(other) for _, other in _readings(data, ["utf-8"]))
        return DecodedFile(text, encoding, () if by_chance else (Respelling(encoding, "utf-8"),))
    respellings = [MENDING]
    if not certain and _is_utf_8_by_chance(text):
        respellings += [Respelling(encoding, other) for other in ("gb18030", "cp950", "cp949", "euc_jp")]
    return DecodedFile(text, encoding, tuple(respellings))


def _is_utf_8_by_chance(text: str) -> bool:
    """A few Chinese characters can be valid UTF-8, and then read as a jumble of two-byte letters."""
    if re.search(r"[^\0-\u07ff]|[A-Za-z][^\0-\x7f]|[^\0-\x7f][A-Za-z]", text):
        return False
    words = foreign_words(text)
    letters = "".join(words)
    in_use = any(len(letters.encode(f"cp{page}", "ignore")) == len(letters) for page in range(1250, 1259))
    return _garbled(text, "utf-8")[1] > 0.5 or (not in_use and all(len(word) <= 3 for word in words))


def _wide_encoding(data: bytes) -> str | None:
    """UTF-16 or UTF-32 without a mark: the one in which the most characters are ASCII."""
    if b"\0" not in data:
        return None
    shares = {
        encoding: len(text.encode("ascii", "ignore")) / len(text)
        for encoding, text in _readings(data, ["utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"])
        if "\0" not in text
    }
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best and shares[best] > 0.1 else None


def _readings(data: bytes, encodings: list[str]) -> Iterator[tuple[str, str]]:
    for encoding in encodings:
        with suppress(UnicodeError):
            yield encoding, data.decode(encoding)


def _garbled(text: str, encoding: str) -> tuple[int, float]:
    """The number and the share of garbled words, in a sample from all over the text."""
    lines = [line for line in text.split("\n") if not line.isascii()]
    words = set(foreign_words("\n".join(lines[:: len(lines) // _WORDS_JUDGED + 1])))
    count = sum(is_garbled(word, encoding) for word in words)
    return count, count / max(len(words), 1)


def _guess(file: str, data: bytes, known_titles: Callable[[str], int]) -> DecodedFile:
    # Lines in UTF-8, from a second export, say nothing about the others.
    legacy = b"\n".join(line for line in data.splitlines() if not any(_readings(line, ["utf-8"])))
    scores = {encoding: _garbled(text, encoding) for encoding, text in _readings(legacy, list(LEGACY))}
    # One odd word, such as a brand, must not rule out the true encoding.
    plausible = [encoding for encoding, (count, share) in scores.items() if count <= 2 or share <= 0.5]
    texts = dict(_readings(data, plausible))
    if not texts or min(scores[encoding][1] for encoding in texts) > 0.5:
        raise InputError(f"{file}: the text is not UTF-8, and its encoding cannot be told. {_FIX}")
    best = min(texts, key=lambda encoding: (-known_titles(texts[encoding]), scores[encoding][1]))
    others = [Respelling(best, other) for other in (*plausible, "utf-8") if other != best]
    return DecodedFile(texts[best], best, tuple(others), guessed=True)
