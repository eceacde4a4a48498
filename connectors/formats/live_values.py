"""Tells a copy of a live value, as in an index or in statistics, from what was deleted."""

import hashlib
import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from itertools import islice

from afterdelete.connectors.batches import CELL_SEPARATOR, Salvage, Table
from afterdelete.connectors.formats import control_bytes

_LONGEST_NEEDLE = 64
_MOST_TWINS = 2000
#: Statistics keep so many of a text's first bytes.
_KEPT_BYTES = (8, 12)


class LiveValues:
    """Reads nothing until it is asked, which is for a match only."""

    def __init__(self, values: Callable[[], Iterable[Iterable[bytes]]]) -> None:
        """`values` gives them in batches."""
        self._values = values

    @cached_property
    def _all(self) -> mmap.mmap:
        with tempfile.TemporaryFile() as file:
            for batch in self._values():
                file.write(CELL_SEPARATOR + CELL_SEPARATOR.join(batch))
            file.write(CELL_SEPARATOR)
            file.flush()
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def hold(self, value: bytes) -> bool:
        return self._all.find(CELL_SEPARATOR + value + CELL_SEPARATOR, 0) >= 0

    def salvage_of(self, table: Table) -> Salvage:
        """For a table of whole values, if the live ones were `labelled`."""
        columns, vectors = dict(zip(table.names, table.columns, strict=True)), cache(table.vectors or list)

        def repeats_live(row: int, name: str, _: bytes) -> bool:
            return self.hold(
                _label(name) + columns[name][row] if name in columns else _digest(vectors()[row])
            )

        return Salvage(cell_repeats_live=repeats_live)

    def explain(self, scrap: bytes, start: int, end: int) -> bool:
        """Whether the bytes around this span are a live value. They may touch others on either side."""
        for at in islice(self._places(scrap[start : min(end, start + _LONGEST_NEEDLE)]), _MOST_TWINS):
            before = min(at - self._all.rfind(CELL_SEPARATOR, 0, at) - len(CELL_SEPARATOR), start)
            value = self._all[at - before : self._all.find(CELL_SEPARATOR, at)]
            around = scrap[start - before : start - before + len(value)]
            if len(value) >= end - start + before and (value.startswith(around) or _is_cut(value, around)):
                return True
        return False

    def _places(self, needle: bytes) -> Iterator[int]:
        at = -1
        while (at := self._all.find(needle, at + 1)) >= 0:
            yield at


def _is_cut(value: bytes, around: bytes) -> bool:
    return any(
        around[:size] == value[:size]
        and not control_bytes.of(value[:size])
        and control_bytes.of(around[size : size + 2])
        for size in _KEPT_BYTES
    )


def labelled(table: Table) -> Iterator[bytes]:
    """Its cells, each with its column's name, since an amount may equal a deleted id."""
    for name, column in zip(table.names, table.columns, strict=True):
        yield from map(_label(name).__add__, set(column))
    yield from map(_digest, table.vectors() if table.vectors else ())


def _digest(vector: bytes) -> bytes:
    return hashlib.sha256(vector).digest()


def _label(name: str) -> bytes:
    return name.encode("utf-8", "surrogatepass") + b"\0"
