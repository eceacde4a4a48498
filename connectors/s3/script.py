"""The remedy script for a bucket."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime

from afterdelete.connectors.changes import Action, Change, Script
from afterdelete.connectors.programs import call, program
from afterdelete.connectors.s3.lifecycle import Version

_CAUTIONS = (
    "It needs the right to list and to delete versions. Run it on every replica too: S3 does not replicate "
    "the deletion of a version.",
)
_SHARED = "Others are in it too. Upload a copy without these lines, and then delete this version."
_CHANGED = "It was overwritten or deleted during the scan. Run `remedy` again."


def script(
    where: Mapping[str, str],
    client: Mapping[str, str],
    changes: Sequence[Change],
    versions_of: Callable[[str], Iterable[Version]],
    since: datetime,
) -> Script:
    left_out = [(change, _SHARED) for change in changes if change.action is not Action.DELETE]
    by_key, calls = defaultdict(list), []
    for change in (change for change in changes if change.action is Action.DELETE):
        by_key[change.location.place].append(change)
    for key, own in by_key.items():
        stored = {version.id or "null": version for version in versions_of(key) if version.key == key}
        going = []
        for change in own:
            version = stored.get(change.location.version or "null")
            if version is None or (not change.location.version and version.made and version.made > since):
                left_out.append((change, _CHANGED))
            else:
                going.append(version)
        if going and going[0].id is None:
            calls.append(call("bucket.remove_unversioned", key, going[0].etag, note=own[0].note))
        elif going:
            etags = {version.id: None if version.is_marker else version.etag for version in going}
            calls.append(call("bucket.remove", key, etags, note=own[0].note))
    opening = ["bucket = " + call("Bucket", dict(where), dict(client))] if calls else []
    return program(__package__, [*opening, *calls], _CAUTIONS, left_out)
