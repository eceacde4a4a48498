"""Tells what an audit has written in a folder from the user's own files, and removes it."""

import os
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from afterdelete.reports.drafts import DRAFT, in_threads
from afterdelete.reports.file_names import ENVELOPE, FOR_CI, MARK, PAGES_FOLDER, TREND, files_in

_TOP_FILES = {"report.json", "report.html", "tracker.csv", *FOR_CI, ENVELOPE, TREND}


def remove_report(folder: Path, but: Container[str] = ()) -> None:
    """So that a run which fails or is killed leaves no earlier pass in its place. Other files stay."""

    def remove(name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(folder, name))

    names = [name for name in _own_files(folder) if name not in but]
    if ENVELOPE in names:
        remove(ENVELOPE)
    in_threads(remove, iter(names))
    for draft in _draft_folders(folder):
        is_removed(folder / draft)


def foreign_files(folder: Path) -> list[str]:
    """What is in the folder, and was not written by an audit."""
    return sorted({*files_in(folder)} - {*_own_files(folder)})


def _own_files(folder: Path) -> Iterator[str]:
    """Also the drafts that a killed run left."""
    yield from (name for name in os.listdir(folder) if DRAFT.sub(r"\1", name) in _TOP_FILES)
    for draft in _draft_folders(folder):
        yield from files_in(folder / draft, f"{draft}/")
    if (folder / PAGES_FOLDER).is_dir():
        with os.scandir(folder / PAGES_FOLDER) as pages:
            yield from (f"{PAGES_FOLDER}/{page.name}" for page in pages if _is_own_page(page))


def _draft_folders(folder: Path) -> list[str]:
    drafts = (own for own in folder.glob(f".{PAGES_FOLDER}.*") if own.is_dir() and not own.is_symlink())
    return [own.name for own in drafts if DRAFT.sub(r"\1", own.name) == PAGES_FOLDER]


def _is_own_page(page: os.DirEntry[str]) -> bool:
    if not (page.name.endswith(".html") and page.is_file()):
        return ".html" in page.name and bool(DRAFT.match(page.name))
    with open(page, "rb", buffering=0) as file:
        return MARK.encode() in file.read(256)


def is_removed(folder: Path) -> bool:
    """Only an empty one is, and no link or mount point."""
    with suppress(OSError):
        folder.rmdir()
    return not os.path.lexists(folder)
