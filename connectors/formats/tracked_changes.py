"""Takes apart a text in which what was deleted still stands beside what replaced it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from afterdelete.connectors.batches import Depth, Location
from afterdelete.connectors.formats.parts import Plain, pieces_of


class Run(NamedTuple):
    text: str
    is_inserted: bool = False
    is_deleted: bool = False


def readings(location: Location, runs: list[Run]) -> Iterator[Plain]:
    """Read together, an old address and the new one would spell a third."""
    yield _plain(location, (run.text for run in runs if not run.is_deleted), Depth.LIVE)
    if any(run.is_deleted for run in runs):
        before = _changed_lines(run for run in runs if not run.is_inserted)
        between = _changed_lines(run for run in runs if run.is_inserted or not run.is_deleted)
        yield _plain(location.inside("tracked changes"), [*before, *between], Depth.HISTORY)


def _changed_lines(runs: Iterable[Run]) -> Iterator[str]:
    line, is_changed = list[str](), False
    for run in [*runs, Run("\n")]:
        for piece in run.text.splitlines(keepends=True):
            line.append(piece)
            is_changed |= run.is_deleted
            if piece.endswith("\n") and not run.is_deleted:
                yield from line if is_changed else ()
                line, is_changed = [], False


def _plain(location: Location, texts: Iterable[str], depth: Depth) -> Plain:
    return Plain(location, pieces_of("".join(texts).encode("utf-8", "surrogateescape")), depth, is_understood=True)
