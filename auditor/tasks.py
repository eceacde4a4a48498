"""Lists a store or reads one unit. This is all that a worker does, wherever it runs."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterdelete.auditor.clock import today
from afterdelete.auditor.config import Store
from afterdelete.auditor.id_places import IdPlaces
from afterdelete.auditor.identifiers import Identifier
from afterdelete.auditor.incremental.carried import Carried
from afterdelete.auditor.incremental.sparing import Sparing
from afterdelete.auditor.inspection import Inspector
from afterdelete.auditor.lineage.leads import Leads
from afterdelete.auditor.lineage.tracer import Tracer
from afterdelete.auditor.lineage.watch import Watch
from afterdelete.auditor.masking import Masker
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.recording import Recorder
from afterdelete.auditor.tally import Amount, Tally
from afterdelete.connectors import Connector, Context, Depth, Reach, Reason, Stream, Table, Unit, Unreadable
from afterdelete.connectors.batches import summary
from afterdelete.connectors.formats.decrypt_command import decrypted
from afterdelete.connectors.scope import Scope, matches

if TYPE_CHECKING:
    from afterdelete.auditor.rules.examiner import Examiner
    from afterdelete.auditor.rules.readings import Checking

_UPDATE_SECONDS = 0.25
_UNITS_AT_ONCE = 200


def masker_for(
    identifiers: Sequence[Identifier], phone_region: str | None, secrets: Iterable[str], watch: Watch | None
) -> Masker:
    """It hides all that its matcher looks for, a snapshot's keys and passages included."""
    matcher = Matcher(identifiers, phone_region, watch.keys() if watch else ())
    return Masker(matcher, secrets, watch.passages_in if watch else None)


@dataclass(frozen=True)
class Job:
    """What all tasks of one audit share."""

    stores: Mapping[str, Store]
    matcher: Matcher
    masker: Masker
    scratch: Path
    reveal: bool = False
    #: Read only the start of each unit and stream, to see whether it can be read.
    probing: bool = False
    #: By request, the day on which the person signed up again.
    returned: Mapping[int, date] = field(default_factory=dict)
    watch: Watch | None = None
    #: By request.
    erased: Sequence[date | None] = ()
    #: The rules, if this is a check and no search.
    checking: "Checking | None" = None

    def scratch_of(self, store: str) -> Path:
        return self.scratch / str(list(self.stores).index(store))


@dataclass(frozen=True)
class Task:
    store: str
    #: None asks for the store's listing.
    unit: Unit | None = None
    #: By identity, what earlier scans found in its objects. None if there is no cache.
    carried: Mapping[str, Carried] | None = None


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
    fresh: dict[str, Carried] = field(default_factory=dict)

    def add(self, later: "Update") -> None:
        """For the updates of a unit."""
        self.tally.add(later.tally)
        self.fresh |= later.fresh
        self.done, self.failure = later.done, later.failure


