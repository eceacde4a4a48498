"""Reads the records of a text file: JSON lines, a JSON list or object, or CSV with a header."""

import codecs
import csv
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from afterdelete.auditor.rules.rows import Line
from afterdelete.auditor.rules.values import written
from afterdelete.connectors import Gap, Location, Reason, Table

_LONGEST_RECORD = 32 << 20
_MOST_CELLS = 50_000
_BETWEEN = re.compile(r"[\s,\[\]]*")
_TITLE = re.compile(r"(?:[^\W\d]|[#$@])[\w .:?%()/#$-]{0,63}|")
_JSON = "{"

#: The line on which it starts (0 for the header), and its fields, or its text if it is damaged.
_Record = tuple[int, dict[str, Any] | str]


def without_records(location: Location) -> Gap:
    fix = "Narrow the rule's `path`, or judge the files by `file.modified`."
    return Gap(location, Reason.UNSUPPORTED, "It holds no records: it is no table, JSON or CSV.", fix)


def form_of(chunks: Iterator[bytes]) -> tuple[str | None, Iterator[bytes]]:
    """A brace for JSON, the separator for CSV, or else None. It gives the chunks back."""
    head = b""
    while len(head) < 1 << 16 and (more := next(chunks, None)) is not None:
        head += more
    text = head[: 1 << 16].decode("utf-8-sig", "replace")
    is_json = re.match(r"\s*(?:\{|\[\s*(?:\{|\]|\Z)|\Z)", text)
    return _JSON if is_json else _separator(text), chain([head], chunks)


def tables_in(location: Location, form: str, chunks: Iterable[bytes]) -> Iterator[Table]:
    """A damaged record comes as a loose table with its text. So does the header, which has no key."""
    texts = codecs.iterdecode(chunks, "utf-8-sig", "surrogateescape")
    batch: list[tuple[int, dict[str, Any]]] = []
    names: dict[str, None] = {}
    for line, fields in _json(texts) if form == _JSON else _csv(texts, form):
        if isinstance(fields, str):
            yield Table(location, [""], [[written(fields)]], [Line(line)] if line else None, is_loose=True)
            continue
        batch.append((line, fields))
        names |= dict.fromkeys(fields)
        if len(batch) * max(len(names), 10) > _MOST_CELLS:
            yield _table(location, list(names), batch)
            batch, names = [], {}
    if batch:
        yield _table(location, list(names), batch)


def _table(location: Location, names: list[str], batch: list[tuple[int, dict[str, Any]]]) -> Table:
    columns = [[written(fields.get(name)) for _, fields in batch] for name in names or [""]]
    return Table(location, names or [""], columns, [Line(line) for line, _ in batch])


def _json(texts: Iterator[str]) -> Iterator[_Record]:
    decoder, text, at, line, is_last = json.JSONDecoder(), "", 0, 1, False
    while True:
        start = between.end() if (between := _BETWEEN.match(text, at)) else at
        line, at = line + text.count("\n", at, start), start
        try:
            value, end = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            # No token holds a line break, so one after the fault shows that it is not just cut short.
            is_damaged = text.find("\n", getattr(error, "pos", at)) >= 0 or len(text) - at > _LONGEST_RECORD
            if not (is_damaged or is_last):
                more = next(texts, None)
                text, at, is_last = text[at:] + (more or ""), 0, more is None
                continue
            if at == len(text):
                return
            value, end = None, text.find("\n", at) + 1 or len(text)
        yield line, value if isinstance(value, dict) else text[at:end]
        line, at = line + text.count("\n", at, end), end


def _separator(head: str) -> str | None:
    first = re.split("[\r\n]", head, maxsplit=1)[0][:8192]
    titles = {s: next(csv.reader([first.replace("\0", "?")], delimiter=s), []) for s in ",;\t|"}
    separator = max(titles, key=lambda s: len(titles[s]))
    are_titles = all(_TITLE.fullmatch(title.strip()) and title.count(" ") < 4 for title in titles[separator])
    return separator if are_titles and (len(titles[separator]) > 1 or first.isidentifier()) else None


def _lines(texts: Iterator[str]) -> Iterator[str]:
    rest = ""
    for text in texts:
        *lines, rest = re.split(r"(?<=\n)|(?<=\r)(?=[^\n])", rest + text)
        yield from lines
        if len(rest) > _LONGEST_RECORD:
            yield rest
            rest = ""
    yield rest


def _csv(texts: Iterator[str], separator: str) -> Iterator[_Record]:
    csv.field_size_limit(_LONGEST_RECORD)
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for text in _lines(texts):
            taken.append(text)
            yield text

    rows, titles = csv.reader(lines(), delimiter=separator, strict=True), None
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
        if titles is None:
            titles = [title.strip() for title in cells]
            yield 0, "".join(taken)
        elif any(map(str.strip, cells)) and cells != titles:
            yield line, _by_title(titles, cells) if len(cells) == len(titles) else "".join(taken)


def _by_title(titles: list[str], cells: list[str]) -> dict[str, str]:
    fields = dict(zip(titles, cells, strict=True))
    if len(fields) < len(cells):  # The first of several with one title keeps it.
        return {t if titles.index(t) == n else f"{t}.{n}": cells[n] for n, t in enumerate(titles)}
    return fields
