"""Copies a SQLite database so that it can be read without touching the original.

Every way of opening the original has a catch: the default checkpoints its log, `mode=ro` creates or
changes side files, and `immutable=1` misses the rows that are still in the log.
"""

import filecmp
import os
import shutil
import sqlite3
import stat
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from afterdelete.connectors.batches import CHUNK_BYTES, Reason, Unreadable, unreadable
from afterdelete.connectors.interface import Context

SIDE_FILES = ("-wal", "-journal", "-shm")
_SUFFIXES = ("", "-wal", "-journal")
#: Ends the name of a log that was copied apart from its database, so that SQLite does not apply it.
APART = ".apart"
_ATTEMPTS = 3
_CLOCK_TICK_NS = 2_000_000_000


def private_copy(database: Path, context: Context) -> Path:
    try:
        database = database.resolve(strict=True)  # Side files lie beside a link's target.
        if not stat.S_ISREG(database.stat().st_mode):
            raise Unreadable(Reason.MISSING, "The path is no file.")
        copy = Path(tempfile.mkdtemp(dir=context.scratch)) / "copy.sqlite"
        if not any(copy_at_rest(database, copy, context, _SUFFIXES) for _ in range(_ATTEMPTS)):
            _back_up(database, copy, context)
    except OSError as error:
        raise unreadable(error) from error
    return copy


def was_busy(copy: Path) -> bool:
    return any(copy.parent.glob(f"*{APART}"))


def _state(database: Path, suffixes: Sequence[str]) -> dict[str, tuple[int, int, int]]:
    found = {}
    for suffix in suffixes:
        try:
            status = os.stat(f"{database}{suffix}")
        except FileNotFoundError:
            continue
        found[suffix] = (status.st_mtime_ns, status.st_size, status.st_ino)
    return found


def _remove(copy: Path, suffixes: Sequence[str]) -> None:
    for suffix in suffixes:
        Path(f"{copy}{suffix}").unlink(missing_ok=True)


def copy_at_rest(database: Path, copy: Path, context: Context, suffixes: Sequence[str]) -> bool:
    """Whether none of its files, which have these suffixes, changed while they were copied."""
    _remove(copy, suffixes)
    before, now = _state(database, suffixes), time.time_ns()
    try:
        for suffix in before:
            with open(f"{database}{suffix}", "rb") as source, open(f"{copy}{suffix}", "wb") as target:
                while chunk := source.read(CHUNK_BYTES):
                    target.write(chunk)
                    context.pulse(len(chunk))
        # A write within the same tick of the file system's clock leaves the time as it was.
        recent = [suffix for suffix, (changed, _, _) in before.items() if now - changed < _CLOCK_TICK_NS]
        filecmp.clear_cache()
        same = all(filecmp.cmp(f"{database}{s}", f"{copy}{s}", shallow=False) for s in recent)
    except FileNotFoundError:
        return False
    return same and _state(database, suffixes) == before


def _back_up(database: Path, copy: Path, context: Context) -> None:
    """For a database that is written to all the time, and so has its side files already."""
    _remove(copy, _SUFFIXES)
    try:
        with (
            closing(
                sqlite3.connect(database.as_uri() + "?mode=ro", uri=True, isolation_level=None)
            ) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            # Without an open read, the backup would start again at every write.
            source.execute("begin")
            source.execute("select count(*) from sqlite_master").fetchall()
            source.backup(target, pages=256, progress=lambda *_: context.pulse(0))
    except sqlite3.Error as error:
        raise Unreadable(Reason.CHANGED, "The database was too busy to be copied.", retry=True) from error
    for suffix in _SUFFIXES[1:]:
        Path(f"{copy}{suffix}{APART}").touch()
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{database}{suffix}", f"{copy}{suffix}{APART}")
