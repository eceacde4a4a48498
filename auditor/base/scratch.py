"""The one private folder in which a run keeps its copies."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

_PREFIX = "afterdelete-run-"
_LOCK = "lock"
_SECONDS_TO_TAKE_THE_LOCK = 60


def _lock(folder: Path, timeout: float = -1) -> AbstractContextManager[Any]:
    """Its time-out is an `OSError`."""
    from filelock import FileLock  # It brings asyncio, and few workers ever need it.

    return FileLock(folder / _LOCK, timeout=timeout)


@contextmanager
def scratch_folder(parent: Path | None = None, prefix: str = _PREFIX) -> Iterator[Path]:
    parent = parent or Path(tempfile.gettempdir())
    _remove_abandoned(parent, prefix)
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    try:
        with _lock(folder):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_if_orphaned(folder: Path) -> None:
    """For a subprocess that has lost its parent. The lock shows whether the run is really over."""
    with suppress(OSError), _lock(folder, timeout=10):
        # Under another name, so that no thread that is still reading can add a file.
        shutil.rmtree(folder.rename(f"{folder}-{os.getpid()}"), ignore_errors=True)


def _remove_abandoned(parent: Path, prefix: str) -> None:
    """The system frees the lock of a run that was killed."""
    for folder in parent.glob(prefix + "*"):
        with suppress(OSError):
            in_use = any(entry.name != _LOCK for entry in folder.iterdir())
            is_old = time.time() - folder.stat().st_mtime > _SECONDS_TO_TAKE_THE_LOCK
            if not folder.is_symlink() and (in_use or is_old):
                with _lock(folder, timeout=0):
                    shutil.rmtree(folder)
