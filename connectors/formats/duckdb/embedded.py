"""A DuckDB file that was found in a folder, an archive or a bucket."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from afterdelete.connectors.batches import Limit, Location, Table
from afterdelete.connectors.formats.duckdb import remnants, tables
from afterdelete.connectors.formats.duckdb.database import LOG_SUFFIX, opened
from afterdelete.connectors.formats.parts import (
    Found,
    Label,
    Opening,
    Plain,
    as_gap,
    chunks_of,
    missing_extra,
)


def read(opening: Opening) -> Iterator[Found]:
    with opening.spooled() as file:
        yield from read_file(opening, file)


def read_file(opening: Opening, file: Path) -> Iterator[Found]:
    """With the log beside it, if there is one. If they cannot be opened, their bytes are searched."""
    try:
        yield from _read(opening, file)
    except ImportError:
        problem: Exception = missing_extra("DuckDB", "duckdb")
    except Exception as error:
        problem = error
    else:
        return
    yield as_gap(problem, opening.location, "DuckDB")
    for own in filter(Path.exists, (file, Path(f"{file}{LOG_SUFFIX}"))):
        yield Plain(opening.location, chunks_of(own))


def _read(opening: Opening, file: Path) -> Iterator[Found]:
    def inside(location: Location) -> Location:
        advice = replace(opening.location.advice, what=location.advice.what or opening.location.advice.what)
        inner = (*opening.location.inner, location.place, *location.inner)
        return replace(opening.location, inner=inner, advice=advice)

    def placed(table: Table) -> Table:
        return replace(table, location=inside(table.location), aliases=[table.location.place, *table.aliases])

    with opened(file) as database:
        yield Limit(remnants.LIMIT)
        yield from (Label(inside(name.location), name.texts) for _, name in tables.definitions(database))
        for relation in tables.relations(database):
            for table in tables.read(database, relation, list(relation.types)):
                yield replace(placed(table), foreign_keys=relation.foreign_keys)
        for item in remnants.read(database, file, lambda size: opening.budget.pulse()):
            yield placed(item) if isinstance(item, Table) else replace(item, location=opening.location)
