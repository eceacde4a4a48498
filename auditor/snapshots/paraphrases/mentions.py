"""Finds where a text names a person: by name, email or phone."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

#: Stands for the person until the sentence's language is known. Unicode gives it to no character.
PERSON = "\ufdd0"
HAN = "\u3400-\u9fff\U00020000-\U000323af"

# Chinese has no spaces, so a Chinese character also ends a word of another script.
_START, _END = rf"(?<![^\W{HAN}])", rf"(?![^\W{HAN}])"
_HAS_HAN = re.compile(f"[{HAN}]")
_EMAIL = re.compile(
    rf"{_START}(?:[^\W{HAN}]|[.+%'-]){{1,64}}@[a-zA-Z0-9-]{{1,63}}(?:\.[a-zA-Z0-9-]{{1,63}})+"
)
_NUMBER = re.compile(rf"{_START}\+?\(?\d(?:[ ().-]{{0,2}}\d){{6,14}}{_END}")
_DATE_OR_AMOUNT = re.compile(r"\d{4}-\d\d?-\d\d?\b.*|\d\d?[.-]\d\d?[.-]\d{4}\b.*|\d{1,3}([ .]000)+|\d+\.\d+")
_LOCAL_PHONE = re.compile(r"\d{3}-\d{4}")
_RUN = re.compile(
    rf"(?:\b(?i:mr|mrs|ms|miss|mx|dr|prof)\.? )?{PERSON}(?:(?: [A-Z]\.?)?[ ,(<-]{{0,2}}{PERSON}[)>]?)*"
)
_TITLES = "先生|女士|小姐|太太|老师|医生|同学|经理|师傅|阿姨"
_LONG_FAMILY_NAMES = (
    "欧阳",
    "司马",
    "上官",
    "诸葛",
    "东方",
    "皇甫",
    "尉迟",
    "公孙",
    "慕容",
    "夏侯",
    "司徒",
    "令狐",
)
_PARTICLES = re.compile("al|bin|da|de|del|der|di|dr|du|el|jr|la|le|mr|mrs|ms|of|sr|the|van|von", re.I)
# Alone, these are names only if they have a capital.
_EVERYDAY_WORDS = re.compile(
    "an|art|baker|bell|best|bill|black|brown|can|case|chase|cook|dawn|day|do|faith|fox|frank|grace|grant|"
    "gray|green|hall|he|hill|hope|hunter|joy|king|lane|long|love|ma|man|mark|may|my|park|pat|price|rice|"
    "rich|rob|rose|so|song|stone|sue|summer|sun|to|ward|west|white|will|wood|you|young",
    re.I,
)


def mark_person(text: str, names: tuple[str, ...]) -> str:
    """The text, which is in NFKC, with `PERSON` for each of these names and for any email or phone."""
    text = text.replace(PERSON, " ")
    if "@" in text:
        text = _EMAIL.sub(PERSON, text)
    text = _NUMBER.sub(lambda match: PERSON if _is_phone(match[0]) else match[0], text)
    if pattern := _pattern_of(names):
        text = pattern.sub(PERSON, text)
    return _RUN.sub(PERSON, text) if PERSON in text else text


def _is_phone(number: str) -> bool:
    if number[0] == "+" or _LOCAL_PHONE.fullmatch(number):
        return True
    return sum(map(str.isdigit, number)) >= 9 and not _DATE_OR_AMOUNT.fullmatch(number)


@lru_cache(maxsize=1024)
def _pattern_of(names: tuple[str, ...]) -> re.Pattern[str] | None:
    forms: set[tuple[int, str]] = set()
    for name in names:
        name = unicodedata.normalize("NFKC", name)
        if _HAS_HAN.search(name):
            forms.update(_chinese_forms("".join(_HAS_HAN.findall(name))))
            name = _HAS_HAN.sub(" ", name)
        unaccented = "".join(c for c in unicodedata.normalize("NFD", name) if not unicodedata.combining(c))
        forms.update(_spaced_forms(name), _spaced_forms(unaccented))
    # The longest first, or a part would match and leave the rest of the name.
    return re.compile("|".join(form for _, form in sorted(forms, reverse=True))) if forms else None


def _chinese_forms(name: str) -> Iterator[tuple[int, str]]:
    cut = 2 if len(name) > 2 and name.startswith(_LONG_FAMILY_NAMES) else 1
    family, given = name[:cut], name[cut:]
    if given:
        yield len(name), f"{'[ ·]?'.join(name)}(?:{_TITLES})?"
    # One character alone is far more often part of a word than a name.
    yield cut, f"[老小]?{family}(?:{_TITLES})|[老小]{family}"
    yield from ((len(part), f"{part}(?:{_TITLES})?") for part in (family, given) if len(part) > 1)


def _spaced_forms(name: str) -> Iterator[tuple[int, str]]:
    words = re.findall(r"[^\s,.()·]+", name)
    if not any(map(str.isalpha, name)):
        return
    if len(words) > 1:
        yield len(name), _START + "(?i:" + r"[\s,.]{1,3}".join(map(_literal, words)) + ")" + _END
    for part in {*words, *(half for word in words for half in word.split("-"))}:
        if _EVERYDAY_WORDS.fullmatch(part):
            yield len(part), f"{_START}(?:{part.capitalize()}|{part.upper()}){_END}"
        elif len(part) > 1 and (len(words) == 1 or not _PARTICLES.fullmatch(part)):
            yield len(part), f"{_START}(?i:{_literal(part)}){_END}"


def _literal(word: str) -> str:
    return re.sub("['’]", "['’]", re.escape(word))
