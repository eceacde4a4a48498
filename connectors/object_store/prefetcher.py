"""Makes the next few requests in threads, so that a worker does not wait for each in turn."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

AT_ONCE = 8
_GLANCE_SECONDS = 0.1


class Prefetcher:
    def __init__(self, pulse: Callable[[], None]) -> None:
        self._pulse, self._own, self._is_alive = pulse, threading.local(), threading.Event()

    def pulse(self) -> None:
        """From any thread. Only the one that reads the unit may pass it on."""
        if vars(self._own):
            self._is_alive.set()
        else:
            self._pulse()

    def results(self, calls: Iterable[tuple[Callable[[], T], bool]], most: int) -> Generator[T, None, None]:
        """In order. Each call comes with whether it may be made early, and at most so many are."""
        pool = ThreadPoolExecutor(AT_ONCE, initializer=lambda: vars(self._own).update(is_helper=True))
        started = (pool.submit(call) if is_early else call for call, is_early in calls)
        try:
            pending = deque(islice(started, most))
            while pending:
                pending.extend(islice(started, 1))
                yield self._awaited(first) if isinstance(first := pending.popleft(), Future) else first()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _awaited(self, future: Future[T]) -> T:
        while not wait([future], _GLANCE_SECONDS).done:
            if self._is_alive.is_set():
                self._is_alive.clear()
                self._pulse()
        return future.result()


def drained(chunks: Iterable[bytes]) -> Generator[bytes, None, None]:
    """Reads them now. An error comes later, in its place after the chunks."""
    held, errors = [], []
    try:
        for chunk in chunks:
            held.append(chunk)
    except Exception as error:
        errors.append(error)

    def again() -> Generator[bytes, None, None]:
        yield from held
        for error in errors:
            raise error

    return again()
