"""Lays out what a log keeps of earlier documents, under the collections that they belonged to."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from afterdelete.connectors.batches import Depth, Gap, Location, Table
from afterdelete.connectors.formats.mongo.chunks import ChunkPile, is_chunk
from afterdelete.connectors.formats.mongo.pages import names_of, tables_of, without_buckets
from afterdelete.connectors.formats.mongo.values import Fields


def earlier_tables(
    documents: Iterable[tuple[str, Fields]], place_of: Callable[[str], Location | None], pile: ChunkPile
) -> Iterator[Table | Gap]:
    """So exemptions and `id_fields` hold for them. A collection without a place is left out."""
    pages = defaultdict(list)
    for namespace, fields in documents:
        pages[without_buckets(namespace)].append(fields)
    for namespace, page in pages.items():
        if location := place_of(namespace):
            for chunk in filter(is_chunk, page):
                pile.take_from(chunk, location, Depth.HISTORY)
            yield from tables_of(location, page, names_of(namespace), Depth.HISTORY)
