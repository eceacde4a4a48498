"""The snapshots that the register keeps, one in each entry."""

import base64
from collections.abc import Mapping, Sequence

from afterdelete.auditor.base.sealing import Key
from afterdelete.auditor.register.entries import RegisterContents, RegisterEntry
from afterdelete.auditor.snapshots import file
from afterdelete.auditor.snapshots.contents import RequestSnapshot
from afterdelete.auditor.snapshots.digests import Digester
from afterdelete.auditor.snapshots.index import SnapshotIndex


def _snapshot(entry: RegisterEntry) -> RequestSnapshot | None:
    return file.unpacked(base64.b64decode(entry.snapshot))[0] if entry.snapshot else None


def index_of(entries: Sequence[RegisterEntry], key: Key) -> SnapshotIndex | None:
    snapshots = {position: own for position, entry in enumerate(entries) if (own := _snapshot(entry))}
    return SnapshotIndex(Digester.of(key), snapshots) if snapshots else None


def needs_one(entry: RegisterEntry, digester: Digester, has_backups: bool = False) -> bool:
    """After the erasure only a backup can tell. Before it, one is taken again if it fell short."""
    if not entry.identifiers or (entry.erased and (entry.snapshot or entry.returned or not has_backups)):
        return False
    own, identity = _snapshot(entry), file.identity_of(entry.subject(0).identifiers, digester)
    return not own or not own.records or bool(own.unread) or own.identity != identity


def keep(contents: RegisterContents, taken: Mapping[int, RequestSnapshot]) -> set[str]:
    """`taken` is by the entries' numbers. Returns the ids of those whose earlier snapshot knows more."""
    unchanged = set()
    for entry in contents.entries:
        if (new := taken.get(entry.number)) and new.records >= ((_snapshot(entry) or new).records):
            entry.snapshot = base64.b64encode(file.packed([new])).decode()
            entry.snapshot_after_run = contents.runs
        elif new:
            unchanged.add(entry.id)
    return unchanged
