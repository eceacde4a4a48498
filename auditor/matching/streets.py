"""The line of a postal address that has its street and number, and the ways to write it."""

import re
from collections.abc import Iterator
from itertools import product

from afterdelete.auditor.matching.characters import fold, is_unspaced
from afterdelete.connectors.patterns import regex

_SPELLINGS = [
    *(("street", "st"), ("road", "rd"), ("avenue", "ave", "av"), ("drive", "dr"), ("lane", "ln")),
    *(("boulevard", "blvd", "bd"), ("court", "ct"), ("place", "pl"), ("square", "sq"), ("terrace", "ter")),
    *(("highway", "hwy"), ("parkway", "pkwy"), ("north", "n"), ("south", "s"), ("east", "e"), ("west", "w")),
    *(("avenida", "avda"), ("ulica", "ul")),
]
_OTHERS = {word: own for own in _SPELLINGS for word in own}
_GERMAN = regex(r"(.*)(?:strasse|str)")
_NUMBER = r"\d{1,5}[a-z]?(?:[-/]\d{1,4}[a-z]?)?"
_UNIT = regex(r"(?i)(?:\b(?:flat|apt|apartment|unit|suite|ste|floor|room|building)\b\.?|#) ?\w{1,5}\b")
_HAS_A_NUMBER = regex(rf"(?i)(?<!\w){_NUMBER}(?!\w)")
_ONLY_A_NUMBER = regex(rf"(?i){_NUMBER}")
_POSTCODE_AND_TOWN = regex(r"\d{4,5} \D+|\D+ \d{4,6}")
_MOST_WAYS = 24


def street_line(address: str) -> str | None:
    """The first line with a number and a word. A town alone, or a flat's number, is none."""
    if any(map(is_unspaced, address)):
        return address.strip() if any(map(str.isdecimal, address)) else None
    parts = [part for line in re.split(r"[,\n;]|\\n", address) if (part := _UNIT.sub("", line).strip())]
    for position, part in enumerate(parts):
        following = "".join(parts[position + 1 : position + 2])
        # As in "14, rue des Lilas" and "Via Roma, 14".
        line = f"{part} {following}" if any(map(_ONLY_A_NUMBER.fullmatch, (part, following))) else part
        is_a_town = position and _POSTCODE_AND_TOWN.fullmatch(line) and position == len(parts) - 1
        if _HAS_A_NUMBER.search(line) and re.search(r"[^\W\d]{3}", line) and not is_a_town:
            return line
    return None


def spellings(address: str) -> Iterator[str]:
    """Folded, with words long and short, and with the number at either end."""
    line = " ".join(fold(street_line(address) or address).replace(".", " ").split())
    ways = product(*map(_of_word, line.split()))
    for words, _ in zip(ways, range(_MOST_WAYS), strict=False):
        yield " ".join(words)
        if len(words) > 1 and _ONLY_A_NUMBER.fullmatch(words[0]):
            yield " ".join([*words[1:], words[0]])
        elif len(words) > 1 and _ONLY_A_NUMBER.fullmatch(words[-1]):
            yield " ".join([words[-1], *words[:-1]])


def _of_word(word: str) -> tuple[str, ...]:
    """The word as it was given comes first."""
    german = _GERMAN.fullmatch(word)
    others = (german[1] + "strasse", german[1] + "str") if german else _OTHERS.get(word, ())
    return tuple(dict.fromkeys([word, *others]))
