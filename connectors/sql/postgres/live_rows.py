"""Tells whether live rows hold a recovered value, without sending the value to the server.

A column is copied to the run's private folder when the first match needs it, and is searched there.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa
from filelock import FileLock, Timeout

from afterdelete.connectors.batches import Location, Table, fetched
from afterdelete.connectors.formats.parts import mapped
from afterdelete.connectors.interface import Context
from afterdelete.connectors.sql.postgres.schema import identity
from afterdelete.connectors.sql.relations import Holds, Relation, SqlColumn, in_text
from afterdelete.connectors.sql.server import Explain
from afterdelete.connectors.sql_text import quoted

KEY_SEPARATOR = b"\x1f"
_LONGEST_REMEMBERED = 1024
_KEY, _VALUE = b"\0\1\0", b"\0\2\0"
_HEX = re.compile(rb"\\\\{0,7}x((?:[0-9a-f]{2})++)")
_LETTER = rb"(?:[a-z0-9]|[\xc3-\xd7][\x80-\xbf])"
_JOINED_LEFT, _JOINED_RIGHT = re.compile(_LETTER + rb"[._+'-]?\Z"), re.compile(rb"[._-]?" + _LETTER)
_STARTS_WORD, _ENDS_WORD = re.compile(_LETTER), re.compile(_LETTER + rb"\Z")


class SoughtValue(NamedTuple):
    text: bytes
    #: On these sides it must not be part of something longer: `joann@a.org` is no copy of `ann@a.org`.
    starts: bool = True
    ends: bool = True
    is_cell: bool = False


def _folded(data: bytes) -> bytes:
    """An index on `lower(email)` repeats the email too. Bytes inside another type's text are in hex."""
    data = _HEX.sub(lambda found: bytes.fromhex(found[1].decode()), data)
    return data.decode("utf-8", "surrogateescape").casefold().encode("utf-8", "surrogateescape")


class LiveRows:
    def __init__(self, connection: sa.Connection, context: Context, explain: Explain) -> None:
        self._connection, self._context, self._explain = connection, context, explain
        self._keys: Callable[[Relation, SqlColumn, SoughtValue], set[bytes]] = lru_cache(4096)(self._keys_of)

    def hold(
        self, relation: Relation, column: SqlColumn, sought: SoughtValue, key: bytes | None = None
    ) -> bool:
        """With a key, only that row counts."""
        find = self._keys if len(sought.text) <= _LONGEST_REMEMBERED else self._keys_of
        try:
            keys = find(relation, column, sought._replace(text=_folded(sought.text)))
        except sa.exc.DBAPIError as error:  # The matcher is calling, so no reader is there to catch it.
            self._connection.rollback()
            raise self._explain(error) from error
        return bool(keys) if key is None else _folded(key) in keys

    def _keys_of(self, relation: Relation, column: SqlColumn, sought: SoughtValue) -> set[bytes]:
        text, keys = _VALUE + sought.text + _KEY if sought.is_cell else sought.text, set()
        starts = sought.starts and _STARTS_WORD.match(text)
        ends = sought.ends and _ENDS_WORD.search(text[-2:])
        with mapped(self._copy(relation, column)) as data:
            at = data.find(text)
            while at >= 0:
                end = at + len(text)
                value_at = data.rfind(_VALUE, 0, at + len(_VALUE))
                key_at = data.rfind(_KEY, 0, at)
                is_joined = (starts and _JOINED_LEFT.search(data[max(at - 3, 0) : at])) or (
                    ends and _JOINED_RIGHT.match(data[end : end + 3])
                )
                if key_at < value_at and not is_joined:
                    keys.add(data[key_at + len(_KEY) : value_at])
                at = data.find(text, at + 1)
        self._context.pulse(0)
        return keys

    def _copy(self, relation: Relation, column: SqlColumn) -> Path:
        name = hashlib.sha256(repr((relation.schema, relation.name, column.name)).encode()).hexdigest()
        file = self._context.scratch / f"live-{name}"
        while not file.exists():
            try:
                with FileLock(file.with_suffix(".lock"), timeout=1):
                    if not file.exists():
                        with file.with_suffix(".part").open("wb") as part:
                            part.writelines(map(_folded, self._cells(relation, column)))
                            part.write(_KEY)
                        file.with_suffix(".part").rename(file)
            except Timeout:
                self._context.pulse(0)
        return file

    def _cells(self, relation: Relation, column: SqlColumn) -> Iterator[bytes]:
        names = ", ".join(f"{quoted(name)}::text" for name in identity(relation)) or "''"
        value = quoted(column.name) + ("" if column.holds is Holds.BYTES else "::text")
        table = ("" if relation.partitioned else "ONLY ") + quoted(relation.schema, relation.name)
        is_paged = (relation.schema, relation.name) == ("pg_catalog", "pg_largeobject")
        query = f"SELECT concat_ws(chr({KEY_SEPARATOR[0]}), {names}), {value} FROM {table}"
        query += " ORDER BY loid, pageno" if is_paged else ""
        statement = sa.text(in_text(query)).execution_options(stream_results=True, max_row_buffer=1)
        last = None
        with self._connection.execute(statement) as result:
            for batch in fetched(result.fetchmany, lambda rows: Table.from_rows(Location(), "kv", rows)):
                cells = zip(*batch.columns, strict=True)
                if is_paged:
                    parts = []
                    for key, pages in groupby(cells, lambda cell: cell[0]):
                        parts += [b"" if key == last else _KEY + key + _VALUE, *(page for _, page in pages)]
                        last = key
                else:
                    parts = [_KEY + key + _VALUE + cell for key, cell in cells]
                yield (data := b"".join(parts))
                self._context.pulse(len(data))
        self._connection.rollback()
