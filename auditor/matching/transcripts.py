"""Joins the timed words of a transcript, and the cues of subtitles."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from afterdelete.auditor.matching.assembly import Chain, Rejoined, regions
from afterdelete.auditor.matching.piece_records import PieceRecord, fields_of, names_a_stream, records
from afterdelete.connectors.patterns import regex

#: A word beside a time. That is a small number, unlike the time of an event.
SIGNS = (
    rb"""["'](?:punctuated_)?word["']+ ?: ?["']""",
    rb"""[( ]word=["']""",
    rb"""pronunciation["']""",
    rb"""["'](?:start|begin)(?:_?time|_ms)?["']+: ?(?:\d{1,8}[.,}\s]|["']+\d{1,8}(?:\.\d|["']))""",
    rb"""["']timestamps?["']+: ?(?:[\[(]\s*\d|\{\s*["']+from)""",
)
_KEYS = (b"word", b"Word", b"punctuated_word", b"text", b"content", b"Content")
#: The names of fields and columns.
START = regex(r"(?:start|begin)(?:_?(?:time|offset|ms|s|sec|seconds))?|from", re.IGNORECASE)
END = regex(r"(?:end|stop)(?:_?(?:time|offset|ms|s|sec|seconds))?|to", re.IGNORECASE)
_TIME = regex(rb"(\d+(?:[:.]\d+)*)s?")
CUE_SIGNS = (rb"\d --> \d", rb'\sbegin="\d', rb"\nDialogue: \d")
_CLOCK = rb"((?:\d+:)?\d\d:\d\d[.,]\d{2,3})"
_OFFSET = rb'"(\d+(?:[:.]\d+)*)[a-z]{0,2}"'
#: Of SRT and WebVTT, TTML, and SubStation Alpha. Each gives a cue's start, end and text.
_CUES = [
    regex(rb"(?m)^%s --> %s.*\n((?:[^\r\n]+(?:\r?\n|\Z))*)" % (_CLOCK, _CLOCK)),
    regex(rb"(?s)<p(?=\s)[^<>]*?\sbegin=%s[^<>]*?\send=%s[^<>]*>(.{0,4000}?)</p>" % (_OFFSET, _OFFSET)),
    regex(rb"(?m)^Dialogue: \d+,%s,%s,(?:[^,\n]*,){6}(.*)" % (_CLOCK, _CLOCK)),
]
_LINE_BREAK = rb"\n|<br ?/>|\\N"
_CUE_TEXT = regex(rb"(?:%s)|<[^<>]*>|\{\\[^{}]*\}|((?:(?!\\N|\{\\)[^<\r\n])+)" % _LINE_BREAK)
_JOINT = regex(rb"[@_-] .*|\. [a-z].?|. (?:@.?|[.'_-]\w)")
_VOICE = regex(rb"<v[ .][^>]*>")
#: In pieces.
_LONGEST_WORD = 24
_REACH = 1 << 13
#: In seconds. Other units are told by how long the words themselves take.
_LONGEST_PAUSE = 5


class Word(NamedTuple):
    piece: Rejoined
    start: float | None
    end: float | None = None
    speaker: object = None


def in_records(data: bytes, ends: Sequence[int]) -> Iterator[Chain]:
    for region in regions(ends, _REACH, len(data)):
        for own in records(data, *region, _KEYS):
            yield from spoken(map(_word, own))


def _word(record: PieceRecord) -> Word | None:
    """A list's first word also has the times of its whole segment before it."""
    if record.key == b"word" and b"punctuated_word" in record.head + record.tail:
        return None  # That one shows where a sentence ends.
    own = record.head.rfind(b"{") + 1
    fields: dict[str, bytes] = {}
    for part in (fields_of(record.head[:own]), fields_of(record.tail)[::-1], fields_of(record.head[own:])):
        fields |= {role: value for name, value in part if (role := _role_of(name))}
    start, end, duration = (
        seconds(time[1]) if (time := _TIME.fullmatch(fields.pop(role, b""))) else None
        for role in ("start", "end", "duration")
    )
    if start is None:  # A number has no time of its own where it could not be aligned.
        return Word(record.piece, None) if record.key == b"word" else None
    return Word(record.piece, start, start + duration if duration else end, fields or None)


@lru_cache(maxsize=1024)
def _role_of(name: bytes) -> str | None:
    text = name.decode().lower()
    if START.fullmatch(text) or text in ("offset", "timestamp"):
        return "start"
    return "end" if END.fullmatch(text) else text if text == "duration" or names_a_stream(name) else None


def seconds(time: bytes) -> float:
    total = 0.0
    for part in time.split(b":")[-3:]:
        total = 60 * total + float(b".".join(re.split(rb"[.,]", part)[:2]))
    return total


def in_subtitles(data: bytes, ends: Sequence[int]) -> Iterator[Chain]:
    for region, pattern in product(regions(ends, _REACH, len(data)), _CUES):
        words = list[Word]()
        for cue in pattern.finditer(data, *region):
            times, voice = (seconds(cue[1]), seconds(cue[2])), _VOICE.findall(cue[3])[:1] or None
            starts_a_line = True
            for found in _CUE_TEXT.finditer(data, *cue.span(3)):
                if text := found[1]:
                    is_apart = starts_a_line and not (words and _is_one_word(words[-1].piece.text, text))
                    words.append(Word(Rejoined(*found.span(), b" " * is_apart + text), *times, voice))
                starts_a_line = bool(re.fullmatch(_LINE_BREAK, found[0])) or (starts_a_line and not text)
        yield from spoken(words, list)


def spoken(
    words: Iterable[Word | None], spacing: Callable[[list[Rejoined]], list[Rejoined]] | None = None
) -> Iterator[Chain]:
    """One speaker's words, for as long as the time runs on without a long pause."""
    own, last = list[Rejoined](), None
    for word in [*words, None]:
        if word is None or (last and word.start is not None and not _follows(word, last)):
            if last and len(own) > 1:
                yield Chain((spacing or spaced)(own))
            own, last = [], None
        if word:
            own.append(word.piece)
            last = last if word.start is None else word


def _follows(word: Word, last: Word) -> bool:
    start, earlier = word.start or 0, last.start or 0
    if start < earlier or (word.speaker and last.speaker and word.speaker != last.speaker):
        return False
    if last.end is None:
        return True
    length = last.end - earlier
    if word.end and all(_counts_letters(each) for each in (word, last)):
        return start - last.end <= 1
    return start - last.end <= (_LONGEST_PAUSE if length < 30 else 10 * length)


def _counts_letters(word: Word) -> bool:
    """A tagger gives `start` and `end` too, as offsets, and leaves out the words between."""
    text = re.sub(rb"\\+u....", b"?", word.piece.text).decode(errors="replace")
    return (word.end or 0) - (word.start or 0) == len(text)


def spaced(pieces: Sequence[Rejoined]) -> list[Rejoined]:
    """Whisper's words bring their own spaces. Other lists have none."""
    own, since_a_space = [pieces[0]], 0 if pieces[0].text[:1] == b" " else _LONGEST_WORD
    for piece in pieces[1:]:
        since_a_space = 0 if piece.text[:1] == b" " else since_a_space + 1
        is_glued = since_a_space < _LONGEST_WORD or _is_one_word(own[-1].text, piece.text)
        own.append(piece if is_glued else piece._replace(text=b" " + piece.text))
    return own


def _is_one_word(earlier: bytes, later: bytes) -> bool:
    """As the parts of an address are."""
    return bool(_JOINT.fullmatch(b"%s %s" % (earlier[-1:], later[:2])))
