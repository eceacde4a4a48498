"""Writes and opens snapshots, and gives each request the lineage that was taken for it."""

import shutil
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import count
from pathlib import Path

from pydantic import ValidationError

from afterdelete.auditor.clock import today
from afterdelete.auditor.errors import InputError
from afterdelete.auditor.identifiers import Identifier, Kind
from afterdelete.auditor.lineage.digests import Digester
from afterdelete.auditor.lineage.stored import Lineage, Snapshot
from afterdelete.auditor.lineage.watch import Watch
from afterdelete.auditor.matching.folding import fold
from afterdelete.auditor.matching.skeleton import letters_of
from afterdelete.auditor.sealing import Key
from afterdelete.auditor.subjects import Subjects
from afterdelete.reports.writing import write_atomically

_PURPOSE = "snapshot"


def packed(lineages: Iterable[Lineage]) -> bytes:
    return zlib.compress(Snapshot(lineages=list(lineages)).model_dump_json().encode(), 1)


def unpacked(data: bytes) -> list[Lineage]:
    try:
        return Snapshot.model_validate_json(zlib.decompress(data)).lineages
    except (ValidationError, zlib.error):
        raise InputError("The snapshot was written by a later release. Upgrade afterdelete.") from None


def write(path: Path, lineages: Collection[Lineage], key: Key) -> Path | None:
    """A file that may know more is set aside, since it cannot be taken again. Returns where it went."""
    aside = None
    if path.exists() and path.stat().st_size and not _is_superseded(path, lineages, key):
        aside = next(p for n in count(1) if not (p := path.with_name(f"{path.name}.{n}")).exists())
        shutil.copy2(path, aside)
    write_atomically(path, key.seal(_PURPOSE, packed(lineages)), mode=0o600)
    return aside


def _is_superseded(path: Path, lineages: Collection[Lineage], key: Key) -> bool:
    try:
        earlier = _read(path, key)
    except InputError:
        return False
    known = {digest: lineage.records for lineage in lineages for digest in lineage.identity}
    return all(
        old.expires < today() or old.records <= max(known.get(digest, 0) for digest in old.identity)
        for old in earlier
    )


def _read(path: Path, key: Key) -> list[Lineage]:
    try:
        return unpacked(key.unseal(_PURPOSE, path.read_bytes()))
    except OSError as error:
        raise InputError(f"The snapshot cannot be read ({error.strerror}).") from None


def watch_of(path: Path, subjects: Subjects) -> Watch:
    key = Key.from_environment()
    lineages, digester = _read(path, key), Digester.of(key)
    if (last_day := min(lineage.expires for lineage in lineages)) < today():
        raise InputError(f"The snapshot expired on {last_day}. Delete it, and scan without it.")
    if not (chosen := _by_request(lineages, subjects, digester)):
        raise InputError(
            "The snapshot was taken for other requests: it has the identifiers of none of these."
        )
    return Watch(digester, chosen, covers_all=True)


def identity_of(identifiers: Iterable[Identifier], digester: Digester) -> list[bytes]:
    """A name or a shared value counts only where there is nothing better, since two people may have it."""
    given = list(identifiers)
    own = [i for i in given if i.kind not in (Kind.NAME, Kind.TEXT) and not i.shared] or given
    values = (letters_of(fold(i.value)) if i.kind is Kind.PHONE else fold(i.value).encode() for i in own)
    return sorted(
        {digester(identifier.kind.encode(), value) for identifier, value in zip(own, values, strict=True)}
    )


def _by_request(lineages: Sequence[Lineage], subjects: Subjects, digester: Digester) -> dict[int, Lineage]:
    """By identifiers, since rows move in a spreadsheet. A request may have gained or lost some since."""
    holders = defaultdict(list)
    for lineage in lineages:
        for digest in lineage.identity:
            holders[digest].append(lineage)
    chosen = {}
    for position, subject in enumerate(subjects.each):
        own = set(identity_of(subject.identifiers, digester))
        fitting = [
            lineage
            for digest in sorted(own)
            for lineage in holders.get(digest, ())
            if own <= set(lineage.identity) or own >= set(lineage.identity)
        ]
        if fitting:
            chosen[position] = min(fitting, key=lambda lineage: len(own ^ set(lineage.identity)))
    return chosen
