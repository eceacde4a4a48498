"""The formats with a field on each line: YAML and vCard."""

import re
from contextlib import suppress

from afterdelete.connectors.formats.records.tree import Members, Node
from afterdelete.connectors.patterns import regex

_KEY = r"""[:"']?[\w.$ -]{1,64}["']?:"""
_YAML = regex(
    rf"\A\s*(?:---\s|%YAML|- {_KEY}\s)|^ *(?:- )?{_KEY}(?: [&!|>]\S*)?\r?\n *(?:- | {_KEY}\s| \S+\r?$)",
    re.MULTILINE,
)
_NAME_PARTS = ("family name", "given name", "middle name", "prefix", "suffix")
_DEEPEST = 100


def is_yaml(text: str) -> bool:
    return bool(_YAML.search(text, 0, 4096))


def yaml_in(text: str) -> Node:
    """From the parser's events alone, so that no tag is acted on. It keeps what came before an error."""
    import yaml

    stack: list[tuple[list[Node], bool]] = [([], False)]

    def close() -> None:
        items, is_mapping = stack.pop()
        names = (name.lstrip(":") if isinstance(name, str) else "" for name in items[::2])
        stack[-1][0].append(Members(zip(names, items[1::2], strict=False)) if is_mapping else items)

    with suppress(yaml.YAMLError, UnicodeError):
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append(([], isinstance(event, yaml.MappingStartEvent)))
            elif isinstance(event, yaml.CollectionEndEvent):
                close()
            elif isinstance(event, yaml.NodeEvent):
                stack[-1][0].append(getattr(event, "value", ""))
            if len(stack) > _DEEPEST:
                break
    while len(stack) > 1:
        close()
    return stack[0][0]


def cards_in(text: str) -> Node:
    cards = [Members()]
    for line in re.sub(r"\r?\n[ \t]", "", text).splitlines():
        name, _, value = line.partition(":")
        name = name.partition(";")[0].rpartition(".")[2].lower()
        if name == "begin":
            cards.append(Members())
        cards[-1] += zip(_NAME_PARTS, value.split(";"), strict=False) if name == "n" else [(name, value)]
    return cards
