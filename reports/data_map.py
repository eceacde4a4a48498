"""Prints where the subjects live, from the report of a snapshot."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from afterdelete.reports import wording
from afterdelete.reports.model import GapReason, Report
from afterdelete.reports.places import Place, places_of
from afterdelete.reports.terminal import gap_line, inert, say
from afterdelete.reports.vocabulary import STEP, counted, kinds, where

_MOST_PLACES = 25
_MOST_NAMED = 3


def print_data_map(console: Console, report: Report) -> bool:
    """Returns whether the snapshot is complete."""
    is_batch = len(report.requests) > 1
    table = Table(
        "Store", "Where", "What", "Records", *["Requests"] * is_batch, box=box.SIMPLE_HEAD, pad_edge=False
    )
    for store in report.stores:
        own = [f for f in report.findings if f.store == store.name and not f.is_doubtful]
        places = sorted(places_of(own, [store]), key=lambda place: (place.first.depth != "live", place.names))
        for number, place in enumerate(places[:_MOST_PLACES]):
            cells = [
                "" if number else store.name,
                _label(place),
                kinds(place.distinct("kind")),
                place.records,
            ]
            requests = [f"{len(place.distinct('request')):,}"] * is_batch
            table.add_row(*(Text(inert(cell), overflow="fold") for cell in cells), *requests)
        if rest := places[_MOST_PLACES:]:
            table.add_row("", f"and {counted(len(rest), 'more place')}")
        if not places:
            table.add_row(Text(inert(store.name)), "nothing found" if store.depths else "not read")
    console.print(table)
    learned = (own for request in report.requests if request.snapshot for own in request.snapshot.learned)
    if columns := sorted({f"{own.store}: {own.location} ({kinds([own.kind])})" for own in learned}):
        say(
            console,
            "Learned further identifiers from these columns. `never_learn` in the config strikes one.",
        )
        for column in columns[:_MOST_PLACES]:
            say(console, f"  {column}")
        if rest_of_columns := columns[_MOST_PLACES:]:
            say(console, f"  and {counted(len(rest_of_columns), 'more column')}")
    if doubtful := sorted({f"{f.store}: {f.location}" for f in report.findings if f.is_doubtful}):
        say(console, f"Not followed, since they may be someone else's: {wording.some(doubtful)}.")
    gaps = [gap for gap in report.gaps if gap.accepted is None]
    for gap in gaps[:_MOST_PLACES]:
        say(console, f"gap       {gap_line(gap)}")
    for note in wording.intake_notes(report):
        say(console, note)
    for warning in wording.snapshot_warnings(report.requests):
        say(console, warning, "bold yellow")
    if is_incomplete := any(gap.reason is GapReason.SNAPSHOT for gap in gaps):
        say(
            console,
            "The snapshot is incomplete. Close its gaps and take it again before you delete.",
            "bold yellow",
        )
    return not is_incomplete


def _label(place: Place) -> str:
    """A table of current data is shown with its columns, which the config may have to name."""
    names = wording.some(list(map(where, place.names)), _MOST_NAMED)
    if place.first.depth != "live":
        return f"{names} ({'old versions or logs' if place.first.depth == 'history' else 'deleted copies'})"
    columns = sorted({location.partition(STEP)[2] for location in place.distinct("location")} - {""})
    return f"{names}{STEP}{', '.join(columns)}" if columns and not place.is_file else names
