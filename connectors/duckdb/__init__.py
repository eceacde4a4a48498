"""A DuckDB file, read from a copy: opening the file itself would lock out its writer."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from afterdelete.connectors.batches import (
    UNIT_ROWS,
    Batch,
    Depth,
    Gap,
    Location,
    Reason,
    Table,
    Unreadable,
    unreadable,
)
from afterdelete.connectors.changes import Change, Schema, Script
from afterdelete.connectors.duckdb.remedies import REWRITE, purge_of, schema_of, script_for
from afterdelete.connectors.formats.duckdb import remnants, tables
from afterdelete.connectors.formats.duckdb.database import LOG_SUFFIX, opened
from afterdelete.connectors.formats.duckdb.tables import Relation
from afterdelete.connectors.formats.sqlite.copies import copy_at_rest
from afterdelete.connectors.interface import (
    ConfigPath,
    Connector,
    Options,
    Planned,
    Reach,
    Scanned,
    Traits,
    Unit,
)

_ATTEMPTS = 3
_UNIT_ROWS = 5 * UNIT_ROWS
_CELL_BYTES = 32


class DuckDbOptions(Options):
    path: ConfigPath

    def local_path(self) -> Path:
        return self.path


@dataclass(frozen=True)
class _Work:
    copy: Path
    #: None for what lies below the rows.
    relation: Relation | None = None
    condition: str = "true"


class DuckDb(Connector[DuckDbOptions]):
    interface_version = 1
    layer = "database"
    options_type = DuckDbOptions
    engine_depths = (Depth.HISTORY, Depth.REMNANT)
    remedies: ClassVar = {
        Depth.LIVE: "Delete the person's rows, and redact them in other people's. The file may then still "
        "hold the old text, until the database is copied into a new one.",
        Depth.HISTORY: REWRITE,
        Depth.REMNANT: REWRITE,
    }
    traits = Traits(
        title="DuckDB",
        below="The strings of deleted rows and dropped tables, and the write-ahead log",
        schemes=("duckdb",),
        has_tables=True,
        has_fields=True,
        extra="duckdb",
    )

    @classmethod
    def keys_for(cls, url: str) -> Mapping[str, str]:
        """As for SQLite, three slashes lead to a relative path and four to an absolute one."""
        return {"path": url.partition("://")[2].removeprefix("/")}

    @classmethod
    def keys_for_path(cls, path: str) -> Mapping[str, str] | None:
        if not os.path.isfile(path):
            return None
        with open(path, "rb") as file:
            return {"path": path} if file.read(12)[8:] == b"DUCK" else None

    def _copied(self) -> Path:
        try:
            file = self.options.path.resolve(strict=True)  # The log lies beside a link's target.
            if not file.is_file():
                raise Unreadable(Reason.MISSING, "The path is no file.")
            copy = Path(tempfile.mkdtemp(dir=self.context.scratch), "copy")
            if any(copy_at_rest(file, copy, self.context, ("", LOG_SUFFIX)) for _ in range(_ATTEMPTS)):
                return copy
        except OSError as error:
            raise unreadable(error) from error
        fix = "Scan while nothing writes to it, or audit a copy made by COPY FROM DATABASE."
        raise Unreadable(Reason.CHANGED, "The database was too busy to be copied.", fix, retry=True)

    @cached_property
    def _relations(self) -> list[Relation]:
        with opened(self._copied()) as database:
            return list(tables.relations(database))

    def plan(self) -> Iterator[Planned]:
        copy, scope = self._copied(), self.context.scope
        with opened(copy) as database:
            relations, definitions = list(tables.relations(database)), list(tables.definitions(database))
        admitted = [relation for relation in relations if scope.admits(*relation.names)]
        left_out = [relation.names for relation in relations if relation not in admitted]
        yield from (name for names, name in definitions if names not in left_out)
        for relation in admitted:
            columns = [c for c in relation.types if not scope.excludes(*(f"{t}.{c}" for t in relation.names))]
            size = min(relation.stored_rows, _UNIT_ROWS) * len(columns) * _CELL_BYTES
            for condition in _ranges(relation) if columns else ():
                work, aliases = _Work(copy, relation, condition), relation.names[1:]
                yield Unit(
                    relation.location, work, size, aliases, columns, relation.foreign_keys, is_copy=True
                )
        yield Unit(Location("dead space"), _Work(copy), copy.stat().st_size, is_copy=True, is_auxiliary=True)
        yield Reach(list(Depth), [remnants.LIMIT])

    def read(self, unit: Unit) -> Iterator[Batch | Gap]:
        work: _Work = unit.detail
        with opened(work.copy) as database:
            if work.relation:
                yield from tables.read(database, work.relation, unit.columns, work.condition)
                return
            purge = purge_of(self.options.path)
            for item in remnants.read(database, work.copy, self.context.pulse):
                advice = replace(purge, what=item.location.advice.what)
                yield item.advised(advice) if isinstance(item, Table) else item

    def schema(self) -> Schema:
        return schema_of(self._relations)

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script:
        return script_for(self.options.path, self._relations, changes)


def _ranges(relation: Relation) -> list[str]:
    """A column of that name hides the rows' own numbers."""
    if "rowid" in map(str.lower, relation.types):
        return ["true"]
    *starts, last = range(0, relation.stored_rows or 1, _UNIT_ROWS)
    return [*(f"rowid >= {start} and rowid < {start + _UNIT_ROWS}" for start in starts), f"rowid >= {last}"]
