"""Sorts a remedy's changes into the versions that a script removes, and what is left to a person."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TypeVar

from afterdelete.connectors.changes import Action, Change
from afterdelete.connectors.object_store.versions import NO_ID, ObjectVersion

VersionT = TypeVar("VersionT", bound=ObjectVersion)

_SHARED = "Others are in it too. Upload a copy without these lines, and then delete this version."
_CHANGED = "It was overwritten or deleted during the scan. Run `remedy` again."


def removals(
    changes: Sequence[Change], versions_under: Callable[[str], Iterable[VersionT]], since: datetime
) -> tuple[list[tuple[list[VersionT], str]], list[tuple[Change, str]]]:
    """For each key its versions that go and a note, and then the changes that are left out."""
    by_key, going, left_out = defaultdict(list), [], []
    for change in changes:
        if change.action is Action.DELETE:
            by_key[change.location.place].append(change)
        else:
            left_out.append((change, _SHARED))
    for key, own in by_key.items():
        stored = {version.id or NO_ID: version for version in versions_under(key) if version.key == key}
        versions = []
        for change in own:
            version = stored.get(change.location.version or NO_ID)
            if version is None or (not change.location.version and version.made and version.made > since):
                left_out.append((change, _CHANGED))
            else:
                versions.append(version)
        if versions:
            going.append((versions, own[0].note))
    return going, left_out
