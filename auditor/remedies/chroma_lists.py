"""Removes list metadata that is not a record's own, from a private copy.

A dropped collection leaves its lists behind, under row numbers that Chroma gives to the next new records.
The API then returns them as those records' metadata.
"""

import json
import sqlite3
from collections import defaultdict

from afterdelete.auditor.remedies import chroma_catalogue

_ADD, _DELETE = 0, 3
_LISTS = """select distinct e.id, e.embedding_id, e.seq_id, a.key,
        exists (select 1 from embedding_metadata m where m.id = e.id and m.key = a.key)
    from segments s join embeddings e on e.segment_id = s.id join embedding_metadata_array a on a.id = e.id
    where s.collection = ?"""
_LOG = """select id, seq_id, operation, metadata from embeddings_queue
    where substr(topic, -36) = ? order by seq_id"""
_FLUSHED = """select 1 from max_seq_id m join segments s on s.id = m.segment_id
    where s.collection = ? and s.scope = 'VECTOR'"""


def drop_inherited(db: sqlite3.Connection) -> int:
    """Returns how many lists were taken from live records."""
    db.execute("begin")
    # Records that are still only in the write log would inherit these when Chroma applies it.
    db.execute(
        "delete from embedding_metadata_array where id not in "
        f"(select id from embeddings where segment_id in ({chroma_catalogue.SEGMENTS}))"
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
