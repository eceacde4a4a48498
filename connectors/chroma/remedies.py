"""How to remove a person from each place in Chroma."""

import shlex
from pathlib import Path

from afterdelete.connectors.batches import Advice

REBUILD = (
    "Chroma has no call that removes this. Stop the application, write a copy that holds only live data, and "
    "swap it in. Do not delete rows from chroma.sqlite3: that can break the store or bring deleted "
    "records back."
)
DELETE = (
    "Delete the person's records, and redact them in other people's. Chroma's files then still hold the old "
    "text, until `afterdelete scrub` has run."
)

LOG = "A deleted or overwritten record, still in Chroma's write log."
DEAD_SPACE = "Deleted or overwritten data, still in unused parts of chroma.sqlite3."
FULL_TEXT = "A deleted or overwritten document, rebuilt from the full-text index. `chroma vacuum` keeps it."
LISTS = "Metadata that a dropped collection left behind."
ID_MAP = "The id of a deleted record, still in the vector index."
SLOTS = "The vector of a deleted or overwritten record, still in the vector index."
SLACK = "Unused space in the vector index, which Chroma fills with whatever was in its memory."


def for_files(what: str, folder: Path | None) -> Advice:
    if folder is None:
        return Advice(what)
    own, clean, old = (shlex.quote(f"{folder.resolve()}{suffix}") for suffix in ("", ".clean", ".old"))
    steps = (f"afterdelete scrub {own} {clean}", f"mv -T {own} {old}", f"mv -T {clean} {own}", f"rm -r {old}")
    warning = (
        "Nothing may use the store until the swap is done. Run each step only if the one before succeeded."
    )
    return Advice(what, REBUILD, steps, warning, is_routine=True)
