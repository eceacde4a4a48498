"""Remedy scripts in Python: the source of a module of functions, and then a call for each change."""

import re
from collections.abc import Iterable
from importlib.resources import files

from afterdelete.connectors.changes import Change, Script
from afterdelete.connectors.patterns import regex

_OWN_IMPORT = regex(r"^from afterdelete\.connectors\.([\w.]+) import .*\n", re.MULTILINE)


def call(function: str, *arguments: object, note: str = "") -> str:
    """The arguments are plain values, which `repr` keeps from being taken for code."""
    return f"# {note}\n" * bool(note) + f"{function}({', '.join(map(repr, arguments))})"


def without_login(url: str | None) -> str | None:
    return url and re.sub(r"(?<=://)[^/]*@", "", url).rstrip("/")


def program(
    package: str, calls: Iterable[str], cautions: Iterable[str], left_out: Iterable[tuple[Change, str]]
) -> Script:
    """`package` has the functions in its `script_functions.py`. They may import from a module that itself
    imports nothing of afterdelete, such as `document_cells`.
    """
    functions = files(package).joinpath("script_functions.py").read_text("utf-8")
    # The script must run where afterdelete is not installed.
    functions = _OWN_IMPORT.sub(lambda found: f"\n{_source_of(found[1])}\n", functions)
    body = "\n".join(calls)
    text = f"{functions}\n\n# The changes.\n\n{body}\n" if body else ""
    return Script(".py", "#", text, "python {}", list(cautions), list(left_out))


def _source_of(module: str) -> str:
    return files(__package__).joinpath(f"{module.replace('.', '/')}.py").read_text("utf-8")
