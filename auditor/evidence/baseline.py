"""Lets a gate pass the findings that an earlier report had already. Their status and the verdicts stay."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, Self

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.evidence.policy import is_within
from afterdelete.auditor.evidence.stored_reports import json_file, load_report
from afterdelete.auditor.evidence.verdicts import verdict
from afterdelete.reports.model import Finding, Report, Status, is_stand_in


class Baseline(NamedTuple):
    report: Report

    @classmethod
    def load(cls, path: Path | None, out: Path | None, job: str) -> Self | None:
        if path is None:
            return None
        report, _ = load_report(path)
        if out and json_file(path).resolve() == (out / "report.json").resolve():
            raise InputError(
                "--baseline would be overwritten, and today's findings be known tomorrow. Copy it elsewhere."
            )
        if report.job != job:
            raise InputError(f"--baseline must be the report of a {job}.")
        return cls(report)

    def applied_to(self, report: Report) -> Report:
        earlier = defaultdict(list)
        for finding in self.report.findings:
            if finding.fails(self.report.strict) and not is_stand_in(finding.request):
                earlier[self._key(finding)].append(finding)
        # Someone who passed in between has no claim to what was known before.
        came_back = set(report.history.came_back if report.history else ())
        findings = []
        for finding in report.findings:
            rivals = (
                earlier[self._key(finding)]
                if finding.fails(report.strict) and finding.request not in came_back
                else []
            )
            known = next((old for old in rivals if self._is_no_more_than(finding, old)), None)
            if known:
                rivals.remove(known)
            findings.append(finding.model_copy(update={"known": True}) if known else finding)
        losses = report.drill.losses if report.drill else ()
        gate = verdict((f for f in findings if not f.known), report.gaps, report.strict, losses)
        return report.model_copy(update={"findings": findings, "gate": gate})

    def _key(self, finding: Finding) -> str:
        return finding.place_id if self.report.drill else finding.id

    def _is_no_more_than(self, finding: Finding, old: Finding) -> bool:
        rows = finding.row_keys if self.report.drill else old.row_keys  # Each drill plants new rows.
        has_no_more_certain = finding.status is not Status.FAIL or finding.count <= old.count
        return has_no_more_certain and is_within(
            finding, old.status is Status.FAIL, old.count + old.more_to_review, rows
        )
