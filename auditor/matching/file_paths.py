"""Whether a file's name stands in its own folder. Two places seldom write a path from the same root."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from afterdelete.connectors.patterns import regex

_HOST = regex(r"\A.*?://[^/]*")
_PATH_BEFORE = regex(r"""[^"'<>=,;|()\[\]\0-\x1f]*\Z""")
#: A UUID, a digest, a long number, or the letters that a framework adds to make a name unique.
_GENERATED = regex(r"[0-9a-f]{8}-[0-9a-f]{4}|\d{13}|(?=[a-z]*\d[a-z]*\d)(?:(?:[a-z]+\d+){3}|[0-9a-f]{16})")


def parts_of(path: str) -> list[str]:
    """Its folders and its name, without a URL's host and query."""
    if "://" in path:
        path = unquote(_HOST.sub("", re.split("[?#]", path)[0]))
    return [part for part in re.split(r"[/\\]", path) if part not in ("", ".")]


def is_generated(name: str) -> bool:
    """Whether no other file is likely to have this folded name."""
    return bool(_GENERATED.search(name))


def is_in(folders: Sequence[str], before: str, is_cut: bool) -> bool | None:
    """None if the text before the name does not tell. `is_cut`: it may start in the middle of a folder."""
    written = found[0] if (found := _PATH_BEFORE.search(before)) else ""
    stored = parts_of(written) if written.endswith(("/", "\\")) else []
    if stored and is_cut and written == before and "://" not in written:
        stored = stored[1:]
    same = 0
    for own, other in zip(reversed(folders), reversed(stored), strict=False):
        if other.endswith(f" {own}"):  # The path begins here, in a sentence.
            return True
        if own != other:
            are_numbered = all(any(map(str.isdecimal, folder)) for folder in (own, other))
            return None if same and not are_numbered else False
        same += 1
    return True if same else None
