"""The remedy script for a bucket."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime

from afterdelete.connectors.changes import Change, Script
from afterdelete.connectors.object_store.removals import removals
from afterdelete.connectors.programs import call, program
from afterdelete.connectors.s3.lifecycle import Version

_CAUTIONS = (
    "It needs the right to list and to delete versions. Run it on every replica too: S3 does not replicate "
    "the deletion of a version.",
)


def script(
    where: Mapping[str, str],
    client: Mapping[str, str],
    changes: Sequence[Change],
    versions_under: Callable[[str], Iterable[Version]],
    since: datetime,
) -> Script:
    going, left_out = removals(changes, versions_under, since)
    opening = ["bucket = " + call("Bucket", dict(where), dict(client))] if going else []
    return program(__package__, [*opening, *(_removal(*own) for own in going)], _CAUTIONS, left_out)


def _removal(versions: Sequence[Version], note: str) -> str:
    first = versions[0]
    if first.id is None:
        return call("bucket.remove_unversioned", first.key, first.etag, note=note)
    etags = {version.id: None if version.is_marker else version.etag for version in versions}
    return call("bucket.remove", first.key, etags, note=note)
