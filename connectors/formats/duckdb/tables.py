"""Lists a database's tables and reads their stored columns. No view and no generated column is computed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from afterdelete.connectors.batches import CHUNK_BYTES, Location, Name, Table
from afterdelete.connectors.changes import Reference
from afterdelete.connectors.documents import Document, as_tables
from afterdelete.connectors.formats.duckdb.database import Database
from afterdelete.connectors.patterns import regex
from afterdelete.connectors.sql_text import quoted

_FEWEST_DIMENSIONS = 16
_MOST_FETCHED = 2048
_FLOATS = regex(r"(?:FLOAT|DOUBLE)\[(\d*)\]")
_NESTED = regex(r"(?s)(?:STRUCT|MAP|UNION)\(.*|.*\]|VARIANT")
_TABLES = "schema_name, table_name, estimated_size, sql"
_CONSTRAINTS = (
    "schema_name, table_name, constraint_type, constraint_column_names, "
    "referenced_table, referenced_column_names"
)
#: The functions that list things, each with their names and what else of them may hold a person.
_DEFINITIONS = (
    ("duckdb_schemas", "'main', schema_name, comment", "not internal"),
    ("duckdb_tables", "schema_name, table_name, sql, comment", "true"),
    ("duckdb_indexes", "schema_name, table_name, sql, comment", "true"),
    ("duckdb_views", "schema_name, view_name, sql, comment", "not internal"),
    ("duckdb_sequences", "schema_name, sequence_name, comment", "true"),
    ("duckdb_types", "schema_name, type_name, to_json(labels), comment", "not internal"),
    ("duckdb_functions", "schema_name, function_name, macro_definition, comment", "true"),
)


@dataclass(frozen=True)
class Relation:
    schema: str
    name: str
    #: By column, of those that are stored.
    types: Mapping[str, str]
    #: With the deleted ones that are still there.
    stored_rows: int
    key: Sequence[str]
    unique: Sequence[str]
    required: Sequence[str]
    references: Sequence[Reference]

    @property
    def foreign_keys(self) -> list[tuple[str, str, str]]:
        return [
            (c, own.parent, t)
            for own in self.references
            for c, t in zip(own.columns, own.targets, strict=True)
        ]

    @property
    def names(self) -> list[str]:
        return names_of(self.schema, self.name)

    @property
    def location(self) -> Location:
        return Location(self.names[0])


def names_of(schema: str, table: str) -> list[str]:
    return [table, f"main.{table}"] if schema == "main" else [f"{schema}.{table}", table]


def relations(database: Database) -> Iterator[Relation]:
    constraints = defaultdict(list)
    for schema, name, kind, *rest in database.listing("duckdb_constraints", _CONSTRAINTS):
        constraints[schema, name, kind].append(rest)
    for schema, name, rows, sql in sorted(database.listing("duckdb_tables", _TABLES)):
        table = database.table(schema, name)
        types = dict(database.rows("select name, type from pragma_table_info(?)", table))
        if rows and "GENERATED" in sql:  # Only their lack of storage tells these columns.
            stored = {
                own for (own,) in database.rows("select column_name from pragma_storage_info(?)", table)
            }
            types = {column: kind for column, kind in types.items() if column in stored}
        key = [column for own, _, _ in constraints[schema, name, "PRIMARY KEY"] for column in own]
        unique = [column for own, _, _ in constraints[schema, name, "UNIQUE"] for column in own]
        required = [column for own, _, _ in constraints[schema, name, "NOT NULL"] for column in own]
        references = [
            Reference(names_of(schema, name)[0], tuple(own), names_of(schema, parent)[0], tuple(targets))
            for own, parent, targets in constraints[schema, name, "FOREIGN KEY"]
        ]
        yield Relation(schema, name, types, rows, key, unique, required, references)


def definitions(database: Database) -> Iterator[tuple[list[str], Name]]:
    """Each with the names of the table, or the other thing, that it is about."""
    for schema, name, *texts in (row for listing in _DEFINITIONS for row in database.listing(*listing)):
        names = names_of(schema, name)
        yield names, Name(Location(names[0]), {"definition": "\n".join(filter(None, texts))})


def selected(column: str, kind: str) -> str:
    """Text, but for bytes, which have to be opened, and for vectors."""
    if "BLOB" in kind or _FLOATS.fullmatch(kind):
        return quoted(column)
    return f"{quoted(column)}{'::JSON' if is_nested(kind) else ''}::VARCHAR"


def is_nested(kind: str) -> bool:
    return bool(_NESTED.fullmatch(kind))


def is_vector(kind: str) -> bool:
    return bool((found := _FLOATS.fullmatch(kind)) and int(found[1] or 0) >= _FEWEST_DIMENSIONS)


def read(
    database: Database, relation: Relation, columns: Sequence[str], condition: str = "true"
) -> Iterator[Table]:
    if not relation.stored_rows:  # Its generated columns are not known.
        return
    types = relation.types
    cells = [name for name in columns if not is_vector(types[name])]
    vector = next((quoted(name) for name in columns if is_vector(types[name])), "null")
    key = selected(relation.key[0], types[relation.key[0]]) if len(relation.key) == 1 else "null"
    listed = ", ".join([key, vector, *(selected(name, types[name]) for name in cells)])
    cursor = database.connection.execute(
        f"select {listed} from {database.table(relation.schema, relation.name)} where {condition}"
    )
    count = 4
    while rows := cursor.fetchmany(count):
        documents = [
            Document(key, dict(zip(cells, row, strict=True)), _whole(own)) for key, own, *row in rows
        ]
        size = 1 + 4 * sum(len(document.vector or ()) for document in documents)
        for table in as_tables(relation.location, documents, aliases=relation.names[1:]):
            size += table.size
            yield table
        count = max(1, min(count * 4, len(rows) * CHUNK_BYTES // size, _MOST_FETCHED))


def _whole(vector: Any) -> Any:
    return None if vector is None or None in vector else vector
