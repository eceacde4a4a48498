"""What each of PostgreSQL's places is, and the steps that clear it.

Steps hold no digits of their own, since the mask would take them for a short id.
"""

from dataclasses import replace

from afterdelete.connectors.batches import ROW_KEYS, Advice
from afterdelete.connectors.sql.relations import Relation
from afterdelete.connectors.sql.schema_texts import NEW_NAME, renaming
from afterdelete.connectors.sql_text import literal, quoted

_LOCKS = "locks out readers and writers until it ends"
REWRITE_LOCKS = f"VACUUM FULL {_LOCKS}, and needs room for a copy of the table."
STATISTICS = ("pg_catalog.pg_statistic", "pg_catalog.pg_statistic_ext_data")

LARGE_OBJECT = Advice(
    "A large object. Deleting the row that refers to one does not delete it.",
    "Unlink these large objects, and have the application unlink one whenever it deletes its row.",
    (f"SELECT lo_unlink(oid) FROM pg_catalog.pg_largeobject_metadata WHERE oid IN ({ROW_KEYS});",),
    "Each object goes as a whole, with whatever it holds about other people.",
)

LOG = Advice(
    "The write-ahead log, which keeps what was written until its files are overwritten.",
    "Clear every other finding of this database first, since that writes to the log. Then, as a superuser "
    "on the primary, retire the log's files and overwrite those that are kept for reuse.",
    (
        "SELECT pg_switch_wal();",
        "CHECKPOINT;",
        "DO $$ DECLARE f record; BEGIN FOR f IN SELECT name FROM pg_ls_waldir() LOOP "
        "PERFORM pg_current_xact_id(); COMMIT; PERFORM pg_switch_wal(); END LOOP; END $$;",
        "CHECKPOINT;",
    ),
    "This writes as much as pg_wal holds, and sends it to replicas and the archive. Files that a replication "
    "slot, wal_keep_size or a failing archive holds back stay, and so do archived copies.",
    is_routine=True,
)


def refresh(view: Relation) -> Advice:
    return Advice(
        "A materialized view, which keeps its rows until it is refreshed.",
        "Erase the person from the tables that the view is made from, then refresh it.",
        (f"REFRESH MATERIALIZED VIEW {quoted(view.schema, view.name)};",),
        f"The refresh {_LOCKS}.",
        is_routine=True,
    )


def new_name(kind: str, identity: str, label: str) -> Advice:
    """For a view, a schema or an enum label."""
    if kind == "enum label":
        return renaming(kind, f"ALTER TYPE {identity} RENAME VALUE {literal(label)} TO '{NEW_NAME}';")
    return renaming(kind, f"ALTER {kind.upper()} {identity} RENAME TO {NEW_NAME};")


def rewrite(what: str, name: str) -> Advice:
    return Advice(
        what,
        "Rewrite the table, which also rebuilds its TOAST table and its indexes. A plain VACUUM leaves bytes "
        "behind. End older transactions first: rows that they can still see are carried over.",
        (f"VACUUM FULL {name};",),
        REWRITE_LOCKS,
        is_routine=True,
    )


def statistics(table: str, holder: str, is_extended: bool, analyze_clears: bool) -> Advice:
    """`holder` is the table itself, or its index, that the values belong to."""
    catalogue = STATISTICS[is_extended]
    advice = Advice(
        "Sample values in the planner's statistics, which outlive the rows that they were taken from.",
        "Gather the statistics again, then rewrite the catalogue that held the old ones.",
        (f"ANALYZE {table};", f"VACUUM FULL {catalogue};"),
        f"VACUUM FULL {_LOCKS}, and no query of this database can be planned meanwhile.",
        is_routine=True,
    )
    if analyze_clears:
        return advice
    owner = (
        f"stxoid IN (SELECT oid FROM pg_catalog.pg_statistic_ext WHERE stxrelid = {literal(table)}::regclass)"
    )
    removal = (
        f"UPDATE {catalogue} SET stxdmcv = NULL, stxdexpr = NULL WHERE {owner};"
        if is_extended
        else f"DELETE FROM {catalogue} WHERE starelid = {literal(holder)}::regclass;"
    )
    remedy = "ANALYZE keeps old statistics where it samples nothing, so remove them first, as a superuser."
    return replace(advice, remedy=remedy, steps=(removal, *advice.steps))


def statements(schema: str) -> Advice:
    return Advice(
        "The text of a statement, which pg_stat_statements keeps with its comments and some of its literals.",
        "Reset pg_stat_statements, and pass values as parameters from now on.",
        (f"SELECT {quoted(schema)}.pg_stat_statements_reset();",),
        "This discards the query statistics of every database. A narrower reset leaves the text in a file.",
        is_routine=True,
    )
