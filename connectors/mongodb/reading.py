"""Reads one collection, with a cursor. No query holds a stored value, so none reaches the server's logs."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, groupby

from pymongo.collection import Collection

from afterdelete.connectors.batches import (
    Batch,
    Gap,
    Lifetime,
    Location,
    Name,
    Reason,
    Salvage,
    Stream,
    Table,
    Unreadable,
)
from afterdelete.connectors.document_cells import cell_of
from afterdelete.connectors.documents import check_count
from afterdelete.connectors.formats.mongo.chunks import ChunkPile, is_chunk
from afterdelete.connectors.formats.mongo.history import earlier_tables
from afterdelete.connectors.formats.mongo.pages import Page, names_of, pages_in, tables_of
from afterdelete.connectors.formats.mongo.values import Fields
from afterdelete.connectors.formats.source import Source
from afterdelete.connectors.interface import Context, Unit
from afterdelete.connectors.mongodb.client import connected, explained
from afterdelete.connectors.mongodb.logs import Log, is_bookkeeping, log_named
from afterdelete.connectors.mongodb.options import MongoOptions
from afterdelete.connectors.mongodb.remedies import FILE, ORPHAN
from afterdelete.connectors.scope import Scope

#: The server also ends a batch at 16 MB.
_BATCH = 10_000
_ROWS_OF_CHUNKS = 1000
#: Under this name a chunk is given its file's entry.
_ENTRY = "afterdelete_file"


def read(options: MongoOptions, context: Context, unit: Unit) -> Iterator[Batch | Gap]:
    database, _, name = unit.location.place.partition(".")
    with connected(options) as client:
        collection = client[database][name]
        if log := log_named(unit.location.place):
            yield from _log(collection, log, unit, options, context)
        elif name.endswith(".chunks") and collection.find_one({"files_id": {"$exists": True}}, ["_id"]):
            yield from _Bucket(collection, unit).read()
        else:
            batches = collection.find_raw_batches(unit.detail.query, batch_size=_BATCH)
            for page in _pages(collection, unit, batches):
                table = page.quick_table(unit.location, unit.aliases)
                yield from [table] if table else tables_of(unit.location, page.documents(), unit.aliases)


def _cut(batches: Iterable[object]) -> Iterator[Page]:
    # A file's chunks are asked for by those who search them, and so outside of `read`.
    with explained():
        for batch in batches:
            yield from pages_in(source := Source([bytes(batch)]))  # type: ignore[call-overload]
            if source.peek(1):
                raise Unreadable(Reason.DAMAGED, "The server sent something other than whole documents.")


def _pages(collection: Collection[Fields], unit: Unit, batches: Iterable[object]) -> Iterator[Page]:
    """The estimate may be wrong after a crash, so a shortfall is checked with a true count."""
    query, read, before = unit.detail.query, 0, 0
    if unit.detail.has_count:
        before = collection.count_documents(query) if query else collection.estimated_document_count()
    for page in _cut(batches):
        read += len(page)
        yield page
    with explained():
        check_count(read, before, lambda: collection.count_documents(query), "documents")


def _log(
    collection: Collection[Fields], log: Log, unit: Unit, options: MongoOptions, context: Context
) -> Iterator[Batch | Gap]:
    scope, own = Scope(options.include, options.exclude), unit.location.place
    is_narrowed = bool(options.include or options.exclude or options.databases)

    def place_of(namespace: str) -> Location | None:
        database = namespace.partition(".")[0]
        is_wanted = not namespace or (
            database in (options.databases or [database])
            and not (scope.excludes(database) or is_bookkeeping(namespace))
            and scope.admits(*names_of(namespace))
        )
        return Location(namespace or own, (log.title,), advice=log.advice) if is_wanted else None

    with closing(ChunkPile()) as pile:
        for page in _cut(collection.find_raw_batches(batch_size=_BATCH)):
            documents = (
                one for entry in page.documents() for one in log.documents_in(entry, unit.detail.collections)
            )
            for part in earlier_tables(documents, place_of, pile):
                # What names no collection may be of one that the config leaves out.
                if is_narrowed and isinstance(part, Table) and part.location.place == own:
                    part = replace(part, salvage=Salvage(may_be_foreign=True))
                yield part
            context.pulse(0)
        yield from pile.files()


class _Bucket:
    """Reads from the chunks, and not from the list of files, so that orphaned chunks are read too."""

    def __init__(self, chunks: Collection[Fields], unit: Unit) -> None:
        self._chunks, self._unit = chunks, unit
        #: The chunks, without their data.
        self._rows: list[Fields] = []

    def read(self) -> Iterator[Batch | Gap]:
        files = f"{self._chunks.name.removesuffix('.chunks')}.files"
        pipeline: list[Fields] = [
            {"$sort": {"files_id": 1, "n": 1}},
            {"$lookup": {"from": files, "localField": "files_id", "foreignField": "_id", "as": _ENTRY}},
            {"$project": {f"{_ENTRY}.metadata": 0}},
        ]
        batches = self._chunks.aggregate_raw_batches(pipeline, allowDiskUse=True)
        documents = chain.from_iterable(map(Page.documents, _pages(self._chunks, self._unit, batches)))
        for is_a_file, group in groupby(documents, lambda own: is_chunk(own) and [own["files_id"]]):
            yield from (self._file if is_a_file else self._others)(group)
            yield from self._tables(_ROWS_OF_CHUNKS)
        yield from self._tables(1)

    def _others(self, documents: Iterator[Fields]) -> Iterator[Table | Gap]:
        for fields in documents:
            del fields[_ENTRY]
            yield from tables_of(self._unit.location, [fields], self._unit.aliases)

    def _data_of(self, chunk: Fields) -> bytes:
        del chunk[_ENTRY], chunk["n"]
        self._rows.append(chunk)
        return bytes(chunk.pop("data"))

    def _tables(self, fewest: int) -> Iterator[Table | Gap]:
        if len(self._rows) >= fewest:
            rows, self._rows = self._rows, []
            yield from tables_of(self._unit.location, rows, self._unit.aliases)

    def _file(self, chunks: Iterator[Fields]) -> Iterator[Batch]:
        first = next(chunks)
        entry: Fields = next(iter(first[_ENTRY]), {})
        uploaded = entry.get("uploadDate")
        made = uploaded.replace(tzinfo=UTC) if isinstance(uploaded, datetime) else None
        location = Location(
            f"{self._unit.location.place.removesuffix('.chunks')}/{entry.get('filename') or '(no name)'}",
            version=cell_of("", first["files_id"], {}).decode(errors="replace"),
            is_path=True,
            lifetime=Lifetime(made and made.date()),
            advice=FILE if entry else ORPHAN,
        )

        def data() -> Iterator[bytes]:
            size = 0
            for own in map(self._data_of, chain([first], chunks)):
                size += len(own)
                yield own
            if size < entry.get("length", 0):
                raise Unreadable(Reason.DAMAGED, "Its chunks are shorter than its entry says.")

        yield Name(location, modified=made)
        yield Stream(location, data())
