"""The two stores, and how they are kept in step.

A change is committed to SQLite, and then applied to Chroma. If the process ends in between, or Chroma
fails, Chroma is compared with SQLite before it is used again.
"""

import json
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa
from filelock import FileLock, Timeout

from afterdelete.memory import schema
from afterdelete.memory.access import Access
from afterdelete.memory.embedding import Floats
from afterdelete.memory.errors import EmbedderChanged, StoreError
from afterdelete.memory.records import Action
from afterdelete.memory.schema import among, records
from afterdelete.memory.vectors import Embedder, Entry, Vectors, embedded

DATABASE, CHROMA = "memory.db", "chroma"
#: A model is known by what it makes of these, since a function has no name that one could trust.
_PROBES = ["A probe of the embedding model.", "嵌入模型的探针", "seven quiet rivers, 1234"]
_SAME_MODEL = 0.995
_EMBEDDED_AT_ONCE = 1000
_PRAGMAS = "journal_mode = wal", "synchronous = normal", "secure_delete = on", "temp_store = memory"


@dataclass
class Change:
    """One transaction."""

    db: sa.Connection
    now: float
    added: dict[str, Entry] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)

    def rows(self, *conditions: sa.ColumnElement[bool], table: sa.Table = records) -> list[Any]:
        """The oldest first."""
        return sorted(self.db.execute(sa.select(table).where(*conditions)), key=lambda row: row.id)

    def row(self, record_id: int) -> Any:
        return self.db.execute(sa.select(records).where(records.c.id == record_id)).first()

    def insert(self, **values: Any) -> Any:
        values = {"key": str(uuid.uuid4()), "created_at": self.now, "updated_at": self.now, **values}
        return self.db.execute(records.insert().returning(records), values).one()

    def update(self, ids: Iterable[int], table: sa.Table = records, **values: Any) -> None:
        self.db.execute(table.update().where(among(table.c.id, ids)).values(**values))

    def delete(self, ids: Iterable[int], table: sa.Table = records) -> None:
        self.db.execute(table.delete().where(among(table.c.id, ids)))

    def index(self, row: Any, vector: Floats) -> None:
        self.added[row.key] = Entry(row.id, row.key, row.space, vector)

    def unindex(self, rows: Iterable[Any]) -> None:
        """Takes the rows as they were before the change."""
        for row in (row for row in rows if row.kind == "memory" and row.state == "active"):
            if self.added.pop(row.key, None) is None:
                self.dropped.append(row.key)

    def log(self, action: Action, access: Access, reason: str, ids: Iterable[int]) -> None:
        """`reason` is one of this package's own words, so no content can get in."""
        if ids := sorted(ids):
            self.db.exec_driver_sql(
                f"insert into {schema.log.name}(at, action, actor, task, reason, ids) "
                "values (?, ?, ?, ?, ?, ?)",
                (self.now, action, access.actor, access.task, reason, json.dumps(ids)),
            )

    def setting(self, name: str) -> Any:
        return self.db.scalar(sa.select(schema.settings.c.value).where(schema.settings.c.name == name))

    def set(self, **values: Any) -> None:
        rows = [{"name": name, "value": value} for name, value in values.items()]
        self.db.execute(schema.settings.insert().prefix_with("or replace"), rows)


