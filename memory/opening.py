"""Opens a folder: makes it, or migrates it, and finishes what a crash has interrupted."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import sqlalchemy as sa
from filelock import Timeout

from afterdelete.memory import format_1, schema
from afterdelete.memory.change import Change
from afterdelete.memory.database import DATABASE, EXTRACT, Database
from afterdelete.memory.embedding import Floats
from afterdelete.memory.errors import StoreError
from afterdelete.memory.schema import records
from afterdelete.memory.vectors import Model, as_cell

_EMBEDDED_AT_ONCE = 1000


def opened(folder: Path, model: Model, reembed: bool) -> Database:
    if not (folder / DATABASE).exists() and (folder / format_1.CHROMA).exists():
        raise StoreError(f"The folder has a Chroma store and no {DATABASE}. Choose another, or restore that.")
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.callback((database := Database(folder)).close)
            _prepare(database, model, reembed)
        except OSError as error:
            if error.filename is None:  # The embedder's, which may be a service.
                raise
            raise StoreError(f"The folder cannot be used ({error.strerror}).") from None
        stack.pop_all()
    return database


def _prepare(database: Database, model: Model, reembed: bool) -> None:
    with database.view() as change:
        if (version := _version(change)) and not reembed:
            model.check(change)
    if version is None:
        _create(database, model)
    elif version == 1:
        _upgrade(database)
    if reembed or _is_unfinished(database):
        with database.maintenance():
            _finish(database, model, reembed)
    with database.view() as change:
        model.check(change)


def _version(change: Change) -> int | None:
    tables = set(sa.inspect(change.db).get_table_names())
    version: int | None = change.setting("format_version") if schema.settings.name in tables else None
    if version is None and tables - schema.metadata.tables.keys():
        raise StoreError(f"The folder's {DATABASE} is another program's.")
    if (version or 0) > schema.FORMAT_VERSION:
        raise StoreError("A later release wrote this memory. Upgrade afterdelete.")
    return version


def _create(database: Database, model: Model) -> None:
    with database.maintenance():
        with database.connection() as db:
            db.exec_driver_sql("pragma journal_mode = wal")
        with database.change() as change:
            if _version(change) is None:
                _make_tables(change)
                model.take_over(change)


def _upgrade(database: Database) -> None:
    """Format 1 was open in one process only, which held the lock throughout."""
    try:
        with ExitStack() as stack, database.change() as change:
            if _version(change) == 1:
                stack.enter_context(database.maintenance(timeout=0))
                _make_tables(change)
                format_1.upgrade(change)
    except Timeout:
        raise StoreError("An earlier release has this memory open. Stop it, and try again.") from None


def _make_tables(change: Change) -> None:
    schema.create_missing(change.db)
    change.set(format_version=schema.FORMAT_VERSION, salt=secrets.token_hex(16))


def _is_unfinished(database: Database) -> bool:
    with database.view() as change:
        is_due = change.setting("must_embed") or change.setting("must_compact")
    return bool(is_due or (database.folder / EXTRACT).exists())


def _finish(database: Database, model: Model, reembed: bool) -> None:
    """Each step may be cut short, and done again."""
    if reembed:  # Before the new model is noted, so that no crash leaves its name on the old vectors.
        format_1.remove_chroma(database.folder)
    with database.change() as change:
        if reembed or change.setting("probes") is None:
            model.take_over(change)
        must_embed, must_compact = change.setting("must_embed"), change.setting("must_compact")
    if must_embed:
        with format_1.old_vectors(database.folder) as old:
            _embed_missing(database, model, old)
        format_1.remove_chroma(database.folder)
        with database.change() as change:
            change.set(must_embed=False)
    if must_compact:
        database.compact()


def _embed_missing(
    database: Database, model: Model, old: Callable[[Sequence[str]], dict[str, Floats]]
) -> None:
    lacking = sa.select(records.c.id, records.c.key, records.c.text, records.c.payload).where(
        records.c.kind == "memory", records.c.vector.is_(None)
    )
    statement = records.update().where(records.c.id == sa.bindparam("record"))
    last = 0
    while True:
        with database.view() as change:
            query = lacking.where(records.c.id > last).order_by(records.c.id).limit(_EMBEDDED_AT_ONCE)
            if not (rows := change.db.execute(query).all()):
                return
        vectors, last = old([row.key for row in rows]), rows[-1].id
        if new := {r.key: (r.payload or {}).get("indexed", r.text) for r in rows if r.key not in vectors}:
            vectors |= zip(new, model.embed(list(new.values())), strict=True)
        with database.change() as change:
            model.check(change)
            change.db.execute(statement, [{"record": r.id, "vector": as_cell(vectors[r.key])} for r in rows])
