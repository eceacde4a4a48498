"""What an earlier scan found in an object that cannot have changed since."""

import io
import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from afterdelete.auditor.engine.tally import Amount, Revision, Tally, Unread
from afterdelete.connectors import Advice, Depth, Lifetime


class Cached(NamedTuple):
    tally: Tally
    read_on: date
    #: The object's, then. A current version may have become an old one.
    depth: Depth
    #: The requests that it was not read for.
    missing: Sequence[int] = ()

    def as_of(self, depth: Depth, lifetime: Lifetime) -> Tally:
        tally = self._revised(Revision(depth=depth, lifetime=lifetime))
        tally.cached, tally.cached_since = tally.total(), self.read_on
        return tally

    def for_requests(
        self, positions: Mapping[int, int], missing: Sequence[int], mask: Callable[[str], str]
    ) -> "Cached":
        """`positions` leads from the earlier requests to those of today."""
        tally = self._revised(Revision(positions.get, mask))
        tally.read, tally.limits = defaultdict(Amount), set(map(mask, tally.limits))
        for place, amount in self.tally.read.items():
            tally.read[mask(place)].add(amount)
        return self._replace(tally=tally, missing=missing)

    def _revised(self, revision: Revision) -> Tally:
        return replace(
            self.tally, results={k: own.revised(revision) for k, own in self.tally.results.items()}
        )


_PARTS = (Cached, Tally, Amount, Unread, Depth, Advice, Lifetime, date, Counter, defaultdict)


def unpacked(data: bytes, result_parts: Sequence[type]) -> Cached:
    """Only for what this very code has pickled, as its seal has shown."""
    allowed = {(part.__module__, part.__name__): part for part in (*_PARTS, *result_parts)}

    class OnlyTallies(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return allowed[module, name]

    cached: Cached = OnlyTallies(io.BytesIO(data)).load()
    return cached
