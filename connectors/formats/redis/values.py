"""Reads one key's value from a dump, by its type."""

import struct
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from string import ascii_lowercase, ascii_uppercase, digits

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.formats.redis import encodings, layout
from afterdelete.connectors.formats.redis.encodings import Cursor, as_score, intset, listpack, ziplist
from afterdelete.connectors.formats.redis.layout import Part, in_pairs

JSON_TYPE = "ReJSON-RL"
VECTOR_SET = "vectorset"
UNREAD_FIX = "Export those keys with the module's own commands and audit the export, or exclude them."

_ID_BYTES, _TIME_BYTES = 16, 8
_NAME_LETTERS = f"{ascii_uppercase}{ascii_lowercase}{digits}-_"
_DELETED, _SAME_FIELDS = 1, 2
_HAS_PROJECTION, _HAS_ATTRIBUTES = 1, 2


class UnknownModule(Unreadable):
    """Unlike with an unknown type, the dump can be read on after it."""

    def __init__(self, name: str) -> None:
        super().__init__(Reason.UNSUPPORTED, f"It has keys of a type that is not read: {name}.", UNREAD_FIX)


def parts_of(cursor: Cursor, kind: int, is_valkey: bool) -> Iterator[Part]:
    """The two have numbered their types apart since 22."""
    if not (reader := (_OF_VALKEY if is_valkey else _OF_REDIS).get(kind)):
        detail = f"It has a value of a type that is not known ({kind}), so the rest was searched as it is."
        raise Unreadable(
            Reason.UNSUPPORTED, detail, "Load it into a server, and audit that as a `redis` store."
        )
    return reader(cursor)


def _hash(cursor: Cursor, pair: Callable[[Cursor], tuple[bytes, bytes]]) -> Iterator[Part]:
    count = cursor.number()
    pairs = (pair(cursor) for _ in range(count))
    return layout.mapped(pairs) if count > layout.MOST_FIELDS else layout.record([*chain(*pairs)])


def _pair(cursor: Cursor) -> tuple[bytes, bytes]:
    return cursor.string(), cursor.string()


def _pair_after_expiry(cursor: Cursor) -> tuple[bytes, bytes]:
    cursor.number()
    return _pair(cursor)


def _pair_before_expiry(cursor: Cursor) -> tuple[bytes, bytes]:
    pair = _pair(cursor)
    cursor.take(_TIME_BYTES)
    return pair


def _expiring_hash(cursor: Cursor, is_packed: bool) -> Iterator[Part]:
    cursor.take(_TIME_BYTES)
    if not is_packed:
        return _hash(cursor, _pair_after_expiry)
    items = listpack(cursor.string())
    del items[2::3]
    return layout.record(items)


def _sorted_set(cursor: Cursor) -> Iterator[Part]:
    return layout.scored((cursor.string(), as_score(cursor.take(8))) for _ in range(cursor.number()))


def _list(cursor: Cursor, node: Callable[[Cursor], list[bytes]]) -> Iterator[Part]:
    return layout.elements(enumerate(chain.from_iterable(node(cursor) for _ in range(cursor.number()))))


def _node(cursor: Cursor) -> list[bytes]:
    """A very large element is a node by itself."""
    return [cursor.string()] if cursor.number() == 1 else listpack(cursor.string())


def _array(cursor: Cursor) -> Iterator[Part]:
    def value(tag: int) -> bytes:
        convert = {1: encodings.digits, 2: as_score}.get(tag)
        return convert(cursor.take(8)) if convert else cursor.string()

    count = cursor.number()
    cursor.numbers(cursor.number())  # Where the next insert goes, if that is set.
    return layout.elements((cursor.number(), value(cursor.number())) for _ in range(count))


def _stream(cursor: Cursor, version: int) -> Iterator[Part]:
    for _ in range(cursor.number()):
        first_id, node = _pair(cursor)
        yield from _entries(first_id, iter(listpack(node)))
    cursor.numbers(3 if version == 1 else 8)
    for _ in range(cursor.number()):
        yield from _group(cursor, version)
    if version >= 4:  # What it remembers of its producers' messages, to refuse a second copy.
        cursor.numbers(2)
        for _ in range(cursor.number()):
            yield Part(b"", {"producer": cursor.string()})
            for _ in range(cursor.number()):
                yield Part(b"", {"message id": cursor.string()})
                cursor.numbers(2)
        cursor.numbers(2)


