"""The report of a search for people: their findings and gaps, and a verdict for each request."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.auditor.engine.tally import Unread
from afterdelete.auditor.evidence.findings import Findings
from afterdelete.auditor.evidence.gaps import (
    FIXES,
    add_config_gaps,
    gaps_of,
    missing_controls,
    unmatched_id_fields,
)
from afterdelete.auditor.evidence.policy import StorePolicy
from afterdelete.auditor.evidence.report import Evidence
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.matching.masker import Masker, spelled
from afterdelete.auditor.requests.subjects import Subject, Subjects, deadline
from afterdelete.auditor.search.results import Matched, Matches
from afterdelete.connectors import Location
from afterdelete.reports import model
from afterdelete.reports.model import Finding, Gap, GapReason, Report
from afterdelete.reports.vocabulary import listed

UNCHECKED = "without an identifier were not checked: an orphaned order, a bare vector, a summary."
_SHOWN_COLUMNS = 12
_BLIND = "A value that the store is known to hold was not found in its live data."


class NamelessRecords:
    """What is known of the subjects' records that have no identifier. Without a snapshot, nothing is."""

    def summary(self, masker: Masker, request: int, layers: Mapping[str, str]) -> model.Snapshot | None:
        return None

    def chain(self, masker: Masker, request: int, steps: set[int]) -> list[model.Link]:
        return []

    def doubts(self, store: str, requests: int, declared: Container[str] | None) -> dict[int, str]:
        return {}

    def limits(self, requests: int, runs: Sequence[StoreRun]) -> Iterator[str]:
        if requests:
            yield f"Records {UNCHECKED}"


