"""Columns that are known to hold embeddings. A search for text in those is slow, and finds only noise."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from afterdelete.connectors.batches import Table

#: By table. In an unknown column, numbers may well have text between them.
_COLUMNS = {"memory_records": "vector"}
_TOLERANCE = 1e-4


def with_vectors_apart(table: Table, name: str) -> Table:
    """As its `vectors`, where a snapshot finds them. A batch with anything else there stays as it is."""
    if (column := _COLUMNS.get(name)) is None or column not in table.names:
        return table
    cells = table.columns[table.names.index(column)]
    if not _are_of_unit_length(list(filter(None, cells))):
        return table
    columns = [[b""] * len(cells) if own is cells else own for own in table.columns]
    return replace(table, columns=columns, vectors=lambda: cells, exact={column: lambda: cells})


def _are_of_unit_length(cells: Sequence[bytes]) -> bool:
    if len({*map(len, cells)}) != 1 or len(cells[0]) % 4:
        return False
    vectors = np.frombuffer(b"".join(cells), "<f4").reshape(len(cells), -1)
    with np.errstate(all="ignore"):
        return bool((abs(np.einsum("ij,ij->i", vectors, vectors) - 1) < _TOLERANCE).all())
