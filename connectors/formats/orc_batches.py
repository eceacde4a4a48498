"""Reads an ORC file's rows, also where Arrow cannot hold its timestamps or a stripe would fill the memory."""

from collections.abc import Iterator
from typing import Any

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.formats.arrow_arrays import gathered

#: A stripe unfolds whole, with a copy of a dictionary's value for each row. So a small file, which
#: may hold little else, is read so many rows at a time.
_SMALL_BYTES, _FEW_ROWS = 1 << 20, 64
_OUT_OF_RANGE = "It has a timestamp outside the years 1678 to 2261, whose column could not be read."


def batches(opened: Any, stored: Any) -> Iterator[Any]:
    import pyarrow

    rows = 0
    try:
        for batch in gathered(_with_every_column(opened, stored)):
            yield batch
            rows += batch.num_rows
    except pyarrow.ArrowInvalid as error:
        if "ORC timestamp" not in str(error):
            raise
        yield from _without_timestamps(stored, rows)
        return
    if stored.schema.names and rows < stored.nrows:
        raise Unreadable(Reason.DAMAGED, "It has fewer rows than it says.")


def _with_every_column(opened: Any, stored: Any) -> Iterator[Any]:
    from pyarrow import dataset

    names = stored.schema.names
    # A dataset finds its columns by name, and has some of its own.
    are_plain = len(set(names)) == len(names) and not any(name.startswith("__") for name in names)
    if opened.size() < _SMALL_BYTES and are_plain:
        fragment = dataset.OrcFileFormat().make_fragment(opened)
        yield from fragment.to_batches(batch_size=_FEW_ROWS, batch_readahead=0, use_threads=False)
    else:
        yield from map(stored.read_stripe, range(stored.nstripes))


def _without_timestamps(stored: Any, done: int) -> Iterator[Any]:
    """The rows after those that are done. A timestamp names nobody, and 9999-12-31 often stands for never."""
    paths = list(_paths(stored.schema, ""))
    names, rows = [path for path in paths if path], 0
    for number in range(stored.nstripes if names else 0):
        stripe = stored.reader.read_stripe(number, names)
        yield stripe.slice(min(max(done - rows, 0), stripe.num_rows))
        rows += stripe.num_rows
    if len(names) < len(paths):
        raise Unreadable(Reason.UNSUPPORTED, _OUT_OF_RANGE)
    if names and rows < stored.nrows:
        raise Unreadable(Reason.DAMAGED, "It has fewer rows than it says.")


def _paths(fields: Any, prefix: str) -> Iterator[str | None]:
    """To all that is no timestamp. None for what cannot be asked for without one."""
    from pyarrow import types

    names = [field.name for field in fields]
    if len(set(names)) < len(names) or any(not name or {".", "`"} & set(name) for name in names):
        yield None
        return
    for field in fields:
        kind = field.type
        while types.is_list(kind):
            kind = kind.value_type
        if types.is_struct(kind):
            yield from _paths(kind, f"{prefix}{field.name}.")
        elif not types.is_timestamp(kind):
            # Asking for a part of a map aborts the process.
            yield None if "timestamp[" in str(kind) else prefix + field.name
