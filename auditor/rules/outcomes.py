"""Turns what was observed for one rule into its figure, its findings and its gaps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from afterdelete.auditor.rules import joins, kinds
from afterdelete.auditor.rules.log_entries import DELETIONS
from afterdelete.auditor.rules.observations import AGE_EDGES, EXPIRY_EDGES, Observed
from afterdelete.auditor.rules.unknown_names import was_read_in_full
from afterdelete.reports import model
from afterdelete.reports.model import GapReason


@dataclass
class RuleOutcome:
    """`place` is masked."""

    rule: kinds.Rule
    place: str
    own: Observed
    parents: Observed = field(default_factory=Observed)
    unit: Literal["records", "share", "seconds"] = "records"
    figure: float | None = None
    threshold: float = 0
    is_minimum: bool = False

    @property
    def breaches(self) -> int:
        return sum(matches.failing for matches in self.own.breaches.values())

    @property
    def is_breached(self) -> bool:
        """A share of part of the records says nothing of all of them, unless none at all may break it."""
        if self.figure is None:
            return False
        is_absolute = self.unit == "records" or self.threshold == float(self.is_minimum)
        is_absolute |= getattr(self.rule, "percentile", 0) == 100
        is_beyond = self.figure < self.threshold if self.is_minimum else self.figure > self.threshold
        return is_beyond and (is_absolute or was_read_in_full(self.own))

    def joined(self) -> joins.Joined:
        joined = joins.join(self.rule, self.own.facts, self.parents.facts)
        if isinstance(self.rule, kinds.Orphans) and not self._knows_all_parents:
            joined.breaking = {}
        return joined

    @property
    def _knows_all_parents(self) -> bool:
        return was_read_in_full(self.parents)

    def conclude(self) -> None:
        joined, rule, own = self.joined(), self.rule, self.own
        joins.note_breaches(joined, own.facts, own)
        self._add_gaps(joined)
        total, broken = own.judged, self.breaches
        if isinstance(rule, kinds.Contradictions):
            total, broken = joined.groups
        if isinstance(rule, kinds.TimeToInvalidate):
            delays = np.concatenate([joined.delays, *own.delays])
            own.count_ages("", rule.max_time, delays)
            own.notes["whose source has changed"] += len(delays)
            figure = np.percentile(delays, rule.percentile, method="inverted_cdf") if len(delays) else 0
            self.unit, self.figure, self.threshold = "seconds", float(figure), rule.max_time
        elif (least := getattr(rule, "min_share", None)) is not None:
            self.unit, self.threshold, self.is_minimum = "share", least, True
            self.figure = _rounded((total - broken) / max(total, 1))
        elif (most := getattr(rule, "max_share", None)) is not None:
            self.unit, self.figure, self.threshold = "share", _rounded(broken / max(total, 1)), most
        else:
            self.figure, self.threshold = broken, getattr(rule, "max_count", 0)
        self.threshold = _rounded(self.threshold)
        if not (own.judged or broken) or (isinstance(rule, kinds.Orphans) and not self._knows_all_parents):
            self.figure = None

    def _add_gaps(self, joined: joins.Joined) -> None:
        rule, own = self.rule, self.own

        def add(reason: GapReason, detail: str, fix: str, count: int = 1) -> None:
            own.gap(self.place, reason, detail, fix, count)

        if not own.judged and not own.gaps:
            if not own.stored:
                add(GapReason.EMPTY, "The rule saw no record.", "Check the rule's `table` or `path`.")
            else:
                fix = (
                    "Check the rule's `where` and its fields. Records without a date of expiry need a `ttl`."
                )
                add(GapReason.EMPTY, "The rule applies to none of the records.", fix)
        elif isinstance(rule, kinds.Orphans) and not self._knows_all_parents:
            detail = "What these records refer to was not read in full, so they were not judged."
            add(GapReason.UNLISTED, detail, "Close the gap in the rule's `parent_table`.", joined.unresolved)
        elif joined.keys.size and self.parents.stored and not self.parents.judged:
            add(GapReason.EMPTY, "The rule's `parent_where` leaves no record.", "Check it for a typo.")
        elif isinstance(rule, kinds.DeletionLog):
            if own.judged and not (own.notes[DELETIONS] or rule.action in rule.optional):
                fix = "List the log's words for one in `actions`. "
                fix += "If there is none yet, add the action's field to `optional`."
                add(GapReason.EMPTY, "No entry is recognised as a deletion.", fix)
        elif isinstance(rule, kinds.Leaks | kinds.TimeToInvalidate):
            own.notes["not compared, for lack of a source to compare with"] += joined.unresolved
            if joined.unresolved == len(joined.keys) > 0:
                fix = "Check the rule's `column` and its parent's fields."
                add(GapReason.EMPTY, "No record has a source to compare it with.", fix)

    def ages(self) -> Sequence[model.Ages]:
        return [
            model.Ages(
                label=label,
                limit=limit,
                edges=list(EXPIRY_EDGES) if limit is None else [edge * limit for edge in AGE_EDGES],
                counts=counts.tolist(),
            )
            for (label, limit), counts in sorted(
                self.own.ages.items(),
                key=lambda item: (item[0][1] is None, item[0][1] or -math.inf, item[0][0]),
            )
        ]


def _rounded(number: float) -> float:
    """So that 7 of 100 is not above "7%"."""
    return round(number, 12)
