"""Tells a row of column titles from a row of data, which must not become a location in a report."""

import re
from collections.abc import Sequence

from afterdelete.connectors.patterns import regex

_TITLE = regex(r"[^\W\d][\w .#/()-]{0,63}")
_IN_CODE = regex(r"[a-z][A-Za-z0-9_]*")
_TELLING = regex(
    r"(?:^|[ _.-])(?:id|uuid|e?-?mail|name|phone|tel|date|address|status|total|amount)(?:$|[ _.-])"
    r"|姓名|邮箱|电话",
    re.IGNORECASE,
)


def is_title(cell: str) -> bool:
    """By its shape alone."""
    return bool(_TITLE.fullmatch(cell))


def are_titles(cells: Sequence[str]) -> bool:
    return (
        len(set(cells)) == len(cells) > 1
        and all(map(is_title, cells))
        and (telling := sum(bool(_TELLING.search(cell)) for cell in cells)) > 0
        and (2 * telling > len(cells) or all(_IN_CODE.fullmatch(cell) for cell in cells))
    )
