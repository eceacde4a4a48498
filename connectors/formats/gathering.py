"""Joins many small batches into few, since each costs a search its fixed overhead."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from afterdelete.connectors.batches import Location, Table
from afterdelete.connectors.formats.parts import Found, Plain
from afterdelete.connectors.sizes import CHUNK_BYTES

_SMALL = 1 << 16


def gathered(items: Iterator[Found]) -> Iterator[Found]:
    texts: dict[Location, list[bytes]] = defaultdict(list)
    tables: dict[tuple[Location, tuple[str, ...]], list[Table]] = defaultdict(list)
    size = 0

    def held() -> Iterator[Found]:
        yield from (Plain(location, [b"\n".join(parts)]) for location, parts in texts.items())
        yield from map(_joined, tables.values())
        texts.clear()
        tables.clear()

    try:
        for item in items:
            if isinstance(item, Table):
                tables[item.location, tuple(item.names)].append(item)
                size += sum(sum(map(len, column)) + 32 * len(column) for column in item.columns)
            elif isinstance(item, Plain):
                chunks, start = iter(item.chunks), bytearray()
                while len(start) < _SMALL and (chunk := next(chunks, None)) is not None:
                    start += chunk
                if len(start) < _SMALL:
                    texts[item.location].append(bytes(start))
                    size += len(start)
                else:
                    yield replace(item, chunks=chain([bytes(start)], chunks))
            else:
                yield item
            if size > CHUNK_BYTES:
                yield from held()
                size = 0
    except Exception:
        yield from held()
        raise
    yield from held()


def _joined(tables: Sequence[Table]) -> Table:
    columns = [list(chain(*parts)) for parts in zip(*(table.columns for table in tables), strict=True)]
    return replace(
        tables[0], columns=columns, keys=[key for table in tables for key in table.keys or ()] or None
    )
