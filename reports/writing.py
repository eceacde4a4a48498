"""Writes a report's folder so that a reader sees each file's old version or its new one, never half."""

import hashlib
import os
import re
from collections.abc import Callable, Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from afterdelete.reports.file_names import ENVELOPE, MARK, PAGES_FOLDER, as_bytes, files_in
from afterdelete.reports.model import Report

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

_FOR_CI = ("report.md", "report.sarif", "report.junit.xml")
#: Carries a check's trend over the time in which the folder has no report.
TREND = ".trend.json"
_TOP_FILES = {"report.json", "report.html", "tracker.csv", *_FOR_CI, ENVELOPE, TREND}
_PAGES_AT_ONCE = 500
_DRAFT = re.compile(r"\.([^/]+)\.[0-9a-f]{8}\Z")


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

    def write(name: str, content: str | bytes, sync: bool = True) -> None:
        data = as_bytes(content)
        if key:
            digests[name] = hashlib.sha256(data).hexdigest()
        write_atomically(os.path.join(folder, name), data, sync=sync)

    front = pages.front()
    remove_report(folder, but=["report.json", TREND])
    write("report.json", stored or report.model_dump_json(indent=1) + "\n")
    (folder / TREND).unlink(missing_ok=True)
    write("report.html", front)
    problems = problems_of(report)
    for name, render in zip(_FOR_CI, (markdown.render, sarif.render, junit.render), strict=True):
        write(name, render(report, problems))
    if report.job == "scan":
        write("tracker.csv", tracker.render(report, pages.names, pages.alike))
    # There may be 100,000, and report.json can restore them.
    _in_threads(partial(write, sync=False), pages.each_request())
    if key:
        from afterdelete.reports import signing

        write_atomically(folder / ENVELOPE, signing.envelope(report, digests, key))


def _in_threads(write: Callable[[str, bytes], None], files: Iterator[tuple[str, bytes]]) -> None:
    """Making a file is mostly the system's work, which a second core can share."""

    def write_all(some: list[tuple[str, bytes]]) -> None:
        for name, content in some:
            write(name, content)

    with ThreadPoolExecutor(2) as pool:
        while batch := list(islice(files, _PAGES_AT_ONCE)):
            list(pool.map(write_all, (batch[::2], batch[1::2])))


def remove_report(folder: Path, but: Container[str] = ()) -> None:
    """So that a run which fails or is killed leaves no earlier pass in its place. Other files stay."""
    for name in sorted(_own_files(folder), key=lambda name: name != ENVELOPE):
        if name not in but:
            (folder / name).unlink(missing_ok=True)


def foreign_files(folder: Path) -> list[str]:
    """What is in the folder, and was not written by an audit."""
    return sorted({*files_in(folder)} - {*_own_files(folder)})


def _own_files(folder: Path) -> Iterator[str]:
    """Also the drafts that a killed run left."""
    for entry in folder.iterdir():
        if _DRAFT.sub(r"\1", entry.name) in _TOP_FILES:
            yield entry.name
    for page in (folder / PAGES_FOLDER).glob("*.html*"):
        if _DRAFT.match(page.name) or _has_mark(page):
            yield f"{PAGES_FOLDER}/{page.name}"


def _has_mark(page: Path) -> bool:
    if page.suffix != ".html" or not page.is_file():
        return False
    with page.open("rb") as file:
        return MARK.encode() in file.read(256)


def write_atomically(path: Path | str, content: str | bytes, mode: int = 0o666, sync: bool = True) -> None:
    folder, name = os.path.split(path)
    draft = os.path.join(folder, f".{name}.{os.urandom(4).hex()}")
    descriptor, rest = (
        os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode),
        memoryview(as_bytes(content)),
    )
    try:
        try:
            while rest:  # A file object would take three more system calls.
                rest = rest[os.write(descriptor, rest) :]
            if sync:
                os.fsync(descriptor)
        finally:
            os.close(descriptor)
        os.replace(draft, path)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft)
        raise
