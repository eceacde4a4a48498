"""On a cluster's worker: reads each unit in a subprocess, as a local run does, and returns one update."""

import hashlib
import json
import pickle
import queue
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from afterdelete.auditor.base.code_version import code_version
from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.base.scratch import scratch_folder
from afterdelete.auditor.base.sealing import Key
from afterdelete.auditor.config.file import Store, parse_config
from afterdelete.auditor.config.policy import ExemptionKeys
from afterdelete.auditor.config.secrets import without_credentials, written_secrets
from afterdelete.auditor.engine.scanner import Brief
from afterdelete.auditor.engine.tasks import Failure, Job, Task, Update
from afterdelete.auditor.engine.workers import DIED, HUNG, Inbox, Worker, patience_for
from afterdelete.connectors import Reason

PURPOSE = "orders"
#: After that, a worker forgets an audit whose command was killed.
_IDLE_SECONDS = 120
_FIX = "Give the workers the same afterdelete, and the config's variables."


@dataclass(frozen=True, repr=False)
class Orders:
    """Hyperscan compiles for one kind of processor, so each worker builds its own matcher."""

    #: As the config has them, with their variables.
    tables: Mapping[str, Mapping[str, Any]]
    targets: Mapping[str, str]
    exemptions: Mapping[str, Sequence[ExemptionKeys]]
    brief: Brief
    code: str = field(default_factory=code_version)

    @classmethod
    def of(cls, job: Job) -> Self:
        stores = [store for store in job.stores.values() if not store.options.local_path()]
        for store in (store for store in stores if written_secrets(store.written)):
            raise InputError(
                f"stores.{store.name} has a credential in its text, which --scheduler would send to the "
                "cluster. Write it as ${NAME} in a config, and give the workers their own."
            )
        return cls(
            {store.name: store.written for store in stores},
            {store.name: _target(store) for store in stores},
            {store.name: store.exemptions for store in stores},
            job.brief,
        )

    def job(self, scratch: Path) -> Job:
        """On the worker, with its own variables."""
        if self.code != code_version():
            raise InputError("It has another version of afterdelete.")
        config = parse_config({"stores": self.tables}, "the config", Path.cwd(), repr(self.tables), ())
        for store in (store for store in config.stores if _target(store) != self.targets[store.name]):
            raise InputError(f"With its variables, stores.{store.name} is another place.")
        stores = {
            store.name: replace(store, exemptions=self.exemptions[store.name]) for store in config.stores
        }
        return Job(stores, self.brief, self.brief.masker(config.secrets), scratch)


def _target(store: Store) -> str:
    urls = (str(getattr(store.options, key, "")) for key in ("url", "endpoint_url"))
    return hashlib.sha256(json.dumps(list(map(without_credentials, urls))).encode()).hexdigest()


class _Session:
    """One audit on this machine."""

    def __init__(self, orders: Orders) -> None:
        with ExitStack() as stack:
            self._job = orders.job(stack.enter_context(scratch_folder()))
            self._cleanup = stack.pop_all()
        self._job.make_folders()
        self._pickled, self.used_at = pickle.dumps(self._job), time.monotonic()
        self._idle: list[tuple[Worker, Inbox]] = []
        self._all: list[Worker] = []

    def perform(self, task: Task) -> Update:
        whole, patience = Update(), patience_for(self._job.stores[task.store])
        with self._worker() as (worker, inbox):
            worker.start(task)
            while not whole.done:
                try:
                    update = inbox.get(timeout=patience)[1] or Update(done=True, failure=DIED)
                except queue.Empty:
                    update = Update(done=True, failure=HUNG)
                whole.add(update)
                self.used_at = time.monotonic()
            if whole.failure in (DIED, HUNG):
                worker.end()
        return whole

    @contextmanager
    def _worker(self) -> Iterator[tuple[Worker, Inbox]]:
        try:
            worker, inbox = self._idle.pop()
        except IndexError:
            worker = Worker(self._pickled, inbox := Inbox())
            self._all.append(worker)
        yield worker, inbox
        if worker.is_alive:
            self._idle.append((worker, inbox))

    @property
    def is_busy(self) -> bool:
        return sum(worker.is_alive for worker in self._all) > len(self._idle)

    def end(self) -> None:
        for worker in self._all:
            worker.end()
        self._cleanup.close()


_sessions: dict[str, _Session] = {}
_ended: set[str] = set()
_lock = threading.Lock()


def perform(audit: str, key: Key, orders: bytes, task: bytes) -> bytes:
    """Nothing is raised, since Dask would log the arguments. What Dask may spill to disk is sealed."""
    try:
        with _lock:
            if audit in _ended:
                raise InputError("The audit has ended.")
            if audit not in _sessions:
                _sessions[audit] = _Session(pickle.loads(key.unseal(PURPOSE, orders)))
                threading.Thread(target=_end_when_idle, args=[audit], daemon=True).start()
            session = _sessions[audit]
            session.used_at = time.monotonic()
        update = session.perform(pickle.loads(key.unseal(PURPOSE, task)))
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else f"It raised {type(error).__name__}."
        update = Update(
            done=True, failure=Failure(Reason.ERROR, f"A worker could not read it. {cause}", _FIX)
        )
    return key.seal(PURPOSE, pickle.dumps(update))


def end(audit: str) -> None:
    with _lock:
        _ended.add(audit)
        if session := _sessions.pop(audit, None):
            session.end()


def _end_when_idle(audit: str) -> None:
    while audit in _sessions:
        time.sleep(1)
        with _lock:
            session = _sessions.get(audit)
            if session and not session.is_busy and time.monotonic() - session.used_at > _IDLE_SECONDS:
                _sessions.pop(audit).end()
