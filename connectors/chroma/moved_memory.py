"""The Chroma folder of an agent memory that has since moved its vectors into its database.

Configs and snapshots still name that folder. So the same collection is read from where it lies now.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from afterdelete.connectors.batches import Batch, Location
from afterdelete.connectors.chroma.records import chroma_tables
from afterdelete.connectors.documents import Document
from afterdelete.connectors.formats.sqlite import tables, units
from afterdelete.connectors.formats.sqlite.copies import private_copy
from afterdelete.connectors.formats.sqlite.remnants import settle
from afterdelete.connectors.interface import Context, Planned, Reach, Unit

_COLLECTION, _DATABASE = "afterdelete-memory", "memory.db"
_AT_ONCE = 1000
_MOVED = f"This memory's vectors now lie in {_DATABASE}, and were read there."


@dataclass(frozen=True)
class Vectors:
    file: Path


def has_moved(folder: Path) -> bool:
    return folder.name == "chroma" and not folder.exists() and folder.with_name(_DATABASE).is_file()


def plan(folder: Path, context: Context) -> list[Planned]:
    """Nothing if the database is not that of a memory with its vectors."""
    settle(file := private_copy(folder.with_name(_DATABASE), context), context.pulse)
    with tables.connect(file, context.pulse) as db:
        if not db.execute(
            "select 1 from pragma_table_info('memory_records') where name = 'vector'"
        ).fetchone():
            return []
    planned: list[Planned] = [units.reach(file), Reach(limits=[_MOVED]), units.unused(file, context)]
    if context.scope.admits(f"default_tenant/default_database/{_COLLECTION}", _COLLECTION):
        planned.append(Unit(Location(_COLLECTION), Vectors(file), file.stat().st_size, is_copy=True))
    return planned


def read(unit: Unit, context: Context) -> Iterator[Batch]:
    query = "select key, space, id, vector from memory_records where kind = 'memory' and state = 'active'"
    with tables.connect(unit.detail.file, context.pulse) as db:
        db.text_factory = tables.text
        cursor = db.execute(query)
        while rows := cursor.fetchmany(_AT_ONCE):
            records = [
                Document(key, {"space": space, "record": id}, vector) for key, space, id, vector in rows
            ]
            yield from chroma_tables(unit.location, _COLLECTION, records)
