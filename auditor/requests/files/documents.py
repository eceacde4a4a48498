"""Reads JSON, JSON lines and TOML."""

import ast
import json
import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.request_layout import IDENTIFYING, ColumnRole, RequestLayout, key_of
from afterdelete.auditor.requests.files.header import mapping_of
from afterdelete.auditor.requests.files.table import Remarks, RequestTable, Row, is_email
from afterdelete.auditor.requests.files.titles import is_staff, role_of
from afterdelete.connectors.patterns import regex

# Narrow enough to leave a CSV file alone whose title is "[Confidential]" or "sep=;".
_JSON = regex(r"""\s*+(?:(?://|/\*|```).*+\s*+)*+(?:\{\s*["'}]|\[\s*(?:[{"\]]|\[\s*["{]))""")
_TOML = regex(
    r"""(?:\s*+(?:\#|```).*+)*+\s*+(?:\[\[[^\n,;]+\]\]|(?:\[[^\n,;]+\](?:\s*+\#.*+)*+\s*+)*+
    (?!sep=)(?:[\w.-]+|"[^"\n]*")[ \t]*=[ \t]*(?:["'\[{]|(?:true|false|[+\d][\d_:.TZ+-]*)\s))""",
    re.VERBOSE,
)
_SPACE = regex(r"[\s\ufeff\x1e]*")
_LISTS = {"requests", "request", "items", "data", "results", "records", "rows", "nodes", "subjects"}
#: Columns in which Fides writes a whole Python dict, and the path that their members get.
_DICT_COLUMNS = {"subjectidentity": "identity", "customprivacyrequestfields": "Custom Field"}
Leaves = Iterable[tuple[str, str]]


def is_document(text: str) -> bool:
    return bool(_JSON.match(text) or _TOML.match(text))


def read_document(file: str, text: str, layout: RequestLayout, remarks: Remarks) -> RequestTable:
    try:
        values = list(_json_values(file, text)) if _JSON.match(text) else [_toml_value(file, text)]
        entries = [entry for value in values for entry in _entries(file, value, layout, remarks)]
        for number, entry in enumerate(entries, 1):
            if members_of(entry) is None:
                raise InputError(f'{file}, entry {number}: write an object, such as {{"email": "…"}}.')
        titles, rows = as_columns((number, leaves(entry)) for number, entry in enumerate(entries, 1))
    except RecursionError:
        raise InputError(f"{file}: it is nested too deeply. Write a plain list of requests.") from None
    return RequestTable(file, titles, rows, unit="entry")


def _json_values(file: str, text: str) -> Iterator[object]:
    position = 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            value, position = JSON.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            raise InputError(
                f"{file}, line {error.lineno}, column {error.colno}: this is not valid JSON. "
                "Check its quotes, commas and brackets, and remove comments."
            ) from None
        yield value


def _toml_value(file: str, text: str) -> object:
    try:
        return tomllib.loads(re.sub(r"\r(?!\n)", "\n", text), parse_float=str)
    except ValueError as error:
        # The parser's own message may quote a key.
        line = "".join(re.findall(r"(?<=\(at )line \d+(?=, column \d+\)$)", str(error))) or "at its end"
        raise InputError(
            f"{file}, {line}: this is not valid TOML. Start each request with [[requests]], give each key "
            "once, and put quotes around values."
        ) from None


def _holds_objects(value: object) -> bool:
    return members_of(value) is not None or (isinstance(value, list) and any(map(_holds_objects, value)))


def _entries(file: str, value: object, layout: RequestLayout, remarks: Remarks) -> list[object]:
    """The requests in a list, in an object that wraps such a list, or in an object that is one."""
    if (members := members_of(value)) is None:
        return value if isinstance(value, list) else [value]
    nested = [key for key, inner in members if inner == [] or _holds_objects(inner)]
    if not nested:
        return [value]
    mapped = mapping_of(layout)

    def role(path: str) -> ColumnRole | None:
        ignored = mapped.get(key_of(path.partition(".")[0])) is ColumnRole.IGNORE
        return ColumnRole.IGNORE if ignored else mapped.get(key_of(path)) or role_of(path)

    def is_list(key: str) -> bool:
        return any(k == key and isinstance(v, list) and members_of(v) is None for k, v in members)

    lists = {key for key in nested if key_of(key) in _LISTS and role(key) is not ColumnRole.IGNORE}
    is_request = any(role(key) in IDENTIFYING for key, _ in members)
    if is_request:
        lists = {key for key in lists if key_of(key) == "requests"}
    elif (
        not lists
        and len(others := [k for k in nested if is_list(k) and role(k) is not ColumnRole.IGNORE]) == 1
    ):
        lists = set(others)
    if not lists:
        return [value]
    for key, inner in members:
        for path, text in leaves(inner, key) if key not in lists else ():
            of_person = is_email(text) or (is_list(key) and role(path.rpartition(".")[2]) in IDENTIFYING)
            if of_person and role(path) is not ColumnRole.IGNORE and not is_staff(path):
                raise InputError(
                    f"{file}: a key beside the list of requests seems to hold identifiers. Move them into "
                    'the list, or map the key to "ignore" in the config\'s [requests.columns].'
                )
            remarks.ignored_columns.append(key)
    return [e for key, inner in members if key in lists for e in _entries(file, inner, layout, remarks)]


class ObjectPairs(list[tuple[str, object]]):
    """An object. A dict would lose one of two members with the same key."""


JSON = json.JSONDecoder(object_pairs_hook=ObjectPairs, parse_int=str, parse_float=str, parse_constant=str)


def members_of(value: object) -> ObjectPairs | None:
    return (
        value
        if isinstance(value, ObjectPairs)
        else ObjectPairs(value.items())
        if isinstance(value, dict)
        else None
    )


def leaves(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    if (members := members_of(value)) is not None:
        named = dict(members)
        label = next((key for key in ("type", "kind", "name") if isinstance(named.get(key), str)), None)
        if path and label and "value" in named and key_of(path).endswith(("identifiers", "identities")):
            members = ObjectPairs((str(named[label]), inner) for key, inner in members if key == "value")
        elif path and sorted(map(str, named)) == ["label", "value"]:
            members = ObjectPairs(("", inner) for key, inner in members if key == "value")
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
