"""A PDF page's text, followed by further readings of what the layout has broken or turned round."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

_RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+")
_WORD = re.compile(rf"{_RIGHT_TO_LEFT.pattern}|[^\s{_RIGHT_TO_LEFT.pattern[1:-2]}]+")
#: Words with nothing but line breaks between them.
_BROKEN = re.compile(r"(?<!\S)\S++(?: ?\n ?\S++)++")
_GOES_ON = re.compile(r"[@_+] | (?:@|[._+]\w)")
_ENDED = re.compile(r"(?:\.(?:com|org|net|edu|gov)|[^\w.-])\Z", re.IGNORECASE)
_MOST_LINES = 12
_APART = "\n|\n"


def text_of(page: Any) -> str:
    with closing(page.get_textpage()) as text:
        content = str(text.get_text_range()).replace("\r\n", "\n")
        turned = list(_by_position(text)) if _RIGHT_TO_LEFT.search(content) else []
    # U+FFFE is a hyphen at a line's end, which may or may not belong to the word.
    joined = (line.replace("\ufffe", "") for line in content.split("\n") if "\ufffe" in line)
    whole = content.replace("\ufffe", "-")
    addresses = {own for text in {whole, content.replace("\ufffe", "")} for own in _wrapped_addresses(text)}
    return _APART.join(["\n".join([whole, *joined]), *sorted(addresses), *turned])


def _wrapped_addresses(text: str) -> Iterator[str]:
    """Nothing says on which line an address starts or ends, so each that it may is tried."""
    for broken in _BROKEN.finditer(text) if "@" in text else ():
        parts = broken[0].split()
        for at in (number for number, part in enumerate(parts) if "@" in part):
            heads = list(_heads(parts[max(at - _MOST_LINES, 0) : at + 1]))
            tails = list(_tails(parts[at : at + _MOST_LINES]))
            yield from (head + parts[at] + tail for head in heads for tail in tails if head or tail)


def _heads(parts: list[str]) -> Iterator[str]:
    """What may stand before the last part, which has the @."""
    head = ""
    for earlier, later in reversed(list(pairwise(parts))):
        if not _GOES_ON.search(f"{earlier} {later}"):
            yield head
            is_a_word = earlier.isalpha() and earlier.istitle() and later.islower() and later[0].isalpha()
            if is_a_word or not re.search(r"[\w.'-]\Z", earlier):
                return
        if "@" in earlier:
            return
        head = earlier + head
    yield head


def _tails(parts: list[str]) -> Iterator[str]:
    tail = ""
    for earlier, later in pairwise(parts):
        if not _GOES_ON.search(f"{earlier} {later}"):
            yield tail
            is_a_word = later[0].isupper() and later[:2] != later[:2].upper()
            if is_a_word or _ENDED.search(parts[0] + tail):
                return
        if "@" in later:
            return
        tail += later
    yield tail


def _by_position(text: Any) -> Iterator[str]:
    """The library guesses at the order of right-to-left letters and words, so they are sorted by place.

    Letters that share a glyph may come in either order, and some programs draw the whole line mirrored.
    """
    from pypdfium2 import raw

    codes = (raw.FPDFText_GetUnicode(text, index) for index in range(text.count_chars()))
    characters = "".join(chr(code) if code < 0x110000 else " " for code in codes)
    readings: list[list[str]] = [[], [], []]
    given = []
    for line in re.finditer(r"[^\r\n]+", characters):
        if not _RIGHT_TO_LEFT.search(line[0]):
            continue
        words = sorted(
            [(_place(text, index), index) for index in range(*word.span())]
            for word in _WORD.finditer(characters, *line.span())
        )
        given.append(_only_right_to_left(_WORD.findall(line[0])))
        for reading, ties in zip(readings, (1, -1), strict=False):
            ordered = (sorted(word[::ties], key=itemgetter(0)) for word in words)
            reading.append(_only_right_to_left("".join(characters[at] for _, at in word) for word in ordered))
        readings[2].append(readings[0][-1][::-1])
    for number, lines in enumerate(readings):
        earlier = zip(given, *readings[:number], strict=True)
        is_new = [line not in known for line, known in zip(lines, earlier, strict=True)]
        # A name may run on into the next line, so the words on either side of a new one stay.
        for new, own in groupby(range(len(lines)), is_new.__getitem__):
            first, *_, last = 2 * list(own)
            if new:
                before, after = (
                    " ".join(lines[max(first - 1, 0) : first]),
                    " ".join(lines[last + 1 : last + 2]),
                )
                yield " ".join([*before.split()[-1:], "\n".join(lines[first : last + 1]), *after.split()[:1]])


def _place(text: Any, index: int) -> float:
    """It grows from right to left."""
    left, _, right, _ = text.get_charbox(index, loose=True)
    return -round(float(left + right), 2)


def _only_right_to_left(words: Iterable[str]) -> str:
    """Numbers and Latin words are in the page's own text, and here they would stand in the wrong order."""
    text = " ".join(word if _RIGHT_TO_LEFT.match(word) or word in ",-'" else "|" for word in words)
    return re.sub(r" ?([-']) ?", r"\1", re.sub(r"(?:\| )+\|", "|", text)).strip("| ")
