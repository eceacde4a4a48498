"""A SQLite file at every depth: its rows, its dead space, its logs and its full-text indexes."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from afterdelete.connectors.batches import Batch, Depth, Gap, Limit, Location, Reason
from afterdelete.connectors.formats.sqlite import recovered_tables, remedies, remnants, tables
from afterdelete.connectors.formats.sqlite.copies import was_busy
from afterdelete.connectors.formats.sqlite.full_text import Age, Index
from afterdelete.connectors.formats.sqlite.pages import Tree
from afterdelete.connectors.interface import Context, Planned, Reach, Unit
from afterdelete.connectors.scope import Scope


@dataclass(frozen=True)
class _Unused:
    file: Path
    scope: Scope


@dataclass(frozen=True)
class _Postings:
    file: Path
    index: Index
    columns: list[str]


def plan(file: Path, context: Context) -> Iterator[Planned]:
    """For a copy on which `remnants.settle` has run."""
    below = unused(file, context)
    yield reach(file)
    yield from tables.plan(file, context)
    yield below
    with tables.connect(file, context.pulse) as db:
        definitions = tables.definitions(db)
    for name, sql in definitions.items():
        if (module := tables.module_of(sql)) in tables.FULL_TEXT_PARTS and not _excludes(
            below.detail.scope, name
        ):
            yield from _plan_index(file, module, name, sql, below.detail.scope)


def unused(file: Path, context: Context) -> Unit:
    """The dead space and the logs."""
    # Asking the store's own scope again would count each exclusion twice.
    detail = _Unused(file, copy.deepcopy(context.scope))
    return Unit(Location("dead space"), detail, file.stat().st_size // 4, is_copy=True, is_auxiliary=True)


def reach(file: Path) -> Reach:
    busy = "The database was too busy for an exact copy, so old pages of its log may have been missed."
    return Reach(list(Depth), [remnants.FRAGMENTS_LIMIT, *([busy] if was_busy(file) else [])])


def _plan_index(file: Path, module: str, name: str, sql: str, scope: Scope) -> Iterator[Planned]:
    index = Index.of(name, sql)
    if module == "fts5" and index.has_positions and index.columns:
        columns = [column for column in index.columns if not _excludes(scope, name, column)]
        if columns:
            detail = _Postings(file, index, columns)
            yield Unit(Location(name), detail, is_copy=True, is_auxiliary=index.content != "")
    elif tables.is_contentless(sql):
        detail_text = "A contentless full-text index was not opened: only FTS5 with positions can be."
        yield Gap(Location(name), Reason.UNSUPPORTED, detail_text)
    else:
        yield Reach(
            limits=["Deleted entries of FTS3 and FTS4 indexes, and of FTS5 without positions, were not read."]
        )


def _excludes(scope: Scope, table: str, column: str = "") -> bool:
    if column:
        return scope.excludes(f"{table}.{column}", f"main.{table}.{column}")
    return table != "sqlite_master" and not scope.admits(table, f"main.{table}")


def is_own(unit: Unit) -> bool:
    return isinstance(unit.detail, tables.RowRange | _Unused | _Postings)


def read(unit: Unit, context: Context) -> Iterator[Batch | Gap | Limit]:
    if isinstance(part := unit.detail, _Unused):
        yield from _unused(part, context)
    elif isinstance(part, _Postings):

        def locate(age: Age) -> Location:
            inner = "full-text index" if age is Age.CURRENT else "old index entries"
            return Location(part.index.name, (inner,), advice=remedies.for_index(part.index, age))

        yield from remnants.indexed_texts(part.file, part.index, locate, part.columns, context)
    else:
        yield from tables.read(unit, context)


def _unused(part: _Unused, context: Context) -> Iterator[Batch]:
    with tables.connect(part.file, context.pulse) as db:
        for area in remnants.areas(db, part.file, context.pulse):

            def locate(tree: Tree | None, name: str = area.name) -> Location:
                return Location(tree.table if tree else "(no table)", (name,), advice=remedies.for_area(name))

            recovery = recovered_tables.RecoveredTables(
                area.live, area.encoding, area.depth, locate, lambda *names: _excludes(part.scope, *names)
            )
            for batch in recovered_tables.in_batches(area.items):
                yield from recovery.tables(batch)
