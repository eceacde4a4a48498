"""Where the config stands in its repository, for alerts that must point at a file and a line."""

import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path


def path_in_repository(path: Path) -> str:
    path = path.absolute()
    roots = [
        os.environ.get("GITHUB_WORKSPACE"),
        *(folder for folder in path.parents if (folder / ".git").exists()),
        Path.cwd(),
    ]
    for root in filter(None, roots):
        with suppress(ValueError):
            return Path(os.path.normpath(path)).relative_to(root).as_posix()
    return path.name


def store_lines(text: str) -> dict[str, int]:
    """The line of each [stores.NAME] heading. tomllib keeps no positions, so each heading is parsed alone."""
    lines: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if re.match(r"""\s*\[\s*["']?stores\b""", line):
            with suppress(tomllib.TOMLDecodeError, KeyError):
                lines = dict.fromkeys(tomllib.loads(line + "\n")["stores"], number) | lines
    return lines