@dataclass
class SearchEvidence(Evidence):
    subjects: Subjects
    nameless: NamelessRecords = field(default_factory=NamelessRecords)
    #: Only the start of each unit was read, so a control that was not met says nothing.
    was_probed: bool = False

    def __post_init__(self) -> None:
        self._config, self._masker, self._runs = self.readout.config, self.readout.masker, self.readout.runs
        self.request_ids = self.subjects.public_ids(self._masker)

    @cached_property
    def namesakes(self) -> set[tuple[int, int]]:
        """Those of all stores."""
        return {pair for run in self._runs for pair in run.tally.of(Matched).namesakes}

    def report(self) -> Report:
        report, subjects = super().report(), self.subjects
        own = {
            "requests": list(self._requests(report)),
            "ignored_columns": [self._masker.name(title) for title in subjects.ignored_columns],
            "requests_left_out": [
                model.LeftOut(where=row.where, reason=row.reason) for row in subjects.left_out
            ],
            "assumptions": list(subjects.assumptions),
            "stores": [
                store.model_copy(update={"control_found": not missing_controls(run)})
                if run.store.keys.control and not self.was_probed
                else store
                for run, store in zip(self._runs, report.stores, strict=True)
            ],
            "systems": list(self._systems()),
        }
        return report.model_copy(update=own)

    def _findings(self) -> Iterator[tuple[Finding, Matches]]:
        chain = partial(self.nameless.chain, self._masker)
        findings = Findings(self.subjects, self.request_ids, self._config.dismissals, chain, self.namesakes)
        for run, name in self.readout.named_runs:
            policy = StorePolicy(run.store, self._masker, self.readout.today)
            yield from findings.of(run.tally.of(Matched), name, policy)

    def _limits(self) -> Iterator[str]:
        yield from self.nameless.limits(len(self.subjects.each), self._runs)
        yield "Of hashes, only an email's or phone's unsalted MD5, SHA-1 and SHA-256 were searched for."
        if self._config.has_rules:
            yield "The config's [[rules]] are no part of a scan. A check runs them."

    @cached_property
    def _has_short_ids(self) -> bool:
        return any(i.is_id and i.weak for i in self.subjects.identifiers)

    def _limits_in(self, run: StoreRun) -> Iterator[str]:
        if not self._has_short_ids:
            return
        if not run.store.keys.has_id_places:
            yield "The config does not say where ids live here, so a short id can only ask for review."
            return
        skipped = run.tally.of(Matched).skipped_numbers
        places = sorted(skipped.items(), key=lambda item: (-item[1], item[0]))
        shown = [f"{place} ({count:,})" for place, count in places[:_SHOWN_COLUMNS]]
        shown += [f"{len(places) - _SHOWN_COLUMNS:,} more places"] * (len(places) > _SHOWN_COLUMNS)
        if places:
            yield f"Short numbers where no id lives were skipped: {skipped.total():,}, in {listed(shown)}."
        for pattern in unmatched_id_fields(run) if run.tally.total().rows else ():
            yield f"The `id_fields` pattern {self._masker.name(pattern)} named no column."

    def _gaps(self) -> Iterator[Gap]:
        for run, name in self.readout.named_runs:
            add_config_gaps(run, self._masker)
            rest = run.store.name, name, self._config.accepted_gaps, self._masker, self.readout.today
            yield from gaps_of(run.tally.gaps, *rest)
            if (missing := missing_controls(run)) and not self.was_probed:
                unread = Unread(missing, {_BLIND})
                yield from gaps_of({(spelled(Location()), GapReason.CONTROL): unread}, *rest)
            declared = (
                {*self._config.left_out, *(other.store.name for other in self._runs)}
                if run is self._runs[0]
                else None
            )
            if doubts := self.nameless.doubts(run.store.name, len(self.subjects.each), declared):
                unread = Unread(len(doubts), set(map(self._masker.label, set(doubts.values()))))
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
        anywhere = any(other.store.keys.has_id_places for other in self._runs)
        undecided = (
            set() if run.store.keys.has_id_places else {key.request for key in run.tally.of(Matched).findings}
        )
        for position, subject in enumerate(self.subjects.each):
            id_decides = anywhere and position not in undecided
            watched = [i for i in subject.identifiers if not subject.returned or i.ends_with_account]
            if watched and all(i.weak and not (i.is_id and id_decides) for i in watched):
                yield self.request_ids[position]

    def _requests(self, report: Report) -> Iterator[model.RequestResult]:
        findings, gaps, layer_of = report.findings, report.gaps, {s.name: s.layer for s in report.stores}
        own_findings, own_gaps = defaultdict(list), defaultdict(list)
        for finding in findings:
            own_findings[finding.request].append(finding)
        for gap in gaps:
            for request_id in gap.requests or ():
                own_gaps[request_id].append(gap)
        # One open gap per store decides as all of them would, and there may be 10,000 requests.
        common = list({g.store: g for g in gaps if g.requests is None and g.accepted is None}.values())
        layers = {run.store.name: layer for run, layer in zip(self._runs, layer_of.values(), strict=True)}
        alike: dict[Hashable, model.RequestResult] = {}

        def result(request_id: str, subject: Subject) -> model.RequestResult:
            found, open_gaps = own_findings.get(request_id, []), common + own_gaps.get(request_id, [])
            return model.RequestResult(
                id=request_id,
                verdict=self._verdict(found, open_gaps, layer_of),
                layers=self._by_layer(found, open_gaps, layer_of),
                identifier_kinds=[
                    k.value for k in Kind if any(i.kind.reported is k for i in subject.identifiers)
                ],
                **self._request_dates(subject),
            )

        for position, (request_id, subject) in enumerate(
            zip(self.request_ids, self.subjects.each, strict=True)
        ):
            is_singled_out = request_id in own_findings or request_id in own_gaps
            if (likeness := position if is_singled_out else subject.likeness) not in alike:
                alike[likeness] = result(request_id, subject)
            snapshot = self.nameless.summary(self._masker, position, layers)
            yield alike[likeness].model_copy(update={"id": request_id, "snapshot": snapshot})

    def _request_dates(self, subject: Subject) -> dict[str, Any]:
        regime = subject.regime or self._config.controller.regime
        due = subject.received and deadline(subject.received, regime, subject.extension)
        return {
            "received": subject.received,
            "erased": subject.erased,
            "returned": subject.returned,
            "regime": regime,
            "extension": subject.extension,
            "deadline": due,
            "days_left": due and (due - self.readout.today).days,
        }

    def _systems(self) -> Iterator[model.System]:
        contact = self._masker.contact
        for system in self._config.systems:
            owner = system.owner and contact(system.owner)
            note = system.note and self._masker.remark(system.note)
            yield model.System(name=contact(system.name), role=system.role, owner=owner, note=note)
