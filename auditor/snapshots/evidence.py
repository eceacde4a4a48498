"""A scan with snapshots, and what its report says of them: counts, chains, limits and gaps."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from afterdelete.auditor.audit import Audit
from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.auditor.evidence.requests import UNCHECKED, NamelessRecords, SearchEvidence
from afterdelete.auditor.matching.identifiers import Origin
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.requests.subjects import Subjects
from afterdelete.auditor.search.scanner import SearchBrief
from afterdelete.reports import model
from afterdelete.reports.vocabulary import day, listed

if TYPE_CHECKING:
    from afterdelete.auditor.snapshots.contents import RequestSnapshot
    from afterdelete.auditor.snapshots.index import SnapshotIndex


def search_with(audit: Audit, subjects: Subjects, index: SnapshotIndex | None) -> SearchEvidence:
    """For the identifiers, and for whatever the snapshots and [paraphrases] add to them."""
    if index is None and not audit.config.paraphrases:
        return SearchEvidence(audit.read(SearchBrief.of(subjects, audit.config)), subjects)
    # Only now, so that a plain scan starts sooner.
    from afterdelete.auditor.snapshots.corrections import corrected
    from afterdelete.auditor.snapshots.facts import with_resemblance
    from afterdelete.auditor.snapshots.findings import settle
    from afterdelete.auditor.snapshots.scanner import SnapshotBrief

    index = index and corrected(index, subjects, audit.config)
    if audit.config.paraphrases:
        index = with_resemblance(index, subjects, audit.config.paraphrases)
    assert index
    readout = audit.read(SnapshotBrief.of(subjects, audit.config, learned=index.learned(), index=index))
    return SearchEvidence(readout, subjects, Traced(index, settle(readout.runs, index)))


@dataclass(frozen=True)
class Traced(NamelessRecords):
    index: SnapshotIndex
    #: By request and store, those that are certainly the person's.
    records: Counter[tuple[int, str]]

    def _taken(self, request: int) -> RequestSnapshot | None:
        """A snapshot that has read no store only carries a request's texts to forget."""
        snapshot = self.index.snapshots.get(request)
        return snapshot if snapshot and snapshot.before else None

    def summary(self, masker: Masker, request: int, layers: Mapping[str, str]) -> model.Snapshot | None:
        """`layers` is by store. Only stores that were read both times are compared."""
        if not (snapshot := self._taken(request)):
            return None
        before, after = Counter[str](), Counter[str]()
        for store in (store for store in layers if store in snapshot.before):
            before[layers[store]] += snapshot.before[store]
            after[layers[store]] += self.records[request, store]
        return model.Snapshot(
            taken_at=snapshot.taken_at,
            before=before,
            after=after,
            found_nothing=not snapshot.records,
            learned=list(_learned(snapshot, masker)),
            backup_made=snapshot.backup_made,
        )

    def chain(self, masker: Masker, request: int, steps: set[int]) -> list[model.Link]:
        links: list[model.Link] = []
        position = min(steps, default=None)
        while position is not None:
            step = self.index.snapshots[request].steps[position]
            # Masked again: this audit may have further requests.
            store, location, via = map(masker.label, (step.store, step.place, step.via))
            links.insert(0, model.Link(store=store, location=location, via=via))
            position = step.after
        return links

    def doubts(self, store: str, requests: int, declared: Container[str] | None) -> dict[int, str]:
        """By request, why its snapshot may miss something here, or in a store that is not `declared`."""
        doubts = {}
        for request in range(requests):
            if snapshot := self._taken(request):
                bounds = snapshot.bounds_hit if store in snapshot.before else []
                gone = [
                    f"The snapshot has records in a store {name}, which the config no longer has."
                    for name, records in snapshot.before.items()
                    if records and declared is not None and name not in declared
                ]
                doubts[request] = " ".join([snapshot.unread.get(store, ""), *bounds, *gone]).strip()
            elif self.index.covers_all:
                doubts[request] = "The snapshot was not taken for this request, or for other identifiers."
        return {request: doubt for request, doubt in doubts.items() if doubt}

    def limits(self, requests: int, runs: Sequence[StoreRun]) -> Iterator[str]:
        taken = [snapshot for request in range(requests) if (snapshot := self._taken(request))]
        if not taken:
            yield from super().limits(requests, runs)
        elif len(taken) < requests:
            yield f"For requests without a snapshot, records {UNCHECKED}"
        if taken:
            yield (
                "A snapshot knows the rows, keys, vectors and passages of 12 words or more that were the "
                "person's when it was taken. It knows nothing that was written later."
            )
        if days := [snapshot.backup_made for snapshot in taken if snapshot.backup_made]:
            yield (
                f"The snapshot learned from a backup of {day(min(days))}. It knows nothing that was written "
                "after that day and deleted before it was taken."
            )
        if unseen := [run.name for run in runs if any(run.store.name not in own.before for own in taken)]:
            yield f"A snapshot did not read {listed(unseen)}, so only copies were looked for there."
        if resemblance := self.index.resemblance:
            if missing := requests - len({item.request for item in resemblance.items}):
                yield f"Requests with no fact to compare paraphrases with: {missing:,}."
            yield "Paraphrases were compared in live text that names no other owner. The model misses some."
        elif taken:
            yield "The same facts in other words were not looked for."


def _learned(snapshot: RequestSnapshot, masker: Masker) -> Iterator[model.Learned]:
    """Each value once, under the first column that had it."""
    by_column = defaultdict(list)
    for own in snapshot.learned:
        by_column[own.sources[0].store, own.sources[0].shown, own.kind].append(snapshot.origin_of(own))
    for (store, column, kind), origins in sorted(by_column.items()):
        yield model.Learned(
            kind=kind.value,
            store=masker.label(store),
            location=masker.label(column),
            count=len(origins),
            doubtful=origins.count(Origin.DOUBTED),
        )
