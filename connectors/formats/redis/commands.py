"""A logged command as the records that it wrote, so that they have the same fields as on the server."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from afterdelete.connectors.formats.redis import layout, values
from afterdelete.connectors.formats.redis.encodings import Cursor
from afterdelete.connectors.formats.redis.layout import Part, in_pairs
from afterdelete.connectors.formats.source import Source

_ENTRY_ID = re.compile(rb"\d+-[\d*]+|\*")
_BEFORE_A_THRESHOLD = (b"=", b"~", b"MINID")
#: A payload ends with the version of its format, and a checksum.
_FOOTER = 10
_FIRST_OF_VALKEY = 80


def keys_of(command: Sequence[bytes]) -> Iterator[tuple[bytes, Iterator[Part]]]:
    """Every argument is in one of the records. The first counts as the key."""
    name, key, *rest = *command, *[b""] * (len(command) == 1)
    if name.upper() in (b"MSET", b"MSETNX") and len(rest) % 2:
        yield from ((own, layout.whole(value)) for own, value in in_pairs([key, *rest]))
    else:
        yield key, _parts(name.upper(), rest)


def _parts(name: bytes, rest: Sequence[bytes]) -> Iterator[Part]:
    if name in (b"HSET", b"HMSET", b"HSETNX") and len(rest) % 2 == 0:
        return layout.record(rest)
    if name in (b"SADD", b"SREM", b"LPUSH", b"RPUSH", b"ZREM"):
        return layout.members(rest)
    if name == b"ZADD":
        flags = len(rest) % 2
        pairs = ((value, score) for score, value in in_pairs(rest[flags:]))
        return chain(_arguments(rest[:flags]), layout.scored(pairs))
    if name in (b"SET", b"SETNX", b"GETSET") and rest:
        return chain(layout.whole(rest[0]), _arguments(rest[1:]))
    if name == b"XADD" and (start := _start_of_fields(rest)):
        return chain(_arguments(rest[: start - 1]), layout.record(rest[start:], rest[start - 1]))
    if name in (b"RESTORE", b"RESTORE-ASKING") and len(rest) > 1:
        return chain(_restored(rest[1]), _arguments([rest[0], *rest[2:]]))
    return _arguments(rest)


def _arguments(arguments: Sequence[bytes]) -> Iterator[Part]:
    return (Part(b"", {"argument": argument}) for argument in arguments)


def _start_of_fields(rest: Sequence[bytes]) -> int:
    for at, argument in enumerate(rest):
        if _ENTRY_ID.fullmatch(argument) and not (at and rest[at - 1].upper() in _BEFORE_A_THRESHOLD):
            return at + 1 if (len(rest) - at) % 2 else 0
    return 0


def _restored(payload: bytes) -> Iterator[Part]:
    cursor = Cursor(source := Source([payload[:-_FOOTER]]))
    version = int.from_bytes(payload[-_FOOTER:][:2], "little")
    yield from values.parts_of(cursor, cursor.byte(), version >= _FIRST_OF_VALKEY)
    if source.peek(1):
        raise ValueError("something follows the value")