def _entries(first_id: bytes, items: Iterator[bytes]) -> Iterator[Part]:
    time, number = struct.unpack(">QQ", first_id)
    _, _, count = islice(items, 3)
    *shared, _ = islice(items, int(count) + 1)
    for flags in map(int, items):
        later, further = map(int, islice(items, 2))
        if flags & _SAME_FIELDS:
            own = [*chain(*zip(shared, islice(items, len(shared)), strict=True))]
        else:
            own = [*islice(items, 2 * int(next(items)))]
        next(items)
        for part in layout.record(own, b"%d-%d" % (time + later, number + further)):
            yield part._replace(is_deleted=bool(flags & _DELETED))


def _group(cursor: Cursor, version: int) -> Iterator[Part]:
    yield Part(b"", {"group": cursor.string()})
    cursor.numbers(2 if version == 1 else 3)
    for _ in range(cursor.number()):
        cursor.take(_ID_BYTES + _TIME_BYTES)
        cursor.number()
    for _ in range(cursor.number()):
        yield Part(b"", {"consumer": cursor.string()})
        cursor.take(_TIME_BYTES * (1 if version < 3 else 2))
        cursor.take(_ID_BYTES * cursor.number())
    if version >= 5:
        cursor.take(_ID_BYTES * cursor.number())


def module_items(cursor: Cursor) -> Iterator[bytes | int]:
    """Each item says what it is, so they can be told apart without the module. Fractions are left out."""
    while tag := cursor.number():
        if tag in (3, 4):
            cursor.take(4 if tag == 3 else 8)
        elif tag > 5:
            raise ValueError("this is no item")
        else:
            yield cursor.string() if tag == 5 else cursor.number()


def _module(cursor: Cursor) -> Iterator[Part]:
    code, items = cursor.number(), module_items(cursor)
    name = "".join(_NAME_LETTERS[code >> shift & 63] for shift in range(58, 9, -6))
    flags = [*islice(items, 4)][-1] if name == VECTOR_SET else 0
    strings = (item for item in items if isinstance(item, bytes))
    if name == VECTOR_SET:
        yield from _vector_set(strings, int(flags))
    elif name == JSON_TYPE and code & 1023 >= 2:  # Its first versions wrote a tree, with numbers in binary.
        yield from chain.from_iterable(map(layout.whole, strings))
    else:
        yield from layout.elements(enumerate(strings))
        raise UnknownModule(name)


def _vector_set(strings: Iterator[bytes], flags: int) -> Iterator[Part]:
    if flags & _HAS_PROJECTION:
        next(strings)
    for member in strings:
        *attributes, _ = islice(strings, 2 if flags & _HAS_ATTRIBUTES else 1)
        yield Part(member, {"value": member, "attributes": b"".join(attributes)})


_Readers = dict[int, Callable[[Cursor], Iterator[Part]]]
_SHARED: _Readers = {
    0: lambda cursor: layout.whole(cursor.string()),
    2: lambda cursor: layout.members(cursor.strings(cursor.number())),
    4: partial(_hash, pair=_pair),
    5: _sorted_set,
    7: _module,
    11: lambda cursor: layout.members(intset(cursor.string())),
    12: lambda cursor: layout.scored(in_pairs(ziplist(cursor.string()))),
    13: lambda cursor: layout.record(ziplist(cursor.string())),
    14: partial(_list, node=lambda cursor: ziplist(cursor.string())),
    15: partial(_stream, version=1),
    16: lambda cursor: layout.record(listpack(cursor.string())),
    17: lambda cursor: layout.scored(in_pairs(listpack(cursor.string()))),
    18: partial(_list, node=_node),
    19: partial(_stream, version=2),
    20: lambda cursor: layout.members(listpack(cursor.string())),
    21: partial(_stream, version=3),
}
_OF_REDIS: _Readers = {
    **_SHARED,
    24: partial(_expiring_hash, is_packed=False),
    25: partial(_expiring_hash, is_packed=True),
    26: partial(_stream, version=4),
    27: partial(_stream, version=5),
    28: _array,
}
_OF_VALKEY: _Readers = {**_SHARED, 22: partial(_hash, pair=_pair_before_expiry)}
