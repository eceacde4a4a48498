"""What the catalogue says of each file of the database: whose it is, and how its tuples are laid out."""

import codecs
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from afterdelete.connectors.sql.postgres.datums import Datum, Renderer, Type
from afterdelete.connectors.sql.relations import PLAIN_KEYS, Relation
from afterdelete.connectors.sql_text import quoted

CLASSES, DESCRIPTIONS, LARGE_OBJECTS, STATISTICS, EXTENDED_STATISTICS = 1259, 2609, 2613, 2619, 3429
FIRST_USER_OID = 16384

_ALIGNMENTS = {"c": 1, "s": 2, "i": 4, "d": 8}
_FORMS = {
    **dict.fromkeys(["int2out", "int4out", "int8out"], Datum.INTEGER),
    **dict.fromkeys(["textout", "varcharout", "bpcharout", "nameout", "cstring_out"], Datum.TEXT),
    **dict.fromkeys(["json_out", "xml_out"], Datum.TEXT),
    **dict.fromkeys(["array_out", "anyarray_out"], Datum.ARRAY),
    **dict.fromkeys(["vector_out", "halfvec_out", "sparsevec_out"], Datum.NOTHING),
    "oidout": Datum.OID,
    "float8out": Datum.FLOAT,
    "uuid_out": Datum.UUID,
    "byteaout": Datum.BYTES,
    "jsonb_out": Datum.JSONB,
    "numeric_out": Datum.NUMERIC,
    "inet_out": Datum.INET,
}
_DROPPED_FORMS = {-1: Datum.UNKNOWN, 4: Datum.INTEGER, 8: Datum.INTEGER, 16: Datum.UUID, 64: Datum.TEXT}
#: These keep hashes or vectors, and no value.
_VALUELESS_INDEXES = {"hash", "bloom", "hnsw", "ivfflat"}

# A domain, and a type such as citext, has the output function of the type that it is stored as.
_TYPES = sa.text("""
    SELECT t.oid, p.prosrc, t.typlen, t.typalign::text FROM pg_type t JOIN pg_proc p ON p.oid = t.typoutput
""")
_RELATIONS = sa.text("""
    SELECT c.oid, n.nspname AS schema, c.relname AS name, c.relkind::text AS kind, c.reltoastrelid AS toast,
           pg_relation_filenode(c.oid) AS file, c.relpersistence = 'u' AS is_unlogged, m.amname AS method,
           i.indrelid AS indexed, i.indkey::int2[] AS keys, i.indpred IS NOT NULL AS is_partial,
           i.indexprs::text AS expressions
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_index i ON i.indexrelid = c.oid LEFT JOIN pg_am m ON m.oid = c.relam
""")
_ATTRIBUTES = sa.text("""
    SELECT attrelid, attname, atttypid, attlen, attalign::text, attisdropped,
           attstattarget = 0 AS is_unsampled
    FROM pg_attribute WHERE attnum > 0 ORDER BY attrelid, attnum
""")
_EXTENDED = sa.text("SELECT oid, stxrelid FROM pg_statistic_ext")


@dataclass(frozen=True, eq=False)
class ScopedTable:
    """A table in scope, under the name that its findings carry."""

    place: str
    name: str
    sql: str
    #: Its columns that are in scope.
    columns: frozenset[str]
    #: Where its live rows are, and those of the tables that inherit from it.
    relations: tuple[Relation, ...]
    heirs: tuple[Relation, ...] = ()
    has_excluded_columns: bool = False


def identity(relation: Relation) -> list[str]:
    """The columns of its key that read the same from a page as from a SELECT."""
    return [c.name for c in relation.key if c.holds in PLAIN_KEYS]


class Storage(Enum):
    HEAP = auto()
    TOAST = auto()
    BTREE = auto()
    OTHER_INDEX = auto()
    #: A partitioned table, or an index that holds no values.
    NO_VALUES = auto()


@dataclass(frozen=True)
class Attribute:
    name: str
    type: Type
    #: The columns in scope that its values come from.
    columns: tuple[str, ...]
    is_dropped: bool = False


@dataclass(eq=False)
class StoredRelation:
    """A table, a partition, a TOAST table or an index."""

    oid: int
    name: str
    sql: str
    kind: Storage
    source: ScopedTable
    attributes: list[Attribute]
    #: The heap that it belongs to, which may be itself.
    heap: int
    toast: int = 0
    is_unlogged: bool = False
    #: ANALYZE may pass over it, or over one of its columns.
    may_go_unsampled: bool = False
    indexes: list["StoredRelation"] = field(default_factory=list)

    @cached_property
    def types(self) -> list[Type]:
        return [attribute.type for attribute in self.attributes]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {attribute.name: position for position, attribute in enumerate(self.attributes)}

    @cached_property
    def dropped(self) -> list[int]:
        return [position for position, attribute in enumerate(self.attributes) if attribute.is_dropped]


