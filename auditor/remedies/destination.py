"""Checks where the copy is to go, and gives it that name only when it is whole and on the disk."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.remedies.source_store import SourceStore
from afterdelete.connectors.formats.sqlite.copies import SIDE_FILES

_EXISTS = "DEST exists already. A scrub overwrites nothing: give a new name."


def vacant(dest: Path, source: SourceStore) -> Path:
    if os.path.lexists(dest):
        raise InputError(_EXISTS)
    dest = dest.resolve()
    if not dest.parent.is_dir():
        raise InputError("The folder that is to hold DEST does not exist.")
    if lies_in(dest.parent, source):
        raise InputError("DEST lies inside SOURCE, which a scrub never changes. Put it beside SOURCE.")
    if any(str(dest) == f"{source.database}{end}" for end in SIDE_FILES):
        raise InputError("SQLite would take DEST for a side file of SOURCE. Give another name.")
    if not source.is_chroma and any(os.path.lexists(f"{dest}{end}") for end in SIDE_FILES):
        raise InputError(
            "A -wal, -journal or -shm file has DEST's name, and would corrupt the copy. Give another name."
        )
    if not os.access(dest.parent, os.W_OK | os.X_OK):
        raise InputError("The folder that is to hold DEST cannot be written to.")
    return dest


def lies_in(folder: Path, source: SourceStore) -> bool:
    folder = folder.resolve()
    return any(parent.samefile(source.path) for parent in (folder, *folder.parents))


def settle(copy: Path, source: SourceStore) -> list[str]:
    """Writes the copy through to the disk, with the source's permissions. Returns what the user must know."""
    is_owned = True
    for path in [*sorted(copy.rglob("*"), reverse=True), copy]:
        model = source.path / path.relative_to(copy)
        if not model.exists():
            model = source.path if path.is_dir() else source.database
        _sync(path)
        is_owned &= _take_owner(path, model.stat())
        shutil.copystat(model, path)  # The mode, and on Linux the access control list.
        os.utime(path)  # With the source's time, a backup tool could take the copy for the source.
    return [] if is_owned else ["The copy could not be given the source's owner and group. Use chown."]


def _take_owner(path: Path, model: os.stat_result) -> bool:
    for owner in (model.st_uid, -1):
        with suppress(OSError, AttributeError):
            os.chown(path, owner, model.st_gid)
            break
    return (path.stat().st_uid, path.stat().st_gid) == (model.st_uid, model.st_gid)


def publish(copy: Path, dest: Path) -> None:
    if not (copy.is_file() and _linked(copy, dest)):
        if os.path.lexists(dest):
            raise InputError(_EXISTS)
        mode = stat.S_IMODE(copy.stat().st_mode)
        copy.chmod(mode | stat.S_IWUSR)  # A read-only folder cannot move to another parent.
        copy.rename(dest)
        dest.chmod(mode)
    with suppress(OSError):
        _sync(dest.parent)


def _linked(copy: Path, dest: Path) -> bool:
    """Unlike a rename, a link never replaces a file. Not every file system has them."""
    try:
        os.link(copy, dest)
    except OSError:
        return False
    return True


def _sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
