"""How to remove a person from each place in Chroma."""

import shlex
from pathlib import Path

from afterdelete.connectors.batches import ROW_KEYS, Advice
from afterdelete.connectors.chroma.records import Collection

REBUILD = (
    "Chroma has no call that removes this. Stop the application, write a copy that holds only live data, and "
    "swap it in. Do not delete rows from chroma.sqlite3: that can break the store or bring deleted "
    "records back."
)
DELETE = (
    "Delete these records. Chroma's files then still hold them, so audit the folder again and follow that "
    "report, or run `afterdelete scrub` on it."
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
    return Advice(what, REBUILD, steps, warning)


def for_records(collection: Collection) -> Advice:
    steps = (
        f"client.set_tenant({collection.tenant!r}, {collection.database!r})",
        f"client.get_collection({collection.name!r}).delete(ids=[{ROW_KEYS}])",
    )
    warning = "This deletes whole records. Update one that is someone else's and only mentions the person."
    return Advice("", DELETE, steps[collection.is_default :], warning)
