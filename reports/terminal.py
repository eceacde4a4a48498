"""Renders a report for a terminal or a CI log."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from afterdelete.reports import figures, sections, wording
from afterdelete.reports.model import Drill, Gap, Report, Verdict
from afterdelete.reports.vocabulary import counted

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
    return f"{gap.store}: {gap.location}: {gap.detail}{times}"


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

    _print_some(
        console,
        [
            f"{'known' if f.known else f.status:<9} {f.request}: {f.kind} in {f.store}: {f.location} "
            f"({counted(f.count, 'record')}, {f.depth})"
            for f in sorted(report.findings, key=lambda f: f.known)
        ],
    )
    _print_some(console, [f"lost      bystander: {x.kind} in {x.store}: {x.location}" for x in whole.losses])
    if report.drill and report.drill.stopped:
        say(console, f"The drill stopped: {report.drill.stopped}", "bold")
    else:
        _print_some(console, [f"gap       {gap_line(gap)}" for gap in report.gaps if gap.accepted is None])
    for note in [*wording.scope_notes(report), *wording.intake_notes(report), *wording.history_notes(report)]:
        say(console, note)
    for warning in wording.snapshot_warnings(() if report.drill else report.requests):
        say(console, warning, "bold yellow")
    say(console, wording.verdict_line(report), _STYLES[report.verdict])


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


def _print_some(console: Console, lines: list[str]) -> None:
    for line in lines[:_MOST_LINES]:
        say(console, line)
    if len(lines) > _MOST_LINES:
        say(console, f"          and {len(lines) - _MOST_LINES:,} more in the report")
    if lines:
        say(console)
