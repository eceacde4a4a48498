"""What a report's folder holds. It is cleared before a run, without loading anything that renders."""

import os
from collections.abc import Iterator
from pathlib import Path

PAGES_FOLDER = "requests"
ENVELOPE = "report.dsse.json"
FOR_CI = ("report.md", "report.sarif", "report.junit.xml")
#: Carries a check's trend over the time in which the folder has no report.
TREND = ".trend.json"
#: Near the start of every page, so that a later run can tell it from the user's own files.
MARK = '<meta name="generator" content="afterdelete">'


def files_in(folder: Path, prefix: str = "") -> Iterator[str]:
    """Everything but folders. A link is listed, and not followed."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from files_in(Path(entry.path), f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name


def as_bytes(content: str | bytes) -> bytes:
    return content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
