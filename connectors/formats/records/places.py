"""Walks a parsed text, and says of each marked hit in which field and which record it stands."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from afterdelete.connectors.formats.records import delimited, markup, notation, outlines, statements
from afterdelete.connectors.formats.records.marks import MARK, PREFIX, unmarked
from afterdelete.connectors.formats.records.tree import Knows, Members, Node, flattened, key_and_values, plain
from afterdelete.connectors.formats.titles import is_title
from afterdelete.connectors.patterns import regex

_MOST_LAYERS = 6
_DEEPEST = 120
_NEAR = 120
_AROUND = " \t\r\n\"'\\#[]{}()"
_IN_A_LIST = regex(r"(?:\A|[,;|])[\s\"'\\#\[{(]*\Z"), regex(r"(?:\.0*)?[\s\"'\\\]})]*(?:[,;|]|\Z)")
_HAS_STRUCTURE = regex(r"[=:：<\n(]|\\n|\[\[|%3[DA]")
_MARKUP = regex(r"</[\w:.-]+>|\A\s*<[\w:.-]+ [\w:-]+=[\"']|<[\w:.-]+ [^<>]*/>")
#: Under these, a file keeps its records.
_ENVELOPES = {"data", "rows", "records", "results", "items", "hits", "objects", "values", "table"}


class Field(NamedTuple):
    #: From the outermost name inward, without the positions in lists.
    path: tuple[str, ...]
    value: str
    #: Its positions in lists of values.
    positions: tuple[int, ...] = ()
    #: If not, it only stands somewhere inside the field of that path.
    is_named: bool = True

    @property
    def name(self) -> str:
        return ".".join(self.path)


@dataclass(eq=False)
class Record:
    """Each element of a list is one of its own. It shares the fields of those around it."""

    path: tuple[str, ...] = ()
    parent: "Record | None" = None
    fields: list[Field] = field(default_factory=list)
    children: list["Record"] = field(default_factory=list)

    def outwards(self) -> Iterator["Record"]:
        record: Record | None = self
        while record:
            yield record
            record = record.parent

    def inwards(self) -> Iterator["Record"]:
        yield self
        for child in self.children:
            yield from child.inwards()

    @property
    def row(self) -> "Record":
        """The record that would be a table's row: the outermost that is more than an envelope."""
        *inner, row = self.outwards()
        for child in reversed(inner):
            is_enveloped = child.path[-1:] and child.path[-1].lower() in _ENVELOPES and row.parent is None
            if any(own.is_named for own in row.fields) and not is_enveloped:
                break
            row = child
        return row


@dataclass
class Place:
    record: Record
    field: Field
    #: The hit is all of the field's value, or one of a list in it.
    is_whole: bool = False
    #: The field in which the hit ends, if that is another.
    last: Field | None = None
    #: The text on either side of it.
    before: str = ""
    after: str = ""
    #: The titles of its table, if they could not be matched with its row.
    titles: str = ""

    @property
    def columns(self) -> list[str]:
        """Those of `record.row` that it stands in."""
        depth = len(self.record.row.path)
        paths = (own.path for own in (self.field, self.last) if own)
        return list(dict.fromkeys(path[depth] for path in paths if len(path) > depth))


def parsed(text: str, knows: Knows) -> Node:
    """In whichever format it is."""
    start = text.lstrip()[:1]
    if start in ("{", "[") and (node := notation.strict(text)) is not None:
        return node
    # As a dump writes line breaks.
    lines = text if "\n" in text.strip() else text.replace("\\r", "").replace("\\n", "\n")
    parsers: tuple[Callable[[], Node], ...] = (
        lambda: "BEGIN:VCARD" in text[:64].upper() and outlines.cards_in(lines),
        lambda: "(" in text and statements.parsed(text),
        lambda: start not in "{[" and outlines.is_yaml(lines) and outlines.yaml_in(lines),
        lambda: start not in "{[" and _MARKUP.search(text) and markup.parsed(text),
        lambda: delimited.parsed(lines, knows),
    )
    marks = text.count(PREFIX)
    # A parser that has lost a hit was the wrong one, or met an error before it.
    nodes = (node for parse in parsers if (node := parse()) and repr(node).count(PREFIX) >= marks)
    return next(nodes, None) or notation.lenient(text)


