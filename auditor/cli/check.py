"""`afterdelete check`."""

from typing import Annotated

import typer

from afterdelete.auditor.cli import options as o
from afterdelete.auditor.cli.options import RESULTS, option
from afterdelete.auditor.engine.processes import head_start


def check(
    context: typer.Context,
    config: o.ConfigFile = None,
    store: o.StoreUrls = None,
    only: Annotated[list[str] | None, option(o.WHERE, "Only the rules about this store.", "STORE")] = None,
    out: o.OutFolder = o.DEFAULT_OUT,
    state: Annotated[
        str | None,
        option(
            RESULTS, "Keep the trend in this folder or s3://bucket/prefix. Default: in the report.", "PLACE"
        ),
    ] = None,
    baseline: o.BaselineFile = None,
    sign: o.SigningKey = None,
    reveal: o.RevealFile = None,
    strict: Annotated[
        bool, option(RESULTS, "Also fail on what is within a rule's threshold.", None, "--strict")
    ] = False,
    max_time: o.MaxTime = None,
    workers: o.Workers = None,
) -> int:
    """Run the config's rules: retention, orphans, forbidden data and the hygiene of agent memory."""
    context.with_resource(head_start(workers))
    from afterdelete.auditor.audit import Audit
    from afterdelete.auditor.cli.progress import progress
    from afterdelete.auditor.engine.runner import Engine
    from afterdelete.auditor.evidence.baseline import Baseline
    from afterdelete.auditor.rules.drafts import Rulebook
    from afterdelete.auditor.rules.passes import check_rules

    source, outputs = o.source_of(config, store), o.outputs_of(out, sign, reveal)
    seconds, book = o.seconds_of("--max-time", max_time), Rulebook.of(source, only or [])
    known = Baseline.load(baseline, out, "check")
    with progress() as shown:
        audit = Audit(book.config, Engine(workers, on_progress=shown), outputs, known, strict, seconds)
        report = check_rules(audit, book, state)
    return o.show(report, str(out / "report.html"), bool(outputs.signing_key))
