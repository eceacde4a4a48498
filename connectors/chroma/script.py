"""The remedy script for Chroma."""

from collections.abc import Sequence

from afterdelete.connectors.changes import Action, Change, Script
from afterdelete.connectors.chroma.options import ChromaOptions
from afterdelete.connectors.programs import call, program, without_login

_STOP = "Stop everything that uses the folder first. At the end it is replaced by a scrubbed copy."
_DISK = "The server's disk keeps what is deleted. Stop the server, and run `afterdelete scrub` on its folder."
_VECTOR = "A redacted record keeps its vector, which was made from the old text. Embed it again."
_A_FILE = "This file is none of Chroma's own. Audit the folder as a `files` store too, or move the file out."


def script(options: ChromaOptions, changes: Sequence[Change]) -> Script:
    own = [change for change in changes if not change.location.is_path]
    calls = [_call(change) for change in own if change.action is not Action.PURGE]
    if options.path and own:
        calls.append(call("store.scrub", note="Clear what deletes leave in the folder's files."))
    folder = options.path and str(options.path.resolve())
    opening = ["store = " + call("Store", folder, without_login(options.url))] if calls else []
    cautions = [_STOP if folder else _DISK, *[_VECTOR] * any(c.action is Action.OVERWRITE for c in own)]
    left_out = [(change, _A_FILE) for change in changes if change.location.is_path]
    return program(__package__, [*opening, *calls], cautions, left_out)


def _call(change: Change) -> str:
    names = change.location.place.split("/")
    where = ("default_tenant", "default_database", *names)[-3:]
    # A batch has a column for every key of any of its records.
    expected = {name: cell.decode() for name, cell in change.cells.items() if cell and name != "id"}
    if change.action is Action.DELETE:
        return call("store.delete", where, change.key, expected, note=change.note)
    new = {name: cell and cell.decode() for name, cell in change.new.items()}
    return call("store.redact", where, change.key, expected, new, note=change.note)
