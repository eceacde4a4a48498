"""Shows how a run is going: bars on a terminal, plain lines in a log."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from afterdelete.auditor.engine.runner import OnProgress
from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.reports.vocabulary import size

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress, TaskID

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
    """Rich is loaded at the first call, when the workers have something to do."""
    with ExitStack() as stack:
        display = cache(lambda: _display(stack, in_logs))
        yield lambda runs: display()(runs)


def _display(stack: ExitStack, in_logs: bool) -> OnProgress:
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_terminal or console.is_dumb_terminal:
        return _LogLines(console) if in_logs or console.is_terminal else lambda runs: None
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    name, state = TextColumn("{task.description}", markup=False), TextColumn("{task.fields[state]}")
    # Without a thread that refreshes them, so that the workers of a further reading can be forked.
    bars = Progress(
        name, BarColumn(), state, TimeElapsedColumn(), console=console, transient=True, auto_refresh=False
    )
    return _Bars(stack.enter_context(bars))


class _Bars:
    def __init__(self, bars: "Progress") -> None:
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
        self._bars.refresh()


class _LogLines:
    def __init__(self, console: "Console") -> None:
        self._console, self._said_at = console, time.monotonic()
        self._finished: set[StoreRun] = set()

    def __call__(self, runs: Sequence[StoreRun]) -> None:
        from afterdelete.reports.terminal import say

        is_due = time.monotonic() - self._said_at > _SECONDS_BETWEEN_LINES
        for run in runs:
            if run not in self._finished and (run.finished or is_due):
                say(self._console, f"store {run.name}: {_state(run)}")
                self._said_at = time.monotonic()
                if run.finished:
                    self._finished.add(run)
