"""Checks the paths that an audit writes to: they must be writable, and lie in no store."""

import os
from contextlib import suppress
from pathlib import Path

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.file import Config
from afterdelete.connectors.scope import Scope

#: In the first lines of all that `afterdelete remedy` writes.
REMEDY_MARK = "Written by afterdelete remedy, format 1."


def remedies_in(folder: Path) -> list[Path]:
    def has_the_mark(file: Path) -> bool:
        with suppress(OSError), file.open("rb") as opened:
            return REMEDY_MARK.encode() in opened.read(256)
        return False

    return [file for file in folder.iterdir() if file.is_file() and has_the_mark(file)]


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
