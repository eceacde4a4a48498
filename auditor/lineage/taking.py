"""Takes a snapshot: reads the stores again and again, until a pass leads to nothing new."""

import math
import time
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from afterdelete.auditor import runner
from afterdelete.auditor.audit import Audit
from afterdelete.auditor.clock import now
from afterdelete.auditor.evidence import Evidence
from afterdelete.auditor.lineage.digests import Digester
from afterdelete.auditor.lineage.facts import add_facts
from afterdelete.auditor.lineage.fingerprinting import Fingerprinter, candidate_marks
from afterdelete.auditor.lineage.following import Pool, Walk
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
    passes: int


def take(
    audit: Audit,
    digester: Digester,
    days: int = DEFAULT_DAYS,
    watcher: runner.Watcher = lambda runs: None,
    only: Container[int] | None = None,
    is_stored: bool = True,
) -> Taken:
    """`only` are the positions of the requests to follow."""
    subjects = {n: s for n, s in enumerate(audit.subjects.each) if only is None or n in only}
    started, printer, deadline = (
        now(),
        Fingerprinter(digester),
        time.monotonic() + (audit.max_time or math.inf),
    )
    empty = {
        n: Lineage(
            taken_at=started,
            expires=started.date() + timedelta(days),
            identity=identity_of(s.identifiers, digester),
        )
        for n, s in subjects.items()
    }
    watch, passes = Watch(digester, empty, asked={}), 0
    while True:
        left = audit.max_time and max(deadline - time.monotonic(), 1e-3)
        evidence, passes = replace(audit, lineages=watch, max_time=left).read(watcher), passes + 1
        runs, masker = evidence.runs, evidence.masker
        schema = Schema(runs, audit.config.links)
        found = [Found(run.store.name, record) for run in runs for record in run.tally.trail.records]
        # Workers finish in any order, and the first way to a record is the one that is kept.
        found.sort(
            key=lambda f: (not f.record.is_current, f.store, f.record.masked_place, f.record.fields.own)
        )
        pool = Pool(found, schema, masker.matcher, masker, digester)
        walks = {n: Walk(pool, n, subject.identifiers).run() for n, subject in subjects.items()}
        counts = {run.store.name: run.tally.trail.values for run in runs}
        lineages = {
            n: _watched(printer.fill(empty[n], walk, counts, set()), walk) for n, walk in walks.items()
        }
        growing = {n for n, lineage in lineages.items() if not _sought(lineage) <= _sought(watch.lineages[n])}
        if not growing or passes == MOST_PASSES or audit.interruption.signal or time.monotonic() > deadline:
            break
        watch = Watch(digester, lineages, _asked(list(walks.values())))

    shared: dict[int, set[Item]] = defaultdict(set)
    for item in (item for run in runs for item in run.tally.trail.shared):
        shared[item.request].add(item)
    report, names = evidence.report(), dict(zip(evidence.store_names, runs, strict=True))
    unread = {store: masker.label(problem) for store, problem in schema.problems}
    for gap in report.gaps:
        if not gap.accepted and gap.reason not in _HARMLESS:
            unread.setdefault(
                names[gap.store].store.name, f"The snapshot met a gap here: {GAPS[gap.reason].lower()}."
            )
    for n, walk in walks.items():
        lineages[n] = lineage = printer.fill(empty[n], walk, counts, shared[n])
        lineage.unread = unread
        if (settings := audit.config.paraphrases) and (settings.keep_facts or not is_stored):
            add_facts(lineage, walk, settings)
        lineage.before = {run.store.name: evidence.traced.records[n, run.store.name] for run in runs}
        if n in growing:
            lineage.bounds_hit.append(f"The snapshot stopped after {passes} passes, and links led further.")
    # The last pass knew the same steps, unless a bound was hit.
    traced = Traced(
        Watch(
            digester,
            {n: own.model_copy(update={"steps": watch.lineages[n].steps}) for n, own in lineages.items()},
        ),
        evidence.traced.records,
    )
    return Taken(lineages, evidence, replace(evidence, traced=traced).report(), passes)


def _watched(lineage: Lineage, walk: Walk) -> Lineage:
    """With what is shared too, since only the next pass's records can show that again."""
    lineage.keys += walk.shared_keys.values()
    lineage.anchors += walk.shared_threads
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
