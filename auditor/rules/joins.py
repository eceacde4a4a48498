"""Judges the rules that compare records with each other, from the digests that the workers sent."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.rules import kinds
from afterdelete.auditor.rules.observations import FACT, BatchFacts, Breach, Observed, is_among
from afterdelete.connectors import Depth

_SPREAD = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class Joined:
    """Each array has an entry for each fact of the rule's own records."""

    keys: Array
    #: By kind of finding.
    breaking: dict[str, Array] = field(default_factory=dict)
    #: References to a record that was not met.
    unresolved: int = 0
    #: For contradictions: the pairs of owner and topic, and those with several values.
    groups: tuple[int, int] = (0, 0)
    delays: Array = field(default_factory=lambda: np.zeros(0))

    def suspects(self) -> Array:
        return np.unique(np.concatenate([self.keys[:0], *(self.keys[b] for b in self.breaking.values())]))


def _all(batches: Sequence[BatchFacts], name: str) -> Array:
    return np.concatenate([np.zeros(0, FACT[name]), *(batch.each[name] for batch in batches)])


def _among(keys: Array, known: Array) -> Array:
    return is_among(keys, np.sort(known))


def join(rule: kinds.Rule, own: Sequence[BatchFacts], parents: Sequence[BatchFacts]) -> Joined:
    keys, parent_keys = _all(own, "key"), _all(parents, "key")
    exists, joined = _among(keys, parent_keys), Joined(keys)
    joined.unresolved = int((~exists).sum())
    if isinstance(rule, kinds.Orphans):
        is_live = _among(keys, parent_keys[_all(parents, "mark") == 1])
        joined.breaking = {"orphan": ~exists, "outlived": exists & ~is_live}
    elif isinstance(rule, kinds.Leaks):
        is_own = _among(keys * _SPREAD + _all(own, "mark"), parent_keys * _SPREAD + _all(parents, "mark"))
        joined.breaking = {"leak": exists & ~is_own}
    elif isinstance(rule, kinds.DeletionLog):
        # A record that was made after the entry has only been given the same key.
        made = _first_after(keys, np.full(len(keys), -np.inf), parent_keys, _all(parents, "since"))
        joined.breaking = {"not_deleted": made <= _all(own, "since")}
    elif isinstance(rule, kinds.TimeToInvalidate):
        changed = _first_after(keys, _all(own, "since"), parent_keys, _all(parents, "since"))
        joined.delays = _all(own, "until") - changed
        joined.breaking = {"slow_invalidation": joined.delays > rule.max_time}
        joined.delays = joined.delays[joined.delays >= 0]
    elif isinstance(rule, kinds.Contradictions):
        distinct = np.unique(keys * _SPREAD + _all(own, "mark"), return_index=True)[1]
        topics, counts = np.unique(keys[distinct] if rule.value else keys, return_counts=True)
        joined.breaking = {"contradiction": _among(keys, topics[counts > 1])}
        joined.groups = len(topics), int((counts > 1).sum())
    return joined


def _first_after(keys: Array, since: Array, parent_keys: Array, times: Array) -> Array:
    """For each key, the earliest of its parents' times that is later than its own. NaN if there is none."""
    pairs = np.dtype([("key", "u8"), ("time", "f8")])
    order = np.lexsort([times, parent_keys])
    known, sought = np.zeros(len(order) + 1, pairs), np.zeros(len(keys), pairs)
    known["key"][:-1], known["time"] = parent_keys[order], np.append(times[order], np.nan)
    sought["key"], sought["time"] = keys, since
    found = known[np.searchsorted(known[:-1], sought, "right")]
    return np.where(found["key"] == keys, found["time"], np.nan)


def confirmed(first: Sequence[BatchFacts], second: Sequence[BatchFacts], suspects: Array) -> list[BatchFacts]:
    """The first reading, with the second in place of what it had of the suspects."""
    return [*(BatchFacts(b.location, b.each[~is_among(b.each["key"], suspects)]) for b in first), *second]


def note_breaches(joined: Joined, own: Sequence[BatchFacts], observed: Observed) -> None:
    """A record with several references counts once."""
    start = 0
    for batch in own:
        counted = np.zeros(0, np.uint32)
        for kind, breaking in joined.breaking.items():
            rows = np.setdiff1d(batch.each["row"][breaking[start : start + len(batch.each)]], counted)
            spots = [batch.spots[row] for row in rows.tolist() if row in batch.spots]
            observed.breach(Breach(batch.location, Depth.LIVE, kind), len(rows), spots)
            counted = np.append(counted, rows)
        start += len(batch.each)
