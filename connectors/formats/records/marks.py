"""Marks that are put around a hit before its text is parsed, and show afterwards where it has ended up.

They are digits, so a number stays a number and no format escapes them. A parser therefore needs no offsets.
"""

import secrets
from collections.abc import Iterable

from afterdelete.connectors.patterns import regex

PREFIX = str(10**10 + secrets.randbelow(9 * 10**10))
#: Its groups are the hit's number, and 0 at its start or 1 at its end.
MARK = regex(PREFIX + r"(\d{7})([01])")


def marked(data: bytes, start: int, end: int, spans: Iterable[tuple[int, tuple[int, int]]]) -> str:
    """`data[start:end]` as text. Each span comes with its number, and gets no mark outside the text."""
    edges = sorted((at, -side, n) for n, span in spans for side, at in enumerate(span) if start <= at <= end)
    parts = []
    for at, side, number in edges:
        parts += [data[start:at], b"%s%07d%d" % (PREFIX.encode(), number, -side)]
        start = at
    return b"".join([*parts, data[start:end]]).decode("utf-8", "surrogateescape")


def unmarked(text: str) -> str:
    return MARK.sub("", text) if PREFIX in text else text
