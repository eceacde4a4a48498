"""The records of a text file as tables, for the rules."""

from collections.abc import Iterable, Iterator
from typing import Any

from afterdelete.auditor.rules.rows import Line
from afterdelete.auditor.rules.values import written
from afterdelete.connectors import Gap, Location, Reason, Table
from afterdelete.connectors.formats.records.exports import Layout, records_in

_MOST_CELLS = 50_000


def without_records(location: Location) -> Gap:
    fix = "Narrow the rule's `path`, or judge the files by `file.modified`."
    return Gap(location, Reason.UNSUPPORTED, "It holds no records: it is no table, JSON or CSV.", fix)


def tables_in(location: Location, layout: Layout, chunks: Iterable[bytes]) -> Iterator[Table]:
    """A damaged record comes as a loose table with its text. So does the header, which has no key."""
    batch: list[tuple[int, dict[str, Any]]] = []
    names: dict[str, None] = {}
    for line, fields in records_in(layout, chunks):
        if isinstance(fields, str):
            yield Table(location, [""], [[written(fields)]], [Line(line)] if line else None, is_loose=True)
            continue
        batch.append((line, fields))
        names |= dict.fromkeys(fields)
        if len(batch) * max(len(names), 10) > _MOST_CELLS:
            yield _table(location, list(names), batch)
            batch, names = [], {}
    if batch:
        yield _table(location, list(names), batch)


def _table(location: Location, names: list[str], batch: list[tuple[int, dict[str, Any]]]) -> Table:
    columns = [[written(fields.get(name)) for _, fields in batch] for name in names or [""]]
    return Table(location, names or [""], columns, [Line(line) for line, _ in batch])
