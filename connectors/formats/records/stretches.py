"""Cuts the stretch around a hit out of a long text, so that only that has to be parsed."""

import re
from typing import NamedTuple

from afterdelete.connectors.formats import sql_syntax
from afterdelete.connectors.formats.records import statements
from afterdelete.connectors.formats.records.delimited import line_start
from afterdelete.connectors.patterns import regex

#: A record is followed this far to either side of a hit.
REACH = 1 << 14
#: A line of JSON up to this size is parsed whole.
LONGEST_LINE = 1 << 18
#: The start of a long list, a table or a statement is looked for this far back.
FAR = 1 << 22
_ONE_PAIR = regex(rb"""[ \t]*["']?[^\W\d][\w. \x80-\xff-]{0,40}["']? ?(?:[=:]|\xef\xbc\x9a)[^=:\n]*\n?""")
_MOST_PAIRS = 50
_INDENT = regex(rb"[ \t]*")
#: Where a text that was cut anywhere is certainly outside a string.
_FOOTHOLD = regex(rb"""(?<=[{,\[])\s?(?:\{?"[^"\\]{1,64}": ?|\[)|<[\w/]|(?<=\d,)""")
_COLUMNS = regex(rb'"columns": ?\[[^\[\]]*\]')
_NAME_BEFORE = regex(rb"""(?:"[^"]{1,64}"|\w+) ?[:=]\s*\Z""")
_CARD = regex(rb"BEGIN:VCARD", re.IGNORECASE)


class Stretch(NamedTuple):
    start: int
    end: int
    #: What has to be put before it, such as the titles of its table.
    lead: bytes = b""
    #: It ends in the middle of records, so it only answers for what is well inside it.
    is_cut: bool = False


def line_end(data: bytes, at: int) -> int:
    return data.find(b"\n", at) % (len(data) + 1)


def has_cards(head: bytes) -> bool:
    return bool(_CARD.search(head, 0, 64))


def line_of_json(data: bytes, at: int) -> Stretch | None:
    """It is a record whatever stands around it."""
    start, end = line_start(data, at), line_end(data, at)
    is_one = (
        end - start <= LONGEST_LINE
        and data.startswith(b"{", start)
        and data[start:end].rstrip().endswith(b"}")
    )
    return Stretch(start, end) if is_one else None


def around(data: bytes, at: int, is_document: bool, head: bytes) -> Stretch:
    """`is_document`: lines that are not indented belong together too, as in YAML."""
    if own := line_of_json(data, at):
        return own
    start, end = line_start(data, at), line_end(data, at)
    line = data[start : min(end, start + LONGEST_LINE)]
    if end - start > 2 * REACH:
        return _cut(data, at, start, end, head)
    if has_cards(head):
        first = max(data.rfind(b"BEGIN:", max(at - FAR, 0), at), 0)
        return Stretch(first, min(data.find(b"END:", at) % (len(data) + 1), at + REACH), b"BEGIN:VCARD\n")
    if (b"(" in line or b")" in line or line.rstrip().endswith(b",")) and (
        own := _statement(data, at, start, REACH if is_document and head.lstrip()[:1] in b"[{<" else FAR)
    ):
        return own
    if is_document and len(data) <= 2 * REACH:
        return Stretch(0, len(data))
    is_balanced = sum(map(line.count, b"{[(")) == sum(map(line.count, b"}])"))
    if is_document or line[:1] in b" \t" or not is_balanced:
        return _block(data, at, start, is_document, head)
    return _pairs(data, start, end)


def _pairs(data: bytes, start: int, end: int) -> Stretch:
    """A line alone, or with its neighbours if each is one field, as in a form."""
    if _ONE_PAIR.fullmatch(data, start, end):
        for _ in range(_MOST_PAIRS):
            if start and _ONE_PAIR.fullmatch(data, earlier := line_start(data, start - 1), start):
                start = earlier
            if end < len(data) and _ONE_PAIR.fullmatch(data, end + 1, later := line_end(data, end + 1)):
                end = later
    return Stretch(start, end)


def _indent(data: bytes, start: int) -> int:
    found = _INDENT.match(data, start)
    return len(found[0]) if found else 0


def _less_indented(data: bytes, start: int, indent: int, reach: int) -> int | None:
    """The start of the nearest line before this one that has less than that indentation."""
    line, size = re.compile(rb"\n[ \t]{0,%d}\S" % (indent - 1)), 1 << 9
    while True:
        low = max(start - min(size, reach), 0)
        if found := [*line.finditer(b"\n" * (not low) + data[low:start])]:
            return low + found[-1].start() + bool(low)
        if not low or size >= reach:
            return None
        size *= 32


