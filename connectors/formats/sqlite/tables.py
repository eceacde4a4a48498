"""Reads the tables of a SQLite file. Opening one may write to it, so give this only a private copy."""

import re
import sqlite3
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afterdelete.connectors.batches import (
    UNIT_ROWS,
    Gap,
    Location,
    Name,
    Reason,
    Table,
    Unreadable,
    fetched,
    summary,
)
from afterdelete.connectors.formats.sqlite.vector_columns import with_vectors_apart
from afterdelete.connectors.interface import Context, Planned, Unit
from afterdelete.connectors.sql_text import quoted

FULL_TEXT_PARTS = {
    "fts3": ["segments", "segdir"],
    "fts4": ["segments", "segdir", "docsize", "stat"],
    "fts5": ["data", "idx", "docsize", "config"],
}
#: Its rows are index entries, which are read with the remnants.
SAMPLES = "sqlite_stat4"
_ROWID_NAMES = ("rowid", "_rowid_", "oid")
#: From this many entries on, parsing a schema takes longer than reading a small table.
_LARGE_SCHEMA = 100
_STEPS_PER_PULSE = 1_000_000
#: By the id of a context, and the file.
_kept: dict[tuple[int, Path], sqlite3.Connection] = {}


@dataclass(frozen=True)
class RowRange:
    """A range of one table. `rowid` is the name under which it has row keys, if it does."""

    file: Path
    table: str
    rowid: str | None = None
    low: int | None = None
    high: int | None = None


@contextmanager
def connect(file: Path, pulse: Callable[[int], None]) -> Iterator[sqlite3.Connection]:
    uri = file.as_uri() + "?mode=rw"
    with (
        _explained(),
        closing(sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)) as db,
    ):
        db.text_factory = bytes  # As text, invalid UTF-8 would raise.
        db.set_progress_handler(lambda: pulse(0), _STEPS_PER_PULSE)
        db.executescript("pragma trusted_schema = off; pragma query_only = on; pragma temp_store = memory")
        if _is_refused_for_json(db):
            db.execute("pragma trusted_schema = on")
        yield db


def _is_refused_for_json(db: sqlite3.Connection) -> bool:
    """Older SQLite does not mark its JSON functions as harmless, and Django's schemas call them.

    Trusting one risks little: we define no function, and SQLite bars its dangerous ones from any schema.
    """
    try:
        db.execute("select 1 from sqlite_schema limit 0")
    except (sqlite3.Error, UnicodeDecodeError) as error:
        return bool(re.search(r"(?i)unsafe use of (?:json|->)", str(error)))
    return False


@contextmanager
def shared(file: Path, context: Context) -> Iterator[sqlite3.Connection]:
    """Each connection parses the whole schema. So one to a large schema lasts as long as the context."""
    key = id(context), file
    with _explained(), ExitStack() as stack:
        if not (db := _kept.get(key)):
            db = stack.enter_context(connect(file, lambda size: None))
            if db.execute("select count(*) from sqlite_master").fetchone()[0] >= _LARGE_SCHEMA:
                _kept[key] = db
                stack.callback(_kept.pop, key)
                weakref.finalize(context, stack.pop_all().close)
        db.set_progress_handler(lambda: context.pulse(0), _STEPS_PER_PULSE)
        try:
            yield db
        finally:
            db.set_progress_handler(None, 0)  # It would keep the context alive.


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise _explain(error) from error
    except UnicodeDecodeError:  # SQLite's complaint quotes the schema.
        raise Unreadable(Reason.DAMAGED, "The database's schema is not valid text.") from None


def _explain(error: sqlite3.Error) -> Unreadable:
    code = getattr(error, "sqlite_errorname", "")
    if code == "SQLITE_NOTADB":
        return Unreadable(Reason.DAMAGED, "The file is no SQLite database, or it is encrypted.")
    reason = Reason.DAMAGED if code.startswith("SQLITE_CORRUPT") else Reason.ERROR
    return Unreadable(reason, f"SQLite reported: {summary(error)}")


def text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    return "" if value is None else str(value)


def definitions(db: sqlite3.Connection) -> dict[str, str]:
    return {
        text(name): text(sql)
        for name, sql in db.execute("select name, sql from sqlite_master where type = 'table'")
    }


def full_text_tables(db: sqlite3.Connection) -> dict[str, list[str]]:
    """Each with the endings of its parts. With `content=`, a table named like its content is the user's."""
    return {
        name: FULL_TEXT_PARTS[module] + ([] if re.search(r"(?i)\bcontent\s*=", sql) else ["content"])
        for name, sql in definitions(db).items()
        if (module := module_of(sql)) in FULL_TEXT_PARTS
    }


def is_contentless(sql: str) -> bool:
    return bool(re.search(r"""(?i)\bcontent\s*=\s*(''(?!')|""(?!"))""", sql))


