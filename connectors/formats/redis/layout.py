"""Lays keys out as tables, the same way for a server, a dump and a log."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from afterdelete.connectors.batches import CHUNK_BYTES, Depth, Location, Table
from afterdelete.connectors.documents import Document, as_tables

#: The table of the keys without a prefix.
OTHER_KEYS = "keys"
#: The column for a hash's or an entry's own field called `key`.
OWN_KEY = "field:key"
#: A hash with more fields is a map, and each of them is a record.
MOST_FIELDS = 128

#: Django's cache starts its keys with `:1:`.
_PREFIX = rb"(?::\d+:)?\{?(%s[A-Za-z][A-Za-z_.-]{0,39}\d{0,2})\}?:\{?([^:}]*)"
_FIELD_NAME = re.compile(r"(?=\D.{0,63}\Z)(?:[^\W\d]|[.:$-]|\d\d?(?!\d))+")
_VECTOR_FIELD = re.compile(r"(?i)(?:\w+_)?(?:embedding|vector)")
_ROW_BYTES = 64


class Part(NamedTuple):
    """One record of a key."""

    #: Which member, position, field or entry it is. None if it is all of the key.
    name: bytes | None
    fields: dict[str, bytes]
    #: A stream keeps a deleted entry until all its neighbours are deleted too.
    is_deleted: bool = False
    vector: Sequence[float] | bytes | None = None


def whole(value: bytes) -> Iterator[Part]:
    yield Part(None, {"value": value})


def members(values: Iterable[bytes]) -> Iterator[Part]:
    return (Part(value, {"value": value}) for value in values)


def scored(pairs: Iterable[tuple[bytes, bytes]]) -> Iterator[Part]:
    return (Part(value, {"value": value, "score": score}) for value, score in pairs)


def elements(numbered: Iterable[tuple[int, bytes]]) -> Iterator[Part]:
    return (Part(b"%d" % position, {"value": value}) for position, value in numbered)


def mapped(pairs: Iterable[tuple[bytes, bytes]]) -> Iterator[Part]:
    return (Part(field, {"field": field, "value": value}) for field, value in pairs)


def in_pairs(items: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    each = iter(items)
    return zip(each, each, strict=True)


def record(items: Sequence[bytes], name: bytes | None = None) -> Iterator[Part]:
    """From all of a hash's or a stream entry's fields and values, in turn."""
    columns = _columns(tuple(items[::2])) if len(items) <= 2 * MOST_FIELDS else None
    if columns:
        fields = dict(zip(columns[0], items[1::2], strict=True))
        vector = fields.get(columns[1], b"")
        yield Part(name, fields, vector=vector if vector and len(vector) % 4 == 0 else None)
    else:
        yield from (part._replace(name=name or part.name) for part in mapped(in_pairs(items)))


@lru_cache(maxsize=1000)
def _columns(fields: tuple[bytes, ...]) -> tuple[list[str], str] | None:
    """Their names, and that of the vector. None if they are data, as in a map from addresses to counts."""
    names = [OWN_KEY if field == b"key" else field.decode("utf-8", "replace") for field in fields]
    if len(set(names)) < len(names) or not all(map(_FIELD_NAME.fullmatch, names)):
        return None
    return names, next(filter(_VECTOR_FIELD.fullmatch, names), "")


class Families:
    """Keys that start alike are one table: `users:7` has the id 7 in `users`."""

    def __init__(self, prefixes: Sequence[str] = ()) -> None:
        longest_first = sorted((prefix.rstrip(":").encode() for prefix in prefixes), key=len, reverse=True)
        self._match = re.compile(_PREFIX % b"".join(re.escape(own) + b"|" for own in longest_first)).match

    def of(self, key: bytes) -> tuple[str, bytes]:
        found = self._match(key)
        return (found[1].decode(), found[2]) if found else (OTHER_KEYS, b"")


class Rows:
    """Gathers keys' records, and gives them as tables whenever it has about a megabyte."""

    def __init__(
        self, locate: Callable[[str], Location], depth: Depth = Depth.LIVE, prefixes: Sequence[str] = ()
    ) -> None:
        self._locate, self._depth, self._families = locate, depth, Families(prefixes)
        self._held: dict[tuple[str, bool], list[Document]] = defaultdict(list)
        self._size = 0

    def add(self, key: bytes, parts: Iterable[Part]) -> Iterator[Table]:
        family, own_id = self._families.of(key)
        is_empty = True
        for name, fields, is_deleted, vector in parts:
            fields["key"] = key
            fields.setdefault("id", own_id)
            row_key = key if name is None else b"%s\0%s" % (key, name)
            self._held[family, is_deleted].append(Document(row_key, fields, vector))
            self._size += _ROW_BYTES + sum(map(len, fields.values()))
            is_empty = False
            if self._size >= CHUNK_BYTES:
                yield from self.rest()
        if is_empty:  # Its name is stored all the same.
            yield from self.add(key, [Part(None, {})])

    def location_of(self, key: bytes) -> Location:
        return self._locate(self._families.of(key)[0])

    def rest(self) -> Iterator[Table]:
        held, self._held, self._size = self._held, defaultdict(list), 0
        for (family, is_deleted), documents in held.items():
            depth = Depth.REMNANT if is_deleted else self._depth
            yield from as_tables(self._locate(family), documents, depth=depth, aliases=[family])
