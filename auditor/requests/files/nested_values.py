"""Lays nested values out as columns, titled with their paths."""

import ast
import json
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from afterdelete.auditor.config.request_layout import key_of
from afterdelete.auditor.requests.files.table import RequestTable, Row

#: Columns in which Fides writes a whole Python dict, and the path that their members get.
_DICT_COLUMNS = {"subjectidentity": "identity", "customprivacyrequestfields": "Custom Field"}
Leaves = Iterable[tuple[str, str]]


class Members(list[tuple[str, object]]):
    """An object. A dict would lose one of two members with the same key."""


JSON = json.JSONDecoder(object_pairs_hook=Members, parse_int=str, parse_float=str, parse_constant=str)


def members_of(value: object) -> Members | None:
    return (
        value if isinstance(value, Members) else Members(value.items()) if isinstance(value, dict) else None
    )


def leaves(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    if (members := members_of(value)) is not None:
        named = dict(members)
        label = next((key for key in ("type", "kind", "name") if isinstance(named.get(key), str)), None)
        if path and label and "value" in named and key_of(path).endswith(("identifiers", "identities")):
            members = Members((str(named[label]), inner) for key, inner in members if key == "value")
        elif path and sorted(map(str, named)) == ["label", "value"]:
            members = Members(("", inner) for key, inner in members if key == "value")
        for key, inner in members:
            yield from leaves(inner, ".".join(filter(None, (path, str(key)))))
    elif isinstance(value, list | tuple | set):
        for inner in value:
            yield from leaves(inner, path)
    elif value is not None:
        yield path, str(value)


def as_columns(records: Iterable[tuple[int, Leaves]]) -> tuple[list[str], list[Row]]:
    """A path that occurs twice in a record gets two columns."""
    columns: dict[tuple[str, int], int] = {}
    sparse = []
    for number, record in records:
        seen: Counter[str] = Counter()
        cells = {}
        for path, text in record:
            seen[path] += 1
            cells[columns.setdefault((path, seen[path]), len(columns))] = text
        sparse.append((number, cells))
    rows = [(number, [cells.get(index, "") for index in range(len(columns))]) for number, cells in sparse]
    return [path for path, _ in columns], rows


def with_dicts_unpacked(table: RequestTable) -> RequestTable:
    for index, title in enumerate(list(table.titles)):
        path = _DICT_COLUMNS.get(key_of(title))
        if path and any(cells[index].lstrip().startswith("{") for _, cells in table.rows):
            titles, added = as_columns(
                (number, _unpacked(table, number, index, cells[index].strip(), path))
                for number, cells in table.rows
            )
            rows = [
                (number, [*cells[:index], "", *cells[index + 1 :], *more])
                for (number, cells), (_, more) in zip(table.rows, added, strict=True)
            ]
            kept = [*table.titles[:index], "", *table.titles[index + 1 :]]
            table = replace(table, titles=[*kept, *titles], rows=rows)
    return table


def _unpacked(table: RequestTable, number: int, index: int, cell: str, path: str) -> Leaves:
    if not cell.startswith("{"):
        return [(path, cell)] if cell and key_of(cell) not in _DICT_COLUMNS else []
    try:
        try:
            return list(leaves(JSON.decode(cell), path))
        except ValueError:
            with warnings.catch_warnings(action="ignore"):  # A warning would quote the cell.
                return list(leaves(ast.literal_eval(cell), path))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        problem = "this is not a whole dict of plain values. Export the file again."
        raise table.error(number, f"column {index + 1}", problem) from None
