"""The one place where findings and gaps become a verdict."""

from collections.abc import Iterable

from afterdelete.reports.model import Finding, Gap, Verdict


def verdict(findings: Iterable[Finding], gaps: Iterable[Gap], strict: bool) -> Verdict:
    if any(finding.fails(strict) for finding in findings):
        return Verdict.FAIL
    if any(gap.accepted is None for gap in gaps):
        return Verdict.INCOMPLETE
    return Verdict.PASS