class Stores:
    """For any number of threads, in one process: Chroma's folder cannot be shared."""

    def __init__(self, folder: Path, embedder: Embedder, reembed: bool) -> None:
        self.folder, self._embedder, self.lock = folder, embedder, threading.RLock()
        self._is_open = self._is_in_step = False
        #: Since it was opened.
        self.compactions = 0
        self._probes = self.embed(_PROBES)
        with ExitStack() as stack:
            self._take_folder(stack)
            self._connect(stack)
            self.vectors = Vectors(folder / CHROMA)
            stack.callback(self.vectors.close)
            self._is_open = True
            self._open_vectors(reembed)
            self._closing = stack.pop_all()

    def _take_folder(self, stack: ExitStack) -> None:
        if not (self.folder / DATABASE).exists() and (self.folder / CHROMA).exists():
            raise StoreError(
                f"The folder has a Chroma store and no {DATABASE}. Choose another, or restore that."
            )
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(FileLock(self.folder / "lock", timeout=0, thread_local=False))
        except Timeout:
            raise StoreError("The memory is open already. Share one `Memory` among threads.") from None
        except OSError as error:
            raise StoreError(f"The folder cannot be used ({error.strerror}).") from None

    def _connect(self, stack: ExitStack) -> None:
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(self.folder / DATABASE)),
            poolclass=sa.NullPool,
            connect_args={"check_same_thread": False},
            hide_parameters=True,  # Or an error would quote a record.
            json_serializer=partial(json.dumps, ensure_ascii=False),
        )
        try:
            self._db = db = stack.enter_context(engine.connect())
            tables, change = set(sa.inspect(db).get_table_names()), Change(db, 0)
            version = change.setting("format_version") if schema.settings.name in tables else None
            if version is None and tables - schema.metadata.tables.keys():
                raise StoreError(f"The folder's {DATABASE} is another program's.")
            if (version or 0) > schema.FORMAT_VERSION:
                raise StoreError("A later release wrote this memory. Upgrade afterdelete.")
            for pragma in _PRAGMAS:
                db.exec_driver_sql(f"pragma {pragma}")
            schema.metadata.create_all(db)
            change.set(format_version=schema.FORMAT_VERSION)
            db.commit()
        except sa.exc.DatabaseError as error:
            raise StoreError(f"{DATABASE} cannot be opened: {error.orig}.") from None

    def _open_vectors(self, reembed: bool) -> None:
        with self._transaction() as change:
            stored = np.array(change.setting("probes") or self._probes)
            is_same = (
                stored.shape == self._probes.shape and (stored * self._probes).sum(1).min() > _SAME_MODEL
            )
            if not (is_same or reembed):
                raise EmbedderChanged(
                    "This embedder is not the one that made the stored vectors. Use that one, or open the "
                    "memory once with reembed=True."
                )
            was_closed = change.setting("was_closed")
            change.set(was_closed=False)
        self.flush()
        if reembed:  # Before the new model is noted, so that no crash leaves its name on the old vectors.
            self.vectors.discard()
        with self._transaction() as change:
            if reembed or change.setting("probes") is None:
                change.set(probes=self._probes.round(5).tolist())
            if not self.vectors.folder.exists():
                change.set(vectors_are_scrubbed=False)
            count = change.db.scalar(sa.select(sa.func.count()).where(_IS_INDEXED))
        self.vectors.open(self._probes[0])
        self._is_in_step = bool(was_closed) and count == self.vectors.count()
        self.bring_in_step()

    def embed(self, texts: Sequence[str]) -> Floats:
        vectors = embedded(self._embedder, texts)
        if vectors.shape[1] != getattr(self, "_probes", vectors).shape[1]:
            raise EmbedderChanged("The embedder has begun to return vectors of another length.")
        return vectors

    @contextmanager
    def _transaction(self) -> Iterator[Change]:
        if not self._is_open:
            raise StoreError("The memory is closed.")
        with self._db.begin():
            yield Change(self._db, time.time())

    @contextmanager
    def change(self, needs_vectors: bool = True) -> Iterator[Change]:
        with self.lock:
            if needs_vectors:
                self.bring_in_step()
            was_in_step = self._is_in_step
            with self._transaction() as change:
                yield change
                if change.dropped:
                    change.set(vectors_are_scrubbed=False)
                self._is_in_step &= not (change.added or change.dropped)
            if was_in_step and not self._is_in_step:
                self.vectors.delete(change.dropped)
                self.vectors.add(list(change.added.values()))
                self._is_in_step = True

    def bring_in_step(self) -> None:
        with self.lock:
            if not self._is_in_step:
                self._compare()

    def _compare(self) -> None:
        with self._transaction() as change:
            query = sa.select(records.c.key, records.c.id, records.c.state).where(_IS_INDEXED | _IS_HIDDEN)
            wanted, stored = {row.key: row for row in change.db.execute(query)}, set(self.vectors.keys())
            if surplus := sorted(stored - wanted.keys()):
                change.set(vectors_are_scrubbed=False)
        self.vectors.delete(surplus)
        missing = [row.id for key, row in wanted.items() if key not in stored and row.state == "active"]
        for start in range(0, len(missing), _EMBEDDED_AT_ONCE):
            with self._transaction() as change:
                rows = change.rows(among(records.c.id, missing[start : start + _EMBEDDED_AT_ONCE]))
            vectors = self.embed([row.text for row in rows])
            self.vectors.add([Entry(r.id, r.key, r.space, v) for r, v in zip(rows, vectors, strict=True)])
        self._is_in_step = True

    def flush(self) -> bool:
        """Makes all commits durable, and empties the log of old pages. Another reader can prevent that."""
        with self.lock, self._transaction() as change:
            return not change.db.exec_driver_sql("pragma wal_checkpoint(truncate)").one()[0]

    def compact(self) -> None:
        with self.lock:
            with self.change() as change:
                change.set(must_compact=True)
                is_scrubbed = change.setting("vectors_are_scrubbed")
            if not is_scrubbed:
                self.vectors.close()
                try:
                    self.vectors.replace_with_scrubbed_copy()
                finally:
                    self.vectors.open(self._probes[0])
            with self.change() as change:
                change.db.exec_driver_sql("vacuum")
                change.set(vectors_are_scrubbed=True)
            if not self.flush():
                raise StoreError(f"Another program is reading {DATABASE}, so its log still holds old pages.")
            with self.change() as change:
                change.set(must_compact=False)
            self.compactions += 1

    def close(self) -> None:
        with self.lock:
            if not self._is_open:
                return
            with self._closing:
                self.vectors.close()
                with self._transaction() as change:
                    change.set(was_closed=self._is_in_step)
                self._is_open = False


_IS_INDEXED = (records.c.kind == "memory") & (records.c.state == "active")
#: Its vector stays until it is erased, so that a snapshot can see it.
_IS_HIDDEN = records.c.state == "forgotten"
