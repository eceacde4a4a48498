"""The file that says which object versions were read, for which requests and by which code."""

import hashlib
import hmac
import json
import pickle
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from afterdelete.auditor.base.clock import today
from afterdelete.auditor.base.code_version import code_version
from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.base.sealing import Key, Unusable
from afterdelete.auditor.config.file import Config, Store
from afterdelete.auditor.config.output_paths import keep_out_of_stores, make_folder
from afterdelete.auditor.engine.cached import Cached, unpacked
from afterdelete.auditor.engine.tasks import Job

_FORMAT_VERSION = 1
_APPLICATION = int.from_bytes(b"aDel")
_SCHEMA = f"""begin; create table if not exists entries(name blob primary key, used, sealed);
    pragma application_id = {_APPLICATION}; pragma user_version = {_FORMAT_VERSION}; commit"""
_UNUSED_DAYS = 35
_SECONDS_BETWEEN_WRITES = 1
_NAME_BYTES = 16
_PURPOSE = "cache"
#: They change how an object is fetched, and not what is found in it.
_HOW_TO_FETCH = {
    "include",
    "exclude",
    "max_connections",
    "max_mb_per_second",
    "timeout",
    "retries",
    "profile",
}


@dataclass(frozen=True)
class CacheFile:
    path: Path
    key: Key

    @classmethod
    def at(cls, path: Path | None, config: Config) -> "CacheFile | None":
        if path is None:
            return None
        key = Key.from_environment()
        keep_out_of_stores("--cache", path, config)
        make_folder("--cache", path.parent)
        return cls(path, key)

    @contextmanager
    def opened(self, config: Config, job: Job, sought: Sequence[str]) -> Iterator["Cache"]:
        with closing(self._connection()) as db:
            own = Cache(db, self.key, config, job, sought)
            try:
                yield own
            finally:
                own.write()

    def _connection(self) -> sqlite3.Connection:
        try:
            db = sqlite3.connect(self.path, timeout=30)
            with db:
                marks = [
                    db.execute(f"pragma {mark}").fetchone()[0] for mark in ("application_id", "user_version")
                ]
                if marks == [0, 0] and not db.execute("select * from sqlite_master").fetchone():
                    db.executescript(_SCHEMA)
                elif marks != [_APPLICATION, _FORMAT_VERSION]:
                    raise InputError("--cache names a file that is no cache of this release. Choose another.")
                db.execute("pragma secure_delete = on")
                db.execute("delete from entries where used < ?", [today().toordinal() - _UNUSED_DAYS])
        except sqlite3.Error as error:
            raise InputError(f"--cache cannot be used ({error}). If it is damaged, delete it.") from None
        return db


class Cache:
    """An entry names its audience, the requests that it was read for. Each audience is an entry too."""

    def __init__(
        self, db: sqlite3.Connection, key: Key, config: Config, job: Job, sought: Sequence[str]
    ) -> None:
        self._db, self._key, self._job, self._secret = db, key, job, key.derived("cache names")
        self._stores = {store.name: self._name(_settings(store, config)).hex() for store in config.stores}
        self._requests = [self._name(request) for request in sought]
        self._audience = self._name(b"".join(self._requests).hex())
        self._new: list[tuple[bytes, int, bytes]] = []
        self._used: list[bytes] = []
        self._written_at = time.monotonic()
        self._positions = cache(self._positions_in)
        self._put(self._audience, b"".join(self._requests))

    def cached(self, store: str, identities: Sequence[str]) -> dict[str, Cached]:
        found = {}
        for identity in identities:
            if entry := self._get(self._name(self._stores[store], identity)):
                audience = entry[:_NAME_BYTES]
                cached = unpacked(entry[_NAME_BYTES:], self._job.brief.result_parts)
                if audience != self._audience:
                    cached = cached.for_requests(*self._positions(audience), self._job.masker.label)
                found[identity] = cached
        return found

    def keep(self, store: str, fresh: Mapping[str, Cached]) -> None:
        """Soon on disk, so that a killed scan can be resumed."""
        for identity, cached in fresh.items():
            self._put(self._name(self._stores[store], identity), self._audience + pickle.dumps(cached))
        if time.monotonic() - self._written_at > _SECONDS_BETWEEN_WRITES:
            self.write()

    def write(self) -> None:
        # A full disk costs the next scan time, and this one nothing.
        with suppress(sqlite3.Error), self._db as db:
            db.executemany("insert or replace into entries values (?, ?, ?)", self._new)
            db.executemany(
                "update entries set used = ? where name = ?", ((today().toordinal(), n) for n in self._used)
            )
        self._new, self._used, self._written_at = [], [], time.monotonic()

    def _positions_in(self, audience: bytes) -> tuple[dict[int, int], list[int]]:
        """From its requests' positions to today's, and those of today that it lacks."""
        listed, now = self._get(audience) or b"", {name: n for n, name in enumerate(self._requests)}
        names = (listed[at : at + _NAME_BYTES] for at in range(0, len(listed), _NAME_BYTES))
        then = {name: n for n, name in enumerate(names)}
        positions = {then[name]: now[name] for name in then.keys() & now.keys()}
        return positions, sorted({*range(len(self._requests))} - {*positions.values()})

    def _name(self, *parts: str) -> bytes:
        return hmac.digest(self._secret, json.dumps(parts).encode(), hashlib.sha256)[:_NAME_BYTES]

    def _put(self, name: bytes, content: bytes) -> None:
        self._new.append((name, today().toordinal(), self._key.seal(_PURPOSE, name + content)))

    def _get(self, name: bytes) -> bytes | None:
        """What is damaged, or was moved from another name, is read again."""
        with suppress(sqlite3.Error, Unusable):
            for (sealed,) in self._db.execute("select sealed from entries where name = ?", [name]).fetchall():
                if (content := self._key.unseal(_PURPOSE, sealed)).startswith(name):
                    self._used.append(name)
                    return content[_NAME_BYTES:]
        return None


def _settings(store: Store, config: Config) -> str:
    """All but the requests that decides what is found in an object."""
    keys = store.keys.model_dump_json(
        include={
            "kind",
            "id_fields",
            "not_id_fields",
            "id_paths",
            "backup_of",
            "read_pictures",
            "decrypt",
            "decrypt_paths",
            "common",
            "control",
        }
    )
    exemptions = [e.model_dump_json(include={"table", "columns", "path", "form"}) for e in store.exemptions]
    options = store.options.model_dump_json(exclude=_HOW_TO_FETCH)
    return json.dumps(
        [code_version(), keys, exemptions, options, config.phone_region, repr(config.paraphrases)]
    )
