"""Takes a snapshot, for a file or for a scan in the same process."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from afterdelete.auditor import runner
from afterdelete.auditor.audit import Audit, PathLike, read_config
from afterdelete.auditor.errors import InputError, StateError
from afterdelete.auditor.interruption import Interruption
from afterdelete.auditor.lineage import snapshot_file
from afterdelete.auditor.lineage.digests import Digester
from afterdelete.auditor.lineage.taking import DEFAULT_DAYS, Taken, take
from afterdelete.auditor.lineage.watch import Watch
from afterdelete.auditor.outputs import Outputs, keep_out_of_stores, make_folder
from afterdelete.auditor.sealing import Key
from afterdelete.auditor.subjects import Requests, load_subjects
from afterdelete.connectors.formats.parts import chunks_of
from afterdelete.reports.model import Report

_MOST_DAYS = 3650


def snapshot(
    config: PathLike | Mapping[str, Any],
    requests: Requests,
    *,
    out: PathLike,
    expires_in_days: int = DEFAULT_DAYS,
    only: Sequence[str] = (),
    max_time: float | None = None,
    workers: int | None = None,
) -> Report:
    """Before a deletion, write what `scan(snapshot=out)` needs, as `afterdelete snapshot` does.

    It needs AFTERDELETE_KEY. The report is the data map: its findings say where the subjects are now, and
    each request's `snapshot` how many records they have.
    """
    settings = read_config(config, only)
    audit = Audit(settings, load_subjects(requests, settings.layout), max_time, workers=workers)
    try:
        return take_into(Path(out), audit, expires_in_days)[0].report
    finally:
        audit.interruption.pass_on()


class Erasure:
    """Make one before a deletion, and `scan` after it. Its snapshot stays in memory, and needs no key."""

    def __init__(self, config: PathLike | Mapping[str, Any], requests: Requests) -> None:
        settings, digester = read_config(config), Digester(secrets.token_bytes(32))
        self._audit = audit = Audit(settings, load_subjects(requests, settings.layout))
        with audit.interruption.deferred():
            audit.lineages = Watch(digester, take(audit, digester, is_stored=False).lineages, covers_all=True)
        audit.interruption.pass_on()

    def scan(self, *, out: PathLike | None = None) -> Report:
        audit = replace(self._audit, interruption=Interruption())
        report = audit.run(Outputs(None if out is None else Path(out)))
        audit.interruption.pass_on()
        return report


def take_into(
    out: Path, audit: Audit, days: int, watcher: runner.Watcher = lambda runs: None
) -> tuple[Taken, Path | None]:
    """Also returns where an earlier file of that name went."""
    key = Key.from_environment()
    if not 1 <= days <= _MOST_DAYS:
        raise InputError(f"A snapshot expires in 1 to {_MOST_DAYS:,} days.")
    if out.is_dir() or (
        out.is_file() and not b'{"format_version"'.startswith(next(chunks_of(out, 0, 17), b""))
    ):
        raise InputError("--out names a folder, or a file that is no snapshot. Choose another name.")
    keep_out_of_stores("--out", out, audit.config)
    make_folder("--out", out.parent)
    with audit.interruption.deferred():
        taken = take(audit, Digester.of(key), days, watcher)
        if audit.interruption.signal:
            raise StateError("Interrupted. No snapshot was written.")
        return taken, snapshot_file.write(out, taken.lineages.values(), key)
