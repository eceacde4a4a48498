"""The folder's SQLite file, for any number of threads and processes. Writers take turns."""

import json
import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from afterdelete.memory.change import Change
from afterdelete.memory.errors import StoreError

DATABASE = "memory.db"
#: What an audit is about to look for. It is there for a second, while the folder's lock is held.
EXTRACT = "forgetting.db"
#: A recall reads rows from all over the file, which is twice as fast from a map.
_PRAGMAS = "synchronous = normal", "secure_delete = on", "temp_store = memory", f"mmap_size = {2**40}"
#: A write may have to wait for the compaction of a large memory.
_PATIENCE = 600
#: Emptying the log holds up all writers, so it waits only briefly for a reader, and tries again.
_FLUSH_STEP, _FLUSH_PATIENCE = 0.2, 5

_open: weakref.WeakSet["Database"] = weakref.WeakSet()


def _close_idle_connections() -> None:
    """A SQLite connection that crosses a fork believes that it has its parent's locks."""
    for database in list(_open):
        database._engine.dispose()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_idle_connections)


def _set_up(connection: Any, _: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"pragma {pragma}")


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        #: SQLite's own waiting polls, and would let one thread starve.
        self._writing = threading.RLock()
        self._engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(folder / DATABASE)),
            isolation_level="AUTOCOMMIT",
            max_overflow=-1,
            connect_args={"timeout": _PATIENCE},
            hide_parameters=True,  # Or an error would quote a record.
            json_serializer=partial(json.dumps, ensure_ascii=False),
        )
        sa.event.listen(self._engine, "connect", _set_up)
        _open.add(self)

    @contextmanager
    def connection(self) -> Iterator[sa.Connection]:
        if self not in _open:
            raise StoreError("The memory is closed.")
        try:
            with self._engine.connect() as db:
                yield db
        except sa.exc.DatabaseError as error:
            raise StoreError(f"{DATABASE} cannot be used: {error.orig}.") from None

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Change]:
        with self.connection() as db:
            db.exec_driver_sql(begin)
            try:
                yield Change(db, time.time())
                db.exec_driver_sql("commit")
            finally:
                db.connection.rollback()

    @contextmanager
    def view(self) -> Iterator[Change]:
        """Only for reading."""
        with self._transaction("begin") as change:
            yield change

    @contextmanager
    def change(self) -> Iterator[Change]:
        with self._writing, self._transaction("begin immediate") as change:
            yield change

    @contextmanager
    def maintenance(self, timeout: float = -1) -> Iterator[None]:
        """One thread of one process at a time sets up, audits or compacts. The others go on working."""
        with FileLock(self.folder / "lock", timeout=timeout):
            (self.folder / EXTRACT).unlink(missing_ok=True)
            yield

    def flush(self) -> bool:
        """Makes all commits durable, and empties the log of old pages. A long reader can prevent that."""
        deadline = time.monotonic() + _FLUSH_PATIENCE
        with self.connection() as db:
            db.exec_driver_sql(f"pragma busy_timeout = {_FLUSH_STEP * 1000:.0f}")
            try:
                while time.monotonic() < deadline:
                    with self._writing:
                        if not db.exec_driver_sql("pragma wal_checkpoint(truncate)").one()[0]:
                            return True
                    time.sleep(_FLUSH_STEP / 10)
                return False
            finally:
                db.exec_driver_sql(f"pragma busy_timeout = {_PATIENCE * 1000}")

    def compact(self) -> None:
        """Call it under `maintenance`. If it is cut short, the next start does it again."""
        with self.change() as change:
            request = change.request_compaction()
        with self._writing, self.connection() as db:
            db.exec_driver_sql("vacuum")
        if not self.flush():
            raise StoreError(f"Another program is reading {DATABASE}, so its log still holds old pages.")
        with self.change() as change:
            if change.setting("must_compact") == request:
                change.set(must_compact=False)

    def close(self) -> None:
        with self._writing:
            _open.discard(self)
            self._engine.dispose()
