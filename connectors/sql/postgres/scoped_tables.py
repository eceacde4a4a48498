"""Says, for each table in scope, under which name its remnants are reported and where its live rows are."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import sqlalchemy as sa

from afterdelete.connectors.scope import Scope
from afterdelete.connectors.sql.postgres import schema
from afterdelete.connectors.sql.postgres.schema import ScopedTable
from afterdelete.connectors.sql.relations import Holds, Relation, SqlColumn
from afterdelete.connectors.sql_text import quoted

LARGE_OBJECTS = "large objects"

_INHERITANCE = sa.text("SELECT inhparent, inhrelid FROM pg_inherits")


def of_tables(
    connection: sa.Connection, read: Mapping[int, Relation], rowless: Mapping[int, Relation], scope: Scope
) -> dict[int, ScopedTable]:
    """`read` has the relation through which each heap is read. `rowless` ones may still have statistics."""
    children = defaultdict(list)
    for parent, child in connection.execute(_INHERITANCE):
        children[parent].append(child)

    def descendants(oid: int) -> Iterator[int]:
        for child in children.get(oid, ()):
            yield child
            yield from descendants(child)

    narrowed = {relation: relation.within(scope) for relation in {*read.values(), *rowless.values()}}
    by_place: dict[Relation, ScopedTable] = {}
    sources = {}
    # Parents first, so that a root's partitions share its source.
    for oid, relation in sorted({**rowless, **read}.items(), key=lambda item: item[0] not in children):
        if relation not in by_place:
            kept = narrowed[relation]
            heirs = dict.fromkeys(
                narrowed[read[d]] for d in descendants(oid) if read.get(d, relation) != relation
            )
            by_place[relation] = replace(
                _source(kept),
                relations=(kept,) if oid in read else (),
                heirs=tuple(heirs),
                has_excluded_columns=kept.columns != relation.columns,
            )
        if by_place[relation].columns or not relation.columns:
            sources[oid] = by_place[relation]
    return sources


def of_catalogues(scope: Scope, reads_all: bool) -> dict[int, ScopedTable]:
    """Those that hold users' values."""
    sources = {}
    comments = Relation("pg_catalog", "pg_description", (SqlColumn("description", Holds.TEXT),))
    if scope.admits(comments.location.place, comments.name):
        sources[schema.DESCRIPTIONS] = _source(comments)
    if not reads_all:
        return sources
    sources[schema.STATISTICS] = _source(Relation("pg_catalog", "pg_statistic", ()))
    sources[schema.EXTENDED_STATISTICS] = _source(Relation("pg_catalog", "pg_statistic_ext_data", ()))
    if scope.admits(LARGE_OBJECTS):
        key = (SqlColumn("loid", Holds.INTEGER),)
        pages = Relation("pg_catalog", "pg_largeobject", (SqlColumn("data", Holds.BYTES),), key)
        sources[schema.LARGE_OBJECTS] = replace(_source(pages), place=LARGE_OBJECTS)
    return sources


def _source(relation: Relation) -> ScopedTable:
    columns = frozenset(column.name for column in relation.columns)
    return ScopedTable(
        relation.location.place, relation.name, quoted(relation.schema, relation.name), columns, (relation,)
    )
