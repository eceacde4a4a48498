"""Reads the source of a document's macros, which is compressed in a way of its own."""

import re
from collections.abc import Iterator

from afterdelete.connectors.batches import Location
from afterdelete.connectors.formats.compound import structures
from afterdelete.connectors.formats.compound.storage import Storage
from afterdelete.connectors.formats.parts import Found, Plain

#: A module's source follows its compiled form, and starts with its attributes.
_SOURCE = re.compile(rb"\x01.[\xb0-\xbf]\0Attribut|\x01\xff\x3fAttribut", re.DOTALL)
_CHUNK_BYTES = 4096


def read(location: Location, storage: Storage) -> Iterator[Found]:
    for name in list(storage.streams):
        data, place = storage.streams[name], location.inside(name)
        if name.lower() == "dir":
            yield from structures.read(place, b"".join(_decompressed(data)))
        elif name.upper().startswith(("_VBA_PROJECT", "__SRP_")):
            yield from structures.read(place, data)
        elif starts := [found.start() for found in _SOURCE.finditer(data)]:
            yield Plain(place, list(_decompressed(data[starts[-1] :])), is_understood=True)
            yield from structures.read(place, data[: starts[-1]])
        else:
            continue
        del storage.streams[name]


def _decompressed(data: bytes) -> Iterator[bytes]:
    at = 1
    while header := int.from_bytes(data[at : at + 2], "little"):
        if header >> 12 & 7 != 3:
            raise ValueError
        chunk = data[at + 2 : (at := at + 3 + (header & 0xFFF))]
        yield _chunk(chunk) if header & 0x8000 else chunk
    if data[at:].strip(b"\0"):
        raise ValueError


def _chunk(data: bytes) -> bytes:
    """A byte of flags says which of the next eight tokens are letters, and which repeat earlier ones."""
    output, at, flags = bytearray(), 0, 1
    while at < len(data):
        if flags == 1:
            flags, at = data[at] | 0x100, at + 1
            continue
        if flags & 1:
            token, bits = int.from_bytes(data[at : at + 2], "little"), max((len(output) - 1).bit_length(), 4)
            back, size = (token >> 16 - bits) + 1, (token & 0xFFFF >> bits) + 3
            if back > len(output) or len(output) + size > _CHUNK_BYTES:
                raise ValueError
            output += (output[-back:] * (size // back + 1))[:size]
        else:
            output.append(data[at])
        at, flags = at + 1 + (flags & 1), flags >> 1
    return bytes(output)