class Performer:
    def __init__(self, job: Job, send: Callable[[Update], None]) -> None:
        self._job, self._send = job, send
        self._connectors: dict[str, tuple[Connector[Any], IdPlaces]] = {}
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
        connector, places = self._connector(store)
        self._new_inspector = partial(self._inspector_for, store, places)
        self._inspector, self._kept, self._caches = self._new_inspector(), None, task.carried is not None
        self._sparing = Sparing(
            self._job.masker, self._job.erased, store.keys.skip_older_backups, task.carried or {}
        )
        try:
            if task.unit is None:
                self._plan(connector, store)
            else:
                self._read(connector, task.unit)
        except Unreadable as error:
            self._update.failure = Failure(error.reason, error.detail, error.fix, error.retry)
        except ImportError as error:
            fix = f"Run: pip install {(error.name or 'its package').partition('.')[0]}"
            self._update.failure = Failure(Reason.MISSING_EXTRA, "A library is missing.", fix)
        except Exception as error:
            # Only the type, unless it is the system's: other messages tend to quote data.
            said = f": {summary(error)}" if isinstance(error, OSError) else ""
            self._update.failure = Failure(Reason.ERROR, f"Reading raised {type(error).__name__}{said}.")
        self._update.done = True
        self._flush()

    def _connector(self, store: Store) -> tuple[Connector[Any], IdPlaces]:
        """Kept between tasks, since making a client can take longer than using it."""
        if store.name not in self._connectors:
            job = self._job
            context = Context(
                self._job.scratch_of(store.name),
                pulse=self._pulse,
                probing=self._job.probing,
                spares=lambda *facts: self._sparing.spares(*facts),
                may_split=not (
                    job.probing or job.checking or store.keys.decrypt or store.options.max_mb_per_second
                ),
                rows_only=job.checking is not None,
            )
            places = IdPlaces(store.keys.id_fields, store.keys.id_paths, self._job.matcher.identifiers)
            self._connectors[store.name] = store.connector(store.options, context), places
        return self._connectors[store.name]

    def _inspector_for(self, store: Store, places: IdPlaces) -> "Inspector | Examiner":
        job = self._job
        if job.checking:
            from afterdelete.auditor.rules.examiner import Examiner

            return Examiner(
                job.checking, store, job.masker, self._pulse, job.reveal, partial(_decrypted, store)
            )
        return Inspector(
            job.matcher,
            job.masker,
            places,
            self._pulse,
            job.reveal,
            job.probing,
            exemptions=store.exemptions,
            returned=job.returned,
            decrypt=partial(_decrypted, store),
            tracer=self._tracer(store, places),
        )

    def _tracer(self, store: Store, places: IdPlaces) -> Tracer | None:
        job = self._job
        if job.watch is None:
            return None
        leads = Leads(
            job.watch, Recorder(job.masker, store.exemptions, job.reveal), places, store.keys.common
        )
        return Tracer(leads, store.name, lambda: self._pulse(0))

    def _plan(self, connector: Connector[Any], store: Store) -> None:
        checking = self._job.checking
        scope = checking.scope_for(store) if checking else Scope(store.options.include, store.options.exclude)
        connector.context = replace(connector.context, scope=scope)
        for item in checking.narrowed(connector.plan(), store) if checking else connector.plan():
            if isinstance(item, Unit):
                self._update.units.append(item)
            elif isinstance(item, Reach):
                self._update.reaches.append(item)
            else:
                self._inspector.take(item)
            if len(self._update.units) >= _UNITS_AT_ONCE:
                self._flush()
            self._pulse(0)
        self._update.scope = scope

    def _read(self, connector: Connector[Any], unit: Unit) -> None:
        if self._job.checking and not self._job.checking.readings:
            return
        is_empty = True
        for item in connector.read(unit):
            is_empty = False
            if isinstance(item, Stream):
                self._stream(item)
            else:
                self._inspector.take(item)
            if self._job.probing and isinstance(item, Table):
                break
        if is_empty and not unit.is_auxiliary:  # A table without rows counts as read.
            self._inspector.columns(unit.location, unit.aliases, unit.columns, Depth.LIVE)
            self._inspector.count(unit.location, Amount())

    def _stream(self, stream: Stream) -> None:
        if tally := self._sparing.instead_of(stream):
            self._inspector.tally.add(tally)
            self._pulse(0)
            return
        if not (self._caches and stream.identity):
            self._inspector.take(stream)
            return
        self._flush()
        # A new one, since what it remembers of other objects must not shape this one's result.
        self._inspector, self._kept = self._new_inspector(), (kept := Tally())
        self._inspector.take(stream)
        kept.add(self._inspector.tally)
        self._kept = None
        if not kept.gaps:
            self._update.fresh[stream.identity] = Carried(kept, today(), stream.depth)
        self._flush()

    def _pulse(self, size: int) -> None:
        if self._rate:
            self._free_at = max(self._free_at, time.monotonic() - 0.1) + size / self._rate
        while True:
            # A finding goes out at once: the store may hang on the next read.
            if self._inspector.tally.findings or time.monotonic() - self._sent_at > _UPDATE_SECONDS:
                self._flush()
            if (wait := self._free_at - time.monotonic()) <= 0:
                return
            time.sleep(min(wait, _UPDATE_SECONDS))

    def _flush(self) -> None:
        self._update.tally, self._inspector.tally = self._inspector.tally, Tally()
        if self._kept:
            self._kept.add(self._update.tally)
        self._send(self._update)
        self._update, self._sent_at = Update(), time.monotonic()


def _decrypted(store: Store, path: str, chunks: Iterable[bytes]) -> Iterable[bytes]:
    keys = store.keys
    if keys.decrypt and any(matches(pattern, path) for pattern in keys.decrypt_paths):
        return decrypted(chunks, keys.decrypt, store.options.timeout)
    return chunks
