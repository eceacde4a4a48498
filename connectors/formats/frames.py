"""What something that was unwrapped inherits from all that was around it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from afterdelete.connectors.batches import Depth, Location, Table
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.parts import Pictures, Reader

_DEPTHS = list(Depth)


@dataclass(frozen=True)
class Cell:
    """The cell of a table inside which something was found."""

    #: Of its column.
    location: Location
    key: Any
    aliases: Sequence[str]
    #: Its batch, and its row's position there.
    row: tuple[Table, int] | None = field(default=None, repr=False, compare=False)


class Frame(NamedTuple):
    budget: limits.Budget
    level: int = 0
    depth: Depth = Depth.LIVE
    #: The outermost one.
    cell: Cell | None = None
    #: The path of the innermost file.
    path: str = ""
    #: For a data file of a pg_dump directory.
    rows_reader: Reader | None = None
    #: Whether the recovered row around it is just a copy of live data.
    repeats_live: Callable[[], bool] = bool
    may_be_foreign: bool = False
    #: It is a scrap of dead space, which need not be whole.
    is_scrap: bool = False
    #: Nothing in it is `opaque`: it was recovered from dead space, is a program, or is a gap already.
    is_excused: bool = False
    #: The store's own rows that it comes from, as they were read.
    batch: Table | None = None
    #: The bytes of every stream pass through it, before they are opened.
    watch: Callable[[Location, Iterable[bytes], "Frame"], Iterable[bytes]] | None = None
    pictures: Pictures = Pictures()

    @property
    def aliases(self) -> list[str]:
        """As a table, `exports/users.csv.gz` is `users`, and so is `users/part-0.parquet`."""
        *folders, file = [part for part in self.path.split("/") if part not in ("", ".")] or [""]
        names = [file.partition(".")[0], *(folders if file.startswith(("part-", "0")) else ())]
        return [*names, *(name.rpartition(".")[2] for name in names if "." in name)] if self.path else []

    def deeper(self, depth: Depth = Depth.LIVE, **changes: Any) -> "Frame":
        depth = self.depth if depth is Depth.LIVE else max(self.depth, depth, key=_DEPTHS.index)
        return self._replace(level=self.level + 1, depth=depth, **changes)

    def in_row(self, table: Table, row: int, start: int, end: int, column: str = "") -> "Frame":
        """For what stands at this span of one of the row's cells."""
        if not (salvage := table.salvage):
            return self
        asked, of_cell = salvage.repeats_live, salvage.cell_repeats_live
        return self._replace(
            repeats_live=cache(
                lambda: (
                    self.repeats_live()
                    or bool(asked and asked(row, start, end))
                    or bool(of_cell and of_cell(row, column, b""))
                )
            ),
            may_be_foreign=self.may_be_foreign or salvage.may_be_foreign,
            is_scrap=self.is_scrap or salvage.undecoded,
            is_excused=True,
        )
