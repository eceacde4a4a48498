"""The one place where findings and gaps become a verdict."""

from collections.abc import Iterable

from afterdelete.reports.model import Finding, Gap, Loss, Verdict


def verdict(
    findings: Iterable[Finding], gaps: Iterable[Gap], strict: bool, losses: Iterable[Loss] = ()
) -> Verdict:
    if any(finding.fails(strict) for finding in findings) or any(True for _ in losses):
        return Verdict.FAIL
    if any(gap.accepted is None for gap in gaps):
        return Verdict.INCOMPLETE
    return Verdict.PASS
