"""What a report says of its snapshots: counts, chains, limits and gaps."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from afterdelete.auditor.lineage.stored import Lineage
from afterdelete.auditor.lineage.watch import Watch
from afterdelete.auditor.masking import Masker
from afterdelete.auditor.store_run import StoreRun
from afterdelete.reports import model
from afterdelete.reports.vocabulary import listed

_EXAMPLES = "an orphaned order, a bare vector, a summary"


@dataclass(frozen=True)
class Traced:
    watch: Watch | None = None
    #: By request and store, those that are certainly the person's.
    records: Counter[tuple[int, str]] = field(default_factory=Counter)

    def _taken(self, request: int) -> Lineage | None:
        """A lineage that has read no store only carries a request's texts to forget."""
        lineage = self.watch.lineages.get(request) if self.watch else None
        return lineage if lineage and lineage.before else None

    def summary(self, request: int, layers: Mapping[str, str]) -> model.Snapshot | None:
        """`layers` is by store. Only stores that were read both times are compared."""
        if not (lineage := self._taken(request)):
            return None
        before, after = Counter[str](), Counter[str]()
        for store in (store for store in layers if store in lineage.before):
            before[layers[store]] += lineage.before[store]
            after[layers[store]] += self.records[request, store]
        return model.Snapshot(
            taken_at=lineage.taken_at, before=before, after=after, found_nothing=not lineage.records
        )

    def chain(self, masker: Masker, request: int, steps: set[int]) -> list[model.Link]:
        links: list[model.Link] = []
        position = min(steps, default=None)
        while self.watch and position is not None:
            step = self.watch.lineages[request].steps[position]
            # Masked again: this audit may have further requests.
            store, location, via = map(masker.label, (step.store, step.place, step.via))
            links.insert(0, model.Link(store=store, location=location, via=via))
            position = step.after
        return links

    def doubts(self, store: str, requests: int, declared: Container[str] | None = None) -> dict[int, str]:
        """By request, why its snapshot may miss something here, or in a store that is not `declared`."""
        doubts = {}
        for request in range(requests if self.watch else 0):
            if lineage := self._taken(request):
                bounds = lineage.bounds_hit if store in lineage.before else []
                gone = [
                    f"The snapshot has records in a store {name}, which the config no longer has."
                    for name, records in lineage.before.items()
                    if records and declared is not None and name not in declared
                ]
                doubts[request] = " ".join([lineage.unread.get(store, ""), *bounds, *gone]).strip()
            elif self.watch and self.watch.covers_all:
                doubts[request] = "The snapshot was not taken for this request, or for other identifiers."
        return {request: doubt for request, doubt in doubts.items() if doubt}

    def limits(self, requests: int, runs: Sequence[StoreRun]) -> Iterator[str]:
        taken = [lineage for request in range(requests) if (lineage := self._taken(request))]
        if len(taken) < requests:
            scope = "For requests without a snapshot, records" if taken else "Records"
            yield f"{scope} without an identifier were not checked: {_EXAMPLES}."
        if taken:
            yield (
                "A snapshot knows the rows, keys, vectors and passages of 12 words or more that were the "
                "person's when it was taken. It knows nothing that was written later."
            )
        if unseen := [run.name for run in runs if any(run.store.name not in own.before for own in taken)]:
            yield f"A snapshot did not read {listed(unseen)}, so only copies were looked for there."
        if self.watch and (resemblance := self.watch.resemblance):
            if missing := requests - len({item.request for item in resemblance.items}):
                yield f"Requests with no fact to compare paraphrases with: {missing:,}."
            yield "Paraphrases were compared in live text that names no other owner. The model misses some."
        elif taken:
            yield "The same facts in other words were not looked for."
