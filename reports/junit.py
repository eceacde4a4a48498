"""Renders JUnit XML: a suite for each store, in which residue is a failure and a gap an error."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from xml.etree import ElementTree

from afterdelete.reports.model import Report, Verdict
from afterdelete.reports.problems import Problem, Sort

_OUTCOMES = {Sort.RESIDUE: "failure", Sort.BREACH: "failure", Sort.LOSS: "failure", Sort.GAP: "error"}
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render(report: Report, problems: Sequence[Problem]) -> str:
    by_store = defaultdict(list)
    for problem in problems:
        by_store[problem.store].append(problem)
    root, total = ElementTree.Element("testsuites", name="afterdelete"), Counter[str]()
    untested = report.drill.untested if report.drill else []
    for store in report.stores:
        group, outcomes = f"{store.layer}.{store.name}", Counter[str]()
        started = f"{report.started_at:%Y-%m-%dT%H:%M:%S}"
        suite = ElementTree.SubElement(root, "testsuite", name=group, timestamp=started)
        for problem in by_store[store.name]:
            outcomes[outcome := _OUTCOMES.get(problem.sort, "skipped")] += 1
            # No count in the name: tools follow a case from run to run by it.
            name = " ".join(filter(None, [problem.request, problem.location, f"[{problem.id}]"]))
            case = ElementTree.SubElement(suite, "testcase", classname=group, name=name)
            result = ElementTree.SubElement(case, outcome, message=f"{problem.label}: {problem.line}")
            result.text = f"{problem.line}\n{problem.remedy}"
        if store.name in untested:
            case = ElementTree.SubElement(suite, "testcase", classname=group, name="the subject was planted")
            ElementTree.SubElement(case, "skipped", message="The subject was never in this store.")
            outcomes["skipped"] += 1
        holding = [r.name for r in report.rules if r.store == store.name and r.verdict is Verdict.PASS]
        for name in holding if report.rules or outcomes else ["no identifier was found"]:
            ElementTree.SubElement(suite, "testcase", classname=group, name=name)
            outcomes["passed"] += 1
        suite.attrib |= _counts(outcomes)
        total += outcomes
    root.attrib |= _counts(total) | {
        "time": f"{(report.finished_at - report.started_at).total_seconds():.0f}"
    }
    ElementTree.indent(root)
    text = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _counts(outcomes: Counter[str]) -> dict[str, str]:
    counts = {
        "tests": outcomes.total(),
        "failures": outcomes["failure"],
        "errors": outcomes["error"],
        "skipped": outcomes["skipped"],
    }
    return {name: str(count) for name, count in counts.items()}
