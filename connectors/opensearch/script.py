"""The remedy script for OpenSearch and Elasticsearch."""

from collections.abc import Sequence

from afterdelete.connectors.changes import Action, Change, Script
from afterdelete.connectors.opensearch.client import SearchOptions
from afterdelete.connectors.programs import call, program, without_login

_LOGIN = (
    "If the cluster needs a login, set SEARCH_URL to a URL whose user may write, or SEARCH_HEADERS to a JSON "
    "object."
)
_FILES = "The indexes' files and snapshots keep the old documents. docs/opensearch.md says how to purge them."
_IN_THE_KEY = (
    "The person is in the document's `_id` or routing. Index it again under another, and delete this."
)


def script(options: SearchOptions, changes: Sequence[Change]) -> Script:
    calls, left_out = [], []
    for change in changes:
        where = change.location.place, change.key, {n: c for n, c in change.cells.items() if n != "_id"}
        if change.action is Action.DELETE:
            calls.append(call("store.delete", *where, note=change.note))
        elif change.new.keys() & {"_id", "_routing"}:
            left_out.append((change, _IN_THE_KEY))
        else:
            calls.append(call("store.redact", *where, dict(change.new), note=change.note))
    authority = options.ca_certs and str(options.ca_certs.resolve())
    opening = "store = " + call("Store", without_login(options.url), authority, options.aws_region)
    return program(
        __package__, [opening, *calls, "store.finish()"] if calls else [], [_LOGIN, _FILES], left_out
    )
