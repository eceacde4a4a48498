"""The snapshots that the register keeps, one in each entry."""

import base64
from collections.abc import Mapping, Sequence

from afterdelete.auditor.lineage import snapshot_file
from afterdelete.auditor.lineage.digests import Digester
from afterdelete.auditor.lineage.stored import Lineage
from afterdelete.auditor.lineage.watch import Watch
from afterdelete.auditor.schedule.entries import Contents, Entry
from afterdelete.auditor.sealing import Key


def _lineage(entry: Entry) -> Lineage | None:
    return snapshot_file.unpacked(base64.b64decode(entry.snapshot))[0] if entry.snapshot else None


def watch_of(entries: Sequence[Entry], key: Key) -> Watch | None:
    lineages = {position: own for position, entry in enumerate(entries) if (own := _lineage(entry))}
    return Watch(Digester.of(key), lineages) if lineages else None


def needs_one(entry: Entry, digester: Digester) -> bool:
    """After the erasure it is too late. Before it, one is taken again if it fell short."""
    if entry.erased or not entry.identifiers:
        return False
    own, identity = _lineage(entry), snapshot_file.identity_of(entry.subject(0).identifiers, digester)
    return not own or not own.records or bool(own.unread) or own.identity != identity


def keep(contents: Contents, taken: Mapping[int, Lineage]) -> set[str]:
    """`taken` is by the entries' numbers. Returns the ids of those whose earlier snapshot knows more."""
    unchanged = set()
    for entry in contents.entries:
        if (new := taken.get(entry.number)) and new.records >= ((_lineage(entry) or new).records):
            entry.snapshot = base64.b64encode(snapshot_file.packed([new])).decode()
            entry.snapshot_after_run = contents.runs
        elif new:
            unchanged.add(entry.id)
    return unchanged
