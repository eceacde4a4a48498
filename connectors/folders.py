"""The files under a folder on this machine, as units and as streams, for any store that is a folder."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from afterdelete.connectors import pieces
from afterdelete.connectors.batches import (
    Batch,
    Depth,
    Gap,
    Lifetime,
    Limit,
    Location,
    Name,
    Reason,
    Stream,
    Unreadable,
    in_batches,
    unreadable,
)
from afterdelete.connectors.formats import companions, pg_dump
from afterdelete.connectors.formats.git.history import objects_folder
from afterdelete.connectors.interface import Context, Planned, Reach, Unit
from afterdelete.connectors.listed_file import ListedFile

_made_on = lru_cache(maxsize=1024)(Lifetime)


class _GitObjects(NamedTuple):
    """The packs and loose objects of one repository. Only together do they name commits and paths."""

    folder: str
    files: list[ListedFile]


class Companions(NamedTuple):
    """Files that `formats/companions.py` reads together."""

    files: list[ListedFile]


def plan_folder(
    root: Path, context: Context, follow_symlinks: bool = False, skip: Iterable[str] = ()
) -> Iterator[Planned]:
    """Units for `read_files`, for all under `root` but its entries named in `skip`."""
    root = root.resolve()
    skipped = {str(root / name) for name in skip} | {str(context.scratch.parent.resolve())}
    pending, seen = [(str(root), "")], {str(root)}
    repositories: dict[str, list[ListedFile]] = defaultdict(list)
    together: dict[str, list[ListedFile]] = defaultdict(list)
    while pending:
        folder, prefix = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted((e for e in listing if e.path not in skipped), key=lambda e: e.name)
        except OSError as error:
            yield unreadable(error).at(_location(prefix))
            continue
        files: list[ListedFile] = []
        logs = companions.logs_among(entries, prefix)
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
                    objects = _repository_of(root, name, context)
                    group = companions.group_of(root, name, logs)
                    own = repositories[objects] if objects else together[group] if group else files
                    own.append(ListedFile.at(entry.path, name))
                    if entry.name in ("alternates", ".git"):
                        yield from _history_elsewhere(root, entry.path, name)
                elif (real := os.path.realpath(entry.path)) not in seen:
                    seen.add(real)
                    pending.append((real, name + "/"))
                    yield Name(_location(name + "/"))
            except OSError as error:
                yield unreadable(error).at(_location(name))
        yield from file_units(prefix, files, context)
    for objects, files in repositories.items():
        yield Reach([Depth.HISTORY])
        yield Unit(_location(objects), _GitObjects(objects, files), sum(file.size for file in files))
    for files in together.values():
        yield Unit(_location(files[0].name), Companions(files), sum(file.size for file in files))


def _repository_of(root: Path, name: str, context: Context) -> str | None:
    """A probe and a check take each file alone."""
    objects = not (context.probing or context.rows_only) and objects_folder(name)
    return objects if objects and (root / objects).with_name("HEAD").is_file() else None


def _history_elsewhere(root: Path, path: str, name: str) -> Iterator[Gap | Limit]:
    """A clone made with `--shared` borrows objects, and a worktree has none of its own."""
    is_borrower = f"/{name}".endswith("/objects/info/alternates")
    if not ((is_borrower or f"/{name}".endswith("/.git")) and os.path.isfile(path)):
        return
    with open(path, "rb") as file:
        lines = os.fsdecode(file.read(1 << 16)).replace("\0", "").splitlines()
    base = Path(path).parents[is_borrower]
    places = (base / line.removeprefix("gitdir: ") for line in lines if line and not line.startswith("#"))
    if all(Path(os.path.realpath(place)).is_relative_to(root) for place in places):
        return
    if is_borrower:
        fix = "Audit a folder that holds both repositories, or run git repack -a and delete this file."
        yield Gap(_location(name), Reason.UNLISTED, "The repository borrows objects from outside.", fix)
    else:
        yield Limit("This checkout's git history is kept outside the store.", _location(name))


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
    files: Iterable[ListedFile] | pieces.FilePart | _GitObjects | Companions, is_cached: bool = False
) -> Iterator[Batch | Gap]:
    if isinstance(files, _GitObjects | Companions):
        yield from _read_together(files)
        return
    if isinstance(files, pieces.FilePart):
        file = files.file
        location = Location(file.name, is_path=True, lifetime=_lifetime(_modified(_status(file.path))))
        yield from [] if files.start else [Name(location, _extended_attributes(file.path))]
        yield Stream(location, _explained(files.chunks), piece=files.piece)
        return
    for file in files:
        yield (name := _name_of(file, status := _status(file.path)))
        # What a dump's data file means depends on the file beside it.
        is_settled = is_cached and not pg_dump.DATA_FILE.fullmatch(file.name) and file.is_as_listed()
        identity, beside = file.identity if is_settled else "", partial(_beside, file.path)
        yield Stream(name.location, _content(file, status), beside=beside, identity=identity)


def _read_together(group: _GitObjects | Companions) -> Iterator[Batch]:
    """As a backup, they are as old as the newest of them."""
    times = []
    for file in group.files:
        yield (name := _name_of(file, _status(file.path)))
        times.append(name.modified)
    newest = _lifetime(max(filter(None, times)) if all(times) else None)
    streams = [Stream(Location(f.name, is_path=True, lifetime=newest), _content(f)) for f in group.files]
    if isinstance(group, _GitObjects):
        yield Stream(Location(group.folder, is_path=True, lifetime=newest), (), git_files=streams)
    else:
        yield Stream(streams[0].location, (), companions=streams)


def _name_of(file: ListedFile, status: os.stat_result | None) -> Name:
    modified = _modified(status)
    location = Location(file.name, is_path=True, lifetime=_lifetime(modified))
    return Name(location, _extended_attributes(file.path), modified=modified)


def _beside(path: str, name: str) -> Iterator[bytes]:
    other = os.path.join(os.path.dirname(path), name)
    return _explained(lambda: _chunks_of(ListedFile.at(other, name)))


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:  # It recurs on opening.
        return None


def _modified(status: os.stat_result | None) -> datetime | None:
    try:
        return datetime.fromtimestamp(status.st_mtime, UTC) if status else None
    except (OSError, ValueError, OverflowError):
        return None


def _lifetime(modified: datetime | None) -> Lifetime:
    return _made_on(modified.date() if modified else None)


def _location(name: str) -> Location:
    return Location(name, is_path=True)


def _extended_attributes(path: str) -> dict[str, str]:
    try:
        names = [name for name in os.listxattr(path) if name.startswith("user.")]
        return {name: os.fsdecode(os.getxattr(path, name)) for name in names}
    except (OSError, AttributeError):  # Not every system has them; other errors recur on opening.
        return {}


def _content(file: ListedFile, status: os.stat_result | None = None) -> Iterator[bytes]:
    """It is opened when the first chunk is asked for."""
    return _explained(partial(_chunks_of, file, status))


def _chunks_of(file: ListedFile, status: os.stat_result | None = None) -> Iterable[bytes]:
    mode = (status or os.stat(file.path)).st_mode
    if stat.S_ISSOCK(mode):
        return ()
    if not stat.S_ISREG(mode):  # Reading a pipe would take its data away.
        raise Unreadable(Reason.UNSUPPORTED, "It is a pipe or a device.", "Exclude it.")
    return file.chunks()


def _explained(chunks: Callable[[], Iterable[bytes]]) -> Iterator[bytes]:
    try:
        yield from chunks()
    except FileNotFoundError as error:
        raise Unreadable(Reason.CHANGED, "It was moved or deleted after it was listed.") from error
    except OSError as error:
        raise unreadable(error) from error
