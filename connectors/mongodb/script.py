"""The remedy script for MongoDB."""

from collections.abc import Sequence

from afterdelete.connectors.changes import Action, Change, Script
from afterdelete.connectors.interface import Scanned
from afterdelete.connectors.mongodb.options import MongoOptions
from afterdelete.connectors.mongodb.remedies import FILE
from afterdelete.connectors.programs import call, program, without_login

_LOGIN = "If the server needs a login or options, set MONGODB_URL to a URL whose user may write."
_LOGS = "A replica set's oplog keeps the old documents, and the server's files keep them too. Scan again."
_NO_ID = "The document has no `_id`, or the person is in it. Replace the document by hand."


def script(options: MongoOptions, changes: Sequence[Change], scan: Scanned) -> Script:
    calls, left_out = [], []
    # Files go first, since theirs are found by entries that may be deleted as documents too.
    for change in sorted(changes, key=lambda change: not change.location.is_path):
        place, cells = change.location.place, dict(change.cells)
        if change.location.is_path and change.action is Action.DELETE:
            bucket, began = place.partition("/")[0], scan.started_at.timestamp()
            key = (change.location.version or "").encode()
            calls.append(call("store.delete_file", bucket, key, began, note=change.note))
        elif change.location.is_path:
            left_out.append((change, FILE.remedy))
        elif not cells.get("_id") or "_id" in change.new:
            left_out.append((change, _NO_ID))
        elif change.action is Action.DELETE:
            calls.append(call("store.delete", place, cells, note=change.note))
        else:
            calls.append(call("store.redact", place, cells, dict(change.new), note=change.note))
    # Options may hold a secret, such as the password of a key file.
    opening = "store = " + call("Store", without_login(options.url.partition("?")[0]))
    return program(
        __package__, [opening, *calls, "store.finish()"] if calls else [], [_LOGIN, _LOGS], left_out
    )
