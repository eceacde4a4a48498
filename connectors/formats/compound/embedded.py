"""Unwraps the files that are embedded in a document as objects."""

import re
import struct
from collections.abc import Iterator

from afterdelete.connectors.batches import Location, Stream
from afterdelete.connectors.formats.compound import structures
from afterdelete.connectors.formats.parts import Found, Plain, pieces_of

_EMBEDDED = b"\2\0\0\0"
#: Any file's wrapper: its name, the path it came from, and a temporary one.
_PACKAGE = re.compile(rb"\x02\0([^\0]*)\0([^\0]*)\0\0\0\x03\0....([^\0]*)\0(....)", re.DOTALL)


def read_object(location: Location, data: bytes) -> Iterator[Found]:
    """As RTF has it: three names, the file, and a picture of it. A link has no file."""
    at = 8
    if data[4:8] == _EMBEDDED:
        for _ in range(3):
            at += 4 + int.from_bytes(data[at : at + 4], "little")
        end = at + 4 + int.from_bytes(data[at : at + 4], "little")
        yield from read_native(location, data[at:end])
        data = data[:at] + data[end:]
    yield from structures.read(location, data)


def read_native(location: Location, data: bytes) -> Iterator[Found]:
    """It starts with its size."""
    if not (package := _PACKAGE.match(data, 4)):
        yield Stream(location, pieces_of(data[4:]))
        return
    end = package.end() + struct.unpack("<I", package[4])[0]
    yield Plain(location.inside("name"), [b"\n".join(package.group(1, 2, 3))], is_understood=True)
    yield Stream(
        location.inside(package[1].decode("cp1252", "replace")), pieces_of(data[package.end() : end])
    )
    yield from structures.read(location.inside("name"), data[end:])
