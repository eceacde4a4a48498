"""Makes a drill's report from its audits before and after the erasure."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from afterdelete.auditor.config.file import Config, Store
from afterdelete.auditor.drills.commands import Stopped
from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.auditor.engine.tally import add_gap
from afterdelete.auditor.evidence.findings import REMEDY_COMMAND
from afterdelete.auditor.evidence.gaps import FIXES
from afterdelete.auditor.evidence.report import Readout
from afterdelete.auditor.evidence.requests import SearchEvidence
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.matching.masker import spelled
from afterdelete.auditor.requests.subjects import Subjects
from afterdelete.auditor.search.results import Matched, Matches
from afterdelete.connectors import Depth, Location
from afterdelete.connectors.scope import matches
from afterdelete.reports import model
from afterdelete.reports.model import Gap, GapReason, Loss, Report, series_of

SUBJECT, BYSTANDER = 0, 1
_NAME = " › name"
#: A store that is gone or empty has lost its data. With other gaps, it may only be out of sight.
_ABSENCES = {GapReason.EMPTY, GapReason.MISSING}
_DEPTHS = list(Depth)


@dataclass(frozen=True)
class Presence:
    """Certain matches in one store, by location and kind."""

    records: Counter[tuple[str, str]]

    @classmethod
    def of(cls, run: StoreRun, person: int, live_only: bool = False) -> Self:
        records: Counter[tuple[str, str]] = Counter()
        for key, found in run.tally.of(Matched).settled().items():
            if key.request == person and found.failing and (key.depth is Depth.LIVE or not live_only):
                records[key.location, key.kind] += found.failing
        return cls(records)

    @property
    def places(self) -> set[str]:
        return {location for location, _ in self.records}

    def by_series(self, kind: Kind) -> Counter[str]:
        counts: Counter[str] = Counter()
        for (location, own), count in self.records.items():
            counts[series_of(location)] += count * (own is kind)
        return +counts


def losses(before: StoreRun, after: StoreRun, store: str, transient: Sequence[str]) -> Iterator[Loss]:
    """Only live data counts: a routine may well clear the bystander's old versions and log entries."""
    if any(reason not in _ABSENCES for _, reason in after.tally.gaps.keys() - before.tally.gaps.keys()):
        return
    had, has = (Presence.of(run, BYSTANDER, live_only=True) for run in (before, after))
    shared = _shared_backups(before, had)
    examples = {series_of(place): place for place in sorted(had.places)}
    for kind in Kind:
        old, new = had.by_series(kind), has.by_series(kind)
        lost = old - new
        moved = sum(count for series, count in new.items() if series not in old)
        own = [
            s
            for s in lost
            if s not in shared and not any(matches(p, s.partition(" › ")[0]) for p in transient)
        ]
        culprits = own if sum(lost[series] for series in own) > moved else []
        if not (moved or shared & new.keys()):  # Backups that held both may be replaced by a single one.
            culprits += shared & lost.keys()
        for series in sorted(culprits):
            yield Loss(
                store=store, location=examples[series], kind=kind.value, before=old[series], after=new[series]
            )


def _shared_backups(before: StoreRun, bystander: Presence) -> set[str]:
    both = Presence.of(before, SUBJECT).places & bystander.places if before.store.is_backup else set()
    # Two files that are named after their people look like one, once masked.
    own = {place for place in both if "‹" in place and (place.endswith(_NAME) or place + _NAME in both)}
    return set(map(series_of, both - own))


@dataclass(kw_only=True)
class DrillEvidence(SearchEvidence):
    drill: model.Drill
    unseen: Sequence[Gap] = ()

    def report(self) -> Report:
        return super().report().model_copy(update={"drill": self.drill})

    def _findings(self) -> Iterator[tuple[model.Finding, Matches]]:
        """Its people are invented, so the remedy is a better routine, and no script."""
        for finding, own in super()._findings():
            steps = [step for step in finding.steps if step != REMEDY_COMMAND]
            yield finding.model_copy(update={"steps": steps}), own

    def _gaps(self) -> Iterator[Gap]:
        yield from super()._gaps()
        yield from self.unseen

    def _losses(self) -> Iterable[model.Loss]:
        return self.drill.losses


