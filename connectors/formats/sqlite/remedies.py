"""How to remove a person from each place in a SQLite database."""

from afterdelete.connectors.batches import ROW_KEYS, Advice
from afterdelete.connectors.formats.sqlite.full_text import Age, Index
from afterdelete.connectors.sql_text import quoted

# Without the limit, a persistent journal would keep the pages that VACUUM replaces.
VACUUM = ("PRAGMA journal_size_limit = 0;", "VACUUM;", "PRAGMA wal_checkpoint(TRUNCATE);")
NEW_SAMPLES = ("DELETE FROM sqlite_stat4;", "ANALYZE;")
LOCKS = (
    "VACUUM locks the whole database while it runs, and needs room for a copy. It may renumber the rowids "
    "of a table without an INTEGER PRIMARY KEY. The checkpoint fails while another connection is reading."
)
_OR_SCRUB = "Or stop the application, and swap in a copy made by `afterdelete scrub`."

_AREAS = {
    "dead space": "Deleted or overwritten data, still in unused parts of the file.",
    "write-ahead log": "An earlier state of a page, kept by the -wal file.",
    "journal": "An earlier state of a page, kept by the -journal file.",
    "planner statistics": "An index entry that ANALYZE took as a sample.",
}


def for_area(name: str) -> Advice:
    first = NEW_SAMPLES if name == "planner statistics" else ()
    remedy = f"Rewrite the database file. {_OR_SCRUB}"
    return Advice(_AREAS[name], remedy, (*first, *VACUUM), LOCKS, is_routine=True)


def index_command(index: str, word: str) -> str:
    return f"INSERT INTO {quoted(index)}({quoted(index)}) VALUES ('{word}');"


def for_index(index: Index, age: Age) -> Advice:
    if index.content == "" and age is Age.CURRENT:
        what = "An entry of a full-text index that keeps no text. The text can be rebuilt from it."
        if index.has_tombstones:
            delete = f"DELETE FROM {quoted(index.name)} WHERE rowid IN ({ROW_KEYS});"
            return Advice(what, "Delete these rows, then audit again for what that leaves.", (delete,))
        remedy = (
            "Only the original text can delete one row of this index, with FTS5's 'delete' command. Without "
            "that text, empty the index and fill it again from its source."
        )
        return Advice(
            what,
            remedy,
            (index_command(index.name, "delete-all"), *VACUUM),
            f"This empties the whole index. {LOCKS}",
        )
    what = (
        "A deleted or overwritten text, rebuilt from the full-text index."
        if age is Age.OLD
        else "A text that the full-text index still has, though its content table does not."
    )
    steps = (index_command(index.name, "optimize" if index.content == "" else "rebuild"), *VACUUM)
    remedy = f"Rebuild the index, since VACUUM alone keeps this. {_OR_SCRUB}"
    return Advice(what, remedy, steps, LOCKS, is_routine=True)
