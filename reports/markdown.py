"""Renders a summary for a job's page or a pull request. Whatever came from a store stands in a code span."""

import re
from collections.abc import Iterator, Sequence

from afterdelete.reports import figures, sections, wording
from afterdelete.reports.model import Drill, Report, Verdict
from afterdelete.reports.problems import Problem, Sort
from afterdelete.reports.terminal import inert

#: A comment holds 65,536 characters, and a job's summary 1 MiB.
MOST_CHARACTERS = 60_000
_MOST_LINES = 25
_LONGEST_SPAN = 600
_SIGNS = {Verdict.PASS: "✅", Verdict.FAIL: "❌", Verdict.INCOMPLETE: "⚠️"}


def code(text: str) -> str:
    """Nothing in a code span is markup, a mention or a link."""
    text = inert(text if len(text) <= _LONGEST_SPAN else text[:_LONGEST_SPAN] + "…").strip() or "…"
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def render(report: Report, problems: Sequence[Problem]) -> str:
    text = ""
    for line in _lines(report, problems):
        if len(text) + len(line) > MOST_CHARACTERS:
            return text + "\nThis summary was cut short. The report has the rest.\n"
        text += line + "\n"
    return text


def without_report(reason: str) -> str:
    heading = f"## {_SIGNS[Verdict.INCOMPLETE]} afterdelete: incomplete"
    return f"{heading}\n\nThe audit did not run to its end: {code(reason)}\n"


def _lines(report: Report, problems: Sequence[Problem]) -> Iterator[str]:
    whole = sections.whole(report)
    title = "afterdelete" if report.job == "scan" else f"afterdelete {report.job}"
    yield f"## {_SIGNS[report.verdict]} {title}: {', '.join([report.verdict, *whole.counts])}\n"
    beside = [*wording.gate_notes(report), *wording.picture_notes(report)]
    yield " ".join([wording.headline(report), *beside]) + "\n"
    yield from (
        f"**{code(note)}**\n" for note in [*wording.overdue_notes(report), *wording.history_notes(report)]
    )
    yield from (
        f"**{code(note)}**\n" for note in wording.snapshot_warnings(() if report.drill else report.requests)
    )
    yield "| Layer | Verdict | Found | Read |\n|---|---|---|---|"
    for name, verdict in report.layers.items():
        layer = whole.layer(name)
        yield _row(name, f"{_SIGNS[verdict]} {verdict}", ", ".join(layer.counts) or "nothing", layer.depth)
    if report.rules:
        yield from _rules(report)
    if report.drill and report.drill.stores:
        yield from _before_and_after(report.drill)
    for name in () if report.drill else report.layers:
        if counts := wording.records_before_and_after(report.requests, name, whole):
            yield f"\n{code(name)}: {counts}."
    for sort in Sort:
        if own := [problem for problem in problems if problem.sort is sort]:
            yield f"\n### {sort.value}\n"
            yield from map(_item, own[:_MOST_LINES])
            if own[_MOST_LINES:]:
                yield f"- and {len(own) - _MOST_LINES:,} more in the report"
            if sort.fails_gate or sort is Sort.GAP:
                yield "\nWhat to do:\n"
                yield from (
                    f"- {_prose(remedy)}" for remedy in list(dict.fromkeys(p.remedy for p in own))[:5]
                )
    yield "\n### Not checked\n"
    notes = [*wording.scope_notes(report), *wording.intake_notes(report), *report.limits]
    yield from (f"- {_prose(note)}" for note in notes)


def _item(problem: Problem) -> str:
    question = "Acceptable?" if problem.sort is Sort.GAP else "A false alarm?"
    return f"- {problem.label}: {code(problem.line)}" + f" {question} {code(problem.excuse)}" * bool(
        problem.excuse
    )


def _rules(report: Report) -> Iterator[str]:
    yield "\n| Rule | Verdict | Figure | Threshold | Trend |\n|---|---|---|---|---|"
    for rule, _ in sections.by_rule(report):
        verdict = f"{_SIGNS[rule.verdict]} {rule.verdict}"
        yield _row(rule.name, verdict, figures.figure(rule), figures.threshold(rule), figures.change(rule))


def _before_and_after(drill: Drill) -> Iterator[str]:
    yield "\n| Store | Places with the subject | Places with the bystander |\n|---|---|---|"
    for s in drill.stores:
        yield _row(s.name, *wording.before_and_after(s))


def _row(name: str, *cells: str) -> str:
    return f"| {' | '.join([code(name.replace('|', '¦')), *cells])} |"


def _prose(text: str) -> str:
    """Plain words stay as they are. Any other word goes into a code span."""
    plain = re.compile(r"""[("“]?[^\W_]+(?:['’-][^\W_]+)*[)"”]?[.,:;]?""")
    words = inert(text[: 2 * _LONGEST_SPAN]).split()
    return " ".join(
        word
        if plain.fullmatch(word) and word[:3].lower() not in ("gh-", "www")
        else code(word.replace("`", ""))
        for word in words
    )
