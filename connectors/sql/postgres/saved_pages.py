"""Saves what is dead in a table's pages, before anything selects its rows and so prunes them."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from afterdelete.connectors.interface import Context
from afterdelete.connectors.sql.postgres.access import PageAccess
from afterdelete.connectors.sql.postgres.pages import PageBatch, most_items
from afterdelete.connectors.sql.postgres.schema import StoredRelation, StoredSchema
from afterdelete.connectors.sql.postgres.tuples import Pointer, has_pointers, split_row

_PAGES_AT_ONCE = 256


class Held(Enum):
    DEAD_ROW = auto()
    #: A live row that still has a value in a dropped column.
    DROPPED = auto()
    FREE_SPACE = auto()


Saved = tuple[int, Held, list[bytes]]


@dataclass(frozen=True)
class Capture:
    access: PageAccess
    context: Context
    heap: StoredRelation

    @property
    def file(self) -> Path:
        return self.context.scratch / f"dead-{self.heap.oid}"

    def make(self, connection: sa.Connection, schema: StoredSchema) -> None:
        """Adds to what an earlier try saved, whose pages may be pruned by now."""
        done = self.file.with_suffix(".done")
        if done.exists():
            return
        wanted: set[int] = set()
        with self.file.open("ab") as saved, self.file.with_suffix(".live").open("wb") as bitmap:
            for stored in filter(None, (self.heap, schema.stored.get(self.heap.toast))):
                value_ids = np.fromiter(wanted, np.int64)
                for first, pages in batches(connection, self.access, self.context, stored):
                    rows = self.access.visible_rows(connection, stored.oid, stored.sql, first, pages.count)
                    grid = pages.visible(first, rows)
                    is_live, dropped = pages.among(grid), []
                    if stored is self.heap:
                        bitmap.write(np.packbits(grid, axis=1, bitorder="little").tobytes())
                        dropped = pages.items(is_live & pages.rows_with_any_of(stored.dropped))
                        wanted.update(self._pointers_of_dropped(dropped))
                    elif wanted:  # A dropped column's chunks stay live.
                        is_live &= ~np.isin(pages.value_ids(), value_ids)
                    found = pages.items(~is_live), dropped, list(pages.unused_space())
                    for held, items in zip(Held, found, strict=True):
                        if items:
                            saved.write(pickle.dumps((stored.oid, held, items)))
        done.touch()

    def _pointers_of_dropped(self, rows: list[bytes]) -> Iterator[int]:
        for row in filter(has_pointers, rows):
            for attribute, value in zip(
                self.heap.attributes, split_row(row, self.heap.types).values, strict=False
            ):
                if attribute.is_dropped and isinstance(value, Pointer):
                    yield value.value_id

    def saved(self) -> Iterator[Saved]:
        with self.file.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)

    def live_rows(self) -> NDArray[np.uint8]:
        """A bit for each item of each page."""
        file, width = self.file.with_suffix(".live"), most_items(self.access.page_size) // 8
        bits = np.memmap(file, np.uint8, "r") if file.stat().st_size else np.zeros(0, np.uint8)
        return np.asarray(bits).reshape(-1, width)


def batches(
    connection: sa.Connection, access: PageAccess, context: Context, stored: StoredRelation
) -> Iterator[tuple[int, PageBatch]]:
    """Each batch with its first page's number. Each has a transaction to itself, to hold no lock for long."""
    total = access.page_count(connection, stored.oid)
    for first in range(0, min(total, 1) if context.probing else total, _PAGES_AT_ONCE):
        data = access.pages(connection, stored.oid, first, _PAGES_AT_ONCE)
        yield first, PageBatch(data, access.page_size)
        connection.rollback()
        context.pulse(len(data))
