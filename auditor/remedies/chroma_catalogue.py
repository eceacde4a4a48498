"""The rows of a private chroma.sqlite3 that Chroma's API cannot reach.

It can neither list tenants, nor set an id, nor remove the lists that a dropped collection left behind.
"""

import json
import sqlite3
from collections import defaultdict
from typing import Any

from afterdelete.auditor.remedies.chroma_engine import CollectionAddress
from afterdelete.connectors.sql_text import quoted

#: Each table's rows, by column.
Catalogue = dict[str, list[dict[str, Any]]]

_COLLECTIONS = "select id from collections where database_id in (select id from databases)"
SEGMENTS = f"select id from segments where collection in ({_COLLECTIONS})"
_LIVE_ROWS = {
    "tenants": "1",
    "databases": "1",
    "collections": f"id in ({_COLLECTIONS})",
    "collection_metadata": f"collection_id in ({_COLLECTIONS})",
    "segments": f"id in ({SEGMENTS})",
    "segment_metadata": f"segment_id in ({SEGMENTS})",
    "embeddings_queue_config": "1",
}
_KEYS_IN_USE = """select distinct m.key from segments s join embeddings e on e.segment_id = s.id
    join {} m on m.id = e.id where s.collection = ?"""
_ADD, _DELETE = 0, 3
_LISTS = """select distinct e.id, e.embedding_id, e.seq_id, a.key,
        exists (select 1 from embedding_metadata m where m.id = e.id and m.key = a.key)
    from segments s join embeddings e on e.segment_id = s.id join embedding_metadata_array a on a.id = e.id
    where s.collection = ?"""
_LOG = """select id, seq_id, operation, metadata from embeddings_queue
    where substr(topic, -36) = ? order by seq_id"""
_FLUSHED = """select 1 from max_seq_id m join segments s on s.id = m.segment_id
    where s.collection = ? and s.scope = 'VECTOR'"""


def read(db: sqlite3.Connection) -> Catalogue:
    catalogue = {}
    for table, condition in _LIVE_ROWS.items():
        cursor = db.execute(f"select * from {table} where {condition} order by rowid")
        names = [column[0] for column in cursor.description]
        catalogue[table] = [dict(zip(names, row, strict=True)) for row in cursor]
    return catalogue


def write(db: sqlite3.Connection, catalogue: Catalogue) -> None:
    db.execute("begin")
    for table, rows in catalogue.items():
        db.execute(f"delete from {table}")
        for row in rows:
            names, marks = ", ".join(map(quoted, row)), ", ".join("?" * len(row))
            db.execute(f"insert into {table}({names}) values ({marks})", list(row.values()))
    db.execute("commit")


def collections(catalogue: Catalogue) -> list[CollectionAddress]:
    scopes = {row["id"]: (row["tenant_id"], row["name"]) for row in catalogue["databases"]}
    return [CollectionAddress(row["id"], *scopes[row["database_id"]]) for row in catalogue["collections"]]


def forget_unused_keys(db: sqlite3.Connection, catalogue: Catalogue) -> None:
    """A schema notes every metadata key ever written, and a key can be a name. Configured keys stay."""
    for row in catalogue["collections"]:
        schema = json.loads(row["schema_str"] or "{}")
        used = {
            key
            for table in ("embedding_metadata", "embedding_metadata_array")
            for (key,) in db.execute(_KEYS_IN_USE.format(table), [row["id"]])
        }
        kept = {
            key: indexes
            for key, indexes in schema.get("keys", {}).items()
            if key in used or key.startswith("#") or not indexes.items() <= schema["defaults"].items()
        }
        if kept != schema.get("keys", {}):
            row["schema_str"] = json.dumps(schema | {"keys": kept}, ensure_ascii=False, separators=(",", ":"))


def drop_inherited(db: sqlite3.Connection) -> int:
    """Removes list metadata that is not a record's own. Returns how many lists live records have lost.

    A dropped collection leaves its lists behind, under row numbers that Chroma gives to the next new records.
    The API then returns them as those records' metadata.
    """
    db.execute("begin")
    # Records that are still only in the write log would inherit these when Chroma applies it.
    db.execute(
        "delete from embedding_metadata_array where id not in "
        f"(select id from embeddings where segment_id in ({SEGMENTS}))"
    )
    collections = db.execute("select id, schema_str from collections").fetchall()
    inherited = [found for collection in collections for found in _inherited(db, *collection)]
    db.executemany("delete from embedding_metadata_array where id = ? and key = ?", inherited)
    db.execute("commit")
    return len(inherited)


def _inherited(db: sqlite3.Connection, collection: str, schema: str | None) -> list[tuple[int, str]]:
    """Only where that is certain. A list in doubt stays, and an audit sees it as live data."""
    ever_written = json.loads(schema or "{}").get("keys")
    is_log_whole = not db.execute(_FLUSHED, [collection]).fetchone()  # It is purged only after a flush.
    logged: defaultdict[str, set[str]] = defaultdict(set)
    adds, begun_anew = set(), set()
    for record, sequence, operation, metadata in db.execute(_LOG, [collection]):
        if operation == _DELETE:
            begun_anew.add(record)
        elif operation == _ADD:
            adds.add((record, sequence))
        logged[record].update(json.loads(metadata or "{}") or ())
    found = []
    for row, record, sequence, key, has_scalar in db.execute(_LISTS, [collection]):
        # An add of an existing id is logged too, but ignored, and so does not become the record's `seq_id`.
        is_life_known = record in logged and (
            is_log_whole or record in begun_anew or (record, sequence) in adds
        )
        is_foreign = key not in logged[record] if is_life_known else ever_written and key not in ever_written
        if has_scalar or is_foreign:
            found.append((row, key))
    return found
