"""Reads MessagePack, and pickles. A pickle's opcodes are only listed: nothing in it is run or imported."""

import pickletools
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

from afterdelete.connectors.batches import CHUNK_BYTES, Stream
from afterdelete.connectors.formats.parts import Found, Opening, Plain, as_gap, pieces_of
from afterdelete.connectors.formats.signatures import HEAD_BYTES
from afterdelete.connectors.formats.source import Source
from afterdelete.connectors.formats.values import Writer

_CONTAINER = re.compile(rb"[\x81-\x8f\x91-\x9f\xc7-\xc9\xdc-\xdf]")
_PICKLE = re.compile(rb"\x80[\2-\5]|\([dl]p|ccop|[}\]]q")
_NUMPY_HEADER = re.compile(rb"\x93NUMPY.{4,6}\{[^\n]*\n", re.DOTALL)
_LARGEST_OBJECT = 16 * 10**6
#: Other binary data can parse too, with its letters taken for small numbers.
_LETTERS_AS_NUMBERS = re.compile(rb"(?:\b(?:3[2-9]|[4-9]\d|1[0-2]\d)[,:] ){4}")
_PLUMBING = re.compile("PROTO|FRAME|.*PUT|.*GET|.*FLOAT|EXT.")
_ENDS_A_RECORD = {"SETITEMS", "APPENDS", "BUILD", "TUPLE", "STOP"}


def packed_object(data: bytes) -> tuple[bytes, list[bytes], int] | None:
    """The text, the blobs and the size of the MessagePack object that `data` starts with. It has no mark."""
    import msgpack

    def unwrap(value: Any) -> Any:
        if isinstance(value, msgpack.ExtType):  # LangGraph's hold MessagePack again.
            with suppress(ValueError, TypeError):
                inner = msgpack.unpackb(value.data, **options)
                return inner if isinstance(inner, _Pairs | list) else value.data
            return value.data
        return value

    if not _CONTAINER.match(data):
        return None
    options: dict[str, Any] = {
        "strict_map_key": False,
        "unicode_errors": "surrogateescape",
        "object_pairs_hook": _Pairs,
    }
    unpacker, writer = msgpack.Unpacker(max_buffer_size=len(data), **options), Writer(unwrap)
    unpacker.feed(data)
    try:
        text = writer.written(unpacker.unpack())
    except (ValueError, TypeError, RecursionError, msgpack.OutOfData):
        return None
    is_convincing = b'"' in text and not _LETTERS_AS_NUMBERS.search(text)
    return (text, writer.blobs, unpacker.tell()) if is_convincing else None


class _Pairs(dict[Any, Any]):
    """A map that keeps repeated and unhashable keys."""

    def __init__(self, pairs: Any) -> None:
        super().__init__()
        self._pairs = list(pairs)

    def items(self) -> Any:
        return self._pairs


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
            writer, values, arrays = Writer(), [], _Arrays()
            for opcode, value in _opcodes(source):
                write = writer.array if arrays.has_memory_in(opcode.name, value) else writer.written
                if value is not None and not _PLUMBING.fullmatch(opcode.name):
                    is_bytes = isinstance(value, bytes | bytearray)
                    values.append(write(bytes(value)) if is_bytes else writer.written(value))
                    if isinstance(value, str) and re.search("[\x80-\x9f\0]", value) and max(value) <= "\xff":
                        values.append(write(value.encode("latin-1")))  # Protocols up to 2 write bytes so.
                if values and (
                    opcode.name in _ENDS_A_RECORD
                    or len(values) > 1000
                    or len(values[-1]) > 4096
                    or writer.blobs
                ):
                    yield b", ".join(values), writer.blobs
                    writer, values = Writer(), []

    return _with_blobs(opening, records(opening.source))


class _Arrays:
    """Tells the memory of a NumPy array from other bytes, by what comes before it."""

    def __init__(self) -> None:
        self._has_numpy = self._follows_flag = False

    def has_memory_in(self, opcode: str, value: Any) -> bool:
        self._has_numpy |= isinstance(value, str) and value.startswith("numpy.")
        # It follows the flag for Fortran's order. Protocol 5 writes it as a bytearray.
        is_memory = self._has_numpy and (self._follows_flag or opcode == "BYTEARRAY8")
        if not (_PLUMBING.fullmatch(opcode) or opcode == "MARK" or value == "_codecs encode"):
            self._follows_flag = opcode in ("NEWFALSE", "NEWTRUE") or isinstance(value, bool)
        return is_memory


def _opcodes(source: Source) -> Iterator[tuple[Any, Any]]:
    """After an error comes a STOP, so that the values before it are kept."""
    try:
        for opcode, value, _ in pickletools.genops(cast(Any, _Whole(source))):
            yield opcode, value
    except Exception:
        yield next(opcode for opcode in pickletools.opcodes if opcode.name == "STOP"), None
        raise


class _Whole:
    """Takes nothing from the source that is cut short, so that it is left to be searched as it is."""

    def __init__(self, source: Source) -> None:
        self._source, self.readline = source, source.readline

    def read(self, size: int) -> bytes:
        return self._source.read(size) if len(self._source.peek(size)) == size else b""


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
