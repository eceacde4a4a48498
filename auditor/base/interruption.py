"""Lets Ctrl-C, SIGTERM and SIGHUP end the work in hand, and makes them wait until the evidence is written."""

import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


def ending_signals() -> list[signal.Signals]:
    """Without SIGHUP under `nohup`, and where there is none."""
    hangup = getattr(signal, "SIGHUP", None)
    is_heard = hangup and signal.getsignal(hangup) is not signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if is_heard else [])]


@dataclass
class Interruption:
    #: The signal that has come, if one has.
    signal: int | None = None

    @contextmanager
    def deferred(self) -> Iterator[None]:
        def note(number: int, _frame: object) -> None:
            self.signal = number

        numbers = ending_signals() if threading.current_thread() is threading.main_thread() else []
        self._previous = {n: handler for n in numbers if (handler := signal.getsignal(n)) is not None}
        with handled_by(dict.fromkeys(self._previous, note)):
            yield

    @contextmanager
    def immediate(self) -> Iterator[None]:
        """Inside `deferred`, for someone else's code, which would not look at `signal`."""
        with handled_by(self._previous):
            yield

    @contextmanager
    def passed_on(self) -> Iterator[None]:
        """For a program that calls us: it gets the signal once the work has been wound up."""
        try:
            yield
        finally:
            if self.signal:
                signal.raise_signal(self.signal)


@contextmanager
def handled_by(handlers: Mapping[signal.Signals, Any]) -> Iterator[None]:
    previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
