"""Reads dumps (RDB), and logs of commands (AOF), which may start with a dump."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from afterdelete.connectors.batches import Advice, Depth, Location
from afterdelete.connectors.formats.parts import Found, Label, Opening
from afterdelete.connectors.formats.redis import commands, values
from afterdelete.connectors.formats.redis.encodings import Cursor
from afterdelete.connectors.formats.redis.layout import Part, Rows
from afterdelete.connectors.formats.source import Source

_HEADER, _CHECKSUM = 9, 8
_SELECT, _END, _AUXILIARY, _MODULE, _FUNCTION = 0xFE, 0xFF, 0xFA, 0xF7, 0xF5
#: By opcode, how much there is of what holds no text: expiries, sizes and counts of use.
_BYTES = {0xFD: 4, 0xFC: 8, 0xF9: 1}
_NUMBERS = {0xFB: 2, 0xF8: 1, 0xF4: 3}
#: A log may have the time between its commands.
_COMMAND = re.compile(rb"(?:#TS:\d+\r\n)*\*([1-9]\d{0,9})\r\n")
_ARGUMENT = re.compile(rb"\$(\d{1,10})\r\n")
_AHEAD = 128

_WHAT = "Redis or Valkey wrote this file."
_REWRITE = (
    "Delete the person on the server. Then BGSAVE replaces its dump, and BGREWRITEAOF its log. A copy "
    "elsewhere has to be deleted, or left to expire."
)


def read_dump(opening: Opening) -> Iterator[Found]:
    yield from _flushed(rows := Rows(partial(_table, opening.location)), _dump(opening, rows))
    yield from read_log(opening)


def read_log(opening: Opening) -> Iterator[Found]:
    rows = Rows(partial(_table, opening.location), Depth.HISTORY)
    keys = (key for command in _commands(opening.source) for key in commands.keys_of(command))
    return _flushed(rows, (found for key in keys for found in _added(rows, opening.location, *key)))


def _table(file: Location, family: str) -> Location:
    return replace(file.inside(family), advice=Advice(_WHAT, _REWRITE))


def _flushed(rows: Rows, found: Iterator[Found]) -> Iterator[Found]:
    """What came before any damage is searched too."""
    try:
        yield from found
    except Exception:
        yield from rows.rest()
        raise
    yield from rows.rest()


def _added(rows: Rows, file: Location, key: bytes, parts: Iterable[Part]) -> Iterator[Found]:
    try:
        yield from rows.add(key, parts)
    except values.UnknownModule as error:
        yield from rows.add(key, ())
        yield error.at(file)


def _dump(opening: Opening, rows: Rows) -> Iterator[Found]:
    cursor = Cursor(opening.source)
    is_valkey = cursor.take(_HEADER).startswith(b"VALKEY")
    while (code := cursor.byte()) != _END:
        if code in _BYTES:
            cursor.take(_BYTES[code])
        elif code in _NUMBERS or code == _SELECT:
            cursor.numbers(_NUMBERS.get(code, 1))
        elif code in (_AUXILIARY, _FUNCTION):
            yield _label(opening, cursor.strings(2 if code == _AUXILIARY else 1))
        elif code == _MODULE:  # Such as the definitions of its search indexes.
            cursor.number()
            yield _label(opening, (item for item in values.module_items(cursor) if isinstance(item, bytes)))
        else:
            key = cursor.string()
            yield from _added(rows, opening.location, key, values.parts_of(cursor, code, is_valkey))
    cursor.take(_CHECKSUM)


def _label(opening: Opening, texts: Iterable[bytes]) -> Label:
    return Label(opening.location, {"metadata": b": ".join(texts).decode("utf-8", "surrogateescape")})


def _commands(source: Source) -> Iterator[list[bytes]]:
    """What is no whole command stays in the source, and is searched as it is."""
    while start := _COMMAND.match(source.peek(_AHEAD)):
        command, at = [], start.end()
        for _ in range(int(start[1])):
            if not (size := _ARGUMENT.match(source.peek(at + _AHEAD, at))):
                return
            end = at + size.end() + int(size[1])
            if source.peek(end + 2, end) != b"\r\n":
                return
            command.append(source.peek(end, at + size.end()))
            at = end + 2
        source.skip(at)
        yield command
