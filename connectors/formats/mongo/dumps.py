"""Reads what mongodump writes: a file of documents for each collection, or one archive of them all."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain

from bson.errors import BSONError

from afterdelete.connectors.batches import Depth, Gap, Location, Reason, Table, Unreadable
from afterdelete.connectors.formats.mongo.chunks import ChunkPile, is_chunk
from afterdelete.connectors.formats.mongo.history import earlier_tables
from afterdelete.connectors.formats.mongo.oplog import is_entry, written_by
from afterdelete.connectors.formats.mongo.pages import (
    first_document,
    names_of,
    pages_in,
    tables_of,
    without_buckets,
)
from afterdelete.connectors.formats.mongo.values import Fields, decoded
from afterdelete.connectors.formats.parts import Found, Label, Opening
from afterdelete.connectors.formats.source import Source

_END_OF_BLOCK = b"\xff" * 4
_CUT_SHORT = "It is cut short, or goes on with something other than BSON documents."


def read_bson(opening: Opening) -> Iterator[Found]:
    """It has no mark. Unless it starts as a collection's dump or decodes, it is left as binary data."""
    source, location = opening.source, opening.location
    if source.peek(9, 5) != b"_id\0" and not _decodes(first_document(source)):
        return
    names = _names_in((location.inner or [location.place])[-1] if location.is_path else "")
    with closing(ChunkPile()) as pile:
        own = location.inside(names[0]) if names else location
        yield from _documents(source, location, own, names or opening.aliases, pile)
        yield from pile.files()
    if source.peek(1):
        yield Gap(location, Reason.DAMAGED, _CUT_SHORT)


def _decodes(data: bytes) -> bool:
    try:
        return bool(decoded(data))
    except BSONError:
        return False


def _names_in(path: str) -> Sequence[str]:
    """`dump/shop/fs.files.bson.gz` is the collection `fs.files` of the database `shop`."""
    *folders, file = path.split("/")
    collection, suffix, _ = file.rpartition(".bson")
    return [*(f"{database}.{collection}" for database in folders[-1:]), collection] if suffix else []


def _documents(
    source: Source, file: Location, location: Location, aliases: Sequence[str], pile: ChunkPile
) -> Iterator[Table | Gap]:
    def in_oplog(namespace: str) -> Location:
        return file.inside(namespace or "(no collection)").inside("oplog")

    # With foreign keys, if none, it counts as a database's table, which a snapshot can follow.
    keys = None if location == file else ()
    for page in pages_in(source):
        if table := page.quick_table(location, aliases):
            yield replace(table, foreign_keys=keys)
        elif all(map(is_entry, documents := page.documents())):
            yield from earlier_tables(chain.from_iterable(map(written_by, documents)), in_oplog, pile)
        else:
            for chunk in filter(is_chunk, documents):
                pile.take_from(chunk, location, Depth.LIVE)
            for part in tables_of(location, documents, aliases):
                yield replace(part, foreign_keys=keys) if isinstance(part, Table) else part


def read_archive(opening: Opening) -> Iterator[Found]:
    """After its mark come blocks. Each is a header, documents and an end. The first lists the collections."""
    with closing(ChunkPile()) as pile:
        try:
            yield from _blocks(opening.source, opening.location, pile)
        except Unreadable as error:
            if error.reason is not Reason.DAMAGED:
                raise
            yield error.at(opening.location)
        yield from pile.files()


def _blocks(source: Source, file: Location, pile: ChunkPile) -> Iterator[Found]:
    source.skip(4)
    _header(source)
    unfinished = set()
    for listed in (fields for page in pages_in(source) for fields in page.documents()):
        namespace = _namespace(listed)
        unfinished.add(namespace)
        yield Label(
            file.inside(namespace), {"name": namespace, "definition": str(listed.get("metadata", listed))}
        )
    _end_block(source)
    while source.peek(1):
        namespace = _namespace(header := _header(source))
        yield from _documents(source, file, file.inside(namespace), names_of(namespace), pile)
        _end_block(source)
        (unfinished.discard if header.get("EOF") else unfinished.add)(namespace)
    if unfinished:
        raise Unreadable(Reason.DAMAGED, "It ends before all of its collections do.")


def _namespace(header: Fields) -> str:
    return without_buckets(f"{header.get('db', '')}.{header.get('collection')}").removeprefix(".")


def _header(source: Source) -> Fields:
    if not _decodes(data := first_document(source)):
        raise Unreadable(Reason.DAMAGED, _CUT_SHORT)
    source.skip(len(data))
    return decoded(data)[0]


def _end_block(source: Source) -> None:
    if source.peek(4) != _END_OF_BLOCK:
        raise Unreadable(Reason.DAMAGED, _CUT_SHORT)
    source.skip(4)
