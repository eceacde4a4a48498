"""The words of what this process has lately handed out or forgotten, by which it knows a late write.

They must not be stored, so another process may lack them. It then refuses what it cannot judge.
"""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from afterdelete.memory.payloads import whole_text

T = TypeVar("T")

_LIFETIME = 3600
_MOST_CHARACTERS = 20_000_000


@dataclass(frozen=True)
class Said:
    owner: str = field(repr=False)
    kind: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Order:
    about: str = field(repr=False)
    #: The digest of the user's own words, if it came from those.
    instruction: str | None
    removed: list[str] = field(repr=False)


class _Shelf(Generic[T]):
    """Drops the oldest. Use it in a writing transaction, of which there is one at a time."""

    def __init__(self) -> None:
        self._entries: OrderedDict[int, tuple[float, int, T]] = OrderedDict()
        self._size = 0

    def get(self, id: int) -> T | None:
        return self._entries[id][2] if id in self._entries else None

    def put(self, id: int, value: T, size: int, now: float) -> None:
        self._size += size - self._entries.pop(id, (0, 0, None))[1]
        self._entries[id] = now, size, value
        self.prune(now)

    def prune(self, now: float) -> None:
        while self._entries and (
            self._size > _MOST_CHARACTERS or next(iter(self._entries.values()))[0] < now - _LIFETIME
        ):
            self._size -= self._entries.popitem(last=False)[1][1]


class RecentWords:
    def __init__(self) -> None:
        #: By the id of the record, and of the tombstone.
        self.said, self.orders = _Shelf[Said](), _Shelf[Order]()

    def keep(self, rows: Iterable[Any], now: float) -> None:
        self.orders.prune(now)
        for row in rows:
            known = self.said.get(row.id) if row.kind == "message" else None
            said = known or Said(row.owner, row.kind, whole_text(row))
            self.said.put(row.id, said, len(said.text) + 300, now)
