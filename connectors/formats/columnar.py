"""Reads Parquet, ORC and Arrow, a few thousand rows at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from afterdelete.connectors.batches import Reason, Stream, Table, Unreadable, as_cells
from afterdelete.connectors.formats import arrow_arrays, orc_batches, parquet_batches
from afterdelete.connectors.formats.parts import (
    Found,
    Label,
    Opening,
    Plain,
    as_gap,
    chunks_of,
    from_file,
    pieces_of,
)
from afterdelete.connectors.formats.values import Writer


def read_parquet(opening: Opening) -> Iterator[Found]:
    def read(file: Path) -> Iterator[Found]:
        with parquet_batches.opened(file) as stored:
            metadata = {k: v for k, v in (stored.metadata.metadata or {}).items() if k != b"ARROW:schema"}
            yield _schema(opening, stored.schema_arrow, metadata)
            groups, is_whole = parquet_batches.RowGroups(file, stored), True
            for number in range(stored.num_row_groups):
                try:
                    yield from _tables(opening, arrow_arrays.gathered(groups.batches(number)))
                except Exception as error:  # The other groups may be sound.
                    yield as_gap(error, opening.location, "Parquet")
                    is_whole = False
            if not is_whole:
                yield Plain(opening.location, chunks_of(file))
                return
            counts = (stored.metadata.row_group(n).num_rows for n in range(stored.num_row_groups))
            _compare(sum(counts), stored.metadata.num_rows, "rows")

    return from_file(opening, "Parquet", read)


def read_orc(opening: Opening) -> Iterator[Found]:
    def read(file: Path) -> Iterator[Found]:
        import pyarrow
        from pyarrow import orc

        with pyarrow.OSFile(str(file)) as opened:
            stored = orc.ORCFile(opened)
            yield _schema(opening, stored.schema, stored.metadata.to_dict())
            yield from _tables(opening, orc_batches.batches(opened, stored))

    return from_file(opening, "ORC", read)


def read_arrow(opening: Opening) -> Iterator[Found]:
    def read(file: Path) -> Iterator[Found]:
        import pyarrow

        with pyarrow.OSFile(str(file)) as opened:
            # The file format is the stream format between a mark and an index, so this reads a cut one too.
            is_file = opened.read(6) == b"ARROW1"
            opened.seek(8 * is_file)
            while opened.tell() < opened.size():
                stored = pyarrow.ipc.open_stream(opened)
                yield _schema(opening, stored.schema, stored.schema.metadata or {})
                yield from _tables(opening, stored)
                if is_file:
                    listed = pyarrow.ipc.open_file(opened).num_record_batches
                    _compare(stored.stats.num_record_batches, listed, "batches")
                    return

    return from_file(opening, "Arrow", read)


def _compare(read: int, stated: int, what: str) -> None:
    if read < stated:
        raise Unreadable(Reason.DAMAGED, f"It has fewer {what} than it says.")


def _schema(opening: Opening, schema: Any, metadata: Mapping[bytes, bytes]) -> Label:
    pairs = [*metadata.items(), *(pair for field in schema for pair in (field.metadata or {}).items())]
    texts = {"schema": " / ".join(f"{field.name}: {field.type}" for field in schema)}
    return Label(
        opening.location,
        texts | {"metadata": b"\n".join(map(b": ".join, pairs)).decode("utf-8", "surrogateescape")},
    )


def _tables(opening: Opening, batches: Iterable[Any]) -> Iterator[Found]:
    import pyarrow

    location = opening.location
    for whole in batches:
        for name, column in zip(whole.schema.names, whole.columns, strict=True):
            arrow_arrays.validate(column)
            if pyarrow.types.is_dictionary(column.type):
                yield from _unused(opening, name, column)
        for batch in arrow_arrays.slices(whole) if whole.num_rows and whole.num_columns else ():
            writers = [Writer() for _ in batch.columns]
            columns = [_cells(column, writer) for column, writer in zip(batch.columns, writers, strict=True)]
            exact = {
                name: partial(_exact, column)
                for name, column in zip(batch.schema.names, batch.columns, strict=True)
                if pyarrow.types.is_temporal(column.type) or pyarrow.types.is_nested(column.type)
            }
            yield Table(location, batch.schema.names, columns, aliases=opening.aliases, exact=exact)
            for name, writer in zip(batch.schema.names, writers, strict=True):
                yield from (Stream(location.inside(name), pieces_of(blob)) for blob in writer.blobs)


def _unused(opening: Opening, name: str, column: Any) -> Iterator[Table]:
    """A categorical column keeps the values of rows that were filtered out before it was written."""
    used = set(column.indices.to_pylist())
    if unused := [index for index in range(len(column.dictionary)) if index not in used]:
        yield Table(
            opening.location,
            [name],
            [_cells(column.dictionary.take(unused), Writer())],
            aliases=opening.aliases,
            is_loose=True,
        )


def _exact(column: Any) -> Sequence[bytes]:
    return as_cells(arrow_arrays.python_values(column))


def _cells(column: Any, writer: Writer) -> Sequence[bytes]:
    import pyarrow
    from pyarrow import types

    kind = column.type
    if isinstance(kind, pyarrow.BaseExtensionType):
        return _cells(column.storage, writer)
    if types.is_dictionary(kind):
        return _cells(column.dictionary_decode(), writer)
    if types.is_integer(kind) or types.is_decimal(kind) or types.is_boolean(kind):
        column = column.cast(pyarrow.string())
    elif types.is_temporal(kind):
        return [b""] * len(column)
    elif types.is_floating(kind):
        return as_cells(column.cast(pyarrow.float64()).to_pylist())
    elif types.is_nested(kind) or types.is_null(kind):
        return list(map(writer.cell, arrow_arrays.python_values(column)))
    cells: list[bytes] = column.cast(pyarrow.large_binary()).fill_null(b"").to_pylist()
    return cells
