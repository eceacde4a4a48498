"""Joins the lines that a container's log driver cut, each with the rest from its own stream."""

from collections.abc import Iterable, Iterator

from afterdelete.auditor.matching.assembly import Chain, Rejoined
from afterdelete.connectors.patterns import regex

JSON_SIGNS = (
    rb'[^\n]", ?"stream": ?"std',
    rb'"(?:logtag|_p)": ?"P"',
    rb'"partial_last"',
    rb'"stream": ?"std(?:out|err)", ?"(?:log|message)"',
)
_CRI = regex(rb"(?m)^\d{4}-\d\d-\d\dT\S+ (stdout|stderr) ([PF])(?::\S*)? ?(.*)")
_TEXT = regex(rb'"(?:log|message)": ?"([^"\\\n]*+(?:\\.[^"\\\n]*+)*+)"')
_STREAM = regex(rb'"(?:stream|source)": ?"(std(?:out|err))"')
_CONTAINER = regex(rb'"(?:container_?(?:id|name)|docker_id|pod_name|partial_id)": ?"([^"]*)"')
_FLAG = regex(rb'"(?:logtag|_p)": ?"([PF])"|"partial_last": ?"?(true|false)')
_LINE = regex(rb".+")
#: Drivers cut at 8 or 16 KB.
_SHORTEST_CUT = 8000


def in_cri(data: bytes) -> Iterator[Chain]:
    return _chains(
        (line[1], Rejoined(*line.span(3), line[3]), line[2] == b"P") for line in _CRI.finditer(data)
    )


def in_json(data: bytes) -> Iterator[Chain]:
    return _chains(filter(None, (_entry(data, *line.span()) for line in _LINE.finditer(data))))


def _entry(data: bytes, start: int, end: int) -> tuple[object, Rejoined, bool | None] | None:
    """Docker marks a part only by its missing line break, which a log shipper takes from every line."""
    if not ((text := _TEXT.search(data, start, end)) and (stream := _STREAM.search(data, start, end))):
        return None
    rest = data[start : text.start()] + data[text.end() : end]
    is_part: bool | None = True if len(text[1]) >= _SHORTEST_CUT else None
    if flag := _FLAG.search(rest):
        is_part = flag[1] == b"P" or flag[2] == b"false"
    elif text[1].endswith(b"\\n") and not text[1].endswith(b"\\\\n"):
        is_part = False
    return (stream[1], *_CONTAINER.findall(rest)), Rejoined(*text.span(1), text[1]), is_part


def _chains(lines: Iterable[tuple[object, Rejoined, bool | None]]) -> Iterator[Chain]:
    """A line that may be a part is one if a whole line follows in its stream."""
    unfinished: dict[object, list[tuple[Rejoined, bool | None]]] = {}
    for stream, text, is_part in lines:
        if is_part is not False:
            unfinished.setdefault(stream, []).append((text, is_part))
        elif parts := unfinished.pop(stream, None):
            yield Chain([*(part for part, _ in parts), text])
    for parts in unfinished.values():
        own = []
        for text, is_part in parts:
            own.append(text)
            if not is_part:
                yield from [Chain(own)] if len(own) > 1 else ()
                own = []
        yield from [Chain(own)] if len(own) > 1 else ()
