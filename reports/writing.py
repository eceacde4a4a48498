"""Writes a report's folder so that a reader sees each file's old version or its new one, never half."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from itertools import islice, starmap
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from afterdelete.reports.file_names import ENVELOPE, MARK, PAGES_FOLDER, as_bytes, files_in
from afterdelete.reports.model import Report

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

T = TypeVar("T")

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
    for name, render in zip(_FOR_CI, (markdown.render, sarif.render, junit.render), strict=True):
        write(name, render(report, problems))
    if report.job == "scan":
        write("tracker.csv", tracker.render(report, pages.names, pages.alike))
    _write_pages(folder, starmap(noted, pages.each_request()), len(report.requests))
    if key:
        from afterdelete.reports import signing

        write_atomically(folder / ENVELOPE, signing.envelope(report, digests, key))


def _write_pages(folder: Path, pages: Iterator[tuple[str, bytes]], count: int) -> None:
    """None is synced, since there may be 100,000, and report.json can restore them."""
    if count <= _PAGES_AT_ONCE or not _is_removed(folder / PAGES_FOLDER):
        _in_threads(lambda page: write_atomically(os.path.join(folder, page[0]), page[1], sync=False), pages)
        return
    # Renaming each would take as long as writing it.
    (draft := Path(_draft_of(folder / PAGES_FOLDER))).mkdir()
    try:
        _in_threads(lambda page: _write_new(f"{draft}/{os.path.basename(page[0])}", page[1]), pages)
        draft.replace(folder / PAGES_FOLDER)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _is_removed(folder: Path) -> bool:
    """Only an empty one is, and no link or mount point."""
    with suppress(OSError):
        folder.rmdir()
    return not os.path.lexists(folder)


def _in_threads(act: Callable[[T], object], items: Iterator[T]) -> None:
    """Making or removing a file is mostly the system's work, which a second core can share."""

    def act_on_all(some: list[T]) -> None:
        for item in some:
            act(item)

    if len(batch := list(islice(items, _PAGES_AT_ONCE))) < _PAGES_AT_ONCE:
        act_on_all(batch)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(2) as pool:
        while batch:
            results = pool.map(act_on_all, (batch[::2], batch[1::2]))
            batch = list(islice(items, _PAGES_AT_ONCE))  # They are rendered meanwhile.
            list(results)


def remove_report(folder: Path, but: Container[str] = ()) -> None:
    """So that a run which fails or is killed leaves no earlier pass in its place. Other files stay."""

    def remove(name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(folder, name))

    names = [name for name in _own_files(folder) if name not in but]
    if ENVELOPE in names:
        remove(ENVELOPE)
    _in_threads(remove, iter(names))
    for draft in _draft_folders(folder):
        _is_removed(folder / draft)


def foreign_files(folder: Path) -> list[str]:
    """What is in the folder, and was not written by an audit."""
    return sorted({*files_in(folder)} - {*_own_files(folder)})


def _own_files(folder: Path) -> Iterator[str]:
    """Also the drafts that a killed run left."""
    yield from (name for name in os.listdir(folder) if _DRAFT.sub(r"\1", name) in _TOP_FILES)
    for draft in _draft_folders(folder):
        yield from files_in(folder / draft, f"{draft}/")
    if (folder / PAGES_FOLDER).is_dir():
        with os.scandir(folder / PAGES_FOLDER) as pages:
            yield from (f"{PAGES_FOLDER}/{page.name}" for page in pages if _is_own_page(page))


def _draft_folders(folder: Path) -> list[str]:
    drafts = (own for own in folder.glob(f".{PAGES_FOLDER}.*") if own.is_dir() and not own.is_symlink())
    return [own.name for own in drafts if _DRAFT.sub(r"\1", own.name) == PAGES_FOLDER]


def _is_own_page(page: os.DirEntry[str]) -> bool:
    if not (page.name.endswith(".html") and page.is_file()):
        return ".html" in page.name and bool(_DRAFT.match(page.name))
    with open(page, "rb", buffering=0) as file:
        return MARK.encode() in file.read(256)


def write_atomically(path: Path | str, content: str | bytes, mode: int = 0o666, sync: bool = True) -> None:
    draft = _draft_of(path)
    try:
        _write_new(draft, as_bytes(content), mode, sync)
        os.replace(draft, path)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft)
        raise


def _draft_of(path: Path | str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.{os.urandom(4).hex()}")


def _write_new(path: str, content: bytes, mode: int = 0o666, sync: bool = False) -> None:
    descriptor, rest = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), memoryview(content)
    try:
        while rest:  # A file object would take three more system calls.
            rest = rest[os.write(descriptor, rest) :]
        if sync:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)
