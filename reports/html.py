"""Renders a report as one page that needs no network and no JavaScript."""

import re
from collections import defaultdict

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from afterdelete.reports import wording
from afterdelete.reports.model import Finding, Report, Verdict

#: Per table on the page. report.json has them all.
MOST_ROWS = 500
_URGENCY = [Verdict.FAIL, Verdict.INCOMPLETE, Verdict.PASS]


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("afterdelete.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["prose"] = _prose
    to_review: dict[str, int] = defaultdict(int)
    for finding in report.findings:
        to_review[finding.request] += finding.status == "review"
    return environment.get_template("report.html.j2").render(
        report=report,
        words=wording,
        requests=sorted(report.requests, key=lambda r: (_URGENCY.index(r.verdict), -to_review[r.id])),
        to_review=to_review,
        remedies=_remedies,
        urgency=_URGENCY,
        most_rows=MOST_ROWS,
    )


def _prose(text: str) -> Markup:
    """Escapes a sentence, and sets what stands between backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _remedies(findings: list[Finding]) -> list[str]:
    return list(dict.fromkeys(finding.remedy for finding in findings))
