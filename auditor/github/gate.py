"""Runs the audit, and gives its result to the runner. A later step fails the job, after the upload."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from afterdelete.auditor import cli
from afterdelete.auditor.base.errors import InputError, MissingVariable
from afterdelete.auditor.cli.options import INCOMPLETE, USAGE_ERROR, complain, without_emails
from afterdelete.auditor.evidence.stored_reports import load_report
from afterdelete.auditor.github import runner
from afterdelete.auditor.github.runner import annotate
from afterdelete.reports import markdown, sarif, sections
from afterdelete.reports.model import GapReason, Report, Status, Verdict
from afterdelete.reports.problems import Problem, Sort, problems_of

_USUAL_LAYERS = ("vector", "database", "backup", "files")
#: GitHub shows no more than this of each level, in one step.
_MOST_ANNOTATIONS = 10
_LEVELS = {
    Sort.RESIDUE: "error",
    Sort.BREACH: "error",
    Sort.LOSS: "error",
    Sort.GAP: "warning",
    Sort.KNOWN: "notice",
    Sort.KNOWN_BREACH: "notice",
    Sort.REVIEW: "notice",
}
_NO_SECRETS = (
    "GitHub gives no secrets to a run from a fork or from Dependabot. If the stores need them, a maintainer "
    "has to run this change from a branch of the repository."
)


def run() -> None:
    file = runner.out_folder() / "report.json"
    stale = _identity(file)
    try:
        ending = cli.run(runner.arguments())
    except InputError as error:
        ending = cli.Ending(USAGE_ERROR, str(error))
    no_secrets = runner.gets_no_secrets()
    code = INCOMPLETE if no_secrets and isinstance(ending.cause, MissingVariable) else ending.code
    # A report that was there before, perhaps from the pull request itself, is no evidence.
    report = load_report(file)[0] if not ending.message and _identity(file) != stale else None
    if report:
        problems = problems_of(report)
        summary = markdown.render(report, problems)
        _annotate(report, problems)
    else:
        code, reason = code or INCOMPLETE, without_emails(ending.message or "No report was written.")
        complain(reason)
        annotate("error", reason, title="afterdelete: incomplete")
        summary = markdown.without_report(reason)
    is_denied = report and any(gap.reason is GapReason.DENIED and not gap.accepted for gap in report.gaps)
    if no_secrets and (is_denied or isinstance(ending.cause, MissingVariable)):
        print(_NO_SECRETS)
        summary += f"\n{_NO_SECRETS}\n"
    runner.add_summary(summary)
    kept = Path(os.environ["RUNNER_TEMP"], f"afterdelete-summary-{os.urandom(8).hex()}.md")
    kept.write_text(summary, "utf-8", "replace")
    runner.set_outputs({"exit-code": code, "summary": kept, **_outputs(report, file.parent)})


def _identity(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_ino, file.stat().st_mtime_ns) if file.is_file() else None


def _outputs(report: Report | None, folder: Path) -> dict[str, object]:
    if report is None:
        return {"verdict": Verdict.INCOMPLETE, "layers": "{}"}
    whole, failing = sections.whole(report), [f for f in report.findings if f.fails(report.strict)]
    return {
        "verdict": report.verdict,
        "layers": json.dumps(report.layers),
        **{f"verdict-{layer}": report.layers[layer] for layer in _USUAL_LAYERS if layer in report.layers},
        "findings": len(failing),
        "new-findings": sum(not finding.known for finding in failing),
        "to-review": whole.statuses[Status.REVIEW],
        "gaps": whole.open_gaps,
        "bystander-losses": len(whole.losses),
        "came-back": len(report.history.came_back) if report.history else 0,
        "report-folder": folder,
        "sarif-file": folder / "report.sarif" if sarif.saw_every_store(report) else "",
    }


def _annotate(report: Report, problems: Sequence[Problem]) -> None:
    lines = {store.name: store.config_line for store in report.stores}
    for level in dict.fromkeys(_LEVELS.values()):
        own = [problem for problem in problems if _LEVELS.get(problem.sort) == level]
        shown = own if len(own) <= _MOST_ANNOTATIONS else own[: _MOST_ANNOTATIONS - 1]
        for problem in shown:
            message = f"{problem.line.rstrip('.')}. {problem.remedy}"
            annotate(
                level, message, title=problem.sort.value, file=report.config_file, line=lines[problem.store]
            )
        if len(shown) < len(own):
            annotate(level, f"{len(own) - len(shown):,} more are in the report.", title="afterdelete")