@dataclass
class Placer:
    knows: Knows
    #: By the hits' numbers.
    places: dict[int, Place] = field(default_factory=dict)

    def through(self, node: Node, record: Record, path: tuple[str, ...] = ()) -> Record:
        self._node(node, record, Field(path, "", (), bool(path)), 0, 0)
        return record

    def through_row(self, cells: Members) -> Record:
        """A table's columns are what they are called. If it is one of keys and values, a key is added."""
        record, (key, values) = Record(), key_and_values([name for name, _ in cells]) or (0, [])
        for position, (name, text) in enumerate(cells):
            is_keyed = position in values and is_title(cells[key][1])
            self._value(text, record, Field((name, cells[key][1])[: 1 + is_keyed], "", (), bool(name)), 1, 0)
        return record

    def _node(self, node: Node, record: Record, at: Field, depth: int, layers: int) -> None:
        node = plain(node, self.knows, not depth) if depth < _DEEPEST else flattened(node)
        if isinstance(node, Members):
            for name, value in node:
                self._member(name, value, record, at, depth + 1, layers)
        elif isinstance(node, list):
            for position, item in enumerate(node):
                if isinstance(item, list) and isinstance(item := plain(item, self.knows), Members):
                    self._node(item, _child(record, at.path), at._replace(positions=()), depth + 1, layers)
                else:
                    self._node(
                        item, record, at._replace(positions=(*at.positions, position)), depth + 1, layers
                    )
        else:
            self._value("" if node is None else str(node), record, at, depth, layers)

    def _member(self, name: str, value: Node, record: Record, at: Field, depth: int, layers: int) -> None:
        if PREFIX in name:
            self._value(name, record, at._replace(is_named=False), depth, _MOST_LAYERS)
            name = unmarked(name)
        if name and not name.isdecimal():
            self._node(value, record, Field((*at.path, name), "", at.positions), depth, layers)
        elif isinstance(value, Members):
            self._node([value], record, at, depth, layers)
        elif name:  # A position, as in PHP's lists and in a column that pandas wrote.
            self._node(value, record, at._replace(positions=(*at.positions, int(name[:18]))), depth, layers)
        else:
            self._node(value, record, at._replace(is_named=False), depth, layers)

    def _value(self, text: str, record: Record, at: Field, depth: int, layers: int) -> None:
        if PREFIX not in text:
            record.fields.append(Field(at.path, text, at.positions, at.is_named))
            return
        own, starts = at._replace(value=unmarked(text)), {}
        record.fields.append(own)
        for mark in MARK.finditer(text):
            number = int(mark[1])
            if mark[2] == "0":
                starts[number] = mark.start()
                self.places[number] = Place(record, own)
            elif number in starts:
                before = unmarked(text[max(starts[number] - 40, 0) : starts[number]])
                after = unmarked(text[mark.end() : mark.end() + 60])
                is_whole = _IN_A_LIST[0].search(before) and _IN_A_LIST[1].match(after)
                self.places[number].is_whole = bool(is_whole)
            elif place := self.places.get(number):
                place.last = own
        if layers < _MOST_LAYERS and _HAS_STRUCTURE.search(own.value):
            self._inside(text, record, own, starts, depth, layers)
        self.add_surroundings(text)

    def _inside(
        self, text: str, record: Record, at: Field, numbers: dict[int, int], depth: int, layers: int
    ) -> None:
        """A hit stays with the outer field, unless the text gives it a name of its own."""
        outer = {number: self.places[number] for number in numbers}
        self._node(parsed(text, self.knows), record, at._replace(is_named=False), depth + 1, layers + 1)
        for number, place in outer.items():
            if len(self.places[number].field.path) <= len(at.path):
                self.places[number] = place

    def add_surroundings(self, text: str) -> None:
        """For the hits that have none yet, so that the innermost text with more than the hit counts."""
        starts = {}
        for mark in MARK.finditer(text):
            number = int(mark[1])
            if mark[2] == "0":
                starts[number] = mark.start()
            elif (
                number in starts and (place := self.places.get(number)) and not (place.before or place.after)
            ):
                place.before = unmarked(text[max(starts[number] - _NEAR, 0) : starts[number]]).lstrip(_AROUND)
                place.after = unmarked(text[mark.end() : mark.end() + _NEAR]).rstrip(_AROUND + ".")


def _child(record: Record, path: tuple[str, ...]) -> Record:
    record.children.append(child := Record(path, record))
    return child
