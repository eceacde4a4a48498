"""`afterdelete scan`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from afterdelete.auditor.base.errors import InputError, StateError
from afterdelete.auditor.cli import options as o
from afterdelete.auditor.cli.options import HOW, RESULTS, WHOM, option
from afterdelete.auditor.engine.processes import head_start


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
    username: o.Usernames = None,
    ip: o.Ips = None,
    iban: o.Ibans = None,
    address: o.Addresses = None,
    request_id: o.RequestId = "",
    received: o.Received = None,
    erased: o.Erased = None,
    register: o.InRegister = False,
    state: o.StatePlace = None,
    skip_pending: Annotated[
        bool,
        option(
            WHOM, "Leave out registered requests that are neither erased nor due.", None, "--skip-pending"
        ),
    ] = False,
    snapshot: o.SnapshotFile = None,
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
        Path | None,
        option(HOW, "Remember here which files and S3 versions were read, and read only new ones.", "FILE"),
    ] = None,
    scheduler: Annotated[
        str | None, option(HOW, "Read on the workers of this Dask scheduler.", "ADDRESS")
    ] = None,
) -> int:
    """Search the stores for deleted people, and write a verdict per layer."""
    context.with_resource(head_start(workers))
    from afterdelete.auditor.audit import Audit
    from afterdelete.auditor.cli.people import People
    from afterdelete.auditor.cli.progress import progress
    from afterdelete.auditor.engine.runner import Engine
    from afterdelete.auditor.evidence.baseline import Baseline
    from afterdelete.auditor.snapshots.evidence import search_with

    if register:
        from afterdelete.auditor.register import webhook as webhooks

    people = People.of(context.params, skip_pending)
    webhook = (webhook or os.environ.get("AFTERDELETE_WEBHOOK", "")).strip()
    if register and webhook:
        webhooks.check(webhook)
    settings, outputs = o.config_of(config, store, only), o.outputs_of(out, sign, reveal)
    known = Baseline.load(baseline, out, "scan")
    subjects, index, registered = people.loaded(settings)
    seconds, cached = o.seconds_of("--max-time", max_time), None
    if cache:
        from afterdelete.auditor.engine.cache import CacheFile

        cached = CacheFile.at(cache, settings)
    with progress() as shown:
        audit = Audit(settings, Engine(workers, cached, scheduler, shown), outputs, known, strict, seconds)
        with audit.running():
            evidence = search_with(audit, subjects, index)
            report = audit.publish(evidence, registered.record if registered else None)
    o.show(report, evidence.readout.masker.label(str(out / "report.html")), bool(outputs.signing_key))
    if registered is None:
        return report.exit_code
    try:
        undelivered = webhook and registered.announce(webhook)
    except (StateError, InputError) as error:
        undelivered = f"The webhook may be sent again. {error}"
    for problem in filter(None, [registered.failure, undelivered]):
        o.complain(problem)
    return report.exit_code or o.INCOMPLETE * bool(registered.failure)
