"""Prints the register and the history."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from afterdelete.auditor.base.clock import today
from afterdelete.auditor.register.file import Register
from afterdelete.auditor.register.history import Ledger
from afterdelete.reports.terminal import inert, say
from afterdelete.reports.vocabulary import counted

_MOST_RUNS = 50


def print_register(console: Console, register: Register, regime: str) -> None:
    contents = register.read()
    ledger = Ledger(register.runs(contents))
    rows = []
    for entry in contents.entries:
        due, verdict = entry.deadline(regime), ledger.verdict(entry.number)
        days = (due - today()).days if due and entry.stage == "received" else None
        left = "" if days is None else f" ({counted(days, 'day')} left)" if days >= 0 else " (overdue)"
        result = "came back" if ledger.came_back(entry.number) else verdict or "not scanned"
        due_in = due and f"{due}{left}"
        rows.append([entry.id, entry.stage, entry.received, due_in, entry.erased, entry.keep_until, result])
    _print_table(
        console, ["Request", "Stage", "Received", "Reply due", "Erased", "Kept until", "Last verdict"], rows
    )


def print_history(console: Console, register: Register) -> None:
    runs = register.runs(register.read())
    rows = [
        [
            *(run.number, f"{run.started_at:%Y-%m-%d %H:%M}", run.verdict, run.requests),
            *(len(run.changes), sum(change.came_back for change in run.changes), digest[:19]),
        ]
        for run, digest in runs[-_MOST_RUNS:]
    ]
    _print_table(
        console, ["Run", "Started (UTC)", "Verdict", "Requests", "Changed", "Came back", "Digest"], rows
    )
    say(
        console,
        f"The chain is whole: {counted(len(runs), 'run')}." + (f" It ends in {runs[-1][1]}." if runs else ""),
    )


def _print_table(console: Console, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(
        *(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD, pad_edge=False
    )
    for row in rows:
        table.add_row(*(Text(inert("" if cell is None else str(cell))) for cell in row))
    console.print(table)
