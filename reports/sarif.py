"""Renders SARIF 2.1.0, within what GitHub's code scanning accepts."""

import json
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from afterdelete.reports.model import Report
from afterdelete.reports.problems import Problem, Sort

MOST_RESULTS = 25_000
_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_RULES = {
    "residue": (Sort.RESIDUE, "error", "Erase it, and add the place to the deletion routine."),
    "broken-rule": (Sort.BREACH, "error", "Correct or delete the records, and what wrote or kept them."),
    "bystander-deleted": (Sort.LOSS, "error", "Make the routine delete only the person that it is given."),
    "gap": (Sort.GAP, "warning", "Close the gap, or accept it in the config with a reason."),
    "review": (Sort.REVIEW, "note", "Look at the records, then erase or dismiss them."),
}
_RULE_OF = {sort: name for name, (sort, _, _) in _RULES.items()} | {
    Sort.KNOWN: "residue",
    Sort.KNOWN_BREACH: "broken-rule",
}


def saw_every_store(report: Report) -> bool:
    """GitHub closes as fixed each alert that an upload lacks, also one in a store that was out of reach."""
    unlisted = {store.name for store in report.stores if store.coverage and store.coverage.more_unread}
    return not any(gap.store in unlisted and not gap.accepted and gap.requests is None for gap in report.gaps)


def render(report: Report, problems: Sequence[Problem]) -> str:
    lines = {store.name: store.config_line or 1 for store in report.stores}
    alerts = [problem for problem in problems if problem.sort in _RULE_OF]
    notices = []
    if cut := alerts[MOST_RESULTS:]:
        notices.append(
            {"level": "warning", "message": {"text": f"{len(cut):,} more results are in report.json."}}
        )
    rules = [
        {
            "id": name,
            "shortDescription": {"text": sort.value},
            "fullDescription": {"text": f"{sort.value}."},
            "help": {"text": advice},
            "defaultConfiguration": {"level": level},
            "properties": {"tags": ["privacy"]},
        }
        for name, (sort, level, advice) in _RULES.items()
    ]
    run = {
        "tool": {"driver": {"name": "afterdelete", "version": report.tool_version, "rules": rules}},
        "invocations": [
            {"executionSuccessful": saw_every_store(report), "toolExecutionNotifications": notices}
        ],
        "results": [_result(report, problem, lines[problem.store]) for problem in alerts[:MOST_RESULTS]],
        "properties": {"verdict": report.verdict},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, ensure_ascii=False) + "\n"


def _result(report: Report, problem: Problem, line: int) -> dict[str, Any]:
    rule, is_known = _RULE_OF[problem.sort], problem.sort in (Sort.KNOWN, Sort.KNOWN_BREACH)
    # A store has no file in the repository, so an alert points at its table in the config.
    place = {
        "artifactLocation": {"uri": quote(report.config_file or "afterdelete.toml")},
        "region": {"startLine": line},
    }
    return {
        "ruleId": rule,
        "level": "warning" if is_known else _RULES[rule][1],
        "message": {"text": _plain(f"{problem.line.rstrip('.')}. {problem.remedy}")},
        "locations": [{"physicalLocation": place}],
        # GitHub reads only this key. Left to itself it would hash the line, which a store's alerts share.
        "partialFingerprints": {"primaryLocationLineHash": f"{problem.id}:1"},
        **({"baselineState": "unchanged" if is_known else "new"} if report.gate else {}),
    }


def _plain(text: str) -> str:
    """In a SARIF message, square brackets make a link and braces a placeholder."""
    return re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", text))
