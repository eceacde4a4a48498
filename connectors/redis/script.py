"""The remedy script for Redis."""

import re
from collections.abc import Sequence

from afterdelete.connectors.changes import Action, Change, Script
from afterdelete.connectors.formats.redis.layout import OWN_KEY
from afterdelete.connectors.programs import call, program, without_login
from afterdelete.connectors.redis.options import RedisOptions

_ENTRY_ID = re.compile(rb"\d+-\d+")
_FILES = (
    "Dumps and logs keep what is deleted. Afterwards run BGSAVE and BGREWRITEAOF on each node that has them."
)
_LOGIN = "The script takes its login from REDIS_USERNAME and REDIS_PASSWORD."
_IN_THE_KEY = "It is in the key's name. Delete the key if it is all theirs, and otherwise rename it."
_IN_AN_ENTRY = "A stream's entry cannot be edited. Delete it with XDEL if its other readers can spare it."
_A_READER = "It names a reader of a stream. Remove it with XGROUP DELCONSUMER or XGROUP DESTROY."


def script(options: RedisOptions, changes: Sequence[Change]) -> Script:
    to_keys = [(change, _by_hand(change)) for change in changes if change.action is not Action.PURGE]
    left_out = [(change, advice) for change, advice in to_keys if advice]
    calls = [_call(change) for change, advice in to_keys if not advice]
    calls += [call("server.reset_logs", note=c.note) for c in changes if c.action is Action.PURGE][:1]
    url = str(without_login(options.url.partition("?")[0]))
    opening = ["server = " + call("Server", url)] if calls else []
    return program(__package__, [*opening, *calls], [_LOGIN, _FILES], left_out)


def _key_and_part(change: Change) -> tuple[bytes, bytes | None]:
    """A row's key has both, with a zero byte between."""
    whole = (change.key or "").encode("utf-8", "surrogateescape")
    key = change.cells["key"]
    return key, None if whole == key else whole[len(key) + 1 :]


def _by_hand(change: Change) -> str:
    key, part = _key_and_part(change)
    if part == b"" and (change.cells.get("group") or change.cells.get("consumer")):
        return _A_READER
    if change.new and part and _ENTRY_ID.fullmatch(part) and part not in change.cells.values():
        return _IN_AN_ENTRY
    is_in_the_key = "key" in change.new or ("id" in change.new and change.cells["id"] in key)
    return _IN_THE_KEY if is_in_the_key else ""


def _call(change: Change) -> str:
    database = int(change.location.place.partition(".")[0].removeprefix("db"))
    key, part = _key_and_part(change)
    # A batch has a column for every field of any of its keys, and `id` may be taken from the key's name.
    own = {name: cell for name, cell in change.cells.items() if cell and name != "key"}
    expected = {_field(name): cell for name, cell in own.items() if name != "id" or cell not in key}
    new = None if change.action is Action.DELETE else {_field(n): cell for n, cell in change.new.items()}
    return call("server.change", database, key, part, expected, new, note=change.note)


def _field(column: str) -> bytes:
    return b"key" if column == OWN_KEY else column.encode()
