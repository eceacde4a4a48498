"""The commands for getting started: `demo`, `init`, `doctor` and `remnants-sql`."""

from pathlib import Path
from typing import Annotated

import typer

from afterdelete.auditor.cli import options as o


def demo(
    out: Annotated[Path, typer.Option(help="A folder for its stores and reports.", metavar="DIR")] = Path(
        "afterdelete-demo"
    ),
) -> int:
    """Watch audits fail, pass and catch a restore, on an invented company. Needs no network."""
    from afterdelete.auditor.demo import run_demo

    return run_demo(out)


def init(
    store: o.StoreUrls = None,
    out: Annotated[
        Path, typer.Option("--out", "--config", help="The file to write.", metavar="FILE")
    ] = o.DEFAULT_CONFIG,
) -> int:
    """Write a commented config, with id_fields proposed from foreign keys."""
    from afterdelete.auditor.cli.starter_config import write_starter
    from afterdelete.reports.terminal import inert

    notes = write_starter(out, store or [])
    check = "afterdelete doctor" + (f" --config {out}" if out != o.DEFAULT_CONFIG else "")
    print(f"Wrote {out}.", *map(inert, notes), f"Check it with: {check}", sep="\n")
    return 0


def doctor(
    config: o.ConfigFile = None,
    store: o.StoreUrls = None,
    only: o.Only = None,
    requests: Annotated[
        Path | None, o.option(o.WHOM, "Check this file too, and mask its identifiers.", "FILE")
    ] = None,
    max_time: o.MaxTime = None,
) -> int:
    """Check that each store can be reached and read in full, and how big it is."""
    from rich.console import Console

    from afterdelete.auditor.cli.diagnosis import print_diagnosis, probed
    from afterdelete.auditor.cli.progress import progress
    from afterdelete.auditor.requests.subjects import Subjects, load_subjects

    settings = o.config_of(config, store, only)
    subjects = load_subjects(requests, settings.layout) if requests else Subjects()
    with progress(in_logs=False) as shown:
        readout, report = probed(settings, subjects, o.seconds_of("--max-time", max_time), shown)
    print_diagnosis(Console(), readout, report)
    return o.INCOMPLETE if any(gap.accepted is None for gap in report.gaps) else 0


def remnants_sql() -> int:
    """Print the SQL that lets a PostgreSQL role examine dead rows and the write-ahead log."""
    from importlib.resources import files

    print(files("afterdelete.connectors.sql").joinpath("postgres", "remnants.sql").read_text("utf-8"), end="")
    return 0
