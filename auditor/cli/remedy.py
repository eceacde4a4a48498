"""`afterdelete remedy`."""

import signal
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from afterdelete.auditor.base.errors import StateError
from afterdelete.auditor.base.interruption import ending_signals, handled_by
from afterdelete.auditor.cli import options as o
from afterdelete.auditor.cli.options import RESULTS, option
from afterdelete.auditor.engine.processes import head_start

_NO_SNAPSHOT = (
    "There is no snapshot, so records without an identifier stay, and the scripts may delete the last links "
    "to them. To cover those, run `afterdelete snapshot` now, and `remedy` again with it."
)


def remedy(
    context: typer.Context,
    out: Annotated[Path, option(RESULTS, "The scripts' folder. They hold identifiers.", "DIR")],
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
    received: o.Received = None,
    erased: o.Erased = None,
    register: o.InRegister = False,
    state: o.StatePlace = None,
    snapshot: o.SnapshotFile = None,
    max_time: o.MaxTime = None,
    workers: o.Workers = None,
) -> int:
    """Scan, and write for each store a script that removes what fails. It runs none of them."""
    context.with_resource(head_start(workers))
    from afterdelete.auditor.audit import Audit
    from afterdelete.auditor.cli.people import People
    from afterdelete.auditor.cli.progress import progress
    from afterdelete.auditor.engine.runner import Engine
    from afterdelete.auditor.remedies.remedy import write_remedies
    from afterdelete.auditor.remedies.scripts_folder import ScriptsFolder
    from afterdelete.auditor.snapshots.evidence import search_with
    from afterdelete.reports.terminal import say

    # Someone who is registered and not erased yet may still have a contract.
    people = People.of(context.params, skip_pending=register)
    settings, folder = o.config_of(config, store, only), ScriptsFolder(out)
    subjects, index, _ = people.loaded(settings)
    seconds = o.seconds_of("--max-time", max_time)
    folder.prepare(settings, o.DEFAULT_OUT)
    since = datetime.now(UTC)
    with progress() as shown:
        audit = Audit(settings, Engine(workers, on_progress=shown), max_time=seconds, exact=True)
        with audit.running():
            evidence = search_with(audit, subjects, index)
    if audit.reason_to_stop():
        raise StateError("The scan did not finish, so no script was written.")
    with handled_by(dict.fromkeys(ending_signals(), signal.default_int_handler)):
        written, console = write_remedies(evidence, folder, since), o.console()
    report = evidence.report()
    gaps = [gap for gap in report.gaps if gap.accepted is None]
    if written.files:
        say(console, f"Written to {o.without_emails(evidence.readout.masker.label(str(out)))}:")
        for line in written.files:
            say(console, f"  {line}")
        say(console, "Nothing was changed. Read each script, run it as its first lines say, and scan again.")
        say(console, "These files may hold personal data. Delete them afterwards.")
        if not any(request.snapshot for request in report.requests):
            say(console, _NO_SNAPSHOT)
    elif not written.failures:
        say(console, "Nothing fails, so no script was written.")
    if gaps:
        say(
            console, f"Gaps, of which the scripts know nothing: {len(gaps):,}. `afterdelete scan` lists them."
        )
    for failure in written.failures:
        o.complain(failure)
    return o.INCOMPLETE if written.failures else 0
