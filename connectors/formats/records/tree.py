"""What every format is parsed into, and the ways in which programs disguise a plain record in it."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from afterdelete.connectors.formats.records.marks import unmarked
from afterdelete.connectors.formats.titles import are_titles, is_title
from afterdelete.connectors.patterns import regex

#: A string, a list of nodes, or `Members`. JSON also leaves None, True and False.
Node = Any
#: Whether the caller cares about a field of this name. It tells a row of titles from a row of data.
Knows = Callable[[str], bool]

_TYPES = (
    # MongoDB, DynamoDB, Avro's unions, and OpenTelemetry with Firestore.
    r"\$\w+|N|S|B|M|L|NS|SS|BS|BOOL|NULL|int|long|string|bytes|float|double|boolean|array|map"
    r"|(?:int|integer|string|double|bool|bytes|array|map|kvlist)_?[vV]alue|values?"
)
_WRAPPER = regex(rf"{_TYPES}|Item|fields|_source")
_KEY = regex(r"(?:\w+_|[a-z]+(?=[A-Z]))?(?i:key|name|field|attribute|attr|property|column|label)|[kK]")
_VALUE = regex(r"(?:\w+_|[a-z]+(?=[A-Z]))?(?i:value|val|content|old|new)(?:_\w+)?|[vV]")
#: In a table of keys and values, such a column says whose field a row is.
ENTITY = regex(r"(?!u?meta_?id|option_?id|row_?id).+id|entity|object|owner|user", re.IGNORECASE)
#: No title has these, while a line of YAML, JSON or a log may well have commas.
_CODE = regex(r'["\\={}<]|: ')
#: A key and its value come with a few more members at most.
MOST_IN_A_PAIR = 5
_ROWS = ("data", "rows", "values")


class Members(list[tuple[str, Node]]):
    """Named values in order. A name may repeat, and is empty for a value that has none."""


def flattened(node: Node) -> str:
    """All its names and values in order, at any depth."""
    texts, pending = [], [node]
    while pending:
        if isinstance(node := pending.pop(), list | tuple):
            pending += reversed(node)
        else:
            texts.append(str(node))
    return ", ".join(texts)


def is_heading(cells: Sequence[Node], knows: Knows) -> bool:
    if not all(isinstance(cell, str) for cell in cells):
        return False
    titles = [title for cell in cells if (title := unmarked(cell).strip())]
    if not titles or any(
        _CODE.search(t) or t.count("(") != t.count(")") or t.count(" ") > 12 for t in titles
    ):
        return False
    is_of_pairs = all(map(is_title, titles)) and key_and_values(titles)
    is_known = any(is_title(title) and title.count(" ") < 3 and knows(title) for title in titles)
    return are_titles(titles) or bool(is_of_pairs) or is_known


def is_value_name(name: str) -> bool:
    """Whether it only says that this is a value, or which version of one."""
    return bool(_VALUE.fullmatch(name)) or name in ("from", "to", "before", "after")


def key_and_values(names: Sequence[str]) -> tuple[int, list[int]] | None:
    """The positions of those fields, if a record with these names only holds one field of another."""
    values = [n for n, name in enumerate(names) if _VALUE.fullmatch(name)]
    keys = [n for n, name in enumerate(names) if _KEY.fullmatch(name)] if values else []
    return (min(keys, key=lambda n: names[n].lower().endswith("name")), values) if keys else None


def titled(titles: Sequence[str], rows: Sequence[Node]) -> list[Node]:
    names = [unmarked(title).strip() for title in titles]
    return [
        Members(zip(names, row, strict=True)) if type(row) is list and len(row) == len(names) else row
        for row in rows
    ]


def plain(node: Node, knows: Knows, is_outermost: bool = False) -> Node:
    """The same values, with the outermost level as ordinary members or an ordinary list."""
    while isinstance(node, Members) and len(node) == 1 and _WRAPPER.fullmatch(node[0][0]):
        if is_outermost and not isinstance(node[0][1], list):
            break
        node = node[0][1]
    if isinstance(node, Members):
        return _of_members(node)
    return _of_list(node, knows) if isinstance(node, list) and node else node


def _of_list(items: list[Node], knows: Knows) -> Node:
    if all(type(item) is list for item in items):
        if len(items) > 1 and is_heading(items[0], lambda _: False):
            return [items[0], *titled(items[0], items[1:])]
        are_pairs = all(len(item) == 2 and isinstance(item[0], str) and is_title(item[0]) for item in items)
        if are_pairs and not (len(items) > 1 and isinstance(items[0][1], str) and knows(items[0][1])):
            return _of_members(Members(map(tuple, items)))
        for n, item in enumerate(items[:-1]):
            if is_heading(item, knows):
                return [*items[: n + 1], *titled(item, items[n + 1 :])]
    elif all(
        isinstance(item, Members) and len(item) <= MOST_IN_A_PAIR and _named_inside(item) for item in items
    ):
        records: dict[str, dict[str, Members]] = defaultdict(lambda: defaultdict(Members))
        for item in items:
            record = records[unmarked(flattened([value for name, value in item if ENTITY.fullmatch(name)]))]
            for name, value in _named_inside(item) or ():
                record[name] += value if _VALUE.fullmatch(name) else [("", value)]
        merged = [Members(record.items()) for record in records.values()]
        return merged[0] if len(merged) == 1 else [Members([("", record)]) for record in merged]
    return items


def _named_inside(members: Members) -> Members | None:
    """Of `{"key": "user_id", "value": 7}`. Whatever else it has stays."""
    if not (found := key_and_values([name for name, _ in members])):
        return None
    name, values = members[found[0]][1], found[1]
    if not (isinstance(name, str) and is_title(name)):
        return None
    own = [(members[n][0], Members([(name, members[n][1])])) for n in values]
    return Members([*own, *(pair for n, pair in enumerate(members) if n not in values)])


def _of_members(members: Members) -> Node:
    by_name = dict(members)
    if len(by_name) < len(members):
        return _with_repeats(members)
    if len(members) <= 8 and (inside := _named_inside(members)):
        return inside
    columns, data = by_name.get("columns"), next((name for name in _ROWS if name in by_name), "")
    if data and type(columns) is list is type(by_name[data]) and all(isinstance(c, str) for c in columns):
        return Members((by_name | {data: titled(columns, by_name[data])}).items())
    if len(members) < 2:
        return members
    values = list(by_name.values())
    if all(isinstance(value, Members) for value in values):
        keys, *others = ([unmarked(name) for name, _ in value] for value in values)
        if keys and all(other == keys for other in others):
            if all(map(str.isdecimal, keys)):  # By column, as pandas writes it.
                rows = zip(*values, strict=True)
                return [
                    Members([*zip(by_name, (v for _, v in row), strict=True), ("index", [k for k, _ in row])])
                    for row in rows
                ]
            if keys not in (["old", "new"], ["from", "to"]) and not _WRAPPER.fullmatch(keys[0]):
                return Members((name, [value]) for name, value in members)  # Records, by their keys.
    return members


def _with_repeats(members: Members) -> Node:
    """A name that is repeated at once has several values. If the first comes back later, a record starts."""
    records, first = [Members()], next((name for name, _ in members if name), None)
    for name, group in groupby(members, key=lambda pair: pair[0]):
        values = [value for _, value in group]
        if name == first and any(known == first for known, _ in records[-1]):
            records.append(Members())
        records[-1].append((name, values if len(values) > 1 else values[0]))
    return records if len(records) > 1 else records[0]
