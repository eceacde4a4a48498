"""Remedy scripts in Python: the source of a module of functions, and then a call for each change."""

import re
from collections.abc import Iterable
from importlib.resources import files

from afterdelete.connectors.changes import Change, Script

_IMPORT_OF_CELLS = re.compile(r"^from afterdelete\.connectors\.document_cells import .*\n", re.MULTILINE)


def call(function: str, *arguments: object, note: str = "") -> str:
    """The arguments are plain values, which `repr` keeps from being taken for code."""
    return f"# {note}\n" * bool(note) + f"{function}({', '.join(map(repr, arguments))})"


def without_login(url: str | None) -> str | None:
    return url and re.sub(r"(?<=://)[^/]*@", "", url).rstrip("/")


def program(
    package: str, calls: Iterable[str], cautions: Iterable[str], left_out: Iterable[tuple[Change, str]]
) -> Script:
    """`package` has the functions in its `script_functions.py`. They may import from `document_cells`."""
    functions = files(package).joinpath("script_functions.py").read_text("utf-8")
    # The script must run where afterdelete is not installed.
    cells = files(__package__).joinpath("document_cells.py")
    functions = _IMPORT_OF_CELLS.sub(lambda _: f"\n{cells.read_text('utf-8')}\n", functions)
    body = "\n".join(calls)
    text = f"{functions}\n\n# The changes.\n\n{body}\n" if body else ""
    return Script(".py", "#", text, "python {}", list(cautions), list(left_out))
