"""What an earlier scan found in an object that cannot have changed since."""

import io
import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from afterdelete.auditor.identifiers import Kind
from afterdelete.auditor.lineage.ownership import Owner
from afterdelete.auditor.lineage.sightings import Clue, Item, Sighting, Tie, Trail
from afterdelete.auditor.matching.confirming import Touch
from afterdelete.auditor.matching.spelling import Doubt, How
from afterdelete.auditor.tally import Amount, FindingKey, Matches, Tally, Unread
from afterdelete.connectors import Advice, Depth, Lifetime

Rekey = Callable[[FindingKey], FindingKey]


@dataclass(frozen=True)
class Carried:
    tally: Tally
    read_on: date
    #: The object's, then. A current version may have become an old one.
    depth: Depth
    #: The requests that it was not read for.
    missing: Sequence[int] = ()

    def as_of(self, depth: Depth, lifetime: Lifetime) -> Tally:
        def rekey(key: FindingKey) -> FindingKey:
            return key._replace(depth=max(key.depth, depth, key=list(Depth).index), lifetime=lifetime)

        tally = _rewritten(self.tally, lambda request: request, rekey)
        tally.carried, tally.carried_since = tally.total(), self.read_on
        return tally

    def for_requests(
        self, positions: Mapping[int, int], missing: Sequence[int], mask: Callable[[str], str]
    ) -> "Carried":
        """`positions` leads from the earlier requests to those of today, who may be named in a location."""
        tally = _rewritten(self.tally, positions.get, lambda key: key._replace(location=mask(key.location)))
        tally.read, tally.limits = defaultdict(Amount), set(map(mask, tally.limits))
        for place, amount in self.tally.read.items():
            tally.read[mask(place)].add(amount)
        return replace(self, tally=tally, missing=missing)


def _rewritten(old: Tally, position: Callable[[int], int | None], rekey: Rekey) -> Tally:
    new = replace(old, findings=defaultdict(Matches), trail=Trail())
    for key, matches in old.findings.items():
        if (request := position(key.request)) is not None:
            new.findings[rekey(key._replace(request=request))].add(matches)
    new.lookalikes = {(now, *rest) for then, *rest in old.lookalikes if (now := position(then)) is not None}  # type: ignore[misc]
    trail = new.trail
    trail.shared = {
        i._replace(request=now) for i in old.trail.shared if (now := position(i.request)) is not None
    }
    trail.identified.update(
        {now: n for then, n in old.trail.identified.items() if (now := position(then)) is not None}
    )
    for sighting in old.trail.sightings:
        if (request := position(sighting.request)) is not None:
            clues = [
                Clue(
                    rekey(key._replace(request=request)),
                    where,
                    tuple(i._replace(request=request) for i in items),
                )
                for key, where, items in sighting.clues
            ]
            trail.note(replace(sighting, request=request, clues=clues))
    return new


_PARTS = {
    (part.__module__, part.__name__): part
    for part in (
        *(Carried, Tally, FindingKey, Matches, Amount, Unread, Trail, Sighting, Clue, Item, Touch),
        *(Kind, Tie, Owner, How, Doubt, Depth, Advice, Lifetime, date, Counter, defaultdict),
    )
}


class _OnlyTallies(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _PARTS[module, name]


def unpacked(data: bytes) -> Carried:
    """Only for what this very code has packed, as its seal has shown."""
    carried: Carried = _OnlyTallies(io.BytesIO(data)).load()
    return carried


def packed(carried: Carried) -> bytes:
    return pickle.dumps(carried)
