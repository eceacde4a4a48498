"""Takes apart a text in which what was deleted still stands beside what replaced it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from afterdelete.connectors.batches import Depth, Location
from afterdelete.connectors.formats.parts import Plain, pieces_of

_KEPT, _ADDED, _REMOVED, _ADDED_AND_REMOVED = (False, False), (True, False), (False, True), (True, True)
#: What the text may once have been made of.
_EARLIER_STAGES = ({_KEPT, _REMOVED}, {_KEPT, _ADDED_AND_REMOVED}, {_KEPT, _ADDED_AND_REMOVED, _ADDED})


class Run(NamedTuple):
    text: str
    is_inserted: bool = False
    is_deleted: bool = False


def readings(location: Location, runs: list[Run]) -> Iterator[Plain]:
    """Read together, an old address and the new one would spell a third."""
    yield _plain(location, (run.text for run in runs if not run.is_deleted), Depth.LIVE)
    if any(run.is_deleted for run in runs):
        stages = ([run for run in runs if run[1:] in stage] for stage in _EARLIER_STAGES)
        lines = (line for stage in stages for line in _changed_lines(stage))
        yield _plain(location.inside("tracked changes"), dict.fromkeys(lines), Depth.HISTORY)


def _changed_lines(runs: Iterable[Run]) -> Iterator[str]:
    line, is_changed = list[str](), False
    for run in [*runs, Run("\n")]:
        for piece in run.text.splitlines(keepends=True):
            line.append(piece)
            is_changed |= run.is_deleted
            if piece.endswith("\n") and not run.is_deleted:
                yield from ["".join(line)] if is_changed else ()
                line, is_changed = [], False


def _plain(location: Location, texts: Iterable[str], depth: Depth) -> Plain:
    return Plain(
        location, pieces_of("".join(texts).encode("utf-8", "surrogateescape")), depth, is_understood=True
    )
