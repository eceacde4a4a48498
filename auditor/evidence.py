"""Puts the stores' tallies together into a report."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from importlib.metadata import version
from typing import Any

from afterdelete.auditor.clock import now
from afterdelete.auditor.config import Config
from afterdelete.auditor.config_lines import path_in_repository, store_lines
from afterdelete.auditor.coverage import store_result
from afterdelete.auditor.findings import Findings
from afterdelete.auditor.gaps import FIXES, add_config_gaps, gaps_of
from afterdelete.auditor.identifiers import Kind
from afterdelete.auditor.lineage.traced import Traced
from afterdelete.auditor.masking import Masker, spelled
from afterdelete.auditor.policy.deadlines import deadline
from afterdelete.auditor.policy.rulings import Policy
from afterdelete.auditor.store_run import StoreRun
from afterdelete.auditor.subjects import Subject, Subjects
from afterdelete.auditor.tally import Matches, Unread
from afterdelete.auditor.verdicts import verdict
from afterdelete.connectors import Location
from afterdelete.reports import model
from afterdelete.reports.model import Finding, Gap, GapReason, Report, Status

_HASHES = "Of hashes, only an email's or phone's unsalted MD5, SHA-1 and SHA-256 were searched for."


@dataclass
class Evidence:
    config: Config
    subjects: Subjects
    masker: Masker
    runs: Sequence[StoreRun]
    started_at: datetime
    strict: bool = False
    drill: model.Drill | None = None
    more_gaps: Sequence[Gap] = ()
    traced: Traced = field(default_factory=Traced)

    def _verdict(
        self, findings: Iterable[Finding], gaps: Iterable[Gap], stores: Container[str]
    ) -> model.Verdict:
        """Of these stores."""
        losses = self.drill.losses if self.drill else ()
        return verdict(
            (finding for finding in findings if finding.store in stores),
            (gap for gap in gaps if gap.store in stores),
            self.strict,
            (loss for loss in losses if loss.store in stores),
        )

    @cached_property
    def request_ids(self) -> list[str]:
        return self.subjects.public_ids(self.masker)

    @cached_property
    def store_names(self) -> list[str]:
        names = [run.name for run in self.runs]
        return [name if names.count(name) == 1 else f"{name} {n}" for n, name in enumerate(names, 1)]

    @cached_property
    def matches(self) -> list[tuple[Finding, Matches]]:
        findings, today = (
            Findings(
                self.subjects,
                self.request_ids,
                self.config.dismissals,
                partial(self.traced.chain, self.masker),
            ),
            self.started_at.date(),
        )
        found = [
            pair
            for run, name in zip(self.runs, self.store_names, strict=True)
            for pair in findings.of(run.tally, name, Policy(run.store, self.masker, today))
        ]
        return sorted(found, key=lambda pair: list(Status).index(pair[0].status))

    def report(self) -> Report:
        findings, gaps = [finding for finding, _ in self.matches], [*self._gaps(), *self.more_gaps]
        stores, lines = [], store_lines(self.config.text)
        for run, name in zip(self.runs, self.store_names, strict=True):
            result = store_result(
                run, name, self._verdict(findings, gaps, [name]), self.runs, self.subjects, self.masker
            )
            stores.append(result.model_copy(update={"config_line": lines.get(run.store.name)}))
        controller, contact = self.config.controller, self.masker.contact
        layer_of = {store.name: store.layer for store in stores}
        return Report(
            tool_version=version("afterdelete"),
            started_at=self.started_at,
            finished_at=now(),
            verdict=self._verdict(findings, gaps, layer_of),
            strict=self.strict,
            config_digest=self._config_digest(),
            layers=self._by_layer(findings, gaps, layer_of),
            requests=list(self._requests(findings, gaps, layer_of)),
            stores=stores,
            stores_left_out=[self.masker.label(name) for name in self.config.left_out],
            findings=findings,
            gaps=gaps,
            limits=self._limits(),
            ignored_columns=[self.masker.name(title) for title in self.subjects.ignored_columns],
            requests_left_out=[
                model.LeftOut(where=entry.where, reason=entry.reason) for entry in self.subjects.left_out
            ],
            assumptions=list(self.subjects.assumptions),
            controller=controller.name and contact(controller.name),
            contact=controller.contact and contact(controller.contact),
            systems=list(self._systems()),
            config_file=self.masker.label(path_in_repository(self.config.path)) if self.config.path else None,
            drill=self.drill,
        )

    def _config_digest(self) -> str:
        lines = (self.masker.label(line, secrets=True) for line in self.config.text.splitlines())
        return "sha256:" + hashlib.sha256("\n".join(lines).encode()).hexdigest()

    def _limits(self) -> list[str]:
        rules = (
            ["The config's [[rules]] are no part of a scan. A check runs them."]
            if self.config.has_rules
            else []
        )
        return [*self.traced.limits(len(self.subjects.each), self.runs), _HASHES, *rules]

    def _gaps(self) -> Iterator[Gap]:
        for run, name in zip(self.runs, self.store_names, strict=True):
            add_config_gaps(run, self.masker)
            rest = run.store.name, name, self.config.accepted_gaps, self.masker, self.started_at.date()
            yield from gaps_of(run.tally.gaps, *rest)
            declared = (
                {*self.config.left_out, *(other.store.name for other in self.runs)}
                if run is self.runs[0]
                else None
            )
            if doubts := self.traced.doubts(run.store.name, len(self.subjects.each), declared):
                unread = Unread(len(doubts), set(map(self.masker.label, set(doubts.values()))))
                (gap,) = gaps_of({(spelled(Location()), GapReason.SNAPSHOT): unread}, *rest)
                yield gap.model_copy(update={"requests": [self.request_ids[request] for request in doubts]})
            too_weak = list(self._too_weak_for(run))
            if too_weak:
                yield Gap(
                    store=name,
                    location=spelled(Location()),
                    reason=GapReason.WEAK_IDENTIFIERS,
                    count=len(too_weak),
                    detail="A request has only identifiers that cannot be told from a coincidence.",
                    fix=FIXES[GapReason.WEAK_IDENTIFIERS],
                    requests=too_weak,
                )

    def _too_weak_for(self, run: StoreRun) -> Iterator[str]:
        """A short id decides where ids have a place, and in a store where it does not occur at all."""
        anywhere = any(other.store.keys.has_id_places for other in self.runs)
        undecided = set() if run.store.keys.has_id_places else {key.request for key in run.tally.findings}
        for position, subject in enumerate(self.subjects.each):
            id_decides = anywhere and position not in undecided
            watched = [i for i in subject.identifiers if i.ends_with_account or not subject.returned]
            if watched and all(i.weak and not (i.kind is Kind.ID and id_decides) for i in watched):
                yield self.request_ids[position]

    def _by_layer(
        self, findings: Sequence[Finding], gaps: Sequence[Gap], layer_of: dict[str, str]
    ) -> dict[str, model.Verdict]:
        return {
            layer: self._verdict(findings, gaps, {name for name, own in layer_of.items() if own == layer})
            for layer in dict.fromkeys(layer_of.values())
        }

    def _requests(
        self, findings: Sequence[Finding], gaps: Sequence[Gap], layer_of: dict[str, str]
    ) -> Iterator[model.RequestResult]:
        own_findings, own_gaps = defaultdict(list), defaultdict(list)
        for finding in findings:
            own_findings[finding.request].append(finding)
        for gap in gaps:
            for request_id in gap.requests or ():
                own_gaps[request_id].append(gap)
        # One open gap per store decides as all of them would, and there may be 10,000 requests.
        common = list({g.store: g for g in gaps if g.requests is None and g.accepted is None}.values())
        layers = {run.store.name: layer for run, layer in zip(self.runs, layer_of.values(), strict=True)}
        for position, (request_id, subject) in enumerate(
            zip(self.request_ids, self.subjects.each, strict=True)
        ):
            found, open_gaps = own_findings[request_id], common + own_gaps[request_id]
            yield model.RequestResult(
                id=request_id,
                verdict=self._verdict(found, open_gaps, layer_of),
                layers=self._by_layer(found, open_gaps, layer_of),
                identifier_kinds=[k.value for k in Kind if any(i.kind is k for i in subject.identifiers)],
                snapshot=self.traced.summary(position, layers),
                **self._request_dates(subject),
            )

    def _request_dates(self, subject: Subject) -> dict[str, Any]:
        regime = subject.regime or self.config.controller.regime
        due = subject.received and deadline(subject.received, regime, subject.extension)
        return {
            "received": subject.received,
            "erased": subject.erased,
            "returned": subject.returned,
            "regime": regime,
            "extension": subject.extension,
            "deadline": due,
            "days_left": due and (due - self.started_at.date()).days,
        }

    def _systems(self) -> Iterator[model.System]:
        contact = self.masker.contact
        for system in self.config.systems:
            owner, note = (
                system.owner and contact(system.owner),
                system.note and self.masker.remark(system.note),
            )
            yield model.System(name=contact(system.name), role=system.role, owner=owner, note=note)
