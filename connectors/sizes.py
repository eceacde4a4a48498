"""Cuts work into pieces that keep memory flat and transactions short."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from afterdelete.connectors.batches import Table

T = TypeVar("T")

CHUNK_BYTES = 1 << 20
UNIT_BYTES = 32 << 20
UNIT_ROWS = 100_000
_MOST_FETCHED_ROWS = 2000


def in_batches(items: Iterable[tuple[T, int]], most: int) -> Iterator[tuple[list[T], int]]:
    """Groups (item, size) pairs into units. A large item gets its own."""
    batch: list[T] = []
    total = 0
    for item, size in items:
        if batch and (len(batch) == most or total + size > UNIT_BYTES):
            yield batch, total
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch, total


def fetched(
    fetch: Callable[[int], Sequence[Any]], as_table: Callable[[Sequence[Any]], Table]
) -> Iterator[Table]:
    """Drains a cursor. Each fetch is sized from the last, so that wide rows come a few at a time."""
    count = 4
    while rows := fetch(count):
        table = as_table(rows)
        yield table
        size = table.size + 1
        count = max(1, min(count * 4, len(rows) * CHUNK_BYTES // size, _MOST_FETCHED_ROWS))
