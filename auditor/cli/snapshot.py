"""`afterdelete snapshot`, and the snapshots of `afterdelete register add`."""

from collections.abc import Container
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from afterdelete.auditor.base.errors import InputError, StateError
from afterdelete.auditor.cli import options as o
from afterdelete.auditor.cli.options import RESULTS, option
from afterdelete.auditor.engine.processes import head_start

if TYPE_CHECKING:
    from afterdelete.auditor.config.file import Config
    from afterdelete.auditor.register.file import Register
    from afterdelete.reports.model import Report


def snapshot(
    context: typer.Context,
    out: Annotated[Path, option(RESULTS, "The snapshot, encrypted with AFTERDELETE_KEY.", "FILE")],
    config: o.ConfigFile = None,
    store: o.StoreUrls = None,
    only: o.Only = None,
    requests: o.RequestsFile = None,
    email: o.Emails = None,
    name: o.Names = None,
    phone: o.Phones = None,
    id: o.Ids = None,
    text: o.Texts = None,
    username: o.Usernames = None,
    ip: o.Ips = None,
    iban: o.Ibans = None,
    address: o.Addresses = None,
    request_id: o.RequestId = "",
    expires_in_days: Annotated[int, option(RESULTS, "After that, scans refuse it. Default: 90.", "N")] = 90,
    max_time: o.MaxTime = None,
    workers: o.Workers = None,
) -> int:
    """Learn the person's other identifiers, and which nameless rows, texts and vectors are theirs."""
    context.with_resource(head_start(workers))
    from afterdelete.auditor.audit import Audit
    from afterdelete.auditor.cli.progress import progress
    from afterdelete.auditor.engine.runner import Engine
    from afterdelete.auditor.requests.subjects import load_subjects
    from afterdelete.auditor.snapshots.passes import take_into
    from afterdelete.reports.terminal import say

    person = o.person_of(context.params)
    if bool(requests) == bool(person):
        raise InputError("Say whom to look for: --requests FILE, or --email, --name, --id and the like.")
    settings = o.config_of(config, store, only)
    subjects = load_subjects(requests or person or (), settings.layout)
    seconds = o.seconds_of("--max-time", max_time)
    with progress() as shown:
        audit = Audit(settings, Engine(workers, on_progress=shown), max_time=seconds)
        taken, aside = take_into(out, audit, subjects, expires_in_days)
    code, console, label = _show(taken.report), o.console(), taken.readout.masker.label
    if aside:
        say(console, f"The file that had this name may know more, and is now {label(str(aside))}.")
    until = taken.snapshots[0].expires
    say(
        console,
        f"Snapshot: {label(str(out))}, good until {until}. After the deletion, give it to scan --snapshot.",
    )
    return code


def for_register(
    register: "Register",
    ids: Container[str],
    config: "Config | str",
    seconds: float | None,
    workers: int | None,
) -> int:
    """`config` may be the reason why there is none. The requests are in the register already."""
    from afterdelete.auditor.audit import Audit
    from afterdelete.auditor.cli.progress import progress
    from afterdelete.auditor.engine.runner import Engine
    from afterdelete.auditor.register import snapshots
    from afterdelete.auditor.requests.subjects import Subjects
    from afterdelete.auditor.snapshots.digests import Digester
    from afterdelete.auditor.snapshots.passes import take

    digester = Digester.of(register.key)
    has_backups = not isinstance(config, str) and any(store.keys.backup_of for store in config.stores)
    due = [
        e for e in register.read().entries if e.id in ids and snapshots.needs_one(e, digester, has_backups)
    ]
    if not due:
        return 0
    if isinstance(config, str):
        o.complain(f"No snapshot was taken, so records without an identifier will not be checked. {config}")
        return 0
    subjects = Subjects([entry.subject(n) for n, entry in enumerate(due)])
    with progress() as shown:
        audit = Audit(config, Engine(workers, on_progress=shown), max_time=seconds)
        with audit.running():
            taken = take(audit, subjects, digester)
    if audit.interruption.signal:
        raise StateError("Interrupted. The requests are registered. Add them again for their snapshots.")
    by_number = {due[position].number: own for position, own in taken.snapshots.items()}
    unchanged = register.edit(lambda contents: snapshots.keep(contents, by_number))
    for request in sorted(unchanged):
        o.complain(f"{request}: the earlier snapshot knows more records, and was kept.")
    renewed = [request for request in taken.report.requests if request.id not in unchanged]
    return _show(taken.report.model_copy(update={"requests": renewed}))


def _show(report: "Report") -> int:
    from afterdelete.reports.data_map import print_data_map

    return 0 if print_data_map(o.console(), report) else o.INCOMPLETE
