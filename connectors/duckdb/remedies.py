"""How to remove a person from a DuckDB file, and the script that does."""

from collections.abc import Sequence
from pathlib import Path

from afterdelete.connectors.batches import Advice
from afterdelete.connectors.changes import Action, Change, Column, Schema, Script, Shape
from afterdelete.connectors.formats.duckdb import tables
from afterdelete.connectors.formats.duckdb.tables import Relation
from afterdelete.connectors.programs import call, program
from afterdelete.connectors.sql_text import literal, quoted

REWRITE = (
    "Copy the database into a new file, with DuckDB's COPY FROM DATABASE. Then put that file in the old "
    "one's place."
)
_STOP = "Close everything that uses the file first. The new one needs room beside it."
_ONE_BY_ONE = "Each change is its own transaction, since DuckDB checks foreign keys against committed rows."
_CLEAR = "Clear what deletes leave in the file."
_NO_TABLE = "This is no row of a table. Change the view, the macro or the comment that holds it."


def purge_of(path: Path) -> Advice:
    own, clean = (literal(f"{path.resolve()}{suffix}") for suffix in ("", ".clean"))
    steps = (f"ATTACH {own} AS used;", f"ATTACH {clean} AS clean;", "COPY FROM DATABASE used TO clean;")
    return Advice("", REWRITE, steps, _STOP, is_routine=True)


def schema_of(relations: Sequence[Relation]) -> Schema:
    shapes = {
        own.location.place: Shape({name: _column(own, name) for name in own.types}, tuple(own.key))
        for own in relations
    }
    return Schema(shapes, [reference for own in relations for reference in own.references])


def _column(relation: Relation, name: str) -> Column:
    kind = relation.types[name]
    is_plain = kind in ("VARCHAR", "BLOB")
    return Column(
        is_nullable=name not in relation.required,
        blank=b"" if is_plain else None,
        is_text=is_plain or kind == "JSON" or tables.is_nested(kind),
        is_unique=name in (*relation.key, *relation.unique),
    )


def script_for(path: Path, relations: Sequence[Relation], changes: Sequence[Change]) -> Script:
    by_place, calls, left_out = {own.location.place: own for own in relations}, [], []
    for change in (change for change in changes if change.action is not Action.PURGE):
        if not (own := by_place.get(change.location.place)):
            left_out.append((change, _NO_TABLE))
            continue
        names = [
            name for name in own.types if any(f"{cell}.".startswith(f"{name}.") for cell in change.cells)
        ]
        columns = {name: (tables.selected(name, own.types[name]), own.types[name]) for name in names}
        new = [dict(change.new)] if change.action is Action.OVERWRITE else []
        table = quoted(own.schema, own.name)
        calls.append(call("database.change", table, columns, dict(change.cells), *new, note=change.note))
    if len(left_out) < len(changes):
        opening = "database = " + call("Database", str(path.resolve()))
        calls = [opening, *calls, call("database.rewrite", note=_CLEAR)]
    return program(__package__, calls, [_STOP, _ONE_BY_ONE], left_out)
