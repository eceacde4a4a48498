"""Adds entries to afterdelete.toml, and keeps its comments and its order."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.base.user_files import read_text
from afterdelete.auditor.config.file import WrittenConfig
from afterdelete.reports.drafts import write_atomically


def add_entries(path: Path, table: str, entries: Sequence[Mapping[str, Any]], same: Sequence[str]) -> None:
    """An entry that agrees with a new one in the keys of `same` is brought up to date instead."""
    WrittenConfig.of(path)  # It words the errors of a file that is no TOML.
    document = tomlkit.parse(text := read_text(path))
    listed = document.get(table)
    if listed is not None and not isinstance(listed, list):
        raise InputError(f"{path}: `{table}` is no list. Write its entries as [[{table}]].")
    added = ""
    for entry in entries:
        values = {key: _unexpanded(value) for key, value in entry.items()}
        if old := [own for own in listed or () if isinstance(own, dict) and _agree(own, values, same)]:
            old[0].update(values)
        elif listed is None or isinstance(listed, AoT):
            added += "\n" + tomlkit.dumps({table: [values]})
        else:
            listed.append(values)
    newline = "\r\n" if "\r\n" in text else "\n"
    written = tomlkit.dumps(document).rstrip("\r\n") + newline + added.replace("\n", newline)
    try:
        write_atomically(target := path.resolve(), written, mode=target.stat().st_mode & 0o777)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}).") from None


def _agree(old: Mapping[str, Any], new: Mapping[str, Any], keys: Sequence[str]) -> bool:
    return all(old.get(key) == new[key] for key in keys)


def _unexpanded(value: Any) -> Any:
    """The config would take ${NAME} for a variable."""
    return value.replace("${", "$${") if isinstance(value, str) else value
