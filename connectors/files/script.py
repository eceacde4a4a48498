"""The remedy script for a folder or a file."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from afterdelete.connectors.changes import Action, Change, Script
from afterdelete.connectors.files.script_functions import fingerprint
from afterdelete.connectors.programs import call, program

_WRITERS = (
    "A rewritten file is replaced by its copy, which needs room beside it. Stop whatever writes to it first, "
    "or have it open the file again afterwards, as after a log's rotation."
)
_OF_A_TABLE = "Changing one file would break its Delta table. Remedy the table as a `delta` store."


def script(root: Path, changes: Sequence[Change], since: datetime) -> Script:
    calls, left_out = [], []
    for change in changes:
        path = root.resolve() / change.location.place if root.is_dir() else root.absolute()
        if any((folder / "_delta_log").is_dir() for folder in path.parents):
            left_out.append((change, _OF_A_TABLE))
            continue
        try:
            calls.append(_call(path, change, since))
        except OSError as error:
            left_out.append((change, f"It could not be read again ({error.strerror}). Run `remedy` again."))
    cautions = [_WRITERS] * any(change.action is Action.REWRITE for change in changes)
    return program(__package__, calls, cautions, left_out)


def _call(path: Path, change: Change, since: datetime) -> str:
    if change.action is Action.REWRITE:
        edits = {e.number: (hashlib.sha256(e.old).hexdigest(), list(e.replacements)) for e in change.lines}
        return call("rewrite", str(path), edits, note=change.note)
    if change.location.place.endswith("/"):
        return call("remove_folder", str(path), note=change.note)
    if not (path.is_file() or path.is_symlink()):
        raise OSError(0, "it is no file")
    expected = fingerprint(str(path))
    if since.timestamp() < path.lstat().st_mtime <= datetime.now(since.tzinfo).timestamp():
        raise OSError(0, "it was written during the scan")
    return call("remove", str(path), expected, note=change.note)
