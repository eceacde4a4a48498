"""Compares a scrubbed SQLite file with its source: settings, schema and every row."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from afterdelete.auditor.remedies import sqlite_schema as schema
from afterdelete.auditor.remedies.outcome import ScrubError, count_equal, counted
from afterdelete.auditor.remedies.sqlite_schema import Relation, columns_of, opened
from afterdelete.connectors.formats.sqlite.tables import quoted

_SETTINGS = ("user_version", "application_id", "page_size", "encoding", "auto_vacuum", "journal_mode")
_SCHEMA = "select type, name, tbl_name, sql from sqlite_master order by type, name"
#: Of a virtual table. They are compared, but not counted a second time.
_KEPT_PARTS = ("content", "config", "rowid", "parent")


def check(private: Path, copy: Path) -> list[str]:
    with opened(private) as source, opened(copy) as result:

        def compare(query: str, what: str) -> int:
            return count_equal(_typed_rows(source, query), _typed_rows(result, query), what)

        for setting in _SETTINGS:
            compare(f"pragma {setting}", f"its {setting}")
        compare(_SCHEMA, "its schema")
        relations = schema.relations(source)
        rewritten = {part for relation in relations for part in relation.rewritten_parts}.union(
            schema.SAMPLES
        )
        inner = {f"{r.name}_{part}" for r in relations if r.module for part in _KEPT_PARTS}
        rows = tables = 0
        for number, relation in enumerate(relations, 1):
            what = f"table {number} by order of name"
            if relation.name in rewritten or relation.module in schema.VIEWING:
                continue
            if relation.content == "":
                compare(_postings(relation, number, source, result), what)
                continue
            count = compare(_all_rows(source, relation.name), what)
            if not (relation.name in inner or relation.name.startswith("sqlite_") or relation.content):
                rows, tables = rows + count, tables + 1
        if result.execute("pragma integrity_check(1)").fetchone() != ("ok",):
            raise ScrubError("The copy fails SQLite's integrity check. See whether the source does too.")
    return [f"Copied {counted(rows, 'row')} of {counted(tables, 'table')}. Each equals the source's."]


def _typed_rows(db: sqlite3.Connection, query: str) -> Iterator[object]:
    """Python takes 1 and 1.0 for equal."""
    return ((row, *map(type, row)) for row in db.execute(query))


def _all_rows(db: sqlite3.Connection, table: str) -> str:
    taken = {name.lower() for name in columns_of(db, table)}
    for rowid in ("rowid", "_rowid_", "oid"):
        if rowid not in taken:
            try:
                db.execute(f"select {rowid} from {quoted(table)} limit 0")
            except sqlite3.OperationalError:  # WITHOUT ROWID.
                break
            return f"select {rowid}, * from {quoted(table)} order by 1"
    return f"select * from {quoted(table)} not indexed"


def _postings(index: Relation, number: int, *databases: sqlite3.Connection) -> str:
    """A contentless index has no rows to show, only what a search would find."""
    name = quoted(index.name)
    module = f"fts5vocab(main, {name}, instance)" if index.module == "fts5" else f"fts4aux(main, {name})"
    for db in databases:
        db.execute(f"create virtual table temp.afterdelete_postings_{number} using {module}")
    return f"select * from temp.afterdelete_postings_{number}"
