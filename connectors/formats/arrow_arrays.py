"""Checks, sizes and converts Arrow's arrays, whatever their type."""

from collections.abc import Iterable, Iterator
from typing import Any

from afterdelete.connectors.batches import CHUNK_BYTES
from afterdelete.connectors.formats import limits

#: Stands for a date or time that Python cannot hold. Its number could be taken for an id.
OUT_OF_RANGE = "out of range"
MOST_ROWS = 8192
_NOT_IN_PYTHON = (ArithmeticError, LookupError, ValueError, NotImplementedError)


def validate(column: Any) -> None:
    """Or a damaged offset would read outside its buffer. A time of 24:00, say, is no damage."""
    import pyarrow

    try:
        column.validate(full=True)
    except pyarrow.ArrowInvalid:
        column.validate()
        column.view(_as_bytes(column.type)).validate(full=True)


def _as_bytes(kind: Any) -> Any:
    """The same layout, without rules for its values."""
    import pyarrow
    from pyarrow import types

    inner = [kind.field(n).with_type(_as_bytes(kind.field(n).type)) for n in range(kind.num_fields)]
    if isinstance(kind, pyarrow.BaseExtensionType):
        return _as_bytes(kind.storage_type)
    if types.is_temporal(kind) or types.is_decimal(kind):
        return pyarrow.binary(kind.byte_width)
    if types.is_dictionary(kind):
        return pyarrow.dictionary(kind.index_type, _as_bytes(kind.value_type))
    if types.is_struct(kind):
        return pyarrow.struct(inner)
    if types.is_fixed_size_list(kind):
        return pyarrow.list_(inner[0], kind.list_size)
    if types.is_list(kind) or types.is_map(kind):
        return pyarrow.list_(inner[0])
    if types.is_large_list(kind):
        return pyarrow.large_list(inner[0])
    return {pyarrow.string(): pyarrow.binary(), pyarrow.large_string(): pyarrow.large_binary()}.get(
        kind, kind
    )


def gathered(batches: Iterable[Any]) -> Iterator[Any]:
    """Joins batches that were read a few rows at a time, and have turned out small."""
    held: list[Any] = []
    rows = size = 0
    try:
        for batch in batches:
            held.append(batch)
            rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
            # Joining would mix up dictionaries.
            if (
                size > CHUNK_BYTES // 2
                or rows > MOST_ROWS // 2
                or any(map(_has_dictionary, batch.schema.types))
            ):
                some, held, rows, size = held, [], 0, 0
                yield from _joined(some)
    except Exception:  # The rows before the damage are sound.
        yield from _joined(held)
        raise
    yield from _joined(held)


def _has_dictionary(kind: Any) -> bool:
    return "dictionary<" in str(kind)


def _joined(batches: list[Any]) -> list[Any]:
    import pyarrow

    if len(batches) < 2:
        return batches
    return list(pyarrow.Table.from_batches(batches).combine_chunks().to_batches())


def slices(batch: Any) -> Iterator[Any]:
    """Of about a megabyte each, once every row has its own copy of the values that rows share."""
    size, count = sum(map(_unshared_size, batch.columns)), batch.num_rows
    if count == 1 and size > limits.VALUE_BYTES:
        raise limits.too_large("row", limits.VALUE_BYTES)
    if count == 1 or (size <= 2 * CHUNK_BYTES and count <= MOST_ROWS):
        yield batch
        return
    step = min(max(count * CHUNK_BYTES // (size + 1), 1), MOST_ROWS)
    for start in range(0, count, step):
        yield from slices(batch.slice(start, step))


def _unshared_size(column: Any) -> int:
    import pyarrow
    from pyarrow import compute, types

    kind = column.type
    if isinstance(kind, pyarrow.BaseExtensionType):
        return _unshared_size(column.storage)
    if types.is_dictionary(kind):
        used = compute.value_counts(column.indices.drop_null())
        values, counts = column.dictionary.take(used.field("values")), used.field("counts")
        return len(column) + _repeated_size(values, counts.to_numpy())
    if types.is_run_end_encoded(kind):
        runs = column.values.slice(column.find_physical_offset(), column.find_physical_length())
        return len(column) * (_unshared_size(runs) // max(len(runs), 1) + 1)
    if types.is_struct(kind):
        return len(column) + sum(_unshared_size(column.field(n)) for n in range(kind.num_fields))
    if types.is_map(kind):
        return _unshared_size(column.view(pyarrow.list_(kind.field(0))))
    if isinstance(column, pyarrow.ListArray | pyarrow.LargeListArray | pyarrow.FixedSizeListArray):
        return len(column) + _unshared_size(column.flatten())
    if types.is_string_view(kind) or types.is_binary_view(kind):
        # Each view is four numbers, the first of which is its length.
        views = memoryview(column.buffers()[1] or b"").cast("B").cast("i")
        return len(column) + sum(map(abs, views[4 * column.offset : 4 * (column.offset + len(column)) : 4]))
    return int(max(column.nbytes, len(column)))


def _repeated_size(values: Any, counts: Any) -> int:
    import pyarrow
    from pyarrow import compute

    try:
        return int(compute.binary_length(values).fill_null(0).to_numpy() @ counts)
    except pyarrow.ArrowNotImplementedError:  # They are no strings.
        return int(counts.sum()) * (_unshared_size(values) // max(len(values), 1))


def python_values(column: Any) -> list[Any]:
    try:
        return list(column.to_pylist())
    except _NOT_IN_PYTHON:
        return list(map(_python_value, column))


def _python_value(scalar: Any) -> Any:
    """As much of it as Python can hold."""
    import pyarrow
    from pyarrow import types

    try:
        return scalar.as_py()
    except _NOT_IN_PYTHON:
        kind = scalar.type
    if types.is_temporal(kind):
        return OUT_OF_RANGE
    if types.is_struct(kind):
        pairs = [(field.name, _python_value(scalar[n])) for n, field in enumerate(kind)]
        return dict(pairs) if len(dict(pairs)) == len(pairs) else pairs
    if isinstance(scalar, pyarrow.ListScalar):
        return python_values(scalar.values)
    if isinstance(scalar, pyarrow.BinaryScalar):
        return scalar.as_buffer().to_pybytes()
    return _python_value(scalar.value)  # Of a dictionary, a union or an extension.
