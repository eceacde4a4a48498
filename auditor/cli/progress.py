"""Shows how a run is going: bars on a terminal, plain lines in a log."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from afterdelete.auditor.engine.runner import OnProgress
from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.reports.terminal import say
from afterdelete.reports.vocabulary import size

_SECONDS_BETWEEN_LINES = 30
_SECONDS_BETWEEN_FRAMES = 0.2


def _state(run: StoreRun) -> str:
    read = run.tally.total().size + sum(attempt.tally.total().size for attempt in run.running)
    if run.finished:
        return f"finished, {size(read)} read"
    return (
        f"{size(read)} read, {run.units_read:,} of {run.units_planned:,} parts"
        if run.units_planned
        else "listing"
    )


@contextmanager
def progress(in_logs: bool = True) -> Iterator[OnProgress]:
    console = Console(stderr=True)
    if not console.is_terminal or console.is_dumb_terminal:
        yield _LogLines(console) if in_logs or console.is_terminal else lambda runs: None
        return
    name, state = TextColumn("{task.description}", markup=False), TextColumn("{task.fields[state]}")
    with Progress(name, BarColumn(), state, TimeElapsedColumn(), console=console, transient=True) as bars:
        yield _Bars(bars)


class _Bars:
    def __init__(self, bars: Progress) -> None:
        self._bars, self._drawn_at = bars, 0.0
        self._tasks: dict[str, TaskID] = {}

    def __call__(self, runs: Sequence[StoreRun]) -> None:
        if time.monotonic() - self._drawn_at < _SECONDS_BETWEEN_FRAMES:
            return
        self._drawn_at = time.monotonic()
        for run in runs:
            if (task := self._tasks.get(run.store.name)) is None:
                task = self._tasks[run.store.name] = self._bars.add_task(run.name, total=None, state="")
            total = run.size_planned + 1 if run.scope or run.finished else None
            self._bars.update(task, total=total, completed=run.size_done + run.finished, state=_state(run))


class _LogLines:
    def __init__(self, console: Console) -> None:
        self._console, self._said_at = console, time.monotonic()
        self._finished: set[StoreRun] = set()

    def __call__(self, runs: Sequence[StoreRun]) -> None:
        is_due = time.monotonic() - self._said_at > _SECONDS_BETWEEN_LINES
        for run in runs:
            if run not in self._finished and (run.finished or is_due):
                say(self._console, f"store {run.name}: {_state(run)}")
                self._said_at = time.monotonic()
                if run.finished:
                    self._finished.add(run)