def plan(file: Path, context: Context) -> Iterator[Planned]:
    with connect(file, context.pulse) as db:
        schema = [
            [*map(text, row)] for row in db.execute("select type, name, tbl_name, sql from sqlite_master")
        ]
        tables = definitions(db)
        modules = {name: module for name, sql in tables.items() if (module := module_of(sql))}
        indexes = {SAMPLES, *(f"{name}_{end}" for name, ends in full_text_tables(db).items() for end in ends)}
        admitted = {n for n in tables if n not in indexes and context.scope.admits(n, f"main.{n}")}
        for _, name, owner, sql in schema:
            if name not in indexes and (owner in admitted or owner not in tables):
                yield Name(Location(name), {"definition": sql})
        share = file.stat().st_size / max(len(tables), 1)
        for name in sorted(admitted):
            module = modules.get(name, "")
            if module and module not in FULL_TEXT_PARTS:
                # Such a table keeps its data in ordinary tables that are named after it, or elsewhere.
                if not any(other.startswith(name + "_") for other in tables) and not module.startswith("fts"):
                    yield Gap(Location(name), Reason.UNSUPPORTED, "A virtual table keeps its data elsewhere.")
                continue
            if module and is_contentless(tables[name]):
                continue
            try:
                yield from _units(db, RowRange(file, name), share, context)
            except sqlite3.Error as error:
                yield _explain(error).at(Location(name))


def module_of(sql: str) -> str:
    found = re.match(r"create\s+virtual\s+table\s.*?\busing\s+\W?(\w+)", sql, re.IGNORECASE | re.DOTALL)
    return found[1].lower() if found else ""


def _units(db: sqlite3.Connection, rows: RowRange, share: float, context: Context) -> Iterator[Unit]:
    name = rows.table
    # `table_info` would leave out generated columns. Hidden ones are a virtual table's controls.
    listed = db.execute("select name, pk from pragma_table_xinfo(?) where hidden != 1", [name]).fetchall()
    every = [text(column) for column, _ in listed]
    columns = [c for c in every if not context.scope.excludes(f"{name}.{c}", f"main.{name}.{c}")]
    if not columns:
        return
    links = db.execute(
        'select "from", "table", '
        'coalesce("to", (select name from pragma_table_info(f."table") where pk = 1)) '
        "from pragma_foreign_key_list(?) f",
        [name],
    )
    foreign_keys = [(text(column), text(table), text(target)) for column, table, target in links]
    rowid = rowid_of(db, name, every)
    for low, high, count in ranges(db, quoted(name), rowid):
        yield Unit(
            Location(name),
            RowRange(rows.file, name, rowid, low, high),
            size=int(min(share, count * len(columns) * 32)),
            aliases=[f"main.{name}"],
            columns=columns,
            foreign_keys=foreign_keys,
            is_copy=True,
            is_auxiliary=name.startswith("sqlite_"),
        )


def rowid_of(db: sqlite3.Connection, table: str, columns: Sequence[str]) -> str | None:
    """A name for the table's rowid that none of its columns has taken."""
    rowid = next((name for name in _ROWID_NAMES if name not in map(str.lower, columns)), None)
    try:
        db.execute(f"select {rowid} from {quoted(table)} limit 0")
    except sqlite3.OperationalError:  # WITHOUT ROWID.
        return None
    return rowid


def ranges(
    db: sqlite3.Connection, table: str, rowid: str | None
) -> Iterator[tuple[int | None, int | None, int]]:
    """Bounds that cover the table, with the rows between them. Damage is left for the reading to meet."""
    low = None
    try:
        while rowid:
            query = (
                f"select {rowid} from {table} where {between(rowid, low, None)} order by 1 limit 1 offset ?"
            )
            if not (high := db.execute(query, [UNIT_ROWS]).fetchone()):
                break
            yield low, high[0], UNIT_ROWS
            low = high[0]
        (count,) = db.execute(f"select count(*) from {table} where {between(rowid, low, None)}").fetchone()
    except sqlite3.DatabaseError:
        count = UNIT_ROWS
    yield low, None, count


def between(column: str | None, low: int | None, high: int | None) -> str:
    bounds = [f"{column} {sign} {value:d}" for sign, value in ((">=", low), ("<", high)) if value is not None]
    return " and ".join(bounds) or "1"


def read(unit: Unit, context: Context) -> Iterator[Table]:
    rows: RowRange = unit.detail

    def as_table(batch: Sequence[Any]) -> Table:
        keys = [row[-1] for row in batch] if rows.rowid else None
        values = [row[:-1] for row in batch]
        return Table.from_rows(unit.location, unit.columns, values, keys=keys, aliases=unit.aliases)

    # Qualified, because SQLite takes a quoted name that it does not know for a string.
    selected = ", ".join([*(f"t.{quoted(column)}" for column in unit.columns), rows.rowid or "null"])
    with shared(rows.file, context) as db, closing(db.cursor()) as cursor:
        where = between(rows.rowid, rows.low, rows.high)
        cursor.execute(f"select {selected} from {quoted(rows.table)} t not indexed where {where}")
        yield from (with_vectors_apart(table, rows.table) for table in fetched(cursor.fetchmany, as_table))
