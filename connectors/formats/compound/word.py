"""Reads a Word 97-2003 document, whose text lies in pieces that a table puts in order."""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

from afterdelete.connectors.batches import Location, Reason, Unreadable
from afterdelete.connectors.formats import limits, tracked_changes
from afterdelete.connectors.formats.compound import structures
from afterdelete.connectors.formats.compound.storage import Storage
from afterdelete.connectors.formats.parts import Found
from afterdelete.connectors.formats.tracked_changes import Run

_WORD_97 = 0xC0
_IS_ENCRYPTED, _HAS_SECOND_TABLE, _IS_NARROW = 0x100, 0x200, 0x40000000
#: Where the header says where these are in the table stream.
_FORMATTING_AT, _PIECES_AT = 0xFA, 0x1A2
_PAGE_BYTES = 512
_DELETED, _INSERTED = 0x0800, 0x0801
#: By the top three bits of a property's code. 0 is for those that give their own size.
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, 0, 3)
_FIELD_START, _FIELD_RESULT, _FIELD_END = _FIELD_MARKS = "\x13", "\x14", "\x15"
#: Marks for pictures, notes, cells, breaks and the two hyphens.
_MARKS = str.maketrans(
    dict.fromkeys(map(chr, range(9)), " ")
    | dict.fromkeys("\r\x0b\x0c\x0e", "\n")
    | {"\x07": "\t", "\x1e": "-", "\x1f": ""}
)

#: From which byte on the text is inserted, and deleted.
_Change = tuple[int, bool, bool]


def read(location: Location, storage: Storage) -> Iterator[Found]:
    main = storage.peek("WordDocument")
    version, flags = struct.unpack_from("<2xH6xH", main)
    if flags & _IS_ENCRYPTED:
        raise Unreadable(Reason.ENCRYPTED, "It is protected by a password.")
    if version < _WORD_97:
        raise Unreadable(Reason.UNSUPPORTED, "This format was not opened: Word 95 or older.")
    table = storage.peek("1Table" if flags & _HAS_SECOND_TABLE else "0Table")
    left, runs = bytearray(main), list[Run]()
    changes = _changes(main, _part(main, table, _FORMATTING_AT))
    for start, end, codec in _pieces(_part(main, table, _PIECES_AT), len(main)):
        runs += _runs(main, start, end, codec, changes)
        left[start:end] = bytes(end - start)
        limits.check_records(len(runs))
    limits.check_records(sum(run.text.count(mark) for run in runs for mark in _FIELD_MARKS))
    text, codes = _without_field_codes(runs)
    yield from tracked_changes.readings(location, text)
    yield from tracked_changes.readings(location.inside("fields"), codes)
    storage.take("WordDocument")
    yield from structures.read(location.inside("WordDocument"), bytes(left))
    for name in ("0Table", "1Table", "Data"):
        yield from structures.read(location.inside(name), storage.take(name))


def _part(main: bytes, table: bytes, at: int) -> bytes:
    start, size = struct.unpack_from("<II", main, at)
    if size and start + size > len(table):
        raise ValueError
    return table[start : start + size]


def _pieces(table: bytes, most: int) -> Iterator[tuple[int, int, str]]:
    """The bytes of each, and their encoding. Notes, headers and comments follow the body."""
    at = total = 0
    while table[at : at + 1] == b"\1":
        at += 3 + struct.unpack_from("<H", table, at + 1)[0]
    count = (struct.unpack_from("<I", table, at + 1)[0] - 4) // 12
    positions = struct.unpack_from(f"<{count + 1}I", table, at + 5)
    for number, (first, last) in enumerate(pairwise(positions)):
        (start,) = struct.unpack_from("<2xI", table, at + 9 + 4 * count + 8 * number)
        is_narrow = start & _IS_NARROW
        start, size = ((start ^ _IS_NARROW) // 2, last - first) if is_narrow else (start, 2 * (last - first))
        if size < 0 or start + size > most or (total := total + size) > 4 * most:
            raise ValueError
        yield start, start + size, "cp1252" if is_narrow else "utf-16-le"


def _changes(main: bytes, table: bytes) -> list[_Change]:
    count, changes = max(len(table) - 4, 0) // 8, [(0, False, False)]
    for number in sorted(set(struct.unpack(f"<{count}I", table[len(table) - 4 * count :]))):
        page = main[number * _PAGE_BYTES : (number + 1) * _PAGE_BYTES]
        (runs,) = struct.unpack_from("B", page, _PAGE_BYTES - 1)
        *starts, _, places = struct.unpack_from(f"<{runs + 1}I{runs}s", page)
        for start, place in zip(starts, places, strict=True):
            switches = _switches(page[2 * place + 1 :][: page[2 * place]]) if place else set()
            changes.append((start, _INSERTED in switches, _DELETED in switches))
    changes.sort()
    return changes[:1] + [change for last, change in pairwise(changes) if change[1:] != last[1:]]


def _switches(properties: bytes) -> set[int]:
    """The codes of those that are on."""
    at, codes = 0, set()
    while at + 3 <= len(properties):
        code, first = struct.unpack_from("<HB", properties, at)
        if first & 1:
            codes.add(code)
        at += 2 + (_OPERAND_BYTES[code >> 13] or 1 + first)
    return codes


def _runs(main: bytes, start: int, end: int, codec: str, changes: list[_Change]) -> Iterator[Run]:
    number = bisect_right(changes, (start, True, True))
    while start < end:
        stop = min(changes[number][0], end) if number < len(changes) else end
        yield Run(main[start:stop].decode(codec, "replace"), *changes[number - 1][1:])
        start, number = stop, number + 1


def _without_field_codes(runs: list[Run]) -> tuple[list[Run], list[Run]]:
    """A merged letter has a field's code between a given name and a family name."""
    text, codes, in_codes = list[Run](), list[Run](), [False]
    for run in runs:
        for piece in re.split(f"([{_FIELD_START}-{_FIELD_END}])", run.text):
            if piece == _FIELD_START:
                in_codes.append(True)
            elif piece == _FIELD_RESULT:
                in_codes[-1] = False
            elif piece == _FIELD_END:
                del in_codes[max(len(in_codes) - 1, 1) :]
            else:
                (codes if in_codes[-1] else text).append(run._replace(text=piece.translate(_MARKS)))
                continue
            codes.append(Run("\n"))
    return text, codes
