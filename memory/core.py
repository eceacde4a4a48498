"""What all parts of an open memory share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from afterdelete.memory import tombstones
from afterdelete.memory.access import Access
from afterdelete.memory.change import Change
from afterdelete.memory.database import Database
from afterdelete.memory.instructions import Intent
from afterdelete.memory.policy import Policy
from afterdelete.memory.recent_words import RecentWords
from afterdelete.memory.vectors import Model

#: Takes texts, the oldest first, and the most tokens that the summary may have.
Summariser = Callable[[list[str], int], str]
Classifier = Callable[[str], Intent | None]


@dataclass(frozen=True)
class Core:
    database: Database
    model: Model
    policy: Policy
    summarise: Summariser
    classify: Classifier
    #: LangGraph's, if the application has given one.
    checkpointer: Any
    recent: RecentWords = field(default_factory=RecentWords)

    @contextmanager
    def view(self, access: Access) -> Iterator[Change]:
        with self.database.view() as change:
            tombstones.check_user(change, access)
            yield change

    @contextmanager
    def change(self, access: Access) -> Iterator[Change]:
        with self.database.change() as change:
            tombstones.check_user(change, access)
            yield change

    def clock(self) -> int:
        with self.database.view() as change:
            return tombstones.clock(change)
