"""Chroma's tenants, databases and collections, as rows. Its API can neither list tenants nor set an id."""

import json
import sqlite3
from typing import Any

from afterdelete.auditor.remedies.chroma_engine import Collection
from afterdelete.connectors.formats.sqlite.tables import quoted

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


def collections(catalogue: Catalogue) -> list[Collection]:
    scopes = {row["id"]: (row["tenant_id"], row["name"]) for row in catalogue["databases"]}
    return [Collection(row["id"], *scopes[row["database_id"]]) for row in catalogue["collections"]]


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
