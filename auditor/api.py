"""The commands as functions. After Ctrl-C each writes what it has, and raises `KeyboardInterrupt` then."""

import os
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from afterdelete.auditor.audit import Audit
from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.file import WrittenConfig, read_config
from afterdelete.auditor.drills.commands import Step
from afterdelete.auditor.drills.stages import DEFAULT_TIMEOUT, DrillRun, depth_of
from afterdelete.auditor.engine.cache import CacheFile
from afterdelete.auditor.engine.runner import Engine
from afterdelete.auditor.evidence.baseline import Baseline
from afterdelete.auditor.evidence.outputs import Outputs
from afterdelete.auditor.evidence.signing_keys import private_key
from afterdelete.auditor.requests.subjects import Requests, load_subjects
from afterdelete.auditor.snapshots.digests import Digester
from afterdelete.auditor.snapshots.evidence import search_with
from afterdelete.auditor.snapshots.file import index_of
from afterdelete.auditor.snapshots.index import SnapshotIndex
from afterdelete.auditor.snapshots.passes import DEFAULT_DAYS, take, take_into
from afterdelete.reports.model import Report

PathLike = str | os.PathLike[str]


def scan(
    config: PathLike | Mapping[str, Any],
    requests: Requests,
    *,
    out: PathLike | None = None,
    only: Sequence[str] = (),
    max_time: float | None = None,
    strict: bool = False,
    reveal: PathLike | None = None,
    workers: int | None = None,
    sign: PathLike | None = None,
    baseline: PathLike | None = None,
    snapshot: PathLike | None = None,
    cache: PathLike | None = None,
    scheduler: str | None = None,
) -> Report:
    """Look for the subjects of `requests` in the stores of `config`, as `afterdelete scan` does.

    `config` is a TOML file, or a mapping of the same shape. `requests` is a file, or `Request`s.
    With `out`, the reports are written there, and with `sign`, a private key's file, signed. Wrong input
    raises `InputError`; a store that cannot be read is a gap in the report.
    """
    outputs = _outputs(out, reveal, sign)
    known, settings = Baseline.load(_path(baseline), outputs.folder, "scan"), read_config(config, only)
    subjects = load_subjects(requests, settings.layout)
    engine = Engine(workers, CacheFile.at(_path(cache), settings), scheduler)
    index = None if snapshot is None else index_of(Path(snapshot), subjects)
    audit = Audit(settings, engine, outputs, known, strict, max_time)
    with audit.interruption.passed_on(), audit.running():
        return audit.publish(search_with(audit, subjects, index))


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
    audit = Audit(read_config(config, only), Engine(workers), max_time=max_time)
    subjects = load_subjects(requests, audit.config.layout)
    with audit.interruption.passed_on():
        return take_into(Path(out), audit, subjects, expires_in_days)[0].report


class Erasure:
    """Make one before a deletion, and `scan` after it. Its snapshot stays in memory, and needs no key."""

    def __init__(self, config: PathLike | Mapping[str, Any], requests: Requests) -> None:
        audit, digester = Audit(read_config(config)), Digester(secrets.token_bytes(32))
        self._config, self._subjects = audit.config, load_subjects(requests, audit.config.layout)
        with audit.interruption.passed_on(), audit.running():
            taken = take(audit, self._subjects, digester, is_stored=False)
        self._index = SnapshotIndex(digester, taken.snapshots, covers_all=True)

    def scan(
        self, *, out: PathLike | None = None, config: PathLike | Mapping[str, Any] | None = None
    ) -> Report:
        """If the snapshot was taken of copies, `config` has the real stores under the same names."""
        audit = Audit(self._config if config is None else read_config(config), outputs=_outputs(out))
        with audit.interruption.passed_on(), audit.running():
            return audit.publish(search_with(audit, self._subjects, self._index))


def drill(
    config: PathLike | Mapping[str, Any],
    *,
    plant: Step,
    erase: Step,
    settle: float = 0,
    depth: str = "live",
    timeout: float = DEFAULT_TIMEOUT,
    only: Sequence[str] = (),
    baseline: PathLike | None = None,
    out: PathLike | None = None,
) -> Report:
    """Plant two invented people, erase one, and audit, as `afterdelete drill` does.

    `plant` and `erase` are shell commands, or functions that take the person as a dict. `plant` may return
    a dict of further identifiers. `timeout` applies to commands, and a function's exceptions pass through.
    """
    known = Baseline.load(_path(baseline), _path(out), "drill")
    audit = Audit(read_config(config, only), outputs=_outputs(out), baseline=known)
    with audit.interruption.passed_on():
        return DrillRun(audit, plant, erase, settle, depth_of(depth), timeout).run()


def check(
    config: PathLike | Mapping[str, Any],
    *,
    out: PathLike | None = None,
    only: Sequence[str] = (),
    max_time: float | None = None,
    strict: bool = False,
    reveal: PathLike | None = None,
    workers: int | None = None,
    sign: PathLike | None = None,
    baseline: PathLike | None = None,
    state: PathLike | None = None,
) -> Report:
    """Run the config's rules, as `afterdelete check` does. The arguments are those of `scan`.

    `state` is a folder or s3://bucket/prefix that keeps the trend.
    """
    from afterdelete.auditor.rules.drafts import Rulebook
    from afterdelete.auditor.rules.passes import check_rules

    outputs = _outputs(out, reveal, sign)
    book = Rulebook.of(WrittenConfig.of(config), [only] if isinstance(only, str) else only)
    known = Baseline.load(_path(baseline), outputs.folder, "check")
    audit = Audit(book.config, Engine(workers), outputs, known, strict, max_time)
    with audit.interruption.passed_on():
        return check_rules(audit, book, None if state is None else str(state))


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def _outputs(out: PathLike | None, reveal: PathLike | None = None, sign: PathLike | None = None) -> Outputs:
    if sign is not None and out is None:
        raise InputError("`sign` needs `out`: it is the files that are signed.")
    return Outputs(_path(out), _path(reveal), None if sign is None else private_key(Path(sign)))
