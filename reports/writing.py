"""Writes a report's files so that a reader sees the old one or the new one, never half of one."""

import os
import secrets
from pathlib import Path

from afterdelete.reports.model import Report


def write_report(report: Report, folder: Path) -> None:
    from afterdelete.reports.html import render

    page = render(report)
    write_atomically(folder / "report.json", report.model_dump_json(indent=1) + "\n")
    write_atomically(folder / "report.html", page)


def write_atomically(path: Path, text: str, mode: int = 0o666) -> None:
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(text.encode("utf-8", "backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
