"""Joins the pieces in which a language model's reply was streamed."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from afterdelete.auditor.matching.assembly import Chain, Rejoined, regions
from afterdelete.auditor.matching.piece_records import (
    PieceRecord,
    fields_of,
    names_a_stream,
    records,
    value_of,
)
from afterdelete.connectors.patterns import regex

#: Near one of these, the texts of records may be pieces.
SIGNS = (
    rb"""delta(?:[\\"']+ ?:|[=(]|[\\"'],)""",
    rb"""chunk(?:[\\"']+\s*[]:,}]|[=(])""",
    rb"""done[\\"']* ?[:=] ?false""",
    rb"""token[\\"']+ ?: ?(?:\{|[\\"']+ )""",
    rb"""finish_?reason[\\"']* ?[:=] ?(?:null|none)""",
    rb"""candidates[\\"']* ?[:=] ?\[""",
    rb"""["'](?:seq|sequence|(?:chunk|token|piece)_?(?:index|idx|no))["']+ ?: ?\d""",
    *(
        rb"""%s%s[^"' ]{1,16}["']""" % (key, start)
        for key in (b"content", b"text")
        for start in (b'": " ', b'":" ', b"': ' ")
    ),
    rb'\ndata: ?\{"(?:content|text|token|response|answer)"',
    rb"additional_kwargs=\{\} response_metadata=\{",
    rb"""(?:type|event)[\\"']* ?: ?[\\"']*(?:token|stream|on_\w+_(?:stream|token))""",
)
ARRAY_SIGNS = (
    *(rb'", ?" [^" ]', rb'[^" ] ", ?"', rb"', ' [^' ]", rb'",\n +" [^" ]'),
    rb"""(?:tokens|chunks|deltas|pieces|fragments)["']?[:=] ?\[\s*["']""",
)
EVENT_SIGNS = (rb"\ndata: [^{\[]", rb"\ndata:[^{\[ ]", rb'"\n0:"')

#: One of these in its own record leaves no doubt of it.
_IS_PIECE = regex(
    rb"""delta|chunk|token(?!s|_)|done[\\"']* ?[:=]|finish_?reason|candidates|additional_kwargs"""
    rb"""|stream[\\"']"""
)
_KEYS = b"""
    content text delta chunk token response data arguments args partial_json input thinking reasoning
    reasoning_content refusal transcript completion textDelta text_delta answer value
    """.split()
_INDEXES = (b"model", b"role", b"content_index", b"output_index", b"contentBlockIndex")
_NUMBERS_ITS_STREAMS = regex(rb"choices|content_?block|candidates")
_LAST = regex(rb"\[done\]|message_?stop|content_?block_?stop|\.done\b")
_LAST_BY_FIELD = {(b"done", b"true"), (b"chunk_position", b"last")}
_REACH = 1 << 13
_MOST_OPEN = 256

_STRING = rb""""((?:[^"\\\n]|\\.){0,200}+)"|'((?:[^'\\\n]|\\.){0,200}+)'"""
_ARRAY = regex(rb"\[\s*+(?:(?:%s)\s*+,\s*+){2,8000}+(?:%s)\s*+\]" % (_STRING, _STRING))
_LIST_OF_PIECES = regex(rb"""(?:tokens|chunks|deltas|pieces|fragments)["']? ?[:=] ?\Z""")
_EVENT = regex(rb'(?m)^(?:data: ?|0:(?="))(?:"(.*)"|(?![{\[])([^\r\n]*))\r?$')
_BETWEEN_EVENTS = regex(rb"(?:\s|(?:id|event|retry):.*)*+")


class _Envelope(NamedTuple):
    """What a record says beside its piece."""

    labels: dict[bytes, bytes]
    says_piece: bool
    is_last: bool


@dataclass(eq=False)
class _Reply:
    labels: dict[bytes, bytes]
    pieces: list[Rejoined] = field(default_factory=list)
    closed: int = 0
    is_certain: bool = False

    def fits(self, labels: dict[bytes, bytes]) -> bool:
        return labels == self.labels or all(
            self.labels.get(name, value) == value for name, value in labels.items()
        )


def in_records(data: bytes, ends: Sequence[int]) -> Iterator[Chain]:
    for region in regions(ends, _REACH, len(data)):
        for own in records(data, *region, _KEYS):
            replies = _replies(own)
            yield from chains_of([reply.pieces for reply in replies if reply.is_certain])
            yield from chains_of([reply.pieces for reply in replies if not reply.is_certain], 3)


def chains_of(replies: Sequence[list[Rejoined]], fewest_to_fail: int = 2) -> Iterator[Chain]:
    """Some servers give each piece an id of its own, so replies of one piece may yet belong together."""
    yield from (Chain(pieces, 2, fewest_to_fail) for pieces in replies if len(pieces) > 1)
    if len(single := [pieces[0] for pieces in replies if len(pieces) == 1]) > 2:
        yield Chain(single, 3, math.inf)


def _replies(own: Sequence[PieceRecord]) -> list[_Reply]:
    """Replies may be interleaved. A piece goes on with the latest one that no label contradicts."""
    replies, unfinished = list[_Reply](), list[_Reply]()
    latest: _Reply | None = None

    def take(labels: dict[bytes, bytes], is_certain: bool) -> _Reply | None:
        for number in reversed(range(len(unfinished))):
            if unfinished[number].is_certain == is_certain and unfinished[number].fits(labels):
                return unfinished.pop(number)
        return None

    envelope_of = cache(_envelope)
    for record in own:
        for other in map(envelope_of, record.skipped):
            if other.is_last and (other.labels or latest in unfinished):
                take(other.labels, True) or take(other.labels, False)
            latest = latest if latest and latest.fits(other.labels) else None
        labels, says_piece, is_last = envelope_of(record.head, record.tail)
        reply = take(labels, says_piece)
        if reply and not labels and len(reply.pieces) > 1 and record.closed > reply.closed:
            reply = None  # Its list has ended.
        if reply is None:
            replies.append(reply := _Reply(labels, is_certain=says_piece))
        reply.labels, reply.closed = reply.labels | labels, record.closed
        latest = reply if says_piece or not (latest and latest.is_certain) else latest
        reply.pieces += [record.piece] if record.piece.text else []
        if not is_last:
            unfinished.append(reply)
            del unfinished[:-_MOST_OPEN]
    return replies


def _envelope(head: bytes, tail: bytes = b"") -> _Envelope:
    """A plain `index`, or an `id` that is a number, more often counts the pieces than names their reply."""
    lowered, nearest_last = (head + tail).lower(), [*reversed(fields_of(tail)), *fields_of(head)]
    fields = {name: value for name, value in nearest_last if value not in (b"null", b"None")}
    labels = {name: value for name, value in fields.items() if name in _INDEXES or names_a_stream(name)}
    own_id, is_numbered = fields.get(b"id", b"0"), _NUMBERS_ITS_STREAMS.search(lowered)
    if not own_id.isdigit() and (is_numbered or not any(map(names_a_stream, labels))):
        labels[b"id"] = own_id
    if is_numbered and b"index" in fields:
        labels[b"index"] = fields[b"index"]
    return _Envelope(
        labels,
        bool(_IS_PIECE.search(lowered)),
        bool(fields.keys() & {b"finish_reason", b"finishReason"})
        or any(fields.get(name, b"").lower() == value for name, value in _LAST_BY_FIELD)
        or bool(_LAST.search(lowered)),
    )


def in_arrays(data: bytes, ends: Sequence[int]) -> Iterator[Chain]:
    """Lists of bare strings. Unlike tags or names, pieces keep the spaces at their ends."""
    for region in regions(ends, 8 * _REACH, len(data)):
        for array in _ARRAY.finditer(data, *region):
            pieces = [value_of(found) for found in re.compile(_STRING).finditer(data, *array.span())]
            is_named = _LIST_OF_PIECES.search(data[max(array.start() - 16, 0) : array.start()])
            if is_named or any(piece.text != piece.text.strip(b" ") for piece in pieces):
                yield Chain(pieces, 2, 3)


def in_events(data: bytes, ends: Sequence[int]) -> Iterator[Chain]:
    """Server-sent events that hold nothing but their text."""
    for region in regions(ends, _REACH, len(data)):
        pieces, done = list[Rejoined](), 0
        for event in _EVENT.finditer(data, *region):
            if pieces and not _BETWEEN_EVENTS.fullmatch(data, done, event.start()):
                yield Chain(pieces, 2, 3)
                pieces = []
            pieces.append(value_of(event))
            done = event.end()
        yield Chain(pieces, 2, 3)
