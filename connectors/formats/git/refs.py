"""Reads git's reflogs, and the reftables that hold both branches and reflogs in newer repositories."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import replace

from afterdelete.connectors.batches import Depth
from afterdelete.connectors.formats.git import remedies
from afterdelete.connectors.formats.git.pack import offset_at
from afterdelete.connectors.formats.parts import Found, Opening, Plain, in_memory

_IDS_AND_TIME = re.compile(rb"^[0-9a-f]{40,64} [0-9a-f]{40,64} ([^\t]*>) \d+ [+-]\d{4}")
_PADDING = re.compile(rb"\0*")
#: Of a log's key, after the branch's name; and of its time and zone.
_SERIAL_BYTES, _ZONE_BYTES = 9, 2


def read_reflog(opening: Opening) -> Iterator[Found]:
    """Without its ids and times, which could pass for a phone number."""
    lines = (_IDS_AND_TIME.sub(rb"\1", line) for line in iter(opening.source.readline, b""))
    yield Plain(replace(opening.location, advice=remedies.REFLOG), lines, Depth.HISTORY, has_lines=True)


def read_reftable(opening: Opening) -> Iterator[Found]:
    return in_memory(opening, "git's reftable", lambda data: _reftable(opening, data))


def _reftable(opening: Opening, data: bytes) -> Iterator[Found]:
    header = 24 if data[4] == 1 else 28
    id_size, end = 32 if data[24:header] == b"s256" else 20, len(data) - header - 44
    if end < header or zlib.crc32(data[end:-4]) != int.from_bytes(data[-4:]):
        raise ValueError
    for kind, records in _blocks(data[:end], header):
        opening.budget.produce(opening.level + 1, len(records))
        if kind in b"rg":  # The others are indexes of these.
            location = replace(opening.location, advice=remedies.REF if kind == b"r" else remedies.REFLOG)
            for line in _lines(records, kind == b"g", id_size):
                yield Plain(location.inside("refs" if kind == b"r" else "reflog"), [line], Depth.HISTORY)


def _blocks(data: bytes, at: int) -> Iterator[tuple[bytes, bytes]]:
    """Each one's kind and records. The first one's size counts the file's header."""
    start, view = 0, memoryview(data)
    while at < len(data):
        kind, size = data[at : at + 1], start + int.from_bytes(data[at + 1 : at + 4]) - at - 4
        if kind not in b"rgio" or size < 2:
            raise ValueError
        if kind == b"g":
            inflater, stored = zlib.decompressobj(), view[at + 4 : at + 2 * size + 64]
            block = inflater.decompress(stored, size + 1)
            at += 4 + len(stored) - len(inflater.unused_data)
        else:
            block = data[at + 4 : (at := at + 4 + size)]
        if len(block) != size:
            raise ValueError
        yield kind, block[: -2 - 3 * int.from_bytes(block[-2:])]
        start = at = padding.end() if (padding := _PADDING.match(data, at)) else at


def _lines(records: bytes, is_log: bool, id_size: int) -> Iterator[bytes]:
    """A key is stored as what it does not share with the one before."""
    at, key = 0, b""

    def number() -> int:
        nonlocal at
        value, at = offset_at(records, at)
        return value

    def take(size: int) -> bytes:
        nonlocal at
        if (at := at + size) > len(records):
            raise ValueError
        return records[at - size : at]

    while at < len(records):
        shared, (size, form) = number(), divmod(number(), 8)
        key = key[:shared] + take(size)
        texts = [key[:-_SERIAL_BYTES] if is_log else key]
        if not is_log:
            number()
            value = take(number() if form == 3 else form * id_size)
            texts += [value] if form == 3 else []
        elif form:
            take(2 * id_size)
            texts += [take(number()), take(number())]
            number()
            take(_ZONE_BYTES)
            texts.append(take(number()))
        yield b"\t".join(texts)
