"""Writes and opens snapshots, and gives each request the one that was taken for it."""

import shutil
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import count
from pathlib import Path

from pydantic import ValidationError

from afterdelete.auditor.base.clock import today
from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.base.sealing import Key
from afterdelete.auditor.matching.characters import fold
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.skeleton import letters_of
from afterdelete.auditor.requests.subjects import Subjects
from afterdelete.auditor.snapshots.contents import RequestSnapshot, SnapshotFile
from afterdelete.auditor.snapshots.digests import Digester
from afterdelete.auditor.snapshots.index import SnapshotIndex
from afterdelete.reports.drafts import write_atomically

_PURPOSE = "snapshot"


def packed(snapshots: Iterable[RequestSnapshot]) -> bytes:
    return zlib.compress(SnapshotFile(lineages=list(snapshots)).model_dump_json().encode(), 1)


def unpacked(data: bytes) -> list[RequestSnapshot]:
    try:
        return SnapshotFile.model_validate_json(zlib.decompress(data)).lineages
    except (ValidationError, zlib.error):
        raise InputError("The snapshot was written by a later release. Upgrade afterdelete.") from None


def write(path: Path, snapshots: Collection[RequestSnapshot], key: Key) -> Path | None:
    """A file that may know more is set aside, since it cannot be taken again. Returns where it went."""
    aside = None
    if path.exists() and path.stat().st_size and not _is_superseded(path, snapshots, key):
        aside = next(p for n in count(1) if not (p := path.with_name(f"{path.name}.{n}")).exists())
        shutil.copy2(path, aside)
    write_atomically(path, key.seal(_PURPOSE, packed(snapshots)), mode=0o600)
    return aside


def _is_superseded(path: Path, snapshots: Collection[RequestSnapshot], key: Key) -> bool:
    try:
        earlier = _read(path, key)
    except InputError:
        return False
    known = {digest: snapshot.records for snapshot in snapshots for digest in snapshot.identity}
    return all(
        old.expires < today() or old.records <= max(known.get(digest, 0) for digest in old.identity)
        for old in earlier
    )


def _read(path: Path, key: Key) -> list[RequestSnapshot]:
    try:
        return unpacked(key.unseal(_PURPOSE, path.read_bytes()))
    except OSError as error:
        raise InputError(f"The snapshot cannot be read ({error.strerror}).") from None


def index_of(path: Path, subjects: Subjects) -> SnapshotIndex:
    key = Key.from_environment()
    snapshots, digester = _read(path, key), Digester.of(key)
    if (last_day := min(snapshot.expires for snapshot in snapshots)) < today():
        raise InputError(f"The snapshot expired on {last_day}. Delete it, and scan without it.")
    if not (chosen := _by_request(snapshots, subjects, digester)):
        raise InputError(
            "The snapshot was taken for other requests: it has the identifiers of none of these."
        )
    return SnapshotIndex(digester, chosen, covers_all=True)


def identity_of(identifiers: Iterable[Identifier], digester: Digester) -> list[bytes]:
    """A name or a shared value counts only where there is nothing better, since two people may have it."""
    given = list(identifiers)
    own = [
        i for i in given if i.kind not in (Kind.NAME, Kind.TEXT, Kind.IP, Kind.ADDRESS) and not i.shared
    ] or given
    values = (letters_of(fold(i.value)) if i.kind is Kind.PHONE else fold(i.value).encode() for i in own)
    return sorted({digester(i.kind.reported.encode(), value) for i, value in zip(own, values, strict=True)})


def _by_request(
    snapshots: Sequence[RequestSnapshot], subjects: Subjects, digester: Digester
) -> dict[int, RequestSnapshot]:
    """By identifiers, since rows move in a spreadsheet. A request may have gained or lost some since."""
    holders = defaultdict(list)
    for snapshot in snapshots:
        for digest in snapshot.identity:
            holders[digest].append(snapshot)
    chosen = {}
    for position, subject in enumerate(subjects.each):
        own = set(identity_of(subject.identifiers, digester))
        fitting = [
            snapshot
            for digest in sorted(own)
            for snapshot in holders.get(digest, ())
            if own <= set(snapshot.identity) or own >= set(snapshot.identity)
        ]
        if fitting:
            chosen[position] = min(fitting, key=lambda snapshot: len(own ^ set(snapshot.identity)))
    return chosen
