"""Writes a report's folder."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING

from afterdelete.reports.drafts import FILES_AT_ONCE, draft_of, in_threads, write_atomically, write_new
from afterdelete.reports.file_names import ENVELOPE, FOR_CI, PAGES_FOLDER, TREND, as_bytes
from afterdelete.reports.model import Report
from afterdelete.reports.own_files import is_removed, remove_report

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


def warm_up() -> Iterator[None]:
    """Loads in short steps what `write_report` will need. Until then nothing that renders is imported."""
    Report.model_rebuild()
    yield
    from afterdelete.reports import html

    yield
    yield from html.compile_templates()


def write_report(
    report: Report, folder: Path, key: "Ed25519PrivateKey | None" = None, stored: bytes | None = None
) -> None:
    """`stored` is the report.json that `report` was read from. It is kept byte for byte."""
    from afterdelete.reports import html, junit, markdown, sarif, tracker
    from afterdelete.reports.problems import problems_of

    pages = html.Pages(report)
    (folder / PAGES_FOLDER if report.job == "scan" else folder).mkdir(parents=True, exist_ok=True)
    digests = {}

    def noted(name: str, content: str | bytes) -> tuple[str, bytes]:
        if key:
            digests[name] = hashlib.sha256(as_bytes(content)).hexdigest()
        return name, as_bytes(content)

    def write(name: str, content: str | bytes) -> None:
        write_atomically(folder / name, noted(name, content)[1])

    front = pages.front()
    remove_report(folder, but=["report.json", TREND])
    write("report.json", stored or report.model_dump_json(indent=1) + "\n")
    (folder / TREND).unlink(missing_ok=True)
    write("report.html", front)
    problems = problems_of(report)
    for name, render in zip(FOR_CI, (markdown.render, sarif.render, junit.render), strict=True):
        write(name, render(report, problems))
    if report.job == "scan":
        write("tracker.csv", tracker.render(report, pages.names, pages.alike))
    _write_pages(folder, starmap(noted, pages.each_request()), len(report.requests))
    if key:
        from afterdelete.reports import signing

        write_atomically(folder / ENVELOPE, signing.envelope(report, digests, key))


def _write_pages(folder: Path, pages: Iterator[tuple[str, bytes]], count: int) -> None:
    """None is synced, since there may be 100,000, and report.json can restore them."""
    if count <= FILES_AT_ONCE or not is_removed(folder / PAGES_FOLDER):
        in_threads(lambda page: write_atomically(os.path.join(folder, page[0]), page[1], sync=False), pages)
        return
    # Renaming each would take as long as writing it.
    (draft := Path(draft_of(folder / PAGES_FOLDER))).mkdir()
    try:
        in_threads(lambda page: write_new(f"{draft}/{os.path.basename(page[0])}", page[1]), pages)
        draft.replace(folder / PAGES_FOLDER)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
