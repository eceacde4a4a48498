"""Lays Arrow's batches out as documents are, so that a remedy script can find each row again."""

from collections.abc import Iterator, Sequence
from typing import Any

from afterdelete.connectors.batches import Depth, Location, Table
from afterdelete.connectors.documents import Document, as_tables, own_vectors
from afterdelete.connectors.formats import arrow_arrays

_FEWEST_DIMENSIONS = 16
#: These formats have no primary key, and a row's position changes when its file is rewritten.
_KEYS = ("id", "_id")


def tables_of(batch: Any, location: Location, depth: Depth, aliases: Sequence[str] = ()) -> Iterator[Table]:
    for column in batch.columns:
        arrow_arrays.validate(column)
    for some in arrow_arrays.slices(batch) if batch.num_rows and batch.num_columns else ():
        columns = dict(zip(some.schema.names, some.columns, strict=True))
        vectors = [columns.pop(name) for name in some.schema.names if _is_vector(columns[name].type)]
        values = [arrow_arrays.python_values(column) for column in columns.values()]
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]
        key = next((name for name in _KEYS if name in columns), "")
        documents = [
            Document(fields.get(key), fields, (vectors[0], number) if vectors else None)
            for number, fields in enumerate(rows or [{}] * some.num_rows)
        ]
        vectors_of = _vectors if vectors else own_vectors
        yield from as_tables(location, documents, depth=depth, aliases=aliases, vectors_of=vectors_of)


def _is_vector(kind: Any) -> bool:
    from pyarrow import types

    is_long = types.is_fixed_size_list(kind) and kind.list_size >= _FEWEST_DIMENSIONS
    return bool(is_long and types.is_floating(kind.value_type))


def _vectors(documents: Sequence[Document]) -> list[bytes]:
    lists = (column[number].values for _, _, (column, number) in documents)
    return [b"" if own is None else own.to_numpy(False).astype("<f4").tobytes() for own in lists]
