"""A row or a record of a text as named fields, for the few that a snapshot leads to."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from afterdelete.auditor.matching.characters import decode, encode
from afterdelete.auditor.search.field_roles import TableSort
from afterdelete.auditor.search.records import is_filled
from afterdelete.connectors import Table
from afterdelete.connectors.formats.frames import Frame
from afterdelete.connectors.formats.records.places import Field, Place, Record
from afterdelete.connectors.formats.records.reader import record_of
from afterdelete.connectors.formats.records.tree import key_and_values
from afterdelete.connectors.formats.titles import is_title

_DEEPEST = 4
_MOST_LEAVES = 2000
_LONGEST_MEMBER = 320
_LONGEST_DOCUMENT = 1 << 20
#: How a cell starts that is JSON, YAML, XML, hstore or PHP's, and no prose.
_DOCUMENT = re.compile(rb'\{|---\s|<\?xml|<\w+>\s*<|"[^"]+"=>|[aO]:\d+:')
_TARGET = re.compile("(?:object|auditable|item|record|target|entity|row|subject)_?(?:id|pk)")
_OF_A_CHANGE = re.compile("change|diff|old|before|repr|serialized|properties|^object$")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
#: LangGraph's state quotes tool calls and their results, which may be about anyone.
_STATE = ("checkpoint", "blob")

Cells = tuple[tuple[str, bytes], ...]


class Fields(NamedTuple):
    #: Its cells, or its outermost members.
    own: Cells
    #: Short members of the documents in those, such as `metadata.user_id`.
    inner: Cells = ()
    #: They were picked out of free text. They can show a line to be someone else's, and no more.
    is_loose: bool = False

    def filled(self) -> Iterator[tuple[str, bytes]]:
        return ((name, v) for name, v in (*self.own, *self.inner) if v and is_filled(decode(v[:80])))


def of_row(table: Table, row: int) -> Fields:
    cells = (column[row] for column in table.columns)
    own = tuple(zip(table.names, cells, strict=False))
    labelled = [(label, cell) for label, (_, cell) in zip(table.labels, own, strict=False) if label]
    return Fields(own, (*labelled, *_in_documents(own)))


def of_place(place: Place, line: bytes) -> Fields:
    """`line` is the text around it, which stands for a record that is partly prose."""
    row = place.record.row
    depth, members = len(row.path), defaultdict(list)
    if not row.fields or any(not field.path[depth:] for field in row.fields):
        named = (field for record in place.record.outwards() for field in record.fields)
        return Fields((("", line),), _short(named, 0, 0), is_loose=True)
    for field in (field for record in row.inwards() for field in record.fields if field.path[depth:]):
        members[field.path[depth]].append(field)
    own = tuple((name, _written(fields, depth)) for name, fields in members.items())
    return Fields(own, tuple(dict.fromkeys([*_short(row.fields, depth, 1), *_in_documents(own)])))


def with_outer_row(own: Fields, frame: Frame) -> Fields:
    """What was unpacked from a cell belongs to whoever has that row."""
    if not (frame.cell and frame.cell.row):
        return own
    outer = of_row(*frame.cell.row)
    return own._replace(inner=(*own.inner, *outer.own, *outer.inner))


def changed_rows(fields: Fields, table: str) -> list[bytes]:
    """For an entry in a log of changes to any table, the key of the row that was changed."""
    names = [name.lower() for name, _ in fields.own] if TableSort.CHANGES.has(table) else []
    has_content = any(_OF_A_CHANGE.search(name) for name in names)
    return [v for name, v in fields.own if v and _TARGET.fullmatch(name.lower())] if has_content else []


def leaves_of(fields: Fields) -> Iterator[tuple[str, str]]:
    """Every short value, also in lists. In a table of keys and values, a value goes by its key."""
    names = [name for name, _ in fields.own]
    key, values = key_and_values(names) or (0, [])
    if values and is_title(title := decode(fields.own[key][1][:100])):
        names = [f"{name}.{title}" if n in values else name for n, name in enumerate(names)]
    leaves = dict.fromkeys((name, decode(value)) for name, value in fields.inner)
    for name, (_, cell) in zip(names, fields.own, strict=True) if not fields.is_loose else ():
        if _is_a_document(name, cell) or (cell.startswith((b'["', b"[{")) and len(cell) <= _LONGEST_DOCUMENT):
            found = (f for own in record_of(cell, lambda _: False, (name,)).inwards() for f in own.fields)
            leaves |= dict.fromkeys((own.name, own.value) for own in islice(found, _MOST_LEAVES))
        elif len(cell) <= _LONGEST_MEMBER:
            leaves[name, decode(cell)] = None
    return (leaf for leaf in leaves if len(leaf[1]) <= _LONGEST_MEMBER and is_filled(leaf[1]))


def _is_a_document(name: str, cell: bytes) -> bool:
    return bool(_DOCUMENT.match(cell)) and name not in _STATE and len(cell) <= _LONGEST_DOCUMENT


def _written(fields: list[Field], depth: int) -> bytes:
    if len(fields[0].path) == depth + 1 and not fields[0].positions:
        return encode(fields[0].value)
    values = (
        f.value if _NUMBER.fullmatch(f.value) else json.dumps(f.value, ensure_ascii=False) for f in fields
    )
    return encode(f"[{', '.join(values)}]")


def _in_documents(cells: Cells) -> Iterator[tuple[str, bytes]]:
    for name, cell in cells:
        if _is_a_document(name, cell):
            yield from _short(_only(record_of(cell, lambda _: False, (name,))).fields, 0, 1)


def _only(record: Record) -> Record:
    """A document may be a list of one."""
    return _only(record.children[0]) if len(record.children) == 1 and not record.fields else record


def _short(fields: Iterable[Field], depth: int, skipped: int) -> Cells:
    """Those that are in no list, and lie more than `skipped` names below `depth`."""
    return tuple(
        (".".join(field.path[depth:]), encode(field.value))
        for field in fields
        if field.is_named and not field.positions and len(field.value) <= _LONGEST_MEMBER
        if skipped < len(field.path) - depth <= _DEEPEST
    )
