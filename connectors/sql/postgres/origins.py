"""Names the place of each kind of recovered value, and gives it its remedy."""

from dataclasses import replace
from enum import StrEnum
from functools import cache

from afterdelete.connectors.batches import Depth, Location
from afterdelete.connectors.sql.postgres import remedies
from afterdelete.connectors.sql.postgres.recovered_values import UNKNOWN_COLUMN, Origin
from afterdelete.connectors.sql.postgres.schema import (
    EXTENDED_STATISTICS,
    FIRST_USER_OID,
    STATISTICS,
    ScopedTable,
    StoredRelation,
    StoredSchema,
)

LOG = "write-ahead log"


class Remnant(StrEnum):
    DEAD_ROWS = "dead rows"
    DROPPED = "dropped columns"
    TOAST = "dead TOAST"
    OLD_STATISTICS = "old planner statistics"


_WHAT = {
    Remnant.DEAD_ROWS: "A deleted or overwritten row whose bytes are still in the table's pages.",
    Remnant.DROPPED: "A dropped column, whose values stay in each row until the table is rewritten.",
    Remnant.TOAST: "A deleted long value whose chunks are still in the table's TOAST pages.",
    Remnant.OLD_STATISTICS: "Replaced planner statistics that are still in the catalogue's pages.",
}
_INDEX = "The key of a deleted or overwritten row that is still in an index's pages."


class Origins:
    """Of what is in pages or, with `is_log`, of what is in the write-ahead log."""

    def __init__(self, schema: StoredSchema, is_log: bool) -> None:
        self._schema, self._is_log = schema, is_log
        self._depth = Depth.HISTORY if is_log else Depth.REMNANT
        tables = (stored for stored in schema.stored.values() if stored.oid >= FIRST_USER_OID)
        self._everywhere = tuple(dict.fromkeys(r for table in tables for r in table.source.relations))
        self.of, self.of_index, self.of_log = cache(self._of), cache(self._of_index), cache(self._of_log)
        self.of_nobody = cache(self._of_nobody)

    def _location(self, source: ScopedTable, part: str, what: str, rewritten: ScopedTable) -> Location:
        if self._is_log:
            return Location(source.place, (LOG,), advice=remedies.LOG)
        return Location(source.place, (part,), advice=remedies.rewrite(what, rewritten.sql))

    def _of(self, heap: StoredRelation, part: Remnant, about: ScopedTable | None = None) -> Origin:
        """`about` is the table whose values these are, if `heap` is a catalogue of statistics."""
        source = about or heap.source
        location = self._location(source, str(part), _WHAT[part], heap.source)
        relations, is_doubtful = source.relations, source.has_excluded_columns
        if about:
            relations += source.heirs
        elif heap.oid in (STATISTICS, EXTENDED_STATISTICS):
            relations, is_doubtful = self._everywhere, self._schema.is_narrowed
        return Origin(location, self._depth, (source.name,), relations, is_doubtful=is_doubtful)

    def _of_nobody(self, catalogue: StoredRelation) -> Origin:
        """For the statistics of something that was dropped: a table, or just an index of a live one."""
        origin = self.of(catalogue, Remnant.OLD_STATISTICS)
        return replace(origin, is_index=True, reviews_copies=catalogue.oid == STATISTICS)

    def _of_index(self, index: StoredRelation) -> tuple[Origin, str]:
        """With the column that its raw bytes are reported under."""
        source = index.source
        columns = frozenset(name for attribute in index.attributes for name in attribute.columns)
        is_mixed = not all(attribute.columns for attribute in index.attributes)
        location = self._location(source, f"index {index.name}", _INDEX, source)
        origin = Origin(location, self._depth, (source.name,), source.relations, columns, True, is_mixed)
        return origin, min(columns) if len(columns) == 1 and not is_mixed else UNKNOWN_COLUMN

    def _of_log(
        self, part: str, may_be_live: bool = False, may_be_dropped: bool = False, is_foreign: bool = False
    ) -> Origin:
        """For records that lead to no table of today."""
        return Origin(
            Location(LOG, (part,), advice=remedies.LOG),
            self._depth,
            relations=self._everywhere if may_be_live else (),
            is_index=may_be_live and not may_be_dropped,
            reviews_copies=may_be_dropped,
            is_doubtful=is_foreign or self._schema.is_narrowed,
        )
