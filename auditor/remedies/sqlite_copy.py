"""A SQLite file's scrubbed copy, and the check that it has the source's settings, schema and rows.

VACUUM drops dead space, but not what indexes keep inside their own rows.
"""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.remedies import sqlite_schema as schema
from afterdelete.auditor.remedies.outcome import ScrubError, count_equal, counted
from afterdelete.auditor.remedies.sqlite_schema import SqliteTable, columns_of, opened
from afterdelete.connectors.formats.sqlite.tables import rowid_of
from afterdelete.connectors.sql_text import quoted

_CHROMA_TABLES = {"embeddings_queue", "segments", "collections"}
_SETTINGS = ("user_version", "application_id", "page_size", "encoding", "auto_vacuum", "journal_mode")
_SCHEMA = "select type, name, tbl_name, sql from sqlite_master order by type, name"
#: Of a virtual table. They are compared, but not counted a second time.
_KEPT_PARTS = ("content", "config", "rowid", "parent")


def rebuild(private: Path, copy: Path) -> list[str]:
    """`private` keeps its rows, for the check. Unlike VACUUM, VACUUM INTO keeps every rowid."""
    draft, notes = private.with_name("draft"), []
    with opened(private) as db:
        relations = schema.relations(db)
        _refuse_the_unknown(relations)
        (journal,) = db.execute("pragma journal_mode").fetchone()
        db.execute("vacuum into ?", [str(draft)])
    with opened(draft) as db:
        for relation in relations:
            if relation.module in schema.FULL_TEXT:
                _drop_old_postings(db, relation)
            elif relation.module in schema.SPATIAL:
                _blank_old_cells(db, relation.name)
            elif relation.name in schema.SAMPLES and db.execute(f"delete from {relation.name}").rowcount:
                notes = [
                    "The query planner's samples were dropped. Run ANALYZE on the copy to take new ones."
                ]
        db.execute("vacuum into ?", [str(copy)])
    draft.unlink()
    if journal == "wal":  # The only mode that the file itself records.
        with opened(copy) as db:
            db.execute("pragma journal_mode = wal")
    return notes


def _refuse_the_unknown(relations: list[SqliteTable]) -> None:
    if {relation.name for relation in relations} >= _CHROMA_TABLES:
        raise InputError(
            "SOURCE is Chroma's database, whose write log keeps deleted records. Give its folder."
        )
    for relation in relations:
        if relation.module not in ("", *schema.FULL_TEXT, *schema.SPATIAL, *schema.VIEWING):
            raise ScrubError(
                f"A virtual table uses the module '{relation.module}', so its live data cannot be told from "
                "its deleted data. Recreate that table in the application, and run VACUUM INTO from there."
            )


def _drop_old_postings(db: sqlite3.Connection, index: SqliteTable) -> None:
    table = quoted(index.name)
    if index.content == "" and index.module == "fts5":
        _add_segments(db, index)
    db.execute(f"insert into {table}({table}) values (?)", ["optimize" if index.content == "" else "rebuild"])


def _add_segments(db: sqlite3.Connection, index: SqliteTable) -> None:
    """`optimize` leaves a lone segment as it is, deleted terms included. So add a row, and delete it."""
    table, columns = quoted(index.name), list(map(quoted, columns_of(db, index.name)))
    db.execute(f"create virtual table temp.postings using fts5vocab(main, {table}, instance)")
    used = "select doc from temp.postings"
    if "columnsize=0" not in index.options:
        used += f" union select id from {quoted(index.name + '_docsize')}"
    (rowid,) = db.execute(
        f"with used(id) as ({used}) select min(free) from (select 1 as free union select id + 1 from used "
        "where id > 0) where free not in used"
    ).fetchone()
    db.execute("drop table temp.postings")
    names, values = ", ".join(["rowid", *columns]), ", ".join([str(rowid), *["'filler'"] * len(columns)])
    db.execute(f"insert into {table}({names}) values ({values})")
    if "contentless_delete=1" in index.options:
        db.execute(f"delete from {table} where rowid = ?", [rowid])
    else:
        db.execute(f"insert into {table}({table}, {names}) values ('delete', {values})")


def _blank_old_cells(db: sqlite3.Connection, name: str) -> None:
    """An R-tree's node keeps the coordinates of deleted entries behind its last cell."""
    auxiliary = len(columns_of(db, f"{name}_rowid")) - 2
    cell_bytes = 8 + 4 * (len(columns_of(db, name)) - 1 - auxiliary)

    def blanked(node: bytes) -> bytes:
        return node[: 4 + int.from_bytes(node[2:4]) * cell_bytes].ljust(len(node), b"\0")

    db.create_function("blanked", 1, blanked)
    db.execute(f"update {quoted(name + '_node')} set data = blanked(data)")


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
    if rowid := rowid_of(db, table, columns_of(db, table)):
        return f"select {rowid}, * from {quoted(table)} order by 1"
    return f"select * from {quoted(table)} not indexed"


def _postings(index: SqliteTable, number: int, *databases: sqlite3.Connection) -> str:
    """A contentless index has no rows to show, only what a search would find."""
    name = quoted(index.name)
    module = f"fts5vocab(main, {name}, instance)" if index.module == "fts5" else f"fts4aux(main, {name})"
    for db in databases:
        db.execute(f"create virtual table temp.afterdelete_postings_{number} using {module}")
    return f"select * from temp.afterdelete_postings_{number}"
