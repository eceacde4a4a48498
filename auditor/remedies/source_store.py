"""Recognises the store to scrub, copies its files, and notices if they change. It only ever reads them."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from afterdelete.auditor.base.errors import InputError
from afterdelete.connectors.chroma import vector_index
from afterdelete.connectors.chroma.catalogue import DATABASE
from afterdelete.connectors.formats.sqlite.copies import SIDE_FILES

Digests = dict[Path, bytes]


@dataclass(frozen=True)
class SourceStore:
    path: Path
    is_chroma: bool

    @classmethod
    def at(cls, path: Path) -> "SourceStore":
        try:
            path = path.resolve(strict=True)
            source = cls(path, path.is_dir())
            if not source.database.is_file():
                raise InputError(f"SOURCE is neither a SQLite file nor a folder with a {DATABASE}.")
            with source.database.open("rb") as file:
                if file.read(16) != b"SQLite format 3\0":
                    raise InputError("SOURCE holds no SQLite database, or an encrypted one.")
        except FileNotFoundError:
            raise InputError("SOURCE does not exist.") from None
        except OSError as error:
            raise InputError(f"SOURCE cannot be read: {error.strerror}.") from None
        return source

    @property
    def database(self) -> Path:
        """Side files lie beside a link's target."""
        return (self.path / DATABASE).resolve() if self.is_chroma else self.path

    def _files(self, copy: Path) -> dict[Path, Path]:
        """Each file that holds data, by its place in a copy. SQLite rebuilds `-shm`, which readers change."""
        database = copy / DATABASE if self.is_chroma else copy
        files = {Path(f"{database}{end}"): Path(f"{self.database}{end}") for end in ("", "-wal", "-journal")}
        for folder in vector_index.segment_folders(self.path if self.is_chroma else None):
            files |= {copy / folder.name / name: folder / name for name in vector_index.FILES}
        return {place: file for place, file in files.items() if file.is_file()}

    def count_strays(self) -> int:
        """Entries of a Chroma folder that Chroma did not put there."""
        if not self.is_chroma:
            return 0
        segments = vector_index.segment_folders(self.path)
        own = {DATABASE + end for end in ("", *SIDE_FILES)} | {folder.name for folder in segments}
        inner = sum(file.name not in vector_index.FILES for folder in segments for file in folder.iterdir())
        return inner + sum(entry.name not in own for entry in self.path.iterdir())

    def copy_to(self, copy: Path) -> Digests:
        files = self._files(copy)
        for place, file in files.items():
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, place)
        return {place: _digest(place) for place in files}

    def still_equals(self, copy: Path, digests: Digests) -> bool:
        """By content, since a write through a memory map or within a tick of the clock leaves no time."""
        try:
            return {place: _digest(file) for place, file in self._files(copy).items()} == digests
        except FileNotFoundError:
            return False


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
