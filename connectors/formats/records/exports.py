"""Every record of an export in turn, with or without a hit: JSON lines, a JSON list or object, or CSV."""

import codecs
import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Literal

from afterdelete.connectors.formats.records.delimited import LONGEST_ROW, Heading, rows_in

_BETWEEN = re.compile(r"[\s,\[\]]*")
_TITLE = re.compile(r"(?:[^\W\d]|[#$@])[\w .:?%()/#$-]{0,63}|")

Layout = Heading | Literal["json"]
#: The line on which it starts (0 for the heading), and its fields, or its text if it is damaged.
_Exported = tuple[int, dict[str, Any] | str]


def layout_of(chunks: Iterator[bytes]) -> tuple[Layout | None, Iterator[bytes]]:
    """It gives the chunks back."""
    head = b""
    while len(head) < 1 << 16 and (more := next(chunks, None)) is not None:
        head += more
    text, chunks = head[: 1 << 16].decode("utf-8-sig", "replace"), chain([head], chunks)
    if re.match(r"\s*(?:\{|\[\s*(?:\{|\]|\Z)|\Z)", text):
        return "json", chunks
    # A row that is plainly one of titles may stand below a caption. Any other has to come first.
    heading = Heading.of(text, lambda _: False) or Heading.of(text, lambda _: True, lines_above=0)
    titles = heading.titles if heading and len(heading.separator) == 1 else ()
    are_titles = all(_TITLE.fullmatch(title) and title.count(" ") < 4 for title in titles)
    return heading if are_titles and (len(titles) > 1 or "".join(titles).isidentifier()) else None, chunks


def records_in(layout: Layout, chunks: Iterable[bytes]) -> Iterator[_Exported]:
    texts = codecs.iterdecode(chunks, "utf-8-sig", "surrogateescape")
    return _json(texts) if layout == "json" else _csv(texts, layout)


def _json(texts: Iterator[str]) -> Iterator[_Exported]:
    decoder, text, at, line, is_last = json.JSONDecoder(), "", 0, 1, False
    while True:
        start = between.end() if (between := _BETWEEN.match(text, at)) else at
        line, at = line + text.count("\n", at, start), start
        try:
            value, end = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            # No token holds a line break, so one after the fault shows that it is not just cut short.
            is_damaged = text.find("\n", getattr(error, "pos", at)) >= 0 or len(text) - at > LONGEST_ROW
            if not (is_damaged or is_last):
                more = next(texts, None)
                text, at, is_last = text[at:] + (more or ""), 0, more is None
                continue
            if at == len(text):
                return
            value, end = None, text.find("\n", at) + 1 or len(text)
        yield line, value if isinstance(value, dict) else text[at:end]
        line, at = line + text.count("\n", at, end), end


def _lines(texts: Iterator[str]) -> Iterator[str]:
    rest = ""
    for text in texts:
        *lines, rest = re.split(r"(?<=\n)|(?<=\r)(?=[^\n])", rest + text)
        yield from lines
        if len(rest) > LONGEST_ROW:
            yield rest
            rest = ""
    yield rest


def _csv(texts: Iterator[str], heading: Heading) -> Iterator[_Exported]:
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for text in _lines(texts):
            taken.append(text)
            yield text

    rows, titles = rows_in(lines(), heading.separator, strict=True), [*heading.titles]
    while True:
        taken.clear()
        line = rows.line_num + 1
        try:
            cells = next(rows)
        except StopIteration:
            return
        except csv.Error:
            yield line, "".join(taken)
            continue
        if line <= heading.line + 1:
            yield 0, "".join(taken)
        elif any(map(str.strip, cells)) and cells != titles:
            yield line, _by_title(titles, cells) if len(cells) == len(titles) else "".join(taken)


def _by_title(titles: Sequence[str], cells: list[str]) -> dict[str, str]:
    fields = dict(zip(titles, cells, strict=True))
    if len(fields) < len(cells):  # The first of several with one title keeps it.
        return {t if titles.index(t) == n else f"{t}.{n}": cells[n] for n, t in enumerate(titles)}
    return fields
