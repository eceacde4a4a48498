"""The command's side: sends units to a Dask scheduler, and hears what became of each."""

import logging
import pickle
import secrets
import time
import warnings
from asyncio import CancelledError
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from afterdelete.auditor.base.errors import InputError, StateError
from afterdelete.auditor.base.sealing import Key
from afterdelete.auditor.engine.cluster import sessions
from afterdelete.auditor.engine.cluster.sessions import Orders
from afterdelete.auditor.engine.tasks import Failure, Job, Task, Update
from afterdelete.connectors import Reason

#: How long units wait for a cluster that has no worker.
EMPTY_SECONDS = 60
_CONNECT_SECONDS = 15
_LOST = Failure(Reason.ERROR, "The cluster lost it, or has no worker.", "Check the cluster.", retry=True)


class Cluster:
    def __init__(self, client: Any, orders: Orders) -> None:
        self._client, self._audit, self._key = client, secrets.token_hex(8), Key(secrets.token_bytes(32))
        # As a task's result, which the scheduler makes again if the workers that have it die.
        self._orders = client.submit(bytes, self._sealed(orders), key=f"afterdelete-orders-{self._audit}")
        self._threads, self._counted_at, self._staffed_at = 0, -1e9, time.monotonic()

    def _sealed(self, value: object) -> bytes:
        return self._key.seal(sessions.PURPOSE, pickle.dumps(value))

    def room(self) -> int:
        """Twice the threads, so that none waits for the command."""
        if time.monotonic() - self._counted_at > 1:
            self._threads, self._counted_at = 0, time.monotonic()
            with suppress(Exception):
                self._threads = (
                    sum(self._client.nthreads().values()) if self._client.status == "running" else 0
                )
            self._staffed_at = self._counted_at if self._threads else self._staffed_at
        return max(2 * self._threads, 1)

    def start(self, task: Task) -> Any:
        """Returns what `outcome` takes."""
        with suppress(Exception):
            arguments = self._audit, self._key, self._orders, self._sealed(task)
            return self._client.submit(
                sessions.perform, *arguments, key=f"afterdelete-{secrets.token_hex(8)}"
            )
        return None

    def outcome(self, future: Any) -> Update | None:
        """None while it is under way. Dask itself runs a unit again whose worker has died."""
        self.room()
        if future and not future.done() and time.monotonic() - self._staffed_at < EMPTY_SECONDS:
            return None
        try:
            update: Update = pickle.loads(
                self._key.unseal(sessions.PURPOSE, future.result(timeout=5 if future.done() else 0.01))
            )
        except TimeoutError:
            return None if self._threads else Update(done=True, failure=_LOST)
        except (Exception, CancelledError):
            return Update(done=True, failure=_LOST)
        return update

    def end(self) -> None:
        with suppress(Exception):
            self._client.run(sessions.end, self._audit, on_error="ignore", callback_timeout=_CONNECT_SECONDS)


@contextmanager
def connected(address: str, job: Job) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask. In the checkout, run: pip install ".[cluster]"') from None
    if job.reveal:
        raise InputError("--reveal does not go with --scheduler, whose workers return only masked results.")
    if obstacle := job.brief.obstacle_to_cluster():
        raise InputError(f"{obstacle} does not go with --scheduler.")
    orders = Orders.of(job)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, RuntimeError) as error:
        raise StateError(
            f"The scheduler did not answer, or refused this client ({type(error).__name__})."
        ) from None
    except (ValueError, TypeError):
        raise InputError(
            "--scheduler takes tcp://host:port, or tls://host:port with Dask's TLS settings."
        ) from None
    with client, warnings.catch_warnings(action="ignore"):
        cluster = Cluster(client, orders)
        try:
            yield cluster
        finally:
            cluster.end()
