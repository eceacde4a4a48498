"""Renders a report for a terminal or a CI log."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from afterdelete.reports import figures, sections, wording
from afterdelete.reports.model import Drill, Finding, Gap, Report, Status, Verdict
from afterdelete.reports.vocabulary import counted, where

_STYLES = {Verdict.PASS: "bold green", Verdict.FAIL: "bold red", Verdict.INCOMPLETE: "bold yellow"}
_MOST_LINES = 8


def inert(text: str) -> str:
    """GitHub's runner obeys `::` at a line's start and `##[` anywhere, and Azure's `##vso[`."""
    text = "".join(c if c.isprintable() or c == "\u3000" else "\ufffd" for c in text)
    return text.replace("::", ": :").replace("##", "# #")


def say(console: Console, text: str = "", style: str = "") -> None:
    console.print(Text(inert(text), style), soft_wrap=True)


def gap_line(gap: Gap) -> str:
    times = f" ({gap.count:,} times)" if gap.count > 1 else ""
    return f"{gap.store}: {where(gap.location)}: {gap.detail}{times}"


def print_report(console: Console, report: Report) -> None:
    table = Table("Layer", "Verdict", "Found", "Read", box=box.SIMPLE_HEAD, pad_edge=False)
    whole = sections.whole(report)
    for layer, result in report.layers.items():
        section, verdict = whole.layer(layer), Text(result.upper(), _STYLES[result])
        read = section.depth if section.depth == "not read" else f"{section.amount} ({section.depth})"
        table.add_row(Text(inert(layer)), verdict, ", ".join(section.counts) or "nothing", read)
    console.print(_rules(report) if report.rules else table)
    for layer in () if report.drill else report.layers:
        if counts := wording.records_before_and_after(report.requests, layer, whole):
            say(console, f"{layer}: {counts}")
    if report.drill and report.drill.stores:
        console.print(_before_and_after(report.drill))

    _print_findings(console, report)
    _print_some(console, [f"lost      bystander: {x.kind} in {x.store}: {x.location}" for x in whole.losses])
    if report.drill and report.drill.stopped:
        say(console, f"The drill stopped: {report.drill.stopped}", "bold")
    else:
        _print_gaps(console, [gap for gap in report.gaps if gap.accepted is None])
    for note in [*wording.scope_notes(report), *wording.intake_notes(report), *wording.history_notes(report)]:
        say(console, note)
    warnings = [] if report.drill else wording.snapshot_warnings(report.requests)
    for warning in [*wording.overdue_notes(report), *warnings]:
        say(console, warning, "bold yellow")
    say(console, wording.verdict_line(report), _STYLES[report.verdict])


def _print_findings(console: Console, report: Report) -> None:
    """Matches to review stand apart, so that their command names only what was printed."""
    doubtful = [finding for finding in report.findings if finding.status is Status.REVIEW]
    others = sorted((f for f in report.findings if f.status is not Status.REVIEW), key=lambda f: f.known)
    hints = []
    if report.job == "scan" and any(finding.status is Status.FAIL for finding in others):
        hints.append("To remove what fails: afterdelete remedy, with this scan's options and --out DIR")
    if any(finding.dismiss_with for finding in others[:_MOST_LINES]):
        hints.append('If one is a false alarm: afterdelete dismiss ID --reason "..."')
    _print_some(console, list(map(_finding_line, others)), hints)
    command = wording.dismiss_command(doubtful[:_MOST_LINES])
    _print_some(
        console,
        list(map(_finding_line, doubtful)),
        [f"If these are someone else's: {command}"] * bool(command),
    )


def _finding_line(finding: Finding) -> str:
    label = "known" if finding.known else finding.status
    place = (
        f"{finding.store}: {where(finding.location)} ({counted(finding.count, 'record')}, {finding.depth})"
    )
    return f"{label:<9} {finding.request}: {finding.kind} in {place}" + f" {finding.id}" * bool(
        finding.dismiss_with
    )


def _print_gaps(console: Console, gaps: Sequence[Gap]) -> None:
    lines = [f"gap       {gap_line(gap)}" + f" {gap.id}" * bool(gap.accept_with) for gap in gaps]
    command = wording.accept_command(gaps[:_MOST_LINES])
    _print_some(console, lines, [f"To accept what cannot be read: {command}"] * bool(command))


def _rules(report: Report) -> Table:
    table = Table("Rule", "Verdict", "Figure", "Threshold", "Records", box=box.SIMPLE_HEAD, pad_edge=False)
    for rule in report.rules:
        verdict = Text(rule.verdict.upper(), _STYLES[rule.verdict])
        table.add_row(
            Text(inert(rule.name)),
            verdict,
            figures.figure(rule),
            figures.threshold(rule),
            f"{rule.records:,}",
        )
    return table


def _before_and_after(drill: Drill) -> Table:
    table = Table(
        "Store", "Places with the subject", "With the bystander", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for store in drill.stores:
        table.add_row(Text(inert(store.name)), *wording.before_and_after(store))
    return table


def _print_some(console: Console, lines: list[str], hints: Sequence[str] = ()) -> None:
    for line in lines[:_MOST_LINES]:
        say(console, line)
    if len(lines) > _MOST_LINES:
        say(console, f"          and {len(lines) - _MOST_LINES:,} more in the report")
    for hint in hints:
        say(console, hint)
    if lines:
        say(console)
