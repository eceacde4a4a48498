"""Questions to the tables of chroma.sqlite3."""

import sqlite3
from collections.abc import Container, Mapping
from typing import Any

from afterdelete.connectors.chroma.records import Collection
from afterdelete.connectors.formats.sqlite.tables import definitions, text

DATABASE = "chroma.sqlite3"
DROPPED = "dropped collections"
SEGMENTS = "select id from segments where collection = :collection"
VALUE = "coalesce(string_value, int_value, float_value)"

_KNOWN_TABLES = {
    *("tenants", "databases", "collections", "collection_metadata", "segments"),
    *("embeddings", "embedding_metadata", "embeddings_queue", "max_seq_id"),
}
_COLLECTIONS = """select c.id, coalesce(d.tenant_id, '?'), coalesce(d.name, '?'), c.name
    from collections c left join databases d on d.id = c.database_id"""
_MOST_TWINS = 1000
_CONTEXT = 16


def is_chroma(db: sqlite3.Connection) -> bool:
    return definitions(db).keys() >= _KNOWN_TABLES


def metadata_tables(db: sqlite3.Connection) -> list[str]:
    return sorted(definitions(db).keys() & {"embedding_metadata", "embedding_metadata_array"})


def collections(db: sqlite3.Connection) -> dict[str, Collection]:
    """By their ids."""
    return {text(row[0]): Collection(*map(text, row[1:])) for row in db.execute(_COLLECTIONS).fetchall()}


def live_ids(db: sqlite3.Connection, collection: str) -> set[bytes]:
    query = f"select embedding_id from embeddings where segment_id in ({SEGMENTS})"
    return {record_id for (record_id,) in db.execute(query, {"collection": collection})}


def logged_vectors(db: sqlite3.Connection, collection: str) -> dict[bytes, int]:
    """By record id, the log's last entry that has a vector."""
    query = """select id, max(seq_id) from embeddings_queue
        where substr(topic, -36) = ? and vector is not null group by id"""
    return dict(db.execute(query, [collection]))


def dead_logged_vectors(db: sqlite3.Connection, collection: str, counted: Container[bytes] = ()) -> int:
    """Of records that are gone, but for those with the ids in `counted`."""
    query = f"""select distinct id from embeddings_queue q
        where substr(topic, -36) = :collection and vector is not null and not exists (
            select 1 from embeddings where segment_id in ({SEGMENTS}) and embedding_id = q.id)"""
    return sum(record_id not in counted for (record_id,) in db.execute(query, {"collection": collection}))


def is_live(db: sqlite3.Connection, collection: str, record_id: Any, fields: Mapping[str, Any]) -> bool:
    """Whether the collection has this record, with all of these values."""
    query = f"select id from embeddings where segment_id in ({SEGMENTS}) and embedding_id = cast(:id as text)"
    found = db.execute(query, {"collection": collection, "id": record_id}).fetchone()
    return bool(found) and _has(db, found[0], fields)


def has_record_with(db: sqlite3.Connection, fields: Mapping[str, Any]) -> bool:
    texts = [(key, value) for key, value in fields.items() if isinstance(value, str)]
    if not texts:
        return False
    query = f"select id from embedding_metadata where key = ? and string_value = ? limit {_MOST_TWINS}"
    found = db.execute(query, max(texts, key=lambda pair: len(pair[1]))).fetchall()
    return any(_has(db, row, fields) for (row,) in found)


def is_in_live_text(db: sqlite3.Connection, scrap: bytes, start: int, end: int) -> bool:
    """Whether a live value stands around this span, as far as the value or the scrap goes."""
    query = "select string_value from embedding_metadata where instr(cast(string_value as blob), ?) limit ?"
    for (value,) in db.execute(query, [scrap[start:end], _MOST_TWINS]):
        at = value.find(scrap[start:end])
        # Freeing memory overwrites its first bytes.
        before, after = min(max(at - _CONTEXT, 0), start), min(len(value) - at, len(scrap) - start)
        if scrap[start - before : start + after] == value[at - before : at + after]:
            return True
    return False


def _has(db: sqlite3.Connection, row: int, fields: Mapping[str, Any]) -> bool:
    stored = {
        (key, value)
        for table in metadata_tables(db)
        for key, value in db.execute(
            f"select key, coalesce({VALUE}, bool_value) from {table} where id = ?", [row]
        )
    }

    def as_stored(value: Any) -> Any:
        return value.encode("utf-8", "surrogatepass") if isinstance(value, str) else value

    return all(
        item is None or (isinstance(item, str | int | float) and (as_stored(key), as_stored(item)) in stored)
        for key, value in fields.items()
        for item in (value if isinstance(value, list) else [value])
    )