def _block(data: bytes, at: int, line: int, is_document: bool, head: bytes) -> Stretch:
    """The largest block by indentation that is within reach, after the first lines of those around it."""
    best, start, indent = None, line, _indent(data, line)
    while True:
        end = re.compile(rb"\n[ \t]{0,%d}(?=\S)(?![\[{(]\s*\n)([\]})<]?)" % indent).search(
            data, at, at + REACH
        )
        if not end and at + REACH < len(data):
            break
        last = len(data) if not end else line_end(data, end.end()) if end[1] else end.start()
        if start < line or not indent:
            best = Stretch(start, min(last, at + REACH))
        if not indent or (outer := _less_indented(data, start, indent, REACH - (line - start))) is None:
            break
        start, indent = outer, _indent(data, outer)
    is_flat = is_document and best and not _indent(data, best.start) and data[best.start] not in b"-<{["
    if best is None or is_flat:
        low, high = max(at - REACH // 2, 0), min(at + REACH // 2, len(data))
        best = Stretch(line_start(data, low), min(line_end(data, high), at + REACH), is_cut=True)
    lead, start = b"", best.start
    while (indent := _indent(data, start)) and (
        outer := _less_indented(data, start, indent, FAR if best.is_cut and not lead else REACH)
    ) is not None:
        lead, start = data[outer : line_end(data, outer)][:200] + b"\n" + lead, outer
    return best._replace(lead=_titles(data, best, head) or lead)


def _cut(data: bytes, at: int, start: int, end: int, head: bytes) -> Stretch:
    """Out of a very long line."""
    if own := _statement(data, at, start):
        return own
    low, lead = max(at - REACH // 2, start), b""
    if low > start and (foothold := _FOOTHOLD.search(data, low, at)):
        low = foothold.start()
        far = max(low - FAR, start)
        opened = max(data.rfind(bracket, far, low) for bracket in (b"{", b"["))
        if opened > max(data.rfind(bracket, far, low) for bracket in (b"}", b"]")):
            name = _NAME_BEFORE.search(data[max(opened - 80, 0) : opened])
            lead = (name[0] if name else b"") + data[opened : opened + 1]
    stretch = Stretch(low, min(at + REACH // 2, end), is_cut=True)
    return stretch._replace(lead=_titles(data, stretch, head) or lead)


def _titles(data: bytes, stretch: Stretch, head: bytes) -> bytes:
    """For rows of an HTML table, or of pandas' `split` layout."""
    text = data[stretch.start : stretch.end]
    if b"<td" in text and (table := data.rfind(b"<table", max(stretch.start - FAR, 0), stretch.start)) >= 0:
        first_cell = data.find(b"<td", table)
        ends = (data.rfind(b"</tr>", table, first_cell), data.find(b"</tr>", table, stretch.start))
        return data[table : next((end + 5 for end in ends if end > 0), table)][:REACH]
    if stretch.start and b'"data"' not in text and b"{" not in text and (columns := _COLUMNS.search(head)):
        return b'{%s,"data":[' % columns[0] + b"[" * (text.lstrip()[:1] != b"[")
    return b""


def _statement(data: bytes, at: int, line: int, far: int = FAR) -> Stretch | None:
    """The rows of an INSERT around this offset, after the statement's first words."""
    low = max(
        data.rfind(b";\n", max(at - far, 0), line) + 1, at - (far if data[line] in b"( \t" else REACH), 0
    )
    first = max(data.rfind(word, low, at) for word in (b"NSERT", b"nsert", b"EPLACE", b"eplace")) - 1
    if first < 0 or not statements.START.match(data, first):
        return None
    if not (insert := sql_syntax.INSERT.match(data, first)) or insert.end() > at:
        return None
    lead = (
        b""
        if insert["columns"]
        else statements.definition_in(data[max(first - FAR, 0) : first], insert["table"])
    )
    lead = lead.partition(b";")[0] + b";\n" * bool(lead) + insert[0]
    values, start = sql_syntax.dialect_of(insert["table"]).values, at + 1
    for _ in range(_MOST_PAIRS):
        if (start := data.rfind(b"(", insert.end(), start)) < 0:
            break
        before = data[max(start - 64, insert.end()) : start].rstrip()
        is_a_row = not before or re.search(rb"\)\s*,\Z", before)
        if is_a_row and (row := values.match(data, start)):
            return Stretch(start, row.end(), lead) if row.end() > at else None
    return None
