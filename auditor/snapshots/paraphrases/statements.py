"""Splits prose into the short, nameless statements that are compared."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from afterdelete.auditor.snapshots.paraphrases.mentions import HAN, PERSON, mark_person

#: In a longer text, one fact is drowned by the others. A Chinese character counts as three.
LONGEST = 240

_MAY_BE_PROSE = re.compile(rf"[\s{HAN}]")
_HAN = re.compile(f"[{HAN}]")
_MACHINE_TEXT = re.compile(
    r"https?://[!-~]*[\w/]|\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z-]*|"
    r"\b(?=[a-z_-]{0,40}\d)(?=[\d_-]{0,40}[a-z])[\w-]{20,}",
    re.ASCII | re.I,
)
_SENTENCE_END = re.compile(
    r"[\n\r\t。!?;]|\.(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\b(?:Mrs|e\.g|i\.e)\.)(?<!\bProf\.)"
    rf"(?=[\"'”’)]*(?:[\s{HAN}]|$))"
)
_EDGES = " .,:、*#>•-–—\"'“”‘’"
_WORD = re.compile(rf"(?<!\w)[^\W\d_{HAN}]+(?:['’][a-z]+)?(?!\w)")
_PLEASANTRY = re.compile(
    "afternoon|again|best|bye|cheers|dear|evening|good|goodbye|great|hello|hey|hi|kind|morning|much|no|"
    "ok|okay|please|regards|so|sorry|sounds|sure|thank|thanks|there|very|welcome|wishes|yes|you",
    re.I,
)
_CHINESE_PLEASANTRY = re.compile(
    "[你您]好|(?:早上|上午|下午|晚上|大家)好|(?:非常)?[谢感多]谢[你您]?|不客气|没问题|没关系|对不起|不好意思|好的|收到|再见"
)
# Memories leave the subject out, as in "Dislikes olives", while two other words are a name or a label.
_VERB_AND_OBJECT = re.compile(r"[A-Za-z]+(?:s|ed) \w+")


def statements_of(text: str, names: Sequence[str] = ()) -> list[str]:
    """Each statement once, in order, with a neutral subject for these names and for emails and phones."""
    if not _MAY_BE_PROSE.search(text):
        return []
    text = _MACHINE_TEXT.sub(" ", mark_person(unicodedata.normalize("NFKC", text), tuple(names)))
    pieces = (piece for sentence in _SENTENCE_END.split(text) for piece in _pieces(sentence))
    return list(dict.fromkeys(_with_neutral_subject(piece) for piece in pieces if _says_something(piece)))


def _pieces(sentence: str) -> Iterator[str]:
    """Cut after a clause if there is one in reach, or else between words."""
    sentence = " ".join(sentence.split())
    start = 0
    while start < len(sentence):
        piece = sentence[start : start + LONGEST]
        piece = piece[: LONGEST * len(piece) // (len(piece) + 2 * len(_HAN.findall(piece)))]
        if start + len(piece) < len(sentence):
            cuts = (piece.rfind(mark, len(piece) // 3) for mark in (", ", ",", " and ", " but ", " "))
            piece = piece[: next((cut + 1 for cut in cuts if cut >= 0), len(piece))]
        start += len(piece)
        yield piece.strip(_EDGES)


def _says_something(piece: str) -> bool:
    characters = 0 if piece.isascii() else len(_HAN.findall(_CHINESE_PLEASANTRY.sub("", piece)))
    words = _WORD.findall(piece.replace(f"{PERSON}'s", "").replace(f"{PERSON}’s", ""))
    if not characters and all(map(_PLEASANTRY.fullmatch, words)):
        return False
    size = len(words) + characters * 3 / 4
    if piece.startswith(PERSON):
        return size >= 1
    return size >= 3 or (size == 2 and bool(_VERB_AND_OBJECT.fullmatch(piece)))


def _with_neutral_subject(piece: str) -> str:
    """The word that an agent's memory uses for the person."""
    return piece.replace(PERSON, "用户" if _HAN.search(piece) else "User")
