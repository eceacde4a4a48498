"""Gives each storage of a compound file to its reader. A stream that none takes is read as any file is."""

import re
from collections.abc import Iterator

from afterdelete.connectors.batches import Depth, Gap, Location, Reason, Stream, Unreadable
from afterdelete.connectors.formats.compound import (
    embedded,
    excel,
    macros,
    outlook,
    powerpoint,
    properties,
    structures,
    word,
)
from afterdelete.connectors.formats.compound.storage import CompoundFile, Storage
from afterdelete.connectors.formats.parts import Found, Opening, Plain, as_gap, in_memory, pieces_of

_WHAT = "an Office or Outlook file"
#: What says which program owns an object, how it looks, and what a macro's modules and forms are called.
_STRUCTURES = re.compile(
    r"\x01(?:Ole|CompObj|Ole10ItemName|Ole10FmtProgID)|\x02OlePres\d+|\x03\w+|PROJECT(?:wm|lk)|Ctls|XCB|[fox]"
    r"|Olk10SideProps_\d+"
)
_NAMED_PROPERTIES, _PIVOT_CACHES = "__nameid_version1.0", ("_SX_DB_CUR", "_SX_DB")


def read(opening: Opening) -> Iterator[Found]:
    return in_memory(opening, _WHAT, lambda data: _file(opening, data))


def _file(opening: Opening, data: bytes) -> Iterator[Found]:
    location, file = opening.location, CompoundFile(data)
    yield from _storage(opening, location, "", file.root)
    yield from structures.read(location.inside("unused space"), file.unused, Depth.REMNANT)
    if not file.is_whole:
        yield Gap(location, Reason.DAMAGED, "Some of its streams are shorter than it lists.")


def _storage(opening: Opening, location: Location, name: str, storage: Storage) -> Iterator[Found]:
    attachment = outlook.name_of(storage)
    try:
        yield from _known_streams(opening, location, name, storage)
    except Exception as error:
        yield as_gap(error, location, _WHAT)
        for own in [own for own in storage.streams if not own.startswith("\5")]:
            yield Plain(location.inside(_shown(own)), pieces_of(storage.streams.pop(own)), is_excused=True)
    for own, data in storage.streams.items():
        yield from _stream(location, name, own, data)
    for own, inner in storage.storages.items():
        # A message's recipients and attachments read as its own parts, as a mail's do.
        step = attachment if own.startswith("__substg") else "" if own.startswith("__") else _shown(own)
        yield from _storage(opening, location.inside(step) if step else location, own, inner)


def _known_streams(opening: Opening, location: Location, name: str, storage: Storage) -> Iterator[Found]:
    if storage.has("EncryptedPackage") or storage.has("\tDRMContent"):
        storage.storages.clear()
        raise Unreadable(Reason.ENCRYPTED, "It is protected by a password, or its rights are managed.")
    if storage.has("WordDocument"):
        yield from word.read(location, storage)
    if storage.has(powerpoint.MAIN):
        yield from powerpoint.read(location, storage)
    for book in filter(storage.has, ("Workbook", "Book")):
        yield from excel.read(location, storage.peek(book), opening.aliases)
        storage.take(book)
    if storage.has(outlook.FIXED):
        yield from outlook.read(location, storage)
    if name.upper() == "VBA":
        yield from macros.read(location, storage)


def _stream(location: Location, storage: str, name: str, data: bytes) -> Iterator[Found]:
    place = location.inside(_shown(name))
    if name.startswith("\5") and data.startswith(b"\xfe\xff"):
        yield from properties.read(location.inside("properties"), data)
    elif name.lower() == "\1ole10native":
        yield from embedded.read_native(location, data)
    elif storage in _PIVOT_CACHES:
        yield from excel.read_pivot_cache(place, data)
    elif _STRUCTURES.fullmatch(name) or storage == _NAMED_PROPERTIES:
        yield from structures.read(place, data)
    else:
        yield Stream(place, pieces_of(data))


def _shown(name: str) -> str:
    return name if name[:1].isprintable() else name[1:]
