"""Reads a SQLite file that was found inside something, and as Chroma if it is Chroma's."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from afterdelete.connectors.batches import Gap, Limit, Location, Name, Reason, Table, Unreadable
from afterdelete.connectors.chroma import folder as chroma
from afterdelete.connectors.chroma.catalogue import DATABASE
from afterdelete.connectors.formats.parts import Found, Label, Opening, Plain, chunks_of
from afterdelete.connectors.formats.sqlite import units as sqlite
from afterdelete.connectors.formats.sqlite.remnants import settle
from afterdelete.connectors.interface import Context, Reach, Unit

#: In millions of SQLite's steps. A file can define a table that is computed for ever.
_STEPS, _STEPS_PER_MEGABYTE = 200, 20


def read(opening: Opening) -> Iterator[Found]:
    with opening.spooled() as file:
        yield from read_file(opening, file)


def read_file(opening: Opening, file: Path) -> Iterator[Found]:
    steps, is_whole = _STEPS + file.stat().st_size // 10**6 * _STEPS_PER_MEGABYTE, True

    def pulse(size: int) -> None:
        nonlocal steps
        opening.budget.pulse()
        if not size and (steps := steps - 1) < 0:
            raise TimeoutError  # SQLite reports it as an interruption.

    def inside(location: Location) -> Location:
        place = [location.place] if location.place not in ("", DATABASE) else []
        parts = [*opening.location.inner, *place, *location.inner]
        # Its steps are for a live database. The backup's own remedy holds.
        advice = replace(opening.location.advice, what=location.advice.what or opening.location.advice.what)
        return replace(opening.location, inner=tuple(parts), advice=advice)

    for item in _items(file, Context(file.parent, pulse=pulse)):
        if isinstance(item, Name):
            yield Label(inside(item.location), {"name": item.location.place, **item.attributes}, item.depth)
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
        is_chroma = chroma.is_chroma(file, context)
        planned = list(chroma.plan_database(file, context) if is_chroma else sqlite.plan(file, context))
    except Unreadable as error:
        yield error.at(Location())
        return
    for unit in planned:
        if isinstance(unit, Reach):
            yield from map(Limit, unit.limits)
        try:
            for item in chroma.read(unit, context) if isinstance(unit, Unit) else [unit]:
                if isinstance(item, Name | Table | Gap | Limit):
                    yield item
        except Unreadable as error:
            yield error.at(unit.location if isinstance(unit, Unit) else Location())
