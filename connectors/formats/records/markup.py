"""XML and HTML, or any piece of them. No entity is defined and nothing is fetched."""

from contextlib import suppress
from dataclasses import dataclass, field
from html.parser import HTMLParser

from afterdelete.connectors.formats.records.tree import Members, Node

#: They say how a value looks, and not what it is.
_LOOKS = {"a", "b", "i", "u", "em", "strong", "span", "font", "small", "code", "thead", "tbody", "tfoot"}
_EMPTY = {"br", "hr", "img", "input", "meta", "link", "col"}
_CELLS = ("td", "th")
#: Its text names the element after it.
_LABELS = ("key", "dt")
_DEEPEST = 100


@dataclass
class _Element:
    tag: str
    attributes: Members = field(default_factory=Members)
    children: list["_Element"] = field(default_factory=list)
    text: str = ""

    def named(self) -> list[tuple[str, Node]]:
        """What it adds to its parent's members."""
        text, attributes = self.text.strip(), dict(self.attributes)
        name = attributes.get("name") or attributes.get("key") or attributes.get("data-label")
        if (
            not self.children
            and name
            and (value := text or attributes.get("value") or attributes.get("content"))
        ):
            return [(name, value), ("", Members(pair for pair in self.attributes if pair[1] != value))]
        if self.tag == "tr" and all(child.tag in _CELLS for child in self.children):
            return [(self.tag, [child.cell() for child in self.children])]
        if text and not self.children:
            return [(self.tag, text), *((f"{self.tag}.{key}", value) for key, value in self.attributes)]
        return [(self.tag, self.members())]

    def cell(self) -> Node:
        text = self.text.strip()
        return self.members() if self.children and not text else text

    def members(self) -> Node:
        if self.tag == "table" and (rows := [child for child in self.children if child.tag == "tr"]):
            return [row.named()[0][1] for row in rows]
        members, label = Members(self.attributes), ""
        for child in self.children:
            own = child.named()
            members += [(label or own[0][0], own[0][1]), *own[1:]] if child.tag not in _LABELS else []
            label = child.text.strip().rstrip(":") if child.tag in _LABELS else ""
        if any(child.tag == "value" for child in self.children):  # Its `key` is an element like any other.
            members += [(child.tag, child.text.strip()) for child in self.children if child.tag == "key"]
        return Members([*members, *([("", self.text.strip())] if self.text.strip() else [])])


class _Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.stack = [_Element("")]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        tag = tag.rpartition(":")[2]
        if tag in _LOOKS and self.stack[-1].tag in (*_CELLS, "table", "p", "li", "div", "dd", "dt"):
            return
        # HTML may leave a cell or a row open.
        while self.stack[-1].tag in {"tr": ("tr", *_CELLS), "td": _CELLS, "th": _CELLS}.get(tag, ()):
            self.stack.pop()
        element = _Element(tag, Members((name.rpartition(":")[2], value or "") for name, value in attrs))
        self.stack[-1].children.append(element)
        if len(self.stack) < _DEEPEST and not (tag in _EMPTY and (attrs or tag in ("br", "hr"))):
            self.stack.append(element)

    def handle_endtag(self, tag: str) -> None:
        tag, tags = tag.rpartition(":")[2], [element.tag for element in self.stack]
        if tag in tags:
            del self.stack[len(tags) - 1 - tags[::-1].index(tag) :]
        elif len(tags) == 1 and tag not in _LOOKS | _EMPTY:  # It began before the text.
            self.stack[0].tag = tag
            self.stack[0] = _Element("", children=[self.stack[0]])

    def handle_data(self, data: str) -> None:
        self.stack[-1].text += data

    def unknown_decl(self, data: str) -> None:
        self.handle_data(data.removeprefix("CDATA["))


def parsed(text: str) -> Node:
    parser = _Parser()
    with suppress(AssertionError):  # Its answer to a declaration that it does not know.
        parser.feed(text)
        parser.close()
    return parser.stack[0].members()
