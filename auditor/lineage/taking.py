"""Takes a snapshot: reads the stores again and again, until a pass leads to nothing new."""

import math
import time
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import chain, count
from typing import Self

from afterdelete.auditor import runner
from afterdelete.auditor.audit import Audit
from afterdelete.auditor.clock import now
from afterdelete.auditor.evidence import Evidence
from afterdelete.auditor.lineage.digests import Digester
from afterdelete.auditor.lineage.facts import add_facts
from afterdelete.auditor.lineage.fingerprinting import Fingerprinter, candidate_marks
from afterdelete.auditor.lineage.following import Walk
from afterdelete.auditor.lineage.pool import Pool
from afterdelete.auditor.lineage.roots import Found
from afterdelete.auditor.lineage.schema import Schema
from afterdelete.auditor.lineage.sightings import Item
from afterdelete.auditor.lineage.snapshot_file import identity_of
from afterdelete.auditor.lineage.stored import Lineage
from afterdelete.auditor.lineage.traced import Traced
from afterdelete.auditor.lineage.watch import Watch
from afterdelete.reports.model import GapReason, Report
from afterdelete.reports.vocabulary import GAPS

MOST_PASSES = 12
DEFAULT_DAYS = 90
#: A scan reports these by itself, and they hide nothing from a snapshot.
_HARMLESS = {GapReason.EMPTY, GapReason.DEPTH, GapReason.WEAK_IDENTIFIERS}


@dataclass(frozen=True)
class Taken:
    lineages: dict[int, Lineage]
    #: Of the last pass: all that there is of the subjects, as a scan with this snapshot would show it.
    evidence: Evidence
    report: Report


@dataclass(frozen=True)
class _Pass:
    evidence: Evidence
    schema: Schema
    walks: dict[int, Walk]

    @classmethod
    def of(cls, evidence: Evidence, watch: Watch) -> Self:
        runs, masker, subjects = evidence.runs, evidence.masker, evidence.subjects.each
        schema = Schema(runs, evidence.config.links)
        found = [Found(run.store.name, record) for run in runs for record in run.tally.trail.records]
        # Workers finish in any order, and the first way to a record is the one that is kept.
        found.sort(
            key=lambda f: (not f.record.is_current, f.store, f.record.masked_place, f.record.fields.own)
        )
        pool = Pool(found, schema, masker.matcher, masker, watch.digester)
        return cls(
            evidence, schema, {n: Walk(pool, n, subjects[n].identifiers).run() for n in watch.lineages}
        )

    def lineages(
        self, empty: Mapping[int, Lineage], printer: Fingerprinter, shared: Iterable[Item]
    ) -> dict[int, Lineage]:
        counts, others = (
            {run.store.name: run.tally.trail.values for run in self.evidence.runs},
            defaultdict(set),
        )
        for item in shared:
            others[item.request].add(item)
        return {n: printer.fill(empty[n], walk, counts, others[n]) for n, walk in self.walks.items()}

    def unread(self) -> dict[str, str]:
        """By store, why the snapshot may be missing something there."""
        evidence = self.evidence
        names = {name: run.store.name for name, run in zip(evidence.store_names, evidence.runs, strict=True)}
        unread = {store: evidence.masker.label(problem) for store, problem in self.schema.problems}
        for gap in evidence.report().gaps:
            if not gap.accepted and gap.reason not in _HARMLESS:
                unread.setdefault(
                    names[gap.store], f"The snapshot met a gap here: {GAPS[gap.reason].lower()}."
                )
        return unread


def take(
    audit: Audit,
    digester: Digester,
    days: int = DEFAULT_DAYS,
    watcher: runner.Watcher = lambda runs: None,
    only: Container[int] | None = None,
    is_stored: bool = True,
) -> Taken:
    """`only` are the positions of the requests to follow."""
    started, deadline = now(), time.monotonic() + (audit.max_time or math.inf)
    expires, printer = started.date() + timedelta(days), Fingerprinter(digester)
    empty = {
        n: Lineage(taken_at=started, expires=expires, identity=identity_of(subject.identifiers, digester))
        for n, subject in enumerate(audit.subjects.each)
        if only is None or n in only
    }
    watch = Watch(digester, empty, asked={})
    for passes in count(1):
        left = audit.max_time and max(deadline - time.monotonic(), 1e-3)
        last = _Pass.of(replace(audit, lineages=watch, max_time=left).read(watcher), watch)
        lineages = last.lineages(empty, printer, ())
        if shared := list(_in_common(Watch(digester, lineages))):
            lineages = last.lineages(empty, printer, shared)
        lineages = {n: _watched(lineage, last.walks[n]) for n, lineage in lineages.items()}
        growing = {n for n, lineage in lineages.items() if not _sought(lineage) <= _sought(watch.lineages[n])}
        if not growing or passes == MOST_PASSES or audit.interruption.signal or time.monotonic() > deadline:
            break
        watch = Watch(digester, lineages, _asked(list(last.walks.values())))

    evidence, unread = last.evidence, last.unread()
    lineages = last.lineages(
        empty, printer, chain(shared, *(run.tally.trail.shared for run in evidence.runs))
    )
    for n, lineage in lineages.items():
        lineage.unread = unread
        lineage.before = {run.store.name: evidence.traced.records[n, run.store.name] for run in evidence.runs}
        if (settings := audit.config.paraphrases) and (settings.keep_facts or not is_stored):
            add_facts(lineage, last.walks[n], settings)
        if n in growing:
            lineage.bounds_hit.append(f"The snapshot stopped after {passes} passes, and links led further.")
    # The last pass's findings refer to the steps that it was given.
    shown = {n: own.model_copy(update={"steps": watch.lineages[n].steps}) for n, own in lineages.items()}
    traced = Traced(Watch(digester, shown), evidence.traced.records)
    return Taken(lineages, evidence, replace(evidence, traced=traced).report())


def _in_common(watch: Watch) -> Iterator[Item]:
    """The passages that two of the subjects have. A greeting would otherwise be sought once for each."""
    people = {n: {*lineage.selves, *lineage.companions} for n, lineage in watch.lineages.items()}
    for items in watch.passages[1].values():
        for item in items if len(items) > 1 else ():
            own = people[item.request]
            if any(
                other.request != item.request and own.isdisjoint(people[other.request]) for other in items
            ):
                yield item


def _watched(lineage: Lineage, walk: Walk) -> Lineage:
    """With what is shared too, since only the next pass's records can show that again."""
    lineage.keys += walk.shared_keys.values()
    lineage.anchors += walk.shared_anchors
    return lineage


def _sought(lineage: Lineage) -> set[object]:
    return {
        *lineage.selves,
        *(key.value for key in lineage.keys),
        *((c.store, c.table, c.names, a.value) for a in lineage.anchors for c in (a.home, *a.referrers)),
        *(g.digests[at : at + 8] for g in lineage.passages for at in range(0, len(g.digests), 8)),
        *(tuple(vector.projections) for vector in lineage.vectors),
    }


def _asked(walks: Sequence[Walk]) -> dict[str, dict[str, set[bytes]]]:
    asked: dict[str, dict[str, set[bytes]]] = {}
    for walk in walks:
        for found in (found for found in walk.owned if found.record.is_current):
            for name, value in candidate_marks(walk, found):
                asked.setdefault(found.record.place, {}).setdefault(name, set()).add(value)
    return asked
