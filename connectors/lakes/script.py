"""The remedy script for tables in a folder or a bucket."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from afterdelete.connectors.changes import Action, Change, Script
from afterdelete.connectors.lakes.options import LakeOptions
from afterdelete.connectors.programs import call, program, without_login

_PURGE = "Remove old versions, and all else that the table keeps of what was deleted."
_A_FILE = "This is no file of a table. Audit its folder or bucket as a store of its own, and remedy that."
_BUCKET = (
    "It takes credentials from the environment. A bucket with versioning keeps the files that the script "
    "removes: audit again afterwards, and delete the old versions that are found."
)


def script(
    package: str,
    addresses: Mapping[str, str],
    options: LakeOptions,
    changes: Sequence[Change],
    cautions: Sequence[str],
) -> Script:
    """`addresses` are by the tables' places. `package` has a `Table` among its script's functions."""
    by_table, left_out, calls = defaultdict(list), [], []
    for change in changes:
        if change.location.is_path or change.location.place not in addresses:
            left_out.append((change, _A_FILE))
        else:
            by_table[change.location.place].append(change)
    for place, own in by_table.items():
        calls.append("table = " + call("Table", addresses[place], _storage_options(options)))
        for change in (change for change in own if change.action is not Action.PURGE):
            new = [dict(change.new)] if change.action is Action.OVERWRITE else []
            calls.append(call("table.change", dict(change.cells), *new, note=change.note))
        calls.append(call("table.purge", note=_PURGE))
    return program(package, calls, [*cautions, *[_BUCKET] * bool(options.url)], left_out)


def _storage_options(options: LakeOptions) -> dict[str, str]:
    """As both libraries spell them."""
    keys = options.model_extra or {}
    endpoint = without_login(keys.get("endpoint_url")) or ""
    own = {
        "endpoint": endpoint,
        "region": keys.get("region"),
        "allow_http": "true" * endpoint.startswith("http:"),
    }
    return {name: value for name, value in own.items() if value}
