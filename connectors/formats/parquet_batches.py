"""Reads a Parquet row group in batches that fit in memory, however often its rows repeat a long value."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from afterdelete.connectors.batches import CHUNK_BYTES, Reason, Unreadable
from afterdelete.connectors.formats import limits

_MOST_ROWS = 8192
#: What a batch may take if each of its values is the longest.
_WORST_BYTES = 32 << 20
#: What a value takes besides its own bytes.
_SLOT_BYTES = 8
#: Below this, a column can be read as one dictionary, which grows with each batch.
_SMALL_COLUMN_BYTES = 16 << 20
#: Assumed of the values that are stored as what they add to the one before.
_LONGEST_DELTA = 128 << 10


def opened(file: Path, **options: Any) -> Any:
    from pyarrow import parquet

    return parquet.ParquetFile(
        file, buffer_size=CHUNK_BYTES, pre_buffer=False, page_checksum_verification=True, **options
    )


def all_batches(file: Path, stored: Any) -> Iterator[Any]:
    groups, read = RowGroups(file, stored), 0
    for number in range(stored.num_row_groups):
        for batch in groups.batches(number):
            read += batch.num_rows
            yield batch
    if read < stored.metadata.num_rows:
        raise Unreadable(Reason.DAMAGED, "It has fewer rows than it says.")


class RowGroups:
    def __init__(self, file: Path, stored: Any) -> None:
        self._file, self._stored, self._schema = file, stored, stored.schema

    def batches(self, number: int) -> Iterator[Any]:
        group = self._stored.metadata.row_group(number)
        count, least, worst, shared = max(group.num_rows, 1), 0, 0, []
        chunks = [group.column(n) for n in range(group.num_columns)]
        longest = self._longest_values(number, chunks, count)
        for n, chunk in enumerate(chunks):
            least += chunk.num_values * max(self._schema.column(n).length or 0, _SLOT_BYTES)
            # One row's list may hold all the repeats, so fewer rows would not help.
            is_skewed = chunk.num_values > count and chunk.num_values * longest[n] > _WORST_BYTES
            if is_skewed and _has_dictionary(chunk) and chunk.total_uncompressed_size < _SMALL_COLUMN_BYTES:
                shared.append(n)
            else:
                worst += chunk.num_values * longest[n]
        if least // count > limits.VALUE_BYTES:
            raise limits.too_large("row", limits.VALUE_BYTES)
        rows = min(
            count * CHUNK_BYTES // (group.total_byte_size + 1), count * _WORST_BYTES // (least + worst + 1)
        )
        read = 0
        for batch in self._read(number, min(max(rows, 1), _MOST_ROWS), shared):
            read += batch.num_rows
            yield batch
        # The library stops at a group's count, and also where its pages end.
        flat = (c for n, c in enumerate(chunks) if not self._schema.column(n).max_repetition_level)
        if chunks and (read != group.num_rows or any(chunk.num_values != read for chunk in flat)):
            raise Unreadable(Reason.DAMAGED, "A row group has another number of rows than it says.")

    def _read(self, number: int, rows: int, shared: Sequence[int]) -> Iterator[Any]:
        if not shared:
            yield from self._stored.iter_batches(rows, [number], use_threads=False)
            return
        with opened(self._file, metadata=self._stored.metadata, read_dictionary=shared) as stored:
            yield from stored.iter_batches(rows, [number], use_threads=False)

    def _longest_values(self, number: int, chunks: Sequence[Any], count: int) -> list[int]:
        """By column, of the values that take less room in the file than in memory."""
        longest, asked = [0] * len(chunks), []
        for n, chunk in enumerate(chunks):
            size, at_once = chunk.total_uncompressed_size, min(count, _MOST_ROWS) + chunk.num_values - count
            if "DELTA_BYTE_ARRAY" in chunk.encodings:
                longest[n] = min(size, _LONGEST_DELTA)
            elif _has_dictionary(chunk) and size * at_once * len(chunks) > _WORST_BYTES:
                asked.append(n)
        if asked:
            with opened(self._file, metadata=self._stored.metadata, read_dictionary=asked) as stored:
                for n in asked:
                    # The first value brings the whole dictionary with it.
                    batches = stored.reader.iter_batches(256, [number], [n], use_threads=False)
                    lengths = (_longest_in_dictionary(batch.column(0)) for batch in batches)
                    longest[n] = next((length for length in lengths if length is not None), 0)
        return longest


def _has_dictionary(chunk: Any) -> bool:
    is_delta = any(name.startswith("DELTA") for name in chunk.encodings)
    is_indexed = any(name.endswith("DICTIONARY") for name in chunk.encodings)
    return chunk.physical_type == "BYTE_ARRAY" and is_indexed and not is_delta


def _longest_in_dictionary(column: Any) -> int | None:
    """For a column with one leaf. None if it has no value so far."""
    import pyarrow
    from pyarrow import compute, types

    if isinstance(column, pyarrow.ExtensionArray):
        return _longest_in_dictionary(column.storage)
    if column.type.num_fields:
        return _longest_in_dictionary(column.field(0) if types.is_struct(column.type) else column.values)
    values = column.dictionary if types.is_dictionary(column.type) else column
    if types.is_decimal(values.type):
        return 0
    longest: int | None = compute.max(compute.binary_length(values)).as_py()
    return longest
