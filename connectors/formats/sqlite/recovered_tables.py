"""Lays recovered rows and scraps out as tables, which can tell a match in a copy of live data."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from afterdelete.connectors.batches import Depth, Location, Salvage, Table, as_cells, in_chunks
from afterdelete.connectors.formats.sqlite.dead_space import DeadRow, Scrap
from afterdelete.connectors.formats.sqlite.live_cells import LiveCells
from afterdelete.connectors.formats.sqlite.pages import Tree

_ROW_BYTES = 64


def in_batches(items: Iterable[DeadRow | Scrap]) -> Iterator[list[DeadRow | Scrap]]:
    return in_chunks(
        (i, _ROW_BYTES + (i.cell.size if isinstance(i, DeadRow) else len(i.data))) for i in items
    )


@dataclass(frozen=True)
class RecoveredTables:
    live: LiveCells
    encoding: str
    depth: Depth
    #: The place of what was in a tree, or in none. Scraps get its last part as their column's name.
    locate: Callable[[Tree | None], Location]
    #: Whether a table, or with a second name its column, is out of scope.
    excludes: Callable[..., bool] = lambda *names: False
    #: A further test for a span of a scrap.
    repeats_live: Callable[[bytes, int], bool] = lambda scrap, start: False

    def tables(self, batch: Sequence[DeadRow | Scrap]) -> Iterator[Table]:
        rows: dict[tuple[Tree | None, int], list[DeadRow]] = defaultdict(list)
        scraps: dict[Location, list[Scrap]] = defaultdict(list)
        places = {
            tree: self.locate(tree)
            for tree in {item.tree for item in batch}
            if not (tree and self.excludes(tree.table))
        }
        for item in (item for item in batch if item.tree in places):
            if isinstance(item, DeadRow):
                rows[item.tree, len(item.values)].append(item)
            else:
                scraps[places[item.tree]].append(item)
        for (tree, width), same in rows.items():
            yield from self._rows(places[tree], tree, width, same)
        for location, pieces in scraps.items():
            yield from self._scraps(location, pieces)

    def _rows(
        self, location: Location, tree: Tree | None, width: int, rows: list[DeadRow]
    ) -> Iterator[Table]:
        names = tree.columns if tree else [f"column {n}" for n in range(1, width + 1)]
        columns: list[Sequence[Any]] = list(zip(*(row.values for row in rows), strict=True))
        if tree and tree.rowid_at is not None:
            columns[tree.rowid_at] = [row.cell.rowid for row in rows]
        kept = [at for at, name in enumerate(names) if not (tree and self.excludes(tree.table, name))]
        salvage = Salvage(repeats_live=lambda row, *_: self.live.hold(rows[row].cell, width, tree))
        if kept:
            yield Table(
                location,
                [names[at] for at in kept],
                [as_cells(columns[at]) for at in kept],
                depth=self.depth,
                aliases=[f"main.{tree.table}"] if tree else (),
                salvage=salvage,
            )

    def _scraps(self, location: Location, scraps: list[Scrap]) -> Iterator[Table]:
        def is_known(scrap: Scrap, start: int, end: int) -> bool:
            if scrap.seam:
                return not start < scrap.seam < end
            return self.live.explain(scrap.data, start, end, scrap.tree) or self.repeats_live(
                scrap.data, start
            )

        def table(cells: list[bytes], asked: Callable[[int, int, int], bool]) -> Table:
            *outer, name = location.inner
            salvage = Salvage(undecoded=True, repeats_live=asked)
            return Table(
                replace(location, inner=tuple(outer)), [name], [cells], depth=self.depth, salvage=salvage
            )

        if self.encoding == "utf-8":
            yield table([scrap.data for scrap in scraps], lambda row, *span: is_known(scraps[row], *span))
            return
        # A text may start at an even or an odd byte.
        texts = [s.data[shift:].decode(self.encoding, "replace").encode() for s in scraps for shift in (0, 1)]

        def stored(row: int, at: int) -> int:
            return row % 2 + len(texts[row][:at].decode("utf-8", "ignore").encode(self.encoding))

        yield table(texts, lambda row, a, b: is_known(scraps[row // 2], stored(row, a), stored(row, b)))
