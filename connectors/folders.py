"""The files under a folder on this machine, as units and as streams, for any store that is a folder."""

import os
import stat
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from afterdelete.connectors import pieces
from afterdelete.connectors.batches import (
    Batch,
    Gap,
    Lifetime,
    Location,
    Name,
    Reason,
    Stream,
    Unreadable,
    in_batches,
    unreadable,
)
from afterdelete.connectors.formats import pg_dump
from afterdelete.connectors.interface import Context, Planned, Unit
from afterdelete.connectors.listed_file import ListedFile


def plan_folder(
    root: Path, context: Context, follow_symlinks: bool = False, skip: Iterable[str] = ()
) -> Iterator[Planned]:
    """Units for `read_files`, for all under `root` but its entries named in `skip`."""
    root = root.resolve()
    skipped = {str(root / name) for name in skip} | {str(context.scratch.parent.resolve())}
    pending, seen = [(str(root), "")], {str(root)}
    while pending:
        folder, prefix = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted((e for e in listing if e.path not in skipped), key=lambda e: e.name)
        except OSError as error:
            yield unreadable(error).at(_location(prefix))
            continue
        files = []
        for entry in entries:
            context.pulse(0)
            name = prefix + entry.name
            try:
                is_folder = entry.is_dir()
                if context.scope.excludes(name + "/") if is_folder else not context.scope.admits(name):
                    continue
                if entry.is_symlink():
                    yield Name(_location(name), {"link target": os.readlink(entry.path)})
                    if Path(os.path.realpath(entry.path)).is_relative_to(root) and os.path.exists(entry.path):
                        continue  # Its target is read under its own name.
                    if not follow_symlinks:
                        fix = "Set follow_symlinks = true on the store, or audit the target as its own store."
                        yield Gap(_location(name), Reason.UNLISTED, "A link leads out of the folder.", fix)
                        continue
                if not is_folder:
                    files.append(ListedFile.at(entry.path, name))
                elif (real := os.path.realpath(entry.path)) not in seen:
                    seen.add(real)
                    pending.append((real, name + "/"))
                    yield Name(_location(name + "/"))
            except OSError as error:
                yield unreadable(error).at(_location(name))
        yield from file_units(prefix, files, context)


def file_units(prefix: str, files: Iterable[ListedFile], context: Context) -> Iterator[Unit | Gap]:
    whole = []
    for file in files:
        stretch = None
        try:
            for stretch in (
                pieces.stretches(file, context.pulse)
                if context.may_split and file.size > 2 * pieces.PIECE_BYTES
                else ()
            ):
                yield Unit(_location(file.name), stretch, stretch.piece.size or file.size - stretch.start)
        except OSError as error:
            yield unreadable(error).at(_location(file.name))
        else:
            whole += [] if stretch else [(file, file.size)]
    for batch, size in in_batches(whole, most=256):
        identities = [file.identity for file in batch] if context.is_cached else ()
        yield Unit(
            _location(batch[0].name if len(batch) == 1 else prefix), batch, size, identities=identities
        )


def read_files(
    files: Iterable[ListedFile] | pieces.FilePart, is_cached: bool = False
) -> Iterator[Batch | Gap]:
    if isinstance(files, pieces.FilePart):
        file = files.file
        location = Location(file.name, is_path=True, lifetime=_lifetime(_modified(file.path)))
        yield from [] if files.start else [Name(location, _extended_attributes(file.path))]
        yield Stream(location, _explained(files.chunks()), piece=files.piece)
        return
    for file in files:
        location = Location(file.name, is_path=True, lifetime=_lifetime(modified := _modified(file.path)))
        yield Name(location, _extended_attributes(file.path), modified=modified)
        # What a dump's data file means depends on the file beside it.
        is_settled = is_cached and not pg_dump.DATA_FILE.fullmatch(file.name) and file.is_as_listed()
        identity, beside = file.identity if is_settled else "", partial(_beside, file.path)
        yield Stream(location, _explained(_content(file)), beside=beside, identity=identity)


def _beside(path: str, name: str) -> Iterator[bytes]:
    def chunks() -> Iterator[bytes]:
        yield from _content(ListedFile.at(os.path.join(os.path.dirname(path), name), name))

    return _explained(chunks())


def _modified(path: str) -> datetime | None:
    try:
        return datetime.fromtimestamp(os.stat(path).st_mtime, UTC)
    except (OSError, ValueError, OverflowError):
        return None


def _lifetime(modified: datetime | None) -> Lifetime:
    return Lifetime(modified.date() if modified else None)


def _location(name: str) -> Location:
    return Location(name, is_path=True)


def _extended_attributes(path: str) -> dict[str, str]:
    try:
        names = [name for name in os.listxattr(path) if name.startswith("user.")]
        return {name: os.fsdecode(os.getxattr(path, name)) for name in names}
    except (OSError, AttributeError):  # Not every system has them; other errors recur on opening.
        return {}


def _content(file: ListedFile) -> Iterator[bytes]:
    mode = os.stat(file.path).st_mode
    if stat.S_ISSOCK(mode):
        return
    if not stat.S_ISREG(mode):  # Reading a pipe would take its data away.
        raise Unreadable(Reason.UNSUPPORTED, "It is a pipe or a device.", "Exclude it.")
    yield from file.chunks()


def _explained(chunks: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield from chunks
    except FileNotFoundError as error:
        raise Unreadable(Reason.CHANGED, "It was moved or deleted after it was listed.") from error
    except OSError as error:
        raise unreadable(error) from error
