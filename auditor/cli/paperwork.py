"""`afterdelete dismiss` and `afterdelete accept`."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from afterdelete.auditor.base.clock import today
from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.cli import options as o

if TYPE_CHECKING:
    from afterdelete.auditor.config.tables import ConfigTable

Reason = Annotated[str, o.option(None, "Why. It is written to the config and printed in reports.", "TEXT")]
Expires = Annotated[
    str | None, o.option(None, "The last day on which it holds. Default: in 180 days.", "DATE")
]
ReportFile = Annotated[
    Path,
    o.option(None, "The report.json with these ids, or its folder. Default: afterdelete-report.", "PATH"),
]
ConfigToEdit = Annotated[Path, o.option(None, "The file to edit. Default: afterdelete.toml.", "FILE")]


def dismiss(
    ids: Annotated[list[str], typer.Argument(help="As the report prints them.", metavar="FINDING...")],
    reason: Reason,
    expires: Expires = None,
    report: ReportFile = o.DEFAULT_OUT,
    config: ConfigToEdit = o.DEFAULT_CONFIG,
) -> int:
    """Record in the config that findings are someone else, such as a namesake."""
    from afterdelete.auditor.config.editing import add_entries
    from afterdelete.auditor.config.policy import DismissalKeys
    from afterdelete.auditor.evidence.stored_reports import load_report

    proposals = {finding.id: finding.dismiss_with for finding in load_report(report)[0].findings}
    refusal = "cannot be dismissed: it neither fails nor asks for review, or its request has no id of its own"
    entries = _entries(ids, proposals, "finding", refusal, DismissalKeys, _terms(reason, expires))
    add_entries(config, "dismissals", entries, same=["finding"])
    return _done("Dismissed", entries, config)


def accept(
    ids: Annotated[list[str], typer.Argument(help="As the report prints them.", metavar="GAP...")],
    reason: Reason,
    expires: Expires = None,
    report: ReportFile = o.DEFAULT_OUT,
    config: ConfigToEdit = o.DEFAULT_CONFIG,
) -> int:
    """Record in the config that gaps are acceptable, and why."""
    from afterdelete.auditor.config.editing import add_entries
    from afterdelete.auditor.config.policy import AcceptedGapKeys
    from afterdelete.auditor.evidence.stored_reports import load_report

    proposals = {gap.id: gap.accept_with for gap in load_report(report)[0].gaps}
    refusal = "cannot be accepted: it is about one run or one request, and not about a store"
    entries = _entries(ids, proposals, "gap", refusal, AcceptedGapKeys, _terms(reason, expires))
    add_entries(config, "accepted_gaps", entries, same=["store", "location", "gap"])
    return _done("Accepted", entries, config)


def _terms(reason: str, expires: str | None) -> dict[str, Any]:
    from afterdelete.auditor.evidence.policy import proposed_end

    if not (reason := " ".join(reason.split())).strip(".…"):  # Reports print dots in its place.
        raise InputError("--reason is empty. Say why.")
    if (last := o.day_of("--expires", expires) or proposed_end(today())) < today():
        raise InputError("--expires lies in the past.")
    return {"expires": last, "reason": reason}


def _entries(
    ids: Sequence[str],
    proposals: Mapping[str, str | None],
    thing: str,
    refusal: str,
    keys: type["ConfigTable"],
    terms: Mapping[str, Any],
) -> list[dict[str, Any]]:
    """From the lines that the report proposes, which pin what was looked at."""
    entries = []
    for own in dict.fromkeys(ids):
        if not re.fullmatch("[0-9a-f]{16}", own):  # It may be half of an unquoted reason.
            raise InputError(f"A {thing}'s id has 16 digits and letters. Put quotes around the reason.")
        if own not in proposals:
            raise InputError(f"The report has no {thing} {own}. Give the one that lists it with --report.")
        if not (lines := proposals[own]):
            raise InputError(f"The {thing} {own} {refusal}.")
        try:
            ((entry,),) = tomllib.loads(lines).values()
            keys.model_validate(
                entry := {key: value for key, value in (entry | terms).items() if value != []}
            )
        except (ValueError, TypeError):
            raise InputError(
                f"The report was edited: its lines for the {thing} {own} are not valid."
            ) from None
        entries.append(entry)
    return entries


def _done(deed: str, entries: Sequence[Mapping[str, Any]], config: Path) -> int:
    from afterdelete.reports.terminal import say

    file = o.without_emails(str(config))
    say(
        o.console(),
        f"{deed} {len(entries):,} in {file}, until {entries[0]['expires']}. Scan again for a new report.",
    )
    return 0
