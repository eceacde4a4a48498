"""Lists a store or reads one unit. This is all that a worker does, wherever it runs."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from afterdelete.auditor.base.clock import today
from afterdelete.auditor.config.file import Store
from afterdelete.auditor.engine.cached import Cached
from afterdelete.auditor.engine.scanner import Brief, Scanner
from afterdelete.auditor.engine.tally import Tally
from afterdelete.auditor.matching.masker import Masker
from afterdelete.connectors import Connector, Context, Depth, Reach, Reason, Stream, Table, Unit, Unreadable
from afterdelete.connectors.batches import summary
from afterdelete.connectors.scope import Scope

_UPDATE_SECONDS = 0.25
_UNITS_AT_ONCE = 200


class Job(NamedTuple):
    """What all tasks of one audit share."""

    stores: Mapping[str, Store]
    brief: Brief
    masker: Masker
    scratch: Path
    reveal: bool = False
    is_cached: bool = False

    def scratch_of(self, store: str) -> Path:
        return self.scratch / str(list(self.stores).index(store))

    @property
    def picture_memo(self) -> Path:
        return self.scratch / "pictures"

    def make_folders(self) -> None:
        self.picture_memo.mkdir()
        for name in self.stores:
            self.scratch_of(name).mkdir()


class Task(NamedTuple):
    store: str
    #: None asks for the store's listing.
    unit: Unit | None = None
    #: By identity, what earlier scans found in its objects. None if there is no cache.
    cached: Mapping[str, Cached] | None = None


@dataclass(frozen=True)
class Failure:
    reason: Reason
    detail: str = field(repr=False)
    fix: str = ""
    retry: bool = False


@dataclass
class Update:
    """What happened since the last update. Any update is a sign of life."""

    tally: Tally = field(default_factory=Tally)
    units: list[Unit] = field(default_factory=list)
    reaches: list[Reach] = field(default_factory=list)
    scope: Scope | None = None
    done: bool = False
    failure: Failure | None = None
    #: By identity, for the cache.
    fresh: dict[str, Cached] = field(default_factory=dict)

    def add(self, later: "Update") -> None:
        """For the updates of a unit."""
        self.tally.add(later.tally)
        self.fresh |= later.fresh
        self.done, self.failure = later.done, later.failure


class Performer:
    """Runs one task after another, and sends updates as it goes."""

    def __init__(self, job: Job, send: Callable[[Update], None]) -> None:
        self._job, self._send = job, send
        self._connectors: dict[str, Connector[Any]] = {}
        self._update, self._sent_at = Update(), 0.0
        self._rate: float | None = None
        self._free_at = 0.0
        #: All that the object at hand has given, if it is for the cache.
        self._kept: Tally | None = None

    def perform(self, task: Task) -> None:
        store = self._job.stores[task.store]
        cap = store.options.max_mb_per_second
        self._rate = cap * 1e6 if cap and not (task.unit and task.unit.is_copy) else None
        self._free_at = time.monotonic()
        connector, self._task = self._connector(store), task
        self._scanner, self._kept = self._new_scanner(), None
        try:
            try:
                if task.unit is None:
                    self._plan(connector, store)
                else:
                    self._read(connector, task.unit)
            finally:
                self._scanner.catch_up()
        except Unreadable as error:
            self._update.failure = Failure(error.reason, error.detail, error.fix, error.retry)
        except ImportError as error:
            extra, package = store.connector.traits.extra, (error.name or "its package").partition(".")[0]
            fix = (
                f'In the checkout, run: pip install ".[{extra}]"' if extra else f"Run: pip install {package}"
            )
            self._update.failure = Failure(Reason.MISSING_EXTRA, "A library is missing.", fix)
        except Exception as error:
            # Only the type, unless it is the system's: other messages tend to quote data.
            said = f": {summary(error)}" if isinstance(error, OSError) else ""
            self._update.failure = Failure(Reason.ERROR, f"Reading raised {type(error).__name__}{said}.")
        self._update.done = True
        self._flush()
        del self._scanner

    def _connector(self, store: Store) -> Connector[Any]:
        """Kept between tasks, since making a client can take longer than using it."""
        if store.name not in self._connectors:
            brief = self._job.brief
            context = Context(
                self._job.scratch_of(store.name),
                pulse=self._pulse,
                probing=brief.probing,
                spares=lambda identity, made, depth: self._scanner.may_skip(
                    made, self._cached(identity, depth)
                ),
                may_split=not (
                    brief.probing or brief.rows_only or store.keys.decrypt or store.options.max_mb_per_second
                ),
                rows_only=brief.rows_only,
                is_cached=self._job.is_cached,
            )
            self._connectors[store.name] = store.connector(store.options, context)
        return self._connectors[store.name]

    def _new_scanner(self) -> Scanner:
        job = self._job
        scanner = job.brief.scanner(job.stores[self._task.store], job.masker, self._pulse, job.reveal)
        scanner.pictures = scanner.pictures._replace(memo=job.picture_memo)
        return scanner

    def _plan(self, connector: Connector[Any], store: Store) -> None:
        scope = self._job.brief.scope_for(store)
        connector.context = replace(connector.context, scope=scope)
        for item in self._job.brief.narrowed(connector.plan(), store):
            if isinstance(item, Unit):
                self._update.units.append(item)
            elif isinstance(item, Reach):
                self._update.reaches.append(item)
            else:
                self._scanner.take(item)
            if len(self._update.units) >= _UNITS_AT_ONCE:
                self._flush()
            self._pulse(0)
        self._update.scope = scope

    def _read(self, connector: Connector[Any], unit: Unit) -> None:
        if self._job.brief.lists_only:
            return
        is_empty = True
        for item in connector.read(unit):
            is_empty = False
            if isinstance(item, Stream):
                self._stream(item)
            else:
                self._scanner.take(item)
            if self._job.brief.probing and isinstance(item, Table):
                break
        if is_empty and not unit.is_auxiliary:
            self._scanner.take_empty(unit)

    def _cached(self, identity: str, depth: Depth) -> Cached | None:
        cached = (self._task.cached or {}).get(identity)
        return cached if cached and cached.depth in (depth, Depth.LIVE) else None

    def _stream(self, stream: Stream) -> None:
        cached = self._cached(stream.identity, stream.depth)
        if stream.location.is_path and self._scanner.may_skip(stream.location.lifetime.made, cached):
            self._scanner.skip(stream, cached)
            self._pulse(0)
            return
        if self._task.cached is None or not stream.identity:
            self._scanner.take(stream)
            return
        self._scanner.catch_up()
        self._flush()
        # A new one, since what it remembers of other objects must not shape this one's result.
        self._scanner, self._kept = self._new_scanner(), (kept := Tally())
        self._scanner.take(stream)
        self._scanner.catch_up()
        kept.add(self._scanner.tally)
        self._kept = None
        if not kept.gaps:
            self._update.fresh[stream.identity] = Cached(kept, today(), stream.depth)
        self._flush()

    def _pulse(self, size: int) -> None:
        if self._rate:
            self._free_at = max(self._free_at, time.monotonic() - 0.1) + size / self._rate
        while True:
            results = self._scanner.tally.results
            is_urgent = results and any(result.is_urgent for result in results.values())
            if is_urgent or time.monotonic() - self._sent_at > _UPDATE_SECONDS:
                self._flush()
            if not self._rate or (wait := self._free_at - time.monotonic()) <= 0:
                return
            time.sleep(min(wait, _UPDATE_SECONDS))

    def _flush(self) -> None:
        self._update.tally, self._scanner.tally = self._scanner.tally, Tally()
        if self._kept:
            self._kept.add(self._update.tally)
        self._send(self._update)
        self._update, self._sent_at = Update(), time.monotonic()
