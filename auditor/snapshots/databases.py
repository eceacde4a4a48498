"""The databases and dumps inside a store of files, and which of them a snapshot follows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date

from afterdelete.auditor.config.file import Store
from afterdelete.auditor.search.field_roles import is_people_table
from afterdelete.auditor.snapshots.roots import Found
from afterdelete.reports.model import series_of


def followed(
    identified: Iterable[Found], stores: Mapping[str, Store], erased: date | None
) -> dict[str, str | None]:
    """By database, the live store that it stands for. Of a series of backups, the newest with the person."""
    ranks: dict[tuple[str, str], dict[str, tuple[bool, bool, date]]] = defaultdict(dict)
    for found in (found for found in identified if found.record.database and found.record.is_current):
        store, made = stores[found.store], found.record.made or date.min
        file = found.record.masked_place.rpartition(" › ")[0]
        series = "" if store.keys.backup_of else series_of(file) if store.is_backup else found.database
        # A later backup may hold only what the erasure missed.
        rank = is_people_table(found.record.table), not erased or made <= erased, made
        known = ranks[store.name, series]
        known[found.database] = max(rank, known.get(found.database, rank))
    return {
        database: stores[store].keys.backup_of
        for (store, _), own in ranks.items()
        for database, rank in own.items()
        if rank == max(own.values())
    }
