"""Decodes recovered tuples into the columns of their tables, wherever they were found."""

from collections.abc import Iterator, Sequence
from functools import cache

from afterdelete.connectors.batches import Table
from afterdelete.connectors.formats.signatures import HEAD_BYTES, recognise
from afterdelete.connectors.sql.postgres import schema as catalogue
from afterdelete.connectors.sql.postgres.chunks import ChunkRun, Chunks
from afterdelete.connectors.sql.postgres.compression import unpacked_value
from afterdelete.connectors.sql.postgres.datums import Datum, Type
from afterdelete.connectors.sql.postgres.live_rows import KEY_SEPARATOR
from afterdelete.connectors.sql.postgres.origins import Origins, Remnant
from afterdelete.connectors.sql.postgres.recovered_values import UNKNOWN_COLUMN, Origin, RecoveredValues
from afterdelete.connectors.sql.postgres.schema import (
    Attribute,
    Storage,
    StoredRelation,
    StoredSchema,
    identity,
)
from afterdelete.connectors.sql.postgres.tuples import (
    Pointer,
    Value,
    carved,
    has_pointers,
    split_entry,
    split_row,
)

#: Stands for the owner of chunks whose table is gone.
NO_TABLE = 0
DROPPED_TABLE = "a dropped table"
_CHUNK = (Type(Datum.OID, 4), Type(Datum.INTEGER, 4), Type(Datum.BYTES))
_OF_STATISTICS = (catalogue.STATISTICS, catalogue.EXTENDED_STATISTICS)
_SHOWS_OWNER = (Datum.INTEGER, Datum.UUID, Datum.TEXT)
_PARTS = list(Remnant)


