"""A table as parts that are read one by one: some rows, an index, a file of its log."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from afterdelete.connectors.batches import (
    Advice,
    Depth,
    Gap,
    Location,
    Reason,
    Salvage,
    Table,
    as_cells,
)
from afterdelete.connectors.formats.arrow_rows import tables_of
from afterdelete.connectors.formats.live_values import LiveValues
from afterdelete.connectors.lakes.storage import TableFiles

_OLD_ROW = "A deleted or overwritten row, or an old copy of a live one, still in the table's files."
_DROPPED = "A column that was dropped or replaced, still in the table's files."
_PARTITION = re.compile(r"[^/]*=[^/]*/")


class Role(Enum):
    LIVE = auto()
    #: An index or statistics, whose values are compared with the live rows.
    COPIES = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Part(ABC):
    #: The paths of the files that it reads, in the table's folder.
    names: Sequence[str]
    role: Role

    @abstractmethod
    def read(self, table: "OpenTable") -> Iterator[Table | Gap]: ...


@dataclass(frozen=True)
class Layout:
    """Files that no part names are read as any file is."""

    columns: Sequence[str]
    parts: Sequence[Part]
    #: Those that the latest version needs, and that are not in the table's folder.
    absent: Sequence[str] = ()
    gaps: Sequence[tuple[Reason, str]] = ()


@dataclass(frozen=True)
class OpenTable:
    """What a part reads from, and how it lays out what it has read."""

    location: Location
    aliases: Sequence[str]
    #: How to remove all that is not live.
    purge: Advice
    files: TableFiles
    live: LiveValues

    def below(self, place: str, what: str) -> Location:
        return replace(self.location.inside(place), advice=replace(self.purge, what=what))

    def old_rows(self, batch: Any) -> Iterator[Table]:
        return tables_of(batch, self.below("old rows", _OLD_ROW), Depth.HISTORY, self.aliases)

    def rows(self, batch: Any, dropped: Sequence[str], first: int, deleted: Any) -> Iterator[Table]:
        """Of a file that the latest version uses, from its row `first` on. `deleted` is a bitmap of rows."""
        if deleted:
            are_deleted = [row in deleted for row in range(first, first + batch.num_rows)]
            yield from self.old_rows(batch.filter(are_deleted))
            batch = batch.filter([not own for own in are_deleted])
        yield from tables_of(batch.drop_columns(dropped), self.location, Depth.LIVE, self.aliases)
        if dropped:  # With the live columns, since those show whose a row is.
            live = set(batch.schema.names) - set(dropped)
            salvage = Salvage(cell_repeats_live=lambda row, name, _: name in live)
            for table in tables_of(batch, self.below("dropped", _DROPPED), Depth.HISTORY, self.aliases):
                yield replace(table, salvage=salvage)

    def copies(self, table: Table) -> Table:
        """Of values that an index or statistics took from a column. Those still live are no finding."""
        return replace(table, aliases=self.aliases, is_loose=True, salvage=self.live.salvage_of(table))

    def texts(self, place: str, what: str, texts: Iterable[str | bytes]) -> Table:
        cells = as_cells([text for text in dict.fromkeys(texts) if text])
        location = self.below(place, what)
        return Table(location, ["text"], [cells], None, Depth.HISTORY, self.aliases, Salvage(), is_loose=True)


def side_by_side(columns: Sequence[tuple[str, bool, Any]]) -> tuple[Any, list[str]]:
    """Each is a name, whether it is live, and values. Gives a batch, and the names of those that are not."""
    import pyarrow

    live, named = {name for name, is_live, _ in columns if is_live}, {}
    for name, is_live, values in columns:
        while name in named or (name in live and not is_live):
            name = f"old {name}"
        named[name] = values
    return pyarrow.record_batch(named), [name for name in named if name not in live]


def without_partitions(path: str) -> str:
    """Folders such as `country=de/` are read as the cells that they stand for."""
    return _PARTITION.sub("", path)
