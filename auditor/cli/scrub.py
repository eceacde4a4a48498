"""The command `scrub`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from afterdelete.auditor.base.interruption import ending_signals, handled_by
from afterdelete.auditor.cli import options as o


def scrub(
    source: Annotated[Path, typer.Argument(help="A Chroma folder or a SQLite file.", metavar="SOURCE")],
    dest: Annotated[Path, typer.Argument(help="Where the copy goes. It must not exist.", metavar="DEST")],
) -> int:
    """Copy a Chroma folder or a SQLite file without what deletes left in it."""
    from afterdelete.auditor.remedies.outcome import ScrubError
    from afterdelete.auditor.remedies.scrub import write_scrubbed

    try:
        # By default a signal would leave the private copy, with its deleted data, until the next run.
        with handled_by(dict.fromkeys(ending_signals(), signal.default_int_handler)):
            lines = write_scrubbed(source, dest)
    except (ScrubError, KeyboardInterrupt) as error:
        o.complain(f"{str(error) or 'Interrupted.'} The scrub did not finish, and the source is untouched.")
        return o.INCOMPLETE
    print(*lines, sep="\n")
    print("The source still holds the deleted data. Swap the copy in, audit it, then delete the source.")
    return 0