@dataclass
class StoredSchema:
    renderer: Renderer
    #: What is in scope, by oid.
    stored: dict[int, StoredRelation]
    #: Of everything in the database: the oid by the file's number, and all oids.
    files: dict[int, int]
    oids: set[int]
    #: The table of each extended statistics object.
    extended: dict[int, int]
    class_attributes: list[Attribute]
    #: The config leaves something out, so bytes that no table can be found for may be out of scope.
    is_narrowed: bool


def load(connection: sa.Connection, sources: Mapping[int, ScopedTable], is_narrowed: bool) -> StoredSchema:
    types = {
        oid: Type(
            _FORMS.get(output, Datum.OPAQUE if length < 0 else Datum.NOTHING), length, _ALIGNMENTS[align]
        )
        for oid, output, length, align in connection.execute(_TYPES)
    }
    columns = defaultdict(list)
    for column in connection.execute(_ATTRIBUTES):
        columns[column.attrelid].append(column)
    relations = {relation.oid: relation for relation in connection.execute(_RELATIONS)}
    stored: dict[int, StoredRelation] = {}

    def add(oid: int, kind: Storage, heap: int, origins: list[tuple[str, ...]]) -> StoredRelation:
        found, source = relations[oid], sources[heap]
        attributes = [
            _attribute(column, number, types, tuple(name for name in names if name in source.columns))
            for number, (column, names) in enumerate(zip(columns[oid], origins, strict=False), 1)
        ]
        unsampled = found.is_partial or any(c.is_unsampled and not c.attisdropped for c in columns[oid])
        sql, flags = quoted(found.schema, found.name), (found.is_unlogged, bool(unsampled))
        stored[oid] = StoredRelation(
            oid, found.name, sql, kind, source, attributes, heap, found.toast, *flags
        )
        return stored[oid]

    for oid in sources.keys() & relations.keys():
        kind = Storage.NO_VALUES if relations[oid].kind == "p" else Storage.HEAP
        if (toast := add(oid, kind, oid, [(c.attname,) for c in columns[oid]]).toast) in relations:
            add(toast, Storage.TOAST, oid, [()] * 3)
    for oid, index in relations.items():
        if index.kind == "i" and index.indexed in sources and index.indexed >= FIRST_USER_OID:
            names = [column.attname for column in columns[index.indexed]]
            used = columns_in(index.expressions, names)
            kind = Storage.BTREE if index.method == "btree" else Storage.OTHER_INDEX
            kind = Storage.NO_VALUES if index.method in _VALUELESS_INDEXES else kind
            added = add(oid, kind, index.indexed, [(names[key - 1],) if key else used for key in index.keys])
            if any(attribute.columns for attribute in added.attributes):
                stored[index.indexed].indexes.append(added)
            else:
                del stored[oid]
    return StoredSchema(
        Renderer(types, _codec(connection.exec_driver_sql("SHOW server_encoding").scalar_one())),
        stored,
        {relation.file: oid for oid, relation in relations.items() if relation.file},
        set(relations),
        {oid: table for oid, table in connection.execute(_EXTENDED)},  # noqa: C416
        [_attribute(column, 0, types, ()) for column in columns[CLASSES]],
        is_narrowed,
    )


def columns_in(expressions: str | None, names: list[str]) -> tuple[str, ...]:
    """The columns that a stored expression tree uses. Number 0 is the whole row."""
    numbers = set(map(int, re.findall(r":varattno (\d+)", expressions or "")))
    return tuple(name for number, name in enumerate(names, 1) if numbers & {0, number})


def _attribute(column: Any, number: int, types: Mapping[int, Type], origins: tuple[str, ...]) -> Attribute:
    length, alignment = column.attlen, _ALIGNMENTS[column.attalign]
    if column.attisdropped:
        name = f"(dropped column {number})"
        return Attribute(
            name, Type(_DROPPED_FORMS.get(length, Datum.NOTHING), length, alignment), (name,), True
        )
    form = types[column.atttypid].form if column.atttypid in types else Datum.OPAQUE
    return Attribute(column.attname, Type(form, length, alignment), origins)


def _codec(encoding: str) -> str:
    try:
        return codecs.lookup(encoding.replace("WIN", "cp").replace("KOI8", "koi8_")).name
    except LookupError:
        return "utf-8"
