"""State in a folder, kept consistent by a lock."""

import glob
from pathlib import Path

from filelock import FileLock

from afterdelete.auditor.base.errors import InputError, StateError
from afterdelete.auditor.config.file import Config
from afterdelete.auditor.config.output_paths import keep_out_of_stores
from afterdelete.auditor.state.interface import Change, State
from afterdelete.reports.drafts import write_atomically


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