def for_drill(config: Config, enforced: Depth) -> Config:
    """Application code cannot reach what an engine leaves in its own files, so that fails only on demand."""

    def adjusted(store: Store) -> Store:
        demanded = max(enforced, store.keys.depth or Depth.LIVE, key=_DEPTHS.index)
        engines = store.connector.engine_depths_of(store.options)
        tolerated = tuple(depth for depth in engines if _DEPTHS.index(depth) > _DEPTHS.index(demanded))
        keys = store.keys.model_copy(update={"skip_older_backups": False})
        return replace(
            store, keys=keys, tolerated=tolerated, enforced=tuple(d for d in engines if d not in tolerated)
        )

    return replace(config, stores=[adjusted(store) for store in config.stores])


def unseen(before: Readout) -> Iterator[Gap]:
    """An empty store passes any scan, so a layer proves something only if `plant` has reached it."""
    seen = {
        (run.store.layer, person)
        for run in before.runs
        for person in (SUBJECT, BYSTANDER)
        if Presence.of(run, person, live_only=person == BYSTANDER).places
    }
    expected = _expected_layers(before)
    for run, name in before.named_runs:
        absent = [
            who
            for person, who in enumerate(["subject", "bystander"])
            if (run.store.layer, person) not in seen
        ]
        if absent and run.store.layer in expected:
            detail = f"Before the erasure, no store of this layer held the {' or the '.join(absent)}."
            reason, whole = GapReason.NOT_SEEN, spelled(Location())
            yield Gap(store=name, location=whole, reason=reason, count=1, detail=detail, fix=FIXES[reason])


def awaited(before: Readout) -> bool:
    """Whether a store may yet get the subject, from an indexer or another job in the background."""
    expected = _expected_layers(before)
    return any(run.store.layer in expected and not Presence.of(run, SUBJECT).places for run in before.runs)


def _expected_layers(before: Readout) -> set[str]:
    layers = {run.store.layer for run in before.runs}
    return layers.intersection(before.config.drill.layers or layers) or layers


def has_new_gaps(before: Readout, after: Readout) -> bool:
    """They may come from a deletion that is still under way."""
    return any(
        new.tally.gaps.keys() - old.tally.gaps.keys()
        for old, new in zip(before.runs, after.runs, strict=True)
    )


def compared(
    before: Readout, after: SearchEvidence, enforced: Depth, further: Sequence[Kind], waited: float
) -> DrillEvidence:
    stores = []
    lost: list[model.Loss] = []
    for old, (new, name) in zip(before.runs, after.readout.named_runs, strict=True):
        lost += losses(old, new, name, before.config.drill.transient)
        stores.append(
            model.DrillStore(
                name=name,
                subject_before=len(Presence.of(old, SUBJECT).places),
                subject_after=len(Presence.of(new, SUBJECT).places),
                bystander_before=len(Presence.of(old, BYSTANDER, live_only=True).places),
                bystander_after=len(Presence.of(new, BYSTANDER, live_only=True).places),
            )
        )
        findings = new.tally.of(Matched).findings
        for key in [key for key in findings if key.request != SUBJECT]:
            del findings[key]
    is_short = any(identifier.weak for identifier in after.subjects.each[SUBJECT].identifiers)
    named = after.readout.named_runs
    drill = model.Drill(
        enforced_depth=enforced.value,
        unplaced_id=[name for run, name in named if is_short and not run.store.keys.has_id_places],
        waited_seconds=round(waited),
        further_kinds=[kind.value for kind in further],
        stores=stores,
        losses=lost,
    )
    subjects = Subjects(after.subjects.each[:1])
    return DrillEvidence(after.readout, subjects, after.nameless, drill=drill, unseen=[*unseen(before)])


def stopped(latest: SearchEvidence, stop: Stopped, enforced: Depth) -> DrillEvidence:
    """It has no findings: that the subject is there says nothing about a routine that did not finish."""
    masker = latest.readout.masker
    runs = [StoreRun(run.store, masker) for run in latest.readout.runs]
    for run in runs:
        add_gap(run.tally, masker, Location(), stop.reason, stop.detail)
    subjects = Subjects([latest.subjects.each[0]._replace(request_id="subject")])
    drill = model.Drill(enforced_depth=enforced.value, stopped=masker.prose(stop.detail))
    return DrillEvidence(replace(latest.readout, runs=runs), subjects, drill=drill)
