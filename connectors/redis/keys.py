"""Reads keys of every type in small pages, with commands that leave their expiry as it is."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.formats.redis import layout
from afterdelete.connectors.formats.redis.layout import Part, in_pairs
from afterdelete.connectors.formats.redis.values import JSON_TYPE, VECTOR_SET, UnknownModule
from afterdelete.connectors.redis.nodes import Command, Link

KEYS_PER_PAGE = 500
#: More than a hash has that is one record.
PAGE = 200
_OVERLAP = 10
_MOST_AT_ONCE = 50_000
_STRING_BYTES = 1 << 16
_LAST_INDEX = 2**64 - 2


class _Type(NamedTuple):
    #: Gives a key's first page. It is sent for many keys at once.
    first: Command
    parts: Callable[[Link, bytes, Any], Iterator[Part]]


def scanned(link: Link) -> Iterator[list[bytes]]:
    """Every key that is there from start to end comes at least once. A page may be empty."""
    cursor = None
    while cursor != b"0":
        cursor, keys = link.call("SCAN", cursor or 0, "COUNT", KEYS_PER_PAGE)
        yield keys


def values_of(link: Link, keys: Sequence[bytes]) -> Iterator[tuple[bytes, Iterator[Part] | Unreadable]]:
    """Each key's records must be taken before the next key. One that is gone by now is left out."""
    by_type = defaultdict(list)
    for key, name in zip(keys, link.for_keys(["TYPE"], keys), strict=True):
        if isinstance(name, Unreadable):
            yield key, name
        elif name in _TYPES:
            by_type[name].append(key)
        elif name != b"none":
            yield key, UnknownModule(name.decode(errors="replace"))
    for name, own in by_type.items():
        first, parts = _TYPES[name]
        for key, page in zip(own, link.for_keys(first, own), strict=True):
            yield key, page if isinstance(page, Unreadable) else parts(link, key, page)


def _string(link: Link, key: bytes, start: bytes) -> Iterator[Part]:
    """In one piece, since it may be overwritten between two."""
    return layout.whole(start if len(start) < _STRING_BYTES else link.call("GET", key) or start)


def _paged(link: Link, command: str, key: bytes, page: Any) -> Iterator[bytes]:
    while True:
        yield from page[1]
        if page[0] == b"0":
            return
        page = link.call(command, key, page[0], "COUNT", PAGE)


def _hash(link: Link, key: bytes, page: Any) -> Iterator[Part]:
    is_whole = page[0] == b"0"
    return layout.record(page[1]) if is_whole else layout.mapped(in_pairs(_paged(link, "HSCAN", key, page)))


def _list(link: Link, key: bytes, page: list[bytes]) -> Iterator[Part]:
    """A queue moves under its reader, so each page must start with the end of the one before."""
    start = 0
    yield from layout.elements(enumerate(page))
    while len(page) == PAGE:
        start, known = start + PAGE - _OVERLAP, page[-_OVERLAP:]
        page = link.call("LRANGE", key, start, start + PAGE - 1)
        if page[:_OVERLAP] != known:
            yield from _list_at_once(link, key)
            return
        yield from layout.elements(enumerate(page[_OVERLAP:], start + _OVERLAP))


def _list_at_once(link: Link, key: bytes) -> Iterator[Part]:
    yield from layout.elements(enumerate(page := link.call("LRANGE", key, 0, _MOST_AT_ONCE)))
    if len(page) > _MOST_AT_ONCE:
        detail = f"A list of over {_MOST_AT_ONCE:,} elements moved while it was read."
        raise Unreadable(
            Reason.CHANGED, detail, "Audit a dump of the server, or scan when the queue is shorter."
        )


def _stream(link: Link, key: bytes, page: list[Any]) -> Iterator[Part]:
    while page:
        for entry_id, items in page:
            yield from layout.record(items, entry_id)
        time, _, number = page[-1][0].partition(b"-")
        after = b"%s-%d" % (time, int(number) + 1)
        page = link.call("XRANGE", key, after, "+", "COUNT", PAGE) if len(page) == PAGE else []
    for _, group, *_ in link.call("XINFO", "GROUPS", key):
        yield Part(b"", {"group": group})
        consumers = link.call("XINFO", "CONSUMERS", key, group)
        yield from (Part(b"", {"consumer": consumer}) for _, consumer, *_ in consumers)


def _array(link: Link, key: bytes, page: list[Any]) -> Iterator[Part]:
    while page:
        yield from layout.elements((int(position), value) for position, value in page)
        after = int(page[-1][0]) + 1
        goes_on = len(page) == PAGE and after <= _LAST_INDEX
        page = link.call("ARSCAN", key, after, _LAST_INDEX, "LIMIT", PAGE) if goes_on else []


def _vector_set(link: Link, key: bytes, page: list[bytes]) -> Iterator[Part]:
    while page:
        for member, own in zip(page, link.each([("VGETATTR", key, m) for m in page]), strict=True):
            if isinstance(own, Unreadable):
                raise own
            yield Part(member, {"value": member, "attributes": own or b""})
        page = link.call("VRANGE", key, b"(" + page[-1], "+", PAGE) if len(page) == PAGE else []


_TYPES = {
    b"string": _Type(["GETRANGE", 0, _STRING_BYTES - 1], _string),
    b"hash": _Type(["HSCAN", 0, "COUNT", PAGE], _hash),
    b"list": _Type(["LRANGE", 0, PAGE - 1], _list),
    b"set": _Type(
        ["SSCAN", 0, "COUNT", PAGE],
        lambda link, key, page: layout.members(_paged(link, "SSCAN", key, page)),
    ),
    b"zset": _Type(
        ["ZSCAN", 0, "COUNT", PAGE],
        lambda link, key, page: layout.scored(in_pairs(_paged(link, "ZSCAN", key, page))),
    ),
    b"stream": _Type(["XRANGE", "-", "+", "COUNT", PAGE], _stream),
    b"array": _Type(["ARSCAN", 0, _LAST_INDEX, "LIMIT", PAGE], _array),
    VECTOR_SET.encode(): _Type(["VRANGE", "-", "+", PAGE], _vector_set),
    JSON_TYPE.encode(): _Type(["JSON.GET"], lambda _, __, text: layout.whole(text or b"")),
}
