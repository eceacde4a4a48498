"""What all parts of an open memory share."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from afterdelete.memory.access import Access
from afterdelete.memory.in_flight import InFlight
from afterdelete.memory.instructions import Intent
from afterdelete.memory.policy import Policy
from afterdelete.memory.stores import Change, Stores

#: Takes texts, the oldest first, and the most tokens that the summary may have.
Summariser = Callable[[list[str], int], str]
Classifier = Callable[[str], Intent | None]


@dataclass(frozen=True)
class Core:
    stores: Stores
    policy: Policy
    summarise: Summariser
    classify: Classifier
    in_flight: InFlight = field(default_factory=InFlight)
    #: Held for an audit or a compaction, and taken before the stores' lock.
    maintenance: threading.RLock = field(default_factory=threading.RLock)
    #: Hidden records that a running call will erase, once it has its snapshot.
    claimed: set[int] = field(default_factory=set)

    @contextmanager
    def change(self, access: Access, needs_vectors: bool = True) -> Iterator[Change]:
        with self.stores.change(needs_vectors) as change:
            self.in_flight.check(access)
            yield change
