"""Plans and reads all that lies below a PostgreSQL database's live rows."""

import pickle
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import sqlalchemy as sa

from afterdelete.connectors.batches import Depth, Limit, Location, Table
from afterdelete.connectors.interface import Context, Planned, Reach, Unit
from afterdelete.connectors.sql.options import SqlOptions
from afterdelete.connectors.sql.postgres import schema as catalogue
from afterdelete.connectors.sql.postgres import statements, statistics
from afterdelete.connectors.sql.postgres.access import PageAccess, Way
from afterdelete.connectors.sql.postgres.chunks import Chunks
from afterdelete.connectors.sql.postgres.live_rows import LiveRows
from afterdelete.connectors.sql.postgres.origins import LOG, Origins, Remnant
from afterdelete.connectors.sql.postgres.recovered_rows import RecoveredRows
from afterdelete.connectors.sql.postgres.recovered_values import RecoveredValues
from afterdelete.connectors.sql.postgres.saved_pages import Capture, Held, batches
from afterdelete.connectors.sql.postgres.schema import (
    FIRST_USER_OID,
    ScopedTable,
    Storage,
    StoredRelation,
    StoredSchema,
)
from afterdelete.connectors.sql.postgres.wal import Log
from afterdelete.connectors.sql.server import Explain

_SAVED = "postgres-schema"
_OTHER_CATALOGUES = (
    "Of the catalogues' old rows, only statistics, large objects and comments within the database "
    "were examined."
)
_FROM_FILES = (
    "Pages were read from the data files, as of the last checkpoint. Later changes are in the write-ahead "
    "log. With the pageinspect extension, the current pages are read."
)
_UNEXAMINED = (
    "Remnants were not examined: dead rows, dropped columns and index pages. That takes PostgreSQL 14 or "
    "later, and a superuser or the functions that `afterdelete remnants-sql` prints."
)
_SHOWN_TABLES = 20
_DEAD = sa.text("SELECT relid, n_dead_tup FROM pg_stat_user_tables WHERE n_dead_tup > 0")


@dataclass(frozen=True)
class Deep:
    """A unit's detail: a heap's oid, or the name of another place."""

    what: int | str
    schema: str = ""


class Planner:
    """Raw pages are saved while the store is listed, since only then has no unit selected their rows."""

    def __init__(
        self,
        connection: sa.Connection,
        options: SqlOptions,
        context: Context,
        explain: Explain,
        access: PageAccess,
        sources: Mapping[int, ScopedTable],
    ) -> None:
        self._connection, self._options, self._context, self._explain = connection, options, context, explain
        self._access = access
        is_narrowed = any(key not in (LOG, statements.PLACE) for key in (*options.include, *options.exclude))
        self._schema = catalogue.load(connection, sources, is_narrowed)
        self._heaps = defaultdict(list)
        for _, stored in sorted(self._schema.stored.items()):
            if stored.kind is Storage.HEAP:
                self._heaps[stored.source.place].append(stored)
        self._last: list[Planned] = []
        part = context.scratch / f"{_SAVED}.part"
        part.write_bytes(pickle.dumps((access, self._schema)))
        part.replace(context.scratch / _SAVED)

    def first(self) -> Iterator[Planned]:
        """Planning any query on a table can prune its old statistics, so the catalogues come first."""
        access, scope, connection = self._access, self._context.scope, self._connection
        heaps = [heap for heaps in self._heaps.values() for heap in heaps]
        for heap in heaps:
            if heap.oid < FIRST_USER_OID:
                self._last += self._captured(heap)
        depths, limits = [], []
        schema, hidden = statements.reach(connection)
        if (schema or hidden) and not scope.admits(statements.PLACE):
            schema = hidden = None
        if schema:
            self._last.append(
                Unit(Location(statements.PLACE), Deep(statements.PLACE, schema), is_auxiliary=True)
            )
        reads_log = access.to_log and not scope.excludes(LOG)
        if reads_log:
            self._last.append(Unit(Location(LOG), Deep(LOG), is_auxiliary=True))
            depths += [] if hidden else [Depth.HISTORY]
        else:
            limits.append("The write-ahead log was not examined.")
        if not access.to_pages:
            yield from _warnings(connection, [heap for heap in heaps if heap.oid >= FIRST_USER_OID])
            limits.append(_UNEXAMINED)
        elif not access.reads_all:
            limits.append(
                "Remnants of statistics and large objects were not examined. Grant pg_read_all_data."
            )
        else:
            # What has not reached the files yet is only in the log.
            depths += [Depth.REMNANT] if reads_log or access.to_pages is not Way.FILES else []
            limits.append(_OTHER_CATALOGUES)
        if access.to_pages is Way.FILES:
            limits.append(_FROM_FILES)
            text = "It is unlogged, so rows that were deleted before they reached its file were not examined."
            yield from (Limit(text, Location(heap.source.place)) for heap in heaps if heap.is_unlogged)
        yield Reach(depths, [*limits, *filter(None, [hidden])])

    def before_rows(self, place: str) -> list[Planned]:
        """All partitions are saved before any unit starts, since a match has it read the whole table."""
        return [item for heap in self._heaps.pop(place, ()) for item in self._captured(heap)]

    def last(self) -> Iterator[Planned]:
        """These may look at any table's live rows."""
        yield from self._last
        yield Unit(Location(statistics.PART), Deep(statistics.PART), is_auxiliary=True)

    def _captured(self, heap: StoredRelation) -> Iterator[Planned]:
        if not self._access.to_pages:
            return
        capture, location = Capture(self._access, self._context, heap), Location(heap.source.place)
        for tries_left in range(self._options.retries, -1, -1):
            try:
                capture.make(self._connection, self._schema)
                break
            except sa.exc.DBAPIError as error:
                if error.connection_invalidated:
                    raise
                problem = self._explain(error)
                if not (problem.retry and tries_left):
                    yield problem.at(location)
                    break
            finally:
                self._connection.rollback()
                self._context.pulse(0)
        if (size := capture.file.stat().st_size) or heap.indexes:
            yield Unit(location, Deep(heap.oid), size, is_auxiliary=True)


