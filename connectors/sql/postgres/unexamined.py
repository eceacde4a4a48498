"""Warns of the remnants that the catalogue hints at, for a role that cannot read pages."""

from collections import Counter
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from afterdelete.connectors.batches import Limit, Location
from afterdelete.connectors.sql.postgres.schema import Stored

REMNANTS = (
    "Remnants were not examined: dead rows, dropped columns and index pages. That takes PostgreSQL 14 or "
    "later, and a superuser or the functions of examples/postgres/remnants.sql."
)
_SHOWN_TABLES = 20
_DEAD = sa.text("SELECT relid, n_dead_tup FROM pg_stat_user_tables WHERE n_dead_tup > 0")


def warnings(connection: sa.Connection, heaps: Sequence[Stored]) -> Iterator[Limit]:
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
