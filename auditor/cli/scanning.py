"""`afterdelete scan`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from afterdelete.auditor.cli import options as o
from afterdelete.auditor.cli.options import HOW, RESULTS, WHOM, option
from afterdelete.auditor.errors import InputError, StateError
from afterdelete.auditor.spawning import head_start


def scan(
    context: typer.Context,
    config: o.ConfigFile = None,
    store: o.StoreUrls = None,
    only: o.Only = None,
    requests: o.RequestsFile = None,
    email: o.Emails = None,
    name: o.Names = None,
    phone: o.Phones = None,
    id: o.Ids = None,
    text: o.Texts = None,
    request_id: o.RequestId = "",
    received: o.Received = None,
    erased: o.Erased = None,
    register: Annotated[
        bool, option(WHOM, "Everyone in the register. Keeps a history.", None, "--register")
    ] = False,
    state: o.StatePlace = None,
    skip_pending: Annotated[
        bool,
        option(
            WHOM, "Leave out registered requests that are neither erased nor due.", None, "--skip-pending"
        ),
    ] = False,
    snapshot: Annotated[
        Path | None, option(WHOM, "From before the deletion. Finds records without an identifier.", "FILE")
    ] = None,
    out: o.OutFolder = o.DEFAULT_OUT,
    baseline: o.BaselineFile = None,
    sign: o.SigningKey = None,
    webhook: Annotated[
        str | None,
        option(RESULTS, "Post the register's changed verdicts here. Default: $AFTERDELETE_WEBHOOK.", "URL"),
    ] = None,
    reveal: o.RevealFile = None,
    strict: Annotated[
        bool, option(RESULTS, "Also fail on what is to review, retained or expiring.", None, "--strict")
    ] = False,
    max_time: o.MaxTime = None,
    workers: o.Workers = None,
    cache: Annotated[
        Path | None, option(HOW, "Remember here which S3 versions were read, and read only new ones.", "FILE")
    ] = None,
    scheduler: Annotated[
        str | None, option(HOW, "Read on the workers of this Dask scheduler.", "ADDRESS")
    ] = None,
) -> int:
    """Search the stores for deleted people, and write a verdict per layer."""
    context.with_resource(head_start(min(workers or 2, 2)))
    from rich.console import Console

    from afterdelete.auditor.audit import Audit
    from afterdelete.auditor.baseline import Baseline
    from afterdelete.auditor.incremental.cache import CacheFile
    from afterdelete.auditor.lineage.snapshot_file import watch_of
    from afterdelete.auditor.outputs import Outputs
    from afterdelete.auditor.progress import progress
    from afterdelete.auditor.schedule import webhook as webhooks
    from afterdelete.auditor.schedule.recheck import Recheck
    from afterdelete.auditor.schedule.register import Register
    from afterdelete.auditor.signing_keys import private_key
    from afterdelete.auditor.subjects import load_subjects
    from afterdelete.reports.terminal import print_report, say

    person = o.person_of(request_id, received, erased, email=email, name=name, phone=phone, id=id, text=text)
    if sum(map(bool, (requests, person, register))) != 1:
        raise InputError(
            "Say whom to look for: --requests FILE, --register, or --email, --name, --phone, --id, --text."
        )
    if not register and (state or skip_pending or webhook):
        raise InputError("--state, --skip-pending and --webhook go with --register.")
    if register and snapshot:
        raise InputError("--snapshot does not go with --register, which keeps snapshots of its own.")
    webhook = (webhook or os.environ.get("AFTERDELETE_WEBHOOK", "")).strip()
    if register and webhook:
        webhooks.check(webhook)
    settings, outputs = o.config_of(config, store, only), Outputs(out, reveal, private_key(sign))
    known = Baseline.load(baseline, out, "scan") if baseline else None
    recheck = Recheck(Register.at(state, o.complain), settings, skip_pending) if register else None
    subjects = recheck.subjects() if recheck else load_subjects(requests or person or (), settings.layout)
    audit = Audit(
        settings, subjects, o.seconds_of("--max-time", max_time), strict, workers, scheduler=scheduler
    )
    audit.cache = CacheFile.at(cache, settings) if cache else None
    audit.lineages = recheck.lineages() if recheck else watch_of(snapshot, subjects) if snapshot else None
    with progress(Console(stderr=True)) as watch:
        report = audit.run(outputs, watch, recheck.record if recheck else None, known)
    print_report(console := o.console(), report)
    say(
        console,
        f"Report: {audit.masker.label(str(out / 'report.html'))}{' (signed)' * bool(outputs.signing_key)}",
    )
    if recheck is None:
        return report.exit_code
    try:
        undelivered = webhook and recheck.announce(webhook)
    except (StateError, InputError) as error:
        undelivered = f"The webhook may be sent again. {error}"
    for problem in filter(None, [recheck.failure, undelivered]):
        o.complain(problem)
    return report.exit_code or o.INCOMPLETE * bool(recheck.failure)
