"""Sets aside a finding that someone has looked at, for as long as it is no more than they saw."""

import json
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

from afterdelete.auditor.config.policy import DismissalKeys
from afterdelete.auditor.matching.masker import Masker
from afterdelete.reports import model
from afterdelete.reports.model import Finding, Refusal, Status, is_stand_in

_PROPOSED_DAYS = 180


def is_within(finding: Finding, failed: bool, count: int, rows: Sequence[str]) -> bool:
    """Whether the finding holds nothing beyond an earlier one with this status, count and row keys."""
    return (
        (failed or finding.status is not Status.FAIL)
        and finding.count + finding.more_to_review <= count
        and set(finding.row_keys) <= set(rows)
    )


def dismissed(finding: Finding, entries: Sequence[DismissalKeys], masker: Masker, today: date) -> Finding:
    """`entries` are those that name this finding."""
    if finding.status not in (Status.FAIL, Status.REVIEW) or is_stand_in(finding.request):
        return finding
    refusals = set()
    for entry in entries:
        if not is_within(finding, entry.status == "fail", entry.count, entry.rows):
            refusals.add(Refusal.DISMISSAL_OUTGROWN)
        elif today > entry.expires:
            refusals.add(Refusal.DISMISSAL_ENDED)
        else:
            dismissal = model.Dismissal(reason=masker.remark(entry.reason), expires=entry.expires)
            remedy = "Nothing, while the dismissal holds."
            return finding.model_copy(
                update={
                    "status": Status.DISMISSED,
                    "dismissal": dismissal,
                    "remedy": remedy,
                    "refusals": [],
                    "steps": [],
                    "warning": None,
                }
            )
    changes = {
        "refusals": [*finding.refusals, *sorted(refusals)],
        "dismiss_with": _dismissing(finding, today),
    }
    return finding.model_copy(update=changes)


def _dismissing(finding: Finding, today: date) -> str:
    values = {
        "finding": finding.id,
        "status": finding.status,
        "count": finding.count + finding.more_to_review,
        "rows": finding.row_keys,
    }
    return config_lines("dismissals", values, today, "say why this is someone else")


def config_lines(table: str, values: Mapping[str, object], today: date, hint: str) -> str:
    """An entry for the user to paste. It is refused until they have filled in the reason."""
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items())
    expires = today + timedelta(_PROPOSED_DAYS)
    return "\n".join([f"[[{table}]]", *lines, f"expires = {expires}", f'reason = ""  # {hint}'])
