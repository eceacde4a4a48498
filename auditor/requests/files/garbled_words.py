"""Tells words from the noise that a wrong encoding makes of them.

Statistical detectors need more text than a few names, so this looks at the build of each word.
"""

import re
import unicodedata
from functools import cache, lru_cache

from afterdelete.connectors.patterns import regex

_BREAK = regex(r"[\0-@\[-`{-\x7f\xa0’´–—·\u3000-\u3002・，：；（）「」]+")
_OPENING, _CLOSING = "„“«‘‚¿¡", "“”»’…°€®™"
_EAST_ASIAN = {"CJK", "HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA", "IDEOGRAPHIC", "HANGUL", "FULLWIDTH"}
#: For each encoding, a smaller one and the first bytes there of the characters in daily use.
_COMMON = {
    "gb18030": ("gb2312", range(0xB0, 0xF8)),
    "cp950": ("big5", range(0xA4, 0xC7)),
    "cp932": ("euc_jp", range(0xA1, 0xD0)),
    "euc_jp": ("euc_jp", range(0xA1, 0xD0)),
    "cp949": ("euc_kr", range(0xB0, 0xC9)),
}


def foreign_words(text: str) -> list[str]:
    """The words that depend on the encoding."""
    return [word for word in _BREAK.split(text) if not word.isascii()]


def garbled_words(text: str, encoding: str) -> int:
    return sum(is_garbled(word, encoding) for word in foreign_words(text))


def is_all_garbled(text: str, encoding: str) -> bool:
    words = foreign_words(text)
    return bool(words) and all(is_garbled(word, encoding) for word in words)


@cache
def _script(character: str) -> str:
    if unicodedata.category(character)[0] not in "LM":
        return ""
    script = unicodedata.name(character, "").partition(" ")[0]
    return "CJK" if script in _EAST_ASIAN else "LATIN" if script == "COMBINING" else script


@cache
def _is_rare(character: str, encoding: str) -> bool:
    if encoding not in _COMMON:
        return False
    smaller, leads = _COMMON[encoding]
    code = character.encode(smaller, "ignore")
    return len(code) != 2 or code[0] not in leads


@lru_cache(maxsize=100_000)
def is_garbled(word: str, encoding: str) -> bool:
    word = word.lstrip(_OPENING).rstrip(_CLOSING)
    foreign = [character for character in word if not character.isascii()]
    if not foreign:
        return False
    scripts = set(map(_script, foreign))
    has_ascii = len(foreign) < len(word)
    if len(scripts) > 1 or "" in scripts or unicodedata.category(word[0])[0] == "M":
        return True
    if scripts == {"CJK"}:
        # Such a character can swallow the ASCII letter after an accented one.
        if has_ascii and not re.search(r"[^\0-\x7f]{2}", word):
            return True
        return sum(_is_rare(character, encoding) for character in foreign) > (len(foreign) + 1) // 2
    if scripts == {"HALFWIDTH"}:  # Katakana, in which a family name and a given name are rarely short.
        return has_ascii or len(word) < 2
    if scripts == {"LATIN"}:
        if not has_ascii:
            return len(word) > 2 or not (len(word) == 1 or word.istitle())
        word = re.sub(r"^(?:Ma?c|De|Di|L[ae]|Van)(?=[A-Z])|ß", "", word)
    elif has_ascii:
        return True
    return not (word == word.lower() or word.isupper() or word == word.capitalize())
