"""The b-trees of a SQLite file, each with the table and the columns whose values it holds."""

import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass

from afterdelete.connectors.formats.sqlite.tables import full_text_tables, text


@dataclass(frozen=True)
class Tree:
    root: int
    name: str
    table: str
    #: In the order of its records. Empty if SQLite cannot say.
    columns: tuple[str, ...]
    #: The position of the column that is the rowid, and so is NULL in each record.
    rowid_at: int | None = None


def trees_of(db: sqlite3.Connection) -> Iterator[Tree]:
    yield Tree(1, "sqlite_master", "sqlite_master", ("type", "name", "tbl_name", "rootpage", "sql"))
    owners = {f"{name}_{part}": name for name, parts in full_text_tables(db).items() for part in parts}
    listed = db.execute("select rootpage, name, tbl_name from sqlite_master where rootpage > 0").fetchall()
    for root, name, table in ((root, text(name), text(table)) for root, name, table in listed):
        try:
            columns, rowid_at = _columns(db, name)
            if name == f"{owners.get(name)}_content":
                columns = ("rowid", *_names(db, "select name from pragma_table_info(?)", owners[name]))
        except sqlite3.Error:
            columns, rowid_at = (), None
        yield Tree(root, name, owners.get(table, table), columns, rowid_at)


def _names(db: sqlite3.Connection, query: str, name: str) -> tuple[str, ...]:
    return tuple(text(column) for (column,) in db.execute(query, [name]))


def _columns(db: sqlite3.Connection, name: str) -> tuple[tuple[str, ...], int | None]:
    # This answers for an index, and for a table WITHOUT ROWID.
    keyed = "select coalesce(name, iif(cid = -1, 'rowid', 'expression')) from pragma_index_xinfo(?)"
    if columns := _names(db, keyed, name):
        return columns, None
    stored = db.execute(
        "select name, type, pk from pragma_table_xinfo(?) where hidden != 2", [name]
    ).fetchall()
    key = [(at, text(kind)) for at, (_, kind, is_key) in enumerate(stored) if is_key]
    is_rowid = len(key) == 1 and re.fullmatch("(?i)integer", key[0][1])
    return tuple(text(row[0]) for row in stored), key[0][0] if is_rowid else None
