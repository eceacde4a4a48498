"""The folder or S3 prefix under --state. A file there is replaced whole, by one run at a time."""

import glob
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from afterdelete.auditor.config import Config
from afterdelete.auditor.errors import InputError, StateError
from afterdelete.auditor.outputs import keep_out_of_stores
from afterdelete.reports.writing import write_atomically

#: From a file's content, or None if there is none yet, to its next content, or None to leave it.
Change = Callable[[bytes | None], bytes | None]


class State(ABC):
    @abstractmethod
    def read(self, name: str) -> bytes | None: ...

    @abstractmethod
    def update(self, name: str, change: Change) -> None:
        """`change` may be called again with newer content, and even with its own result."""

    @abstractmethod
    def keep_out_of(self, config: Config) -> None: ...

    def drop_old_versions(self, name: str) -> bool:
        """Whether no earlier content of the file is left."""
        return True


def open_state(place: str) -> State:
    if place.startswith("s3://"):
        from afterdelete.auditor.schedule.s3_state import S3State

        return S3State(place)
    if "://" in place or not place.strip():
        raise InputError("--state takes a folder, or s3://bucket/prefix.")
    return FolderState(Path(place))


class FolderState(State):
    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError("--state names a file. Name the folder that holds the register.")
        self._folder = folder

    def read(self, name: str) -> bytes | None:
        try:
            return (self._folder / name).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StateError(f"--state cannot be read ({error.strerror}).") from None

    def update(self, name: str, change: Change) -> None:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self._folder / "lock", timeout=300):  # The system frees that of a killed run.
                for draft in self._folder.glob(f".{glob.escape(name)}.*"):
                    draft.unlink()
                if (content := change(self.read(name))) is not None:
                    write_atomically(self._folder / name, content)
        except OSError as error:
            raise StateError(
                f"--state cannot be written ({error.strerror or 'another run holds its lock'})."
            ) from None

    def keep_out_of(self, config: Config) -> None:
        keep_out_of_stores("--state", self._folder / "register.json", config)
