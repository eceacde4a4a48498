"""Searches a table, batch by batch, for matches whose pieces lie in several rows."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

from afterdelete.auditor.matching.assembly import Assembly, Chain
from afterdelete.auditor.matching.matcher import Hit, Matcher, best_of
from afterdelete.auditor.matching.piece_rows import RowsWithTail, text_columns
from afterdelete.auditor.matching.spelling import How
from afterdelete.connectors.batches import CELL_SEPARATOR, Table


class RowSearch:
    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self._latest: RowsWithTail | None = None

    def hits(self, table: Table) -> list[Hit]:
        """Each is the last of its cells, in `table.joined`: the others may be in the batch before."""
        if table.is_loose or not len(table):
            return []
        self._latest = rows = RowsWithTail.of(table, self._latest)
        texts, has_records = (
            dict(text_columns(rows)),
            self._matcher.may_have_pieces(table.joined),
        )
        found = []
        for column, cells in enumerate(table.columns):
            chains = [*rows.texts(column, texts[column])] if column in texts else []
            if has_records and self._matcher.may_have_pieces(b"\n".join(cells)):
                chains += rows.records(column)
            if chains:
                found += [
                    (row * len(table.columns) + column, hit)
                    for row, hit in self._in_chains(chains, len(rows.carried[0]))
                ]
        if not found:
            return []
        sizes = (len(cell) + len(CELL_SEPARATOR) for cell in chain(*zip(*table.columns, strict=True)))
        starts = list(accumulate(sizes, initial=0))
        gap = len(CELL_SEPARATOR)
        return best_of(
            [Hit(h.identifier, starts[cell], starts[cell + 1] - gap, h.match) for cell, h in found]
        )

    def _in_chains(self, chains: Sequence[Chain], carried: int) -> Iterator[tuple[int, Hit]]:
        assembly = Assembly(chains)
        for hit in self._matcher.whole_hits(assembly.data):
            if not hit.match.is_lookalike and (placed := assembly.place(hit.start, hit.end)):
                row = max(stretch.start for stretch in placed.stretches) - carried
                match = hit.match.decoded(How.PIECES) if placed.is_certain else hit.match.by_chance()
                if match and row >= 0:
                    yield row, Hit(hit.identifier, 0, 0, match)
