"""`afterdelete drill`."""

from typing import Annotated

from afterdelete.auditor.cli import options as o
from afterdelete.auditor.cli.options import RESULTS, option

_ROUTINES = "Your routines"


def drill(
    plant: Annotated[
        str, option(_ROUTINES, "Stores the person that it gets as JSON on standard input.", "COMMAND")
    ],
    erase: Annotated[str, option(_ROUTINES, "Erases the person that it gets in the same way.", "COMMAND")],
    settle: Annotated[
        str, option(_ROUTINES, "Wait up to this long for work in the background. Default: 0.", "TIME")
    ] = "0",
    timeout: Annotated[
        str | None, option(_ROUTINES, "End a command after this long. Default: 5m.", "TIME")
    ] = None,
    config: o.ConfigFile = None,
    store: o.StoreUrls = None,
    only: o.Only = None,
    out: o.OutFolder = o.DEFAULT_OUT,
    depth: Annotated[
        str, option(RESULTS, "Also fail on an engine's write logs (history) or remnants (remnant).", "DEPTH")
    ] = "live",
    baseline: o.BaselineFile = None,
    sign: o.SigningKey = None,
    workers: o.Workers = None,
) -> int:
    """Prove a deletion routine on test stores: plant two invented people, erase one, and audit."""
    from afterdelete.auditor.audit import Audit
    from afterdelete.auditor.drills.stages import DEFAULT_TIMEOUT, DrillRun, depth_of
    from afterdelete.auditor.engine.runner import Engine
    from afterdelete.auditor.evidence.baseline import Baseline

    waits = o.seconds_of("--settle", settle, zero=True) or 0
    limit = o.seconds_of("--timeout", timeout) or DEFAULT_TIMEOUT
    settings, enforced = o.config_of(config, store, only), depth_of(depth)
    audit = Audit(settings, Engine(workers), o.outputs_of(out, sign), Baseline.load(baseline, out, "drill"))
    return o.show(DrillRun(audit, plant, erase, waits, enforced, limit).run(), str(out / "report.html"))
