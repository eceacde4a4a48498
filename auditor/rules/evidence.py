"""Puts the rules' outcomes together into a report."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from afterdelete.auditor.evidence import Evidence
from afterdelete.auditor.gaps import gaps_of
from afterdelete.auditor.policy.dismissals import dismissed
from afterdelete.auditor.rules.entries import Linked
from afterdelete.auditor.rules.remedies import REMEDIES
from afterdelete.auditor.rules.results import Outcome
from afterdelete.auditor.tally import Matches, Unread, first_keys
from afterdelete.auditor.verdicts import verdict
from afterdelete.reports.model import Finding, FindingKind, Gap, Report, RuleKind, RuleResult, Status

_LIMITS = [
    "Only the tables, collections and paths that a rule names were read.",
    "Write logs and what a delete leaves in a store's own files were not read. A scan reads them.",
]
#: They do not change what a figure measures.
_OUTSIDE_THE_DEFINITION = {"name", "max_count", "max_share", "min_share", "max_time"}


@dataclass
class RuleEvidence(Evidence):
    outcomes: Sequence[Outcome] = ()
    #: Masked.
    names: Sequence[str] = ()
    rules_left_out: int = 0

    @cached_property
    def _shown(self) -> dict[str, str]:
        return {run.store.name: name for run, name in zip(self.runs, self.store_names, strict=True)}

    @cached_property
    def matches(self) -> list[tuple[Finding, Matches]]:
        found = []
        for name, outcome in zip(self.names, self.outcomes, strict=True):
            store = self._shown[outcome.rule.store]
            for (location, depth, kind), matches in sorted(outcome.own.breaches.items()):
                identity = json.dumps([name, store, location, depth, kind])
                finding = Finding(
                    id=hashlib.sha256(identity.encode()).hexdigest()[:16],
                    request=name,
                    store=store,
                    location=location,
                    depth=depth.value,
                    status=Status.FAIL if outcome.is_breached else Status.TOLERATED,
                    count=matches.failing,
                    kind=cast(FindingKind, kind),
                    matched=["by_rule"],
                    row_keys=first_keys(matches.rows),
                    remedy=REMEDIES[kind],
                )
                entries = [entry for entry in self.config.dismissals if entry.finding == finding.id]
                found.append((dismissed(finding, entries, self.masker, self.started_at.date()), matches))
        return sorted(found, key=lambda pair: list(Status).index(pair[0].status))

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
            today = self.started_at.date()
            for gap in gaps_of(unread, store, shown, self.config.accepted_gaps, self.masker, today):
                yield gap.model_copy(update={"rules": list(dict.fromkeys(rules[gap.location, gap.reason]))})

    def _limits(self) -> list[str]:
        left_out = [f"Rules that this run left out: {self.rules_left_out:,}."] * bool(self.rules_left_out)
        return [*_LIMITS, *left_out]

    def report(self) -> Report:
        report = super().report()
        rules = [self._result(name, own, report) for name, own in zip(self.names, self.outcomes, strict=True)]
        return report.model_copy(update={"rules": rules, "systems": []})

    def _result(self, name: str, outcome: Outcome, report: Report) -> RuleResult:
        rule, parent = outcome.rule, None
        if isinstance(rule, Linked) and rule.has_parent:
            places = ", ".join(map(self.masker.name, (*rule.parent_path, *rule.parent_table)))
            parent = f"{self._shown[rule.parent_store or rule.store]}: {places}"
        findings = [finding for finding in report.findings if finding.request == name]
        written = json.dumps(
            rule.model_dump(exclude=_OUTSIDE_THE_DEFINITION, exclude_defaults=True), sort_keys=True
        )
        definition = self.masker.name(outcome.unit) + self.masker.label(written, secrets=True)
        return RuleResult(
            name=name,
            kind=cast(RuleKind, rule.kind),
            store=self._shown[rule.store],
            location=outcome.place,
            parent=parent,
            definition=hashlib.sha256(definition.encode()).hexdigest()[:16],
            verdict=verdict(findings, [gap for gap in report.gaps if name in (gap.rules or ())], self.strict),
            records=outcome.own.judged,
            breaches=outcome.breaches,
            unit=outcome.unit,
            figure=outcome.figure,
            threshold=outcome.threshold,
            is_minimum=outcome.is_minimum,
            percentile=getattr(rule, "percentile", None),
            notes={what: count for what, count in sorted(outcome.own.notes.items()) if count},
            ages=[ages.model_copy(update={"label": self.masker.name(ages.label)}) for ages in outcome.ages()],
        )
