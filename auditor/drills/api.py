"""The drill as a function."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from afterdelete.auditor.audit import PathLike, read_config
from afterdelete.auditor.baseline import Baseline
from afterdelete.auditor.drills.commands import Step
from afterdelete.auditor.drills.stages import DEFAULT_TIMEOUT, Drill
from afterdelete.auditor.errors import InputError
from afterdelete.auditor.outputs import Outputs
from afterdelete.connectors import Depth
from afterdelete.reports.model import Report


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
    folder = None if out is None else Path(out)
    known = None if baseline is None else Baseline.load(Path(baseline), folder, "drill")
    exercise = Drill(read_config(config, only), plant, erase, settle, depth_of(depth), timeout)
    report = exercise.run(Outputs(folder), known)
    exercise.interruption.pass_on()
    return report


def depth_of(word: str) -> Depth:
    if word not in set(Depth):
        raise InputError("The depth is live, history or remnant.")
    return Depth(word)
