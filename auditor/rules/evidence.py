"""Puts the rules' outcomes together into a report."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from afterdelete.auditor.engine.tally import Unread
from afterdelete.auditor.evidence.findings import finding_id
from afterdelete.auditor.evidence.gaps import gaps_of
from afterdelete.auditor.evidence.policy import dismissed
from afterdelete.auditor.evidence.report import Evidence
from afterdelete.auditor.evidence.verdicts import verdict
from afterdelete.auditor.rules.kinds import Linked
from afterdelete.auditor.rules.outcomes import RuleOutcome
from afterdelete.auditor.search.results import Matches, first_keys
from afterdelete.reports.model import Finding, FindingKind, Gap, Report, RuleKind, RuleResult, Status

_LIMITS = [
    "Only the tables, collections and paths that a rule names were read.",
    "Write logs and what a delete leaves in a store's own files were not read. A scan reads them.",
]
#: They do not change what a figure measures.
_OUTSIDE_THE_DEFINITION = {"name", "max_count", "max_share", "min_share", "max_time"}
_REMOVE = "Remove it, also from copies and summaries, and refuse it where records are written."
_REMEDIES = {
    "expired": "Delete them, and schedule a job that does. Leaving them out of reads is not deleting them.",
    "soft_deleted": "Delete these records for good, and schedule a job that does so after the grace period.",
    "orphan": "Delete these records, and have them deleted along with their source or owner.",
    "outlived": "Delete or invalidate these records, or rebuild them from the sources that are still live.",
    "no_owner": "Give these records their owner, or delete them. No erasure request can reach them.",
    "no_source": "Record the source whenever one is written. Fill it in for these, or delete them.",
    "leak": "Stop serving these records, and find what filed them under the wrong owner. Someone may have "
    "seen another person's data, which may have to be reported.",
    "log_content": "Blank this column, and log ids in its place. If it holds no personal data, add it to "
    "the rule's `free_text`.",
    "log_incomplete": "Log the action, the actor, the time and the ids of each deletion.",
    "not_deleted": "Delete the records that these entries name, and log a deletion only once it is done.",
    "card": _REMOVE,
    "iban": _REMOVE,
    "national_id": _REMOVE,
    "credential": f"Revoke it first. {_REMOVE}",
    "stale": "Confirm, refresh or invalidate these records.",
    "contradiction": "Keep one current value for each owner and topic, and mark the others as superseded.",
    "slow_invalidation": "Invalidate a record when its source changes, or run that job more often.",
}


@dataclass
class RuleEvidence(Evidence):
    outcomes: Sequence[RuleOutcome]
    #: Masked.
    names: Sequence[str]
    rules_left_out: int

    @cached_property
    def _shown(self) -> dict[str, str]:
        return {run.store.name: name for run, name in self.readout.named_runs}

    def _findings(self) -> Iterator[tuple[Finding, Matches]]:
        for name, outcome in zip(self.names, self.outcomes, strict=True):
            store = self._shown[outcome.rule.store]
            for (location, depth, kind), matches in sorted(outcome.own.breaches.items()):
                finding = Finding(
                    id=finding_id(name, store, location, depth, kind),
                    request=name,
                    store=store,
                    location=location,
                    depth=depth.value,
                    status=Status.FAIL if outcome.is_breached else Status.TOLERATED,
                    count=matches.failing,
                    kind=cast(FindingKind, kind),
                    matched=["by_rule"],
                    row_keys=first_keys(matches.rows),
                    remedy=_REMEDIES[kind],
                )
                entries = [entry for entry in self.readout.config.dismissals if entry.finding == finding.id]
                yield dismissed(finding, entries, self.readout.masker, self.readout.today), matches

    def _gaps(self) -> Iterator[Gap]:
        """Rules that meet the same gap share it."""
        for store, shown in self._shown.items():
            unread: dict[tuple[str, str], Unread] = defaultdict(Unread)
            rules = defaultdict(list)
            for name, outcome in zip(self.names, self.outcomes, strict=True):
                parent_store = getattr(outcome.rule, "parent_store", None) or outcome.rule.store
                for own_store, observed in (
                    (outcome.rule.store, outcome.own),
                    (parent_store, outcome.parents),
                ):
                    for key, own in observed.gaps.items() if own_store == store else ():
                        most = max(unread[key].count, own.count)
                        unread[key].add(own)
                        unread[key].count = most
                        rules[key].append(name)
            for gap in gaps_of(
                unread,
                store,
                shown,
                self.readout.config.accepted_gaps,
                self.readout.masker,
                self.readout.today,
            ):
                yield gap.model_copy(update={"rules": list(dict.fromkeys(rules[gap.location, gap.reason]))})

    def _limits(self) -> list[str]:
        left_out = [f"Rules that this run left out: {self.rules_left_out:,}."] * bool(self.rules_left_out)
        return [*_LIMITS, *left_out]

    def report(self) -> Report:
        report = super().report()
        rules = [self._result(name, own, report) for name, own in zip(self.names, self.outcomes, strict=True)]
        return report.model_copy(update={"rules": rules})

    def _result(self, name: str, outcome: RuleOutcome, report: Report) -> RuleResult:
        rule, parent = outcome.rule, None
        if isinstance(rule, Linked) and rule.has_parent:
            places = ", ".join(map(self.readout.masker.name, (*rule.parent_path, *rule.parent_table)))
            parent = f"{self._shown[rule.parent_store or rule.store]}: {places}"
        findings = [finding for finding in report.findings if finding.request == name]
        written = json.dumps(
            rule.model_dump(exclude=_OUTSIDE_THE_DEFINITION, exclude_defaults=True), sort_keys=True
        )
        definition = self.readout.masker.name(outcome.unit) + self.readout.masker.label(written, secrets=True)
        return RuleResult(
            name=name,
            kind=cast(RuleKind, rule.kind),
            store=self._shown[rule.store],
            location=outcome.place,
            parent=parent,
            definition=hashlib.sha256(definition.encode()).hexdigest()[:16],
            verdict=verdict(
                findings, [gap for gap in report.gaps if name in (gap.rules or ())], self.readout.strict
            ),
            records=outcome.own.judged,
            breaches=outcome.breaches,
            unit=outcome.unit,
            figure=outcome.figure,
            threshold=outcome.threshold,
            is_minimum=outcome.is_minimum,
            percentile=getattr(rule, "percentile", None),
            notes={what: count for what, count in sorted(outcome.own.notes.items()) if count},
            ages=[
                ages.model_copy(update={"label": self.readout.masker.name(ages.label)})
                for ages in outcome.ages()
            ],
        )