class RecoveredRows:
    def __init__(
        self, schema: StoredSchema, sieve: RecoveredValues, chunks: Chunks, origins: Origins
    ) -> None:
        self.schema, self.sieve, self.chunks, self.origins = schema, sieve, chunks, origins
        self._layout = cache(_layout)

    def row(
        self, stored: StoredRelation, row: bytes, part: Remnant = Remnant.DEAD_ROWS, is_carved: bool = False
    ) -> None:
        """A carved row comes with whatever follows it, and its own end may be overwritten."""
        heap = self.schema.stored[stored.heap]
        if stored.kind is Storage.TOAST or stored.oid == catalogue.LARGE_OBJECTS:
            self.chunk(heap.oid, row, self._origin(heap, Remnant.TOAST))
        elif has_pointers(row):
            self.chunks.put_off("rows", heap.oid, 2 * _PARTS.index(part) + is_carved, row)
        else:
            self._decode(heap, row, part, is_carved)

    def chunk(self, owner: int, row: bytes, origin: Origin) -> None:
        values, end, _ = split_row(row, _CHUNK)
        match values:
            case [bytes(value_id), bytes(number), bytes(data)]:
                self.chunks.add(owner, _number(value_id), _number(number), data)
                self.sieve.add_scrap(origin, row[end & ~3 :] if row[end:].strip(b"\0") else b"")
            case _:
                self.sieve.add_scrap(origin, row[end:])

    def raw(self, stored: StoredRelation, data: bytes) -> None:
        """Bytes that no item points to."""
        if stored.kind in (Storage.BTREE, Storage.OTHER_INDEX):
            origin, column = self.origins.of_index(stored)
            self.sieve.add_scrap(origin, data, column)
        elif stored.kind is not Storage.NO_VALUES:
            before, rows = carved(data)
            part = Remnant.TOAST if stored.kind is Storage.TOAST else Remnant.DEAD_ROWS
            self.sieve.add_scrap(self._origin(self.schema.stored[stored.heap], part), before)
            for row in rows:
                self.row(stored, row, is_carved=True)

    def entry(self, index: StoredRelation, entry: bytes) -> None:
        values, _, is_whole = split_entry(entry, index.types)
        if is_whole:
            self._add(index, self.origins.of_index(index)[0], values, Remnant.DEAD_ROWS)
        else:
            self.raw(index, entry)

    def rest(self) -> Iterator[Table]:
        """Once all chunks are in: the rows that point to some, and the values whose rows are gone."""
        for oid, tag, row in self.chunks.waiting("rows"):
            self._decode(self.schema.stored[oid], row, _PARTS[tag // 2], bool(tag % 2))
            yield from self.due()
        for run in self.chunks.unclaimed():
            self._orphan(run)
            yield from self.due()
        yield from self.sieve.tables()

    def due(self) -> Iterator[Table] | tuple[()]:
        return self.sieve.tables() if self.sieve.is_full else ()

    def _origin(self, heap: StoredRelation, part: Remnant) -> Origin:
        if heap.oid in _OF_STATISTICS:
            part = Remnant.OLD_STATISTICS
        return self.origins.of(heap, Remnant.DEAD_ROWS if heap.oid == catalogue.LARGE_OBJECTS else part)

    def _decode(self, heap: StoredRelation, row: bytes, part: Remnant, is_carved: bool) -> None:
        values, end, is_whole = split_row(row, heap.types)
        origin = self._origin(heap, part)
        if not is_carved and not (is_whole and end == len(row)):  # Written before a column changed its type.
            self.sieve.add_scrap(origin, row[24:])
            return
        if heap.oid in _OF_STATISTICS:
            self._statistics(heap, values)
        else:
            self._add(heap, origin, values, part)
        if row[end:].strip(b"\0"):
            self.sieve.add_scrap(origin, bytes(end % 4) + row[end:])

    def _whole(self, heap: int, value: Value) -> tuple[bytes | None, list[bytes]]:
        return self.chunks.claim(heap, value) if isinstance(value, Pointer) else (value, [])

    def _add(self, stored: StoredRelation, origin: Origin, values: Sequence[Value], part: Remnant) -> None:
        names, wanted, key_positions = self._layout(stored, part is Remnant.DROPPED)
        text, texts = self.schema.renderer.text, [b""] * len(stored.attributes)
        for position, value in enumerate(values):
            attribute, scraps = stored.attributes[position], list[bytes]()
            if isinstance(value, Pointer):
                value, scraps = self.chunks.claim(stored.heap, value)
            if value is not None:
                shown = text(attribute.type.form, value)
                if shown is None and _is_file(value):
                    shown = value
                if shown is None:
                    scraps.append(value)
                else:
                    texts[position] = shown
            for scrap in scraps if position in wanted else ():
                for column in attribute.columns:
                    self.sieve.add_scrap(origin, scrap, column)
        key = KEY_SEPARATOR.join([texts[position] for position in key_positions])
        if names:
            self.sieve.add_row(origin, names, [texts[position] for position in wanted], key or None)

    def _statistics(self, heap: StoredRelation, values: Sequence[Value]) -> None:
        fields = {a.name: self._whole(heap.oid, v) for a, v in zip(heap.attributes, values, strict=False)}
        numbers = {
            name: _number(fields.get(name, (None,))[0]) for name in ("starelid", "staattnum", "stxoid")
        }
        oid = numbers["starelid"] or self.schema.extended.get(numbers["stxoid"], 0)
        about = self.schema.stored.get(oid)
        if oid in self.schema.oids and not (about and oid >= catalogue.FIRST_USER_OID):
            return
        columns: tuple[str, ...] = (UNKNOWN_COLUMN,)
        if about and 0 < numbers["staattnum"] <= len(about.attributes):
            columns = about.attributes[numbers["staattnum"] - 1].columns
        origin = (
            self.origins.of(heap, Remnant.OLD_STATISTICS, about.source)
            if about
            else self.origins.of_nobody(heap)
        )
        for name, (value, scraps) in fields.items():
            if name.startswith("stavalues") or name in ("stxdmcv", "stxdexpr"):
                elements = self.schema.renderer.elements(value) if value and name.startswith("sta") else None
                if elements is None:
                    elements = [(Datum.OPAQUE, value or b"")]
                for form, element in [*elements, *((Datum.OPAQUE, scrap) for scrap in scraps)]:
                    for column in columns:
                        self._value(origin, column, form, element)

    def _value(
        self, origin: Origin, column: str, form: Datum, value: bytes, key: bytes | None = None
    ) -> None:
        text = self.schema.renderer.text(form, value)
        if text is None and not _is_file(value):
            self.sieve.add_scrap(origin, value, column)
        elif text != b"":
            self.sieve.add_row(origin, (column,), [text or value], key)

    def _orphan(self, run: ChunkRun) -> None:
        heap = self.schema.stored.get(run.owner)
        origin = self._origin(heap, Remnant.TOAST) if heap else self.origins.of_log(DROPPED_TABLE)
        if run.owner == catalogue.LARGE_OBJECTS:
            self._value(origin, "data", Datum.UNKNOWN, run.data, b"%d" % run.value_id)
            return
        plain, is_whole = unpacked_value(run.data) if run.is_start else (b"", False)
        if is_whole or (run.is_start and len(plain) < len(run.data)):
            value = plain if is_whole else run.data
            elements = self.schema.renderer.elements(value) if run.owner == catalogue.STATISTICS else None
            for form, element in elements or [(Datum.UNKNOWN, value)]:
                self._value(origin, UNKNOWN_COLUMN, form, element)
        else:
            self.sieve.add_scrap(origin, run.data)
        if not is_whole and len(plain) > 16:
            self.sieve.add_scrap(origin, plain)


def _number(value: bytes | None) -> int:
    return int.from_bytes(value or b"", "little")


def _is_file(value: bytes) -> bool:
    return recognise(value[:HEAD_BYTES]) is not None


def _layout(stored: StoredRelation, is_live: bool) -> tuple[tuple[str, ...], list[int], list[int]]:
    """The columns to report, the attribute that each is from, and those of the key.

    A live row is there for its dropped columns. Its others only show whose row it is.
    """

    def is_wanted(attribute: Attribute) -> bool:
        if attribute.type.form is Datum.NOTHING:
            return False
        return not is_live or attribute.is_dropped or attribute.type.form in _SHOWS_OWNER

    pairs = [(name, at) for at, a in enumerate(stored.attributes) if is_wanted(a) for name in a.columns]
    relations = stored.source.relations if stored.kind is Storage.HEAP else ()
    key = [stored.positions[name] for relation in relations[:1] for name in identity(relation)]
    return tuple(name for name, _ in pairs), [at for _, at in pairs], key