@lru_cache(1)
def _saved(file: Path, changed: int) -> tuple[PageAccess, StoredSchema]:
    saved: tuple[PageAccess, StoredSchema] = pickle.loads(file.read_bytes())
    return saved


def read(
    connection: sa.Connection, context: Context, deep: Deep, explain: Explain
) -> Iterator[Table | Limit]:
    access, schema = _saved(file := context.scratch / _SAVED, file.stat().st_mtime_ns)
    sieve = RecoveredValues(LiveRows(connection, context, explain), schema.renderer)
    if deep.what == statements.PLACE:
        yield from statements.read(connection, deep.schema, access.database)
    elif deep.what == statistics.PART:
        reader = statistics.Statistics(connection, schema, sieve, access.reads_all, context.pulse)
        yield from reader.tables(access.version)
    else:
        with closing(Chunks(context.scratch)) as chunks:
            recovery = RecoveredRows(schema, sieve, chunks, Origins(schema, is_log=deep.what == LOG))
            if isinstance(deep.what, int):
                yield from _remnants(connection, Capture(access, context, schema.stored[deep.what]), recovery)
            else:
                yield from Log(connection, access, context, recovery).tables()


def _remnants(connection: sa.Connection, capture: Capture, recovery: RecoveredRows) -> Iterator[Table]:
    for oid, held, items in capture.saved():
        stored = recovery.schema.stored[oid]
        for item in items:
            if held is Held.FREE_SPACE:
                recovery.raw(stored, item)
            else:
                recovery.row(stored, item, Remnant.DROPPED if held is Held.DROPPED else Remnant.DEAD_ROWS)
            yield from recovery.due()
        capture.context.pulse(0)
    yield from recovery.rest()
    # A SELECT removes nothing from an index, so these can wait until now.
    for index in capture.heap.indexes:
        if index.kind is Storage.NO_VALUES:
            continue
        live = capture.live_rows()
        for _, pages in batches(connection, capture.access, capture.context, index):
            scraps = [pages.data]
            if index.kind is Storage.BTREE:
                is_dead, is_divider = pages.btree_entries(live)
                scraps = [*pages.unused_space(), b"".join(pages.items(is_divider))]
                for entry in pages.items(is_dead):
                    recovery.entry(index, entry)
            for scrap in scraps:
                recovery.raw(index, scrap)
            yield from recovery.due()
    yield from recovery.sieve.tables()


def _warnings(connection: sa.Connection, heaps: Sequence[StoredRelation]) -> Iterator[Limit]:
    """Of the remnants that the catalogue hints at, for a role that cannot read pages."""
    counted = {oid: count for oid, count in connection.execute(_DEAD)}  # noqa: C416
    dead, dropped = Counter[str](), Counter[str]()
    for heap in heaps:
        dead[heap.source.place] += counted.get(heap.oid, 0)
        dropped[heap.source.place] = max(dropped[heap.source.place], len(heap.dropped))
    for counts, thing, sentence in (
        (+dead, "dead row", "The server counts {}, not examined."),
        (+dropped, "dropped column", "It has {}, whose values stay until it is rewritten, not examined."),
    ):
        for place, count in counts.most_common(_SHOWN_TABLES):
            yield Limit(sentence.format(f"{count:,} {thing}{'s' * (count > 1)}"), Location(place))
        if len(counts) > _SHOWN_TABLES:
            yield Limit(f"Tables with {thing}s besides those named: {len(counts) - _SHOWN_TABLES:,}.")
