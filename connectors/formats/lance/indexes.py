"""What a Lance index keeps of its rows: their values, their vectors, or their words."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from afterdelete.connectors.batches import Depth, Gap, Location, Reason, Table
from afterdelete.connectors.formats.arrow_rows import tables_of
from afterdelete.connectors.formats.lance import manifest, paths
from afterdelete.connectors.formats.lance.data_files import DataFile
from afterdelete.connectors.formats.lance.manifest import Fragment

#: Of the indexed column. A vector index calls them `flat`.
_VALUES = ("values", "keys", "min", "max", "flat")
#: Rows' positions, counts, graphs, and what is too coarse to give a value back.
_STRUCTURE = {
    *("ids", "bitmaps", "null_count", "nan_count", "negative_nan_count", "page_idx", "has_null", "_rowid"),
    *("fragment_id", "zone_start", "zone_length", "bloom_filter_data", "deleted_fragments", "_distance"),
    "_rabit_codes",
}
#: A file with one of these belongs to a full-text or an n-gram index, which spells out no text.
_WORDS = {"_token", "_token_fst_bytes", "_posting", "_row_id", "_num_tokens", "posting_list"}
_STALE = (
    "A full-text index keeps words of rows that are gone from the table's files. They may be anyone's.",
    "Create the index again with replace=True, and then remove the table's old versions.",
)
_APART = (
    "A full-text index was read apart from its table, so it may keep the words of deleted rows.",
    "Audit the table as a `lancedb` store. If no version of it has this index, remove its old versions.",
)


@dataclass(frozen=True)
class Index:
    column: str = "value"
    #: A bitmap of the ids of the rows that it covers, and that are still in the table's files.
    stored_rows: bytes | None = field(default=None, repr=False)

    def read(
        self, location: Location, names: Sequence[str], copied: Callable[[str], AbstractContextManager[Path]]
    ) -> Iterator[Table | Gap]:
        words = _Words()
        for name in names:
            with copied(name) as copy:
                file = DataFile(copy)
                for batch in file.batches(file.rows_per_batch):
                    if _WORDS.isdisjoint(batch.schema.names):
                        yield from self._tables(location, batch)
                    else:
                        words.add(batch)
        if words.are_there and self.stored_rows is None:
            yield Gap(location, Reason.UNSUPPORTED, *_APART)
        elif words.are_there and not words.all_come_from(self.stored_rows):
            yield Gap(location, Reason.UNSUPPORTED, *_STALE)

    def _tables(self, location: Location, batch: Any) -> Iterator[Table]:
        for name in batch.schema.names:
            if not (name in _STRUCTURE or name.startswith("__")):
                column = batch.select([name]).rename_columns([self.column if name in _VALUES else name])
                yield from tables_of(column, location, Depth.HISTORY)


class _Words:
    """Words that come from stored rows need no search of their own, since those rows get one."""

    def __init__(self) -> None:
        from pyroaring import BitMap64

        self.are_there, self._rows, self._has_leftovers = False, BitMap64(), False

    def add(self, batch: Any) -> None:
        from pyroaring import BitMap64

        self.are_there, names = True, batch.schema.names
        if "_num_tokens" in names:
            expected = len(self._rows) + batch.num_rows
            self._rows.update(batch["_rowid"].to_pylist())
            self._has_leftovers |= len(self._rows) < expected  # A row that is there twice was overwritten.
        if "_length" in names:
            self._has_leftovers |= 0 in batch["_length"].to_pylist()
        for rows in batch["posting_list"].to_pylist() if "posting_list" in names else ():
            self._rows |= BitMap64.deserialize(rows)

    def all_come_from(self, rows: bytes | None) -> bool:
        from pyroaring import BitMap64

        return bool(rows and self._rows <= BitMap64.deserialize(rows)) and not self._has_leftovers


def listed(names: Collection[str], read: Callable[[str], bytes]) -> Iterator[tuple[Index, list[str]]]:
    """Each index among a table's files, as the last version that has it describes it, with its files."""
    folders = defaultdict(list)
    for name in sorted(names):
        if found := paths.INDEX.fullmatch(name):
            folders[found[1]].append(name)
    for name in manifest.latest_first(names):
        if not folders:
            return
        described = manifest.indexes_in(data := read(name))
        if own := sorted(described.keys() & folders.keys()):
            version = manifest.parsed(data)
            for folder in own:
                column, fragments = described[folder]
                rows = _rows_of(version.fragments, fragments)
                yield Index(version.names.get(column, Index.column), rows), folders.pop(folder)
    yield from ((Index(), files) for files in folders.values())


def _rows_of(fragments: Sequence[Fragment], covered: bytes) -> bytes:
    from lance.fragment import RowIdMeta, RowIdSequence
    from pyroaring import BitMap, BitMap64

    ids, rows = BitMap.deserialize(covered) if covered else BitMap(), BitMap64()
    for fragment in (own for own in fragments if own.id in ids):
        if fragment.row_ids:
            inline = cast(Any, RowIdMeta).from_dict({"Inline": [*fragment.row_ids]})
            rows.update(RowIdSequence.from_inline_metadata(inline))
        # An n-gram index goes by these addresses even where ids are stable.
        rows.add_range(fragment.id << 32, (fragment.id << 32) + min(fragment.rows, 1 << 32))
    return rows.serialize()


def listed_in(files: Mapping[str, Path]) -> list[tuple[Index, list[str]]]:
    """The same for private copies, by their names in the table's folder."""
    try:
        return list(listed(files, lambda name: files[name].read_bytes()))
    except Exception:  # It recurs as a gap when each file is read alone.
        return []
