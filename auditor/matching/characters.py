"""Which characters count as the same.

`fold` removes the differences that never matter. `bare` also drops accents, and blanks everything
that is no letter or digit.
"""

import unicodedata
from functools import cache

from afterdelete.connectors.patterns import regex

_APOSTROPHES = frozenset("’‘‛ʼʻʹ`´′＇")
_DASHES = frozenset("‐‑‒–—―−﹣－")
# Letters whose stroke or ligature Unicode does not decompose.
_STROKED = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "þ": "th", "æ": "ae", "œ": "oe"}
_UNSPACED = regex(
    "[\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u3005-\u3007\u3040-\u31ff"
    "\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af]"
)
_ACCENT = regex("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f" + "".join(_STROKED) + "]*")
_STRAY_BYTES = range(0xDC80, 0xDD00)


def is_stray_byte(character: str) -> bool:
    """Whether it stands for a byte that is not UTF-8."""
    return ord(character) in _STRAY_BYTES


def _fold_character(character: str) -> str:
    if is_stray_byte(character):  # Most often, that is Windows-1252.
        character = bytes([ord(character) & 0xFF]).decode("cp1252", "replace")
    category = unicodedata.category(character)
    if character in _APOSTROPHES:
        return "'"
    if character in _DASHES:
        return "-"
    if character in "İı":
        return "i"
    if category == "Cf":
        return ""
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if category[0] == "Z" or character in "\v\f\x85":
        return " "
    if category in ("So", "Sk", "No"):
        return character.lower()  # Decomposed, ™ and ² would lengthen the word before them.
    if category == "Cs":
        return "\ufffd"
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())


class _Folds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        self[code] = folded = _fold_character(chr(code))
        return folded


_FOLDS = _Folds()


def fold(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text.lower().replace("`", "'")
    return unicodedata.normalize("NFD", text.translate(_FOLDS)).replace("i\u0307", "i")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace")


def is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M"


def is_letter_or_digit(character: str) -> bool:
    return character.isalpha() or character.isdecimal()


def is_unspaced(character: str) -> bool:
    """Whether this script writes words, or a word and its particles, without a space between."""
    return bool(_UNSPACED.match(character))


def only_accents(marks: str) -> bool:
    """Whether writers leave these marks out. Thai vowels and Japanese voicing marks are no accents."""
    return bool(_ACCENT.fullmatch(marks))


@cache
def bare(folded_character: str) -> str:
    if is_mark(folded_character):
        return ""
    if is_letter_or_digit(folded_character):
        return _STROKED.get(folded_character, folded_character)
    return " "
