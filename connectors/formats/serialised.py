"""Writes MessagePack and pickles as text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from afterdelete.connectors.batches import CHUNK_BYTES, Stream
from afterdelete.connectors.formats import pickles
from afterdelete.connectors.formats.parts import Found, Opening, Plain, as_gap, pieces_of
from afterdelete.connectors.formats.signatures import HEAD_BYTES
from afterdelete.connectors.formats.source import Source
from afterdelete.connectors.formats.values import Pairs, Writer
from afterdelete.connectors.patterns import regex

_CONTAINER = regex(rb"[\x81-\x8f\x91-\x9f\xc7-\xc9\xdc-\xdf]")
_PICKLE = regex(rb"\x80[\2-\5]|\([dl]p|ccop|[}\]]q")
_NUMPY_HEADER = regex(rb"\x93NUMPY.{4,6}\{[^\n]*\n", re.DOTALL)
_LARGEST_IN_A_ROW = 1 << 16
_LARGEST_OBJECT = 16 * 10**6
#: Other binary data can parse too, with its letters taken for small numbers.
_LETTERS_AS_NUMBERS = regex(rb"(?:\b(?:3[2-9]|[4-9]\d|1[0-2]\d)[,:] ){4}")


def packed_object(data: bytes) -> tuple[bytes, list[bytes], int] | None:
    """The text, the blobs and the size of the MessagePack object that `data` starts with. It has no mark."""
    import msgpack

    def unwrap(value: Any) -> Any:
        if isinstance(value, msgpack.ExtType):  # LangGraph's hold MessagePack again.
            with suppress(ValueError, TypeError):
                inner = msgpack.unpackb(value.data, **options)
                return inner if isinstance(inner, Pairs | list) else value.data
            return value.data
        return value

    if not _CONTAINER.match(data):
        return None
    options: dict[str, Any] = {
        "strict_map_key": False,
        "unicode_errors": "surrogateescape",
        "object_pairs_hook": Pairs,
    }
    unpacker, writer = msgpack.Unpacker(max_buffer_size=len(data), **options), Writer(unwrap)
    unpacker.feed(data)
    try:
        text = writer.written(unpacker.unpack())
    except (ValueError, TypeError, RecursionError, msgpack.OutOfData):
        return None
    is_convincing = b'"' in text and not _LETTERS_AS_NUMBERS.search(text)
    return (text, writer.blobs, unpacker.tell()) if is_convincing else None


def pickled_object(data: bytes) -> tuple[bytes, list[bytes]] | None:
    """The text and the blobs of a small pickle that is all of `data`."""
    if len(data) > _LARGEST_IN_A_ROW or not _PICKLE.match(data):
        return None
    source, writer = Source([data]), Writer()
    try:
        (value,) = pickles.values_in(source)
        return None if source.peek(1) else (writer.written(value), writer.blobs)
    except Exception:  # Its reader names the damage.
        return None


def read_msgpack(opening: Opening) -> Iterator[Found]:
    """What does not parse is left in the source, and is searched as the binary data that it is."""
    source = opening.source

    def objects() -> Iterator[tuple[bytes, list[bytes]]]:
        size = 1 << 12
        while _CONTAINER.match(ahead := source.peek(size)):
            if found := packed_object(ahead):
                source.skip(found[2])
                yield found[:2]
            elif len(ahead) < size or size > _LARGEST_OBJECT:
                return
            else:
                size *= 8

    return _with_blobs(opening, objects())


def read_pickle(opening: Opening) -> Iterator[Found]:
    def records(source: Source) -> Iterator[tuple[bytes, list[bytes]]]:
        if header := _NUMPY_HEADER.match(source.peek(HEAD_BYTES)):
            source.skip(header.end())
        while _PICKLE.match(source.peek(4)):
            for value in pickles.values_in(source):
                # A list's elements get a line each, since they are its records.
                for one in (
                    value if type(value) is list and all(isinstance(v, Pairs) for v in value) else [value]
                ):
                    writer = Writer()
                    yield writer.written(one), writer.blobs

    return _with_blobs(opening, records(opening.source))


def _with_blobs(opening: Opening, records: Iterator[tuple[bytes, list[bytes]]]) -> Iterator[Found]:
    lines: list[bytes] = []
    size = 0
    try:
        for text, blobs in records:
            lines.append(text)
            yield from (Stream(opening.location, pieces_of(blob)) for blob in blobs)
            if (size := size + len(text)) > CHUNK_BYTES:
                yield Plain(opening.location, pieces_of(b"\n".join(lines)), is_understood=True)
                lines, size = [], 0
    except Exception as error:
        yield as_gap(error, opening.location, "a pickle")
    yield Plain(opening.location, pieces_of(b"\n".join(lines)), is_understood=True)
