"""Whom `scan` and `remedy` look for: a file of requests, one person's flags, or the register."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.cli import options as o
from afterdelete.auditor.config.file import Config
from afterdelete.auditor.requests.request import Request
from afterdelete.auditor.requests.subjects import Subjects, load_subjects

if TYPE_CHECKING:
    from afterdelete.auditor.register.scans import RegisterScan
    from afterdelete.auditor.snapshots.index import SnapshotIndex


class People(NamedTuple):
    #: None stands for the register.
    requests: Path | Request | None
    snapshot: Path | None
    state: str | None
    skip_pending: bool

    @classmethod
    def of(cls, flags: Mapping[str, Any], skip_pending: bool) -> Self:
        person, register = o.person_of(flags), flags["register"]
        requests, snapshot = (flags[name] and Path(flags[name]) for name in ("requests", "snapshot"))
        if sum(map(bool, (requests, person, register))) != 1:
            raise InputError(
                "Say whom to look for: --requests FILE, --register, or --email, --name, --id and the like."
            )
        if not register and (flags["state"] or skip_pending or flags.get("webhook")):
            raise InputError("--state, --skip-pending and --webhook go with --register.")
        if register and snapshot:
            raise InputError("--snapshot does not go with --register, which keeps snapshots of its own.")
        return cls(requests or person, snapshot, flags["state"], skip_pending)

    def loaded(self, config: Config) -> "tuple[Subjects, SnapshotIndex | None, RegisterScan | None]":
        if self.requests is None:
            from afterdelete.auditor.register.file import Register
            from afterdelete.auditor.register.scans import RegisterScan

            registered = RegisterScan(Register.at(self.state, o.complain), config, self.skip_pending)
            return registered.subjects(), registered.index(), registered
        subjects = load_subjects(self.requests, config.layout)
        if self.snapshot is None:
            return subjects, None, None
        from afterdelete.auditor.snapshots.file import index_of

        return subjects, index_of(self.snapshot, subjects), None
