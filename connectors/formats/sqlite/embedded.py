"""A SQLite file that was found inside something. A store that keeps its records in one reads its own."""

import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from afterdelete.connectors.batches import Batch, Gap, Limit, Location, Name, Reason, Table, Unreadable
from afterdelete.connectors.formats.parts import Found, Label, Opening, Plain, chunks_of
from afterdelete.connectors.formats.sqlite import units as sqlite
from afterdelete.connectors.formats.sqlite.remnants import settle
from afterdelete.connectors.formats.sqlite.tables import connect
from afterdelete.connectors.interface import Context, Planned, Reach, Unit

#: In millions of SQLite's steps. A file can define a table that is computed for ever.
_STEPS, _STEPS_PER_MEGABYTE = 200, 20


@dataclass(frozen=True)
class SqliteApplication:
    """A store's reader for its own database, named by an entry point in `afterdelete.sqlite_applications`."""

    file_name: str
    recognises: Callable[[sqlite3.Connection], bool]
    plan: Callable[[Path, Context], Iterator[Planned]]
    read: Callable[[Unit, Context], Iterator[Batch | Gap | Limit]]

    def owns(self, file: Path, context: Context) -> bool:
        with connect(file, context.pulse) as db:
            return self.recognises(db)


@cache
def _applications() -> list[SqliteApplication]:
    return [point.load() for point in entry_points(group="afterdelete.sqlite_applications")]


def read(opening: Opening) -> Iterator[Found]:
    with opening.spooled() as file:
        yield from read_file(opening, file)


def read_file(opening: Opening, file: Path) -> Iterator[Found]:
    steps, is_whole = _STEPS + file.stat().st_size // 10**6 * _STEPS_PER_MEGABYTE, True
    whole_file = ["", *(application.file_name for application in _applications())]

    def pulse(size: int) -> None:
        nonlocal steps
        opening.budget.pulse()
        if not size and (steps := steps - 1) < 0:
            raise TimeoutError  # SQLite reports it as an interruption.

    def inside(location: Location) -> Location:
        place = [location.place] if location.place not in whole_file else []
        parts = [*opening.location.inner, *place, *location.inner]
        # Its steps are for a live database. The backup's own remedy holds.
        advice = replace(opening.location.advice, what=location.advice.what or opening.location.advice.what)
        return replace(opening.location, inner=tuple(parts), advice=advice)

    for item in _items(file, Context(file.parent, pulse=pulse)):
        if isinstance(item, Name):
            yield Label(inside(item.location), item.texts, item.depth)
        elif isinstance(item, Table):
            yield replace(item, location=inside(item.location), aliases=[item.location.place, *item.aliases])
        elif isinstance(item, Limit):
            yield item
        else:
            is_whole &= item.reason not in (Reason.DAMAGED, Reason.ERROR)
            yield replace(item, location=inside(item.location))
    if not is_whole:
        yield Plain(opening.location, chunks_of(file))


def _items(file: Path, context: Context) -> Iterator[Name | Table | Gap | Limit]:
    try:
        settle(file, context.pulse)
        owner = next(
            (application for application in _applications() if application.owns(file, context)), None
        )
        planned = list((owner or sqlite).plan(file, context))
    except Unreadable as error:
        yield error.at(Location())
        return
    for unit in planned:
        if isinstance(unit, Reach):
            yield from map(Limit, unit.limits)
        try:
            for item in (owner or sqlite).read(unit, context) if isinstance(unit, Unit) else [unit]:
                if isinstance(item, Table) and isinstance(unit, Unit) and not (owner or item.salvage):
                    yield replace(item, foreign_keys=unit.foreign_keys)
                elif isinstance(item, Name | Table | Gap | Limit):
                    yield item
        except Unreadable as error:
            yield error.at(unit.location if isinstance(unit, Unit) else Location())
