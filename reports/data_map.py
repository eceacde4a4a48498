"""Prints where the subjects live, from the report of a snapshot."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from afterdelete.reports import sections, wording
from afterdelete.reports.model import GapReason, Report
from afterdelete.reports.terminal import gap_line, inert, say
from afterdelete.reports.vocabulary import counted, kinds

_MOST_PLACES = 25


def print_data_map(console: Console, report: Report) -> bool:
    """Returns whether the snapshot is complete."""
    is_batch = len(report.requests) > 1
    table = Table(
        "Store", "Where", "What", "Records", *["Requests"] * is_batch, box=box.SIMPLE_HEAD, pad_edge=False
    )
    for store in report.stores:
        own = [f for f in report.findings if f.store == store.name and not f.is_doubtful]
        places = sections.grouped(own, lambda f: (f.location, f.depth))
        places.sort(key=lambda place: (place.first.depth != "live", place.first.location))
        for number, place in enumerate(places[:_MOST_PLACES]):
            depth = "" if place.first.depth == "live" else f" ({place.first.depth})"
            cells = [
                "" if number else store.name,
                place.first.location + depth,
                kinds(place.distinct("kind")),
            ]
            counts = [place.records, *[len(place.distinct("request"))] * is_batch]
            table.add_row(
                *(Text(inert(cell), overflow="fold") for cell in cells), *map("{:,}".format, counts)
            )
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
