"""Where an audit's results go. It is checked first, so that hours of reading are not lost to a typo."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from afterdelete.auditor.config import Config
from afterdelete.auditor.errors import InputError
from afterdelete.connectors.scope import Scope
from afterdelete.reports.model import Report
from afterdelete.reports.writing import foreign_files, write_report


@dataclass(frozen=True)
class Outputs:
    folder: Path | None = None
    reveal: Path | None = None
    signing_key: Ed25519PrivateKey | None = field(default=None, repr=False)

    def prepare(self, config: Config) -> None:
        folder, reveal = self.folder, self.reveal
        if folder and reveal and reveal.resolve().is_relative_to(folder.resolve()):
            raise InputError(
                "--reveal holds identifiers, and the report's folder gets shared. Put it elsewhere."
            )
        if reveal and reveal.is_dir():
            raise InputError("--reveal names a folder. Name a file.")
        if folder:
            for name in ("report.json", "report.html", "tracker.csv", "requests/page.html"):
                keep_out_of_stores("--out", folder / name, config)
            make_folder("--out", folder)
        if reveal:
            keep_out_of_stores("--reveal", reveal, config)
            make_folder("--reveal", reveal.parent)
        if folder and self.signing_key and foreign_files(folder):
            raise InputError(
                "--out holds other files, which `verify` would call added. Sign into a folder of its own."
            )

    def write(self, report: Report) -> None:
        if self.folder:
            write_report(report, self.folder, self.signing_key)


def keep_out_of_stores(option: str, path: Path, config: Config) -> None:
    for store in config.stores:
        local = store.options.local_path()
        if local and path.resolve().is_relative_to(local.resolve()):
            name = path.resolve().relative_to(local.resolve()).as_posix()
            if Scope(store.options.include, store.options.exclude).admits(name):
                raise inside_a_store(option, store.keys.kind)


def inside_a_store(option: str, kind: str) -> InputError:
    return InputError(
        f"{option} lies inside a {kind} store, and an audit changes no store. "
        "Choose a place outside it, or add this one to the store's `exclude`."
    )


def make_folder(option: str, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{option}: the folder cannot be made ({error.strerror}).") from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"{option}: the folder is not writable. Choose another.")
