"""Puts the stores' tallies together into a report."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version

from afterdelete.auditor.config import Config
from afterdelete.auditor.gaps import FIXES, add_config_gaps, gaps_of, unmatched_id_fields
from afterdelete.auditor.identifiers import Kind
from afterdelete.auditor.masking import Masker, spelled
from afterdelete.auditor.store_run import StoreRun
from afterdelete.auditor.subjects import Subjects
from afterdelete.auditor.tally import FindingKey, Matches, first_keys
from afterdelete.auditor.verdicts import verdict
from afterdelete.connectors import Depth, Location
from afterdelete.connectors.scope import NOT_INCLUDED
from afterdelete.reports import model
from afterdelete.reports.model import Finding, Gap, GapReason, Report, Status

_SHOWN_PLACES = 200
_STANDING_LIMITS = [
    "Records without an identifier were not checked: an orphaned order, a bare vector, a summary.",
    "Identifiers in base64, in hex, as hashes or in older East Asian encodings were not searched for.",
]


@dataclass
class Evidence:
    config: Config
    subjects: Subjects
    masker: Masker
    runs: Sequence[StoreRun]
    started_at: datetime
    strict: bool = False

    @cached_property
    def request_ids(self) -> list[str]:
        return self.subjects.public_ids(self.masker)

    @cached_property
    def store_names(self) -> list[str]:
        names = [run.name for run in self.runs]
        return [name if names.count(name) == 1 else f"{name} {n}" for n, name in enumerate(names, 1)]

    @cached_property
    def matches(self) -> list[tuple[Finding, Matches]]:
        found = [
            (self._finding(run, name, key, matches), matches)
            for run, name in zip(self.runs, self.store_names, strict=True)
            for key, matches in sorted(run.tally.settled_findings().items(), key=lambda item: item[0][:4])
        ]
        return sorted(found, key=lambda pair: pair[0].status is not Status.FAIL)

    def report(self) -> Report:
        findings, gaps = [finding for finding, _ in self.matches], list(self._gaps())
        stores = [
            self._store(
                run, name, [f for f in findings if f.store == name], [g for g in gaps if g.store == name]
            )
            for run, name in zip(self.runs, self.store_names, strict=True)
        ]
        layer_of = {store.name: store.layer for store in stores}
        return Report(
            tool_version=version("afterdelete"),
            started_at=self.started_at,
            finished_at=datetime.now(UTC).replace(microsecond=0),
            verdict=verdict(findings, gaps, self.strict),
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
        )

    def _config_digest(self) -> str:
        lines = (self.masker.label(line, secrets=True) for line in self.config.text.splitlines())
        return "sha256:" + hashlib.sha256("\n".join(lines).encode()).hexdigest()

    def _limits(self) -> list[str]:
        rules = ["The config's [[rules]] are no part of a scan."] if self.config.has_rules else []
        return [*_STANDING_LIMITS, *rules]

    def _finding(self, run: StoreRun, store: str, key: FindingKey, matches: Matches) -> Finding:
        request = self.request_ids[key.request]
        identity = json.dumps([request, store, key.location, key.depth, key.kind])
        remedies = run.store.connector.remedies
        remedy = remedies.get(key.depth) or remedies[Depth.LIVE]
        return Finding(
            id=hashlib.sha256(identity.encode()).hexdigest()[:16],
            request=request,
            store=store,
            location=key.location,
            depth=key.depth.value,
            status=Status.FAIL if matches.failing else Status.REVIEW,
            count=matches.failing or matches.doubtful,
            more_to_review=matches.doubtful if matches.failing else 0,
            kind=key.kind.value,
            matched=sorted(map(str, matches.hows)),
            doubts=sorted(map(str, matches.doubts)) if matches.doubtful else [],
            row_keys=first_keys(matches.rows),
            lines=sorted(matches.lines),
            remedy=remedy if matches.failing else f"Check whether this is the person. If so: {remedy}",
        )

    def _gaps(self) -> Iterator[Gap]:
        for run, name in zip(self.runs, self.store_names, strict=True):
            add_config_gaps(run, self.masker)
            yield from gaps_of(run, name, self.config.accepted_gaps, self.masker, self.started_at.date())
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
            if all(i.weak and not (i.kind is Kind.ID and id_decides) for i in subject.identifiers):
                yield self.request_ids[position]

    def _by_layer(
        self, findings: Sequence[Finding], gaps: Sequence[Gap], layer_of: dict[str, str]
    ) -> dict[str, model.Verdict]:
        return {
            layer: verdict(
                (f for f in findings if layer_of[f.store] == layer),
                (g for g in gaps if layer_of[g.store] == layer),
                self.strict,
            )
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
        for request_id, subject in zip(self.request_ids, self.subjects.each, strict=True):
            found, open_gaps = own_findings[request_id], common + own_gaps[request_id]
            yield model.RequestResult(
                id=request_id,
                verdict=verdict(found, open_gaps, self.strict),
                layers=self._by_layer(found, open_gaps, layer_of),
                identifier_kinds=[k.value for k in Kind if any(i.kind is k for i in subject.identifiers)],
            )

    def _store(self, run: StoreRun, name: str, findings: list[Finding], gaps: list[Gap]) -> model.StoreResult:
        total, mask = run.tally.total(), self.masker.name
        places = sorted(run.tally.read.items(), key=lambda item: (-item[1].size, item[0]))
        was_read = bool(run.units_read or total.size)
        return model.StoreResult(
            name=name,
            kind=run.store.keys.kind,
            layer=self.masker.label(run.store.layer),
            source=mask(run.store.source),
            verdict=verdict(findings, gaps, self.strict),
            depths=[depth.value for depth in Depth if depth in run.depths and was_read],
            read=model.Read(
                places=len(places),
                rows=total.rows,
                files=total.files,
                bytes=total.size,
                units=run.units_read,
                units_planned=run.units_planned,
            ),
            places=[
                model.PlaceRead(location=place, rows=amount.rows, files=amount.files, bytes=amount.size)
                for place, amount in places[:_SHOWN_PLACES]
            ],
            include=list(map(mask, run.store.options.include)),
            excluded=list(self._exclusions(run)),
            limits=[*(run.limits if was_read else ()), *self._id_limits(run)],
        )

    def _exclusions(self, run: StoreRun) -> Iterator[model.Exclusion]:
        options = run.store.options
        for pattern in (*options.exclude, *([NOT_INCLUDED] if options.include else [])):
            yield model.Exclusion(
                pattern=self.masker.name(pattern) or None,
                count=run.scope.left_out[pattern] if run.scope else 0,
                examples=list(map(self.masker.name, run.scope.examples[pattern])) if run.scope else [],
            )

    def _id_limits(self, run: StoreRun) -> Iterator[str]:
        if not any(i.kind is Kind.ID and i.weak for i in self.subjects.identifiers):
            return
        if not run.store.keys.has_id_places:
            yield "The config does not say where ids live here, so a short id can only ask for review."
            return
        yield f"Short numbers where no id lives were skipped: {run.tally.skipped_numbers:,} matched."
        for pattern in unmatched_id_fields(run) if run.tally.total().rows else ():
            yield f"The `id_fields` pattern {self.masker.name(pattern)} named no column."
