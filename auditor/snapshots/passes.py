"""Takes a snapshot: reads the stores again and again, until a pass leads to nothing new."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, count
from pathlib import Path
from posixpath import split
from typing import Self

from afterdelete.auditor.audit import Audit
from afterdelete.auditor.base.clock import now
from afterdelete.auditor.base.errors import InputError, StateError
from afterdelete.auditor.base.sealing import Key
from afterdelete.auditor.config.output_paths import keep_out_of_stores, make_folder
from afterdelete.auditor.evidence.report import Readout
from afterdelete.auditor.evidence.requests import SearchEvidence
from afterdelete.auditor.matching.identifiers import Origin
from afterdelete.auditor.requests.subjects import Subjects
from afterdelete.auditor.snapshots.contents import LearnedValue, RequestSnapshot
from afterdelete.auditor.snapshots.databases import followed
from afterdelete.auditor.snapshots.digests import Digester
from afterdelete.auditor.snapshots.evidence import Traced
from afterdelete.auditor.snapshots.facts import add_facts
from afterdelete.auditor.snapshots.file import identity_of, write
from afterdelete.auditor.snapshots.findings import settle
from afterdelete.auditor.snapshots.fingerprints import Fingerprinter, telling_cells
from afterdelete.auditor.snapshots.index import SnapshotIndex
from afterdelete.auditor.snapshots.learning.learner import MOST_VALUES, Same
from afterdelete.auditor.snapshots.links import Links
from afterdelete.auditor.snapshots.pool import Pool
from afterdelete.auditor.snapshots.reach import Reach
from afterdelete.auditor.snapshots.roots import Found
from afterdelete.auditor.snapshots.scanner import SnapshotBrief
from afterdelete.auditor.snapshots.sightings import Holder, Item, Traces
from afterdelete.auditor.snapshots.walk import Walk
from afterdelete.connectors.formats.parts import chunks_of
from afterdelete.reports.model import Gap, GapReason, Report
from afterdelete.reports.vocabulary import GAPS

MOST_PASSES = 16
DEFAULT_DAYS = 90
_MOST_DAYS = 3650
#: A scan reports these by itself, and they hide nothing from a snapshot.
_HARMLESS = {GapReason.EMPTY, GapReason.DEPTH, GapReason.WEAK_IDENTIFIERS}


@dataclass(frozen=True)
class Taken:
    snapshots: dict[int, RequestSnapshot]
    #: Of the last pass: all that there is of the subjects, as a scan with this snapshot would show it.
    readout: Readout
    report: Report


@dataclass(frozen=True)
class _Pass:
    readout: Readout
    schema: Links
    walks: dict[int, Walk]
    #: By store and folder, the files beside bare vectors that hold something of a subject's.
    sidecars: dict[tuple[str, str], set[str]]

    @classmethod
    def of(cls, audit: Audit, subjects: Subjects, index: SnapshotIndex) -> Self:
        config, learned = audit.config, index.learned()
        readout = audit.read(SnapshotBrief.of(subjects, config, reads_all=True, learned=learned, index=index))
        runs, masker, schema = readout.runs, readout.masker, Links(readout.runs, config.links)
        traces = {run.store.name: run.tally.of(Traces) for run in runs}
        found = [Found(store, record) for store, own in traces.items() for record in own.records]
        # Workers finish in any order, and the first way to a record is the one that is kept.
        found.sort(key=_live_rows_first)
        pool, stores = (
            Pool(found, schema, masker.matcher, masker, index.digester),
            {s.name: s for s in config.stores},
        )
        holders: dict[int, dict[Same, set[Holder]]] = defaultdict(lambda: defaultdict(set))
        for request, value, holder in (note for own in traces.values() for note in own.holders):
            holders[request][value].add(holder)
        sought, walks = defaultdict(list), {}
        for identifier in learned:
            sought[identifier.request].append(identifier)
        for n in index.snapshots:
            databases = followed(pool.by_request.get(n, ()), stores, subjects.each[n].erased)
            reach = Reach(pool, n, subjects.each[n].identifiers, config.never_learn, databases)
            walks[n] = Walk(reach, sought[n], holders[n]).run()
        sidecars = defaultdict(set)
        for each in found:
            folder, name = split(each.record.place)
            if folder in traces[each.store].vector_folders and not (
                each.record.vector or each.record.database
            ):
                sidecars[each.store, folder].add(name)
        return cls(readout, schema, walks, dict(sidecars))

    def snapshots(
        self, empty: Mapping[int, RequestSnapshot], printer: Fingerprinter, shared: Iterable[Item]
    ) -> dict[int, RequestSnapshot]:
        counts = {run.store.name: run.tally.of(Traces).values for run in self.readout.runs}
        others = defaultdict(set)
        for item in shared:
            others[item.request].add(item)
        snapshots = {
            n: printer.fill(empty[n], walk.reach, counts, others[n]) for n, walk in self.walks.items()
        }
        for n, walk in self.walks.items():
            reach = walk.reach
            snapshots[n].learned = walk.learner.values()
            copies = (found.record.made for found in reach.owned if reach.databases.get(found.database))
            snapshots[n].backup_made = max(filter(None, copies), default=None)
            if walk.learner.is_cut_short:
                snapshots[n].bounds_hit.append(f"The snapshot stopped at {MOST_VALUES:,} learned values.")
        return snapshots

    def unread(self, gaps: Iterable[Gap]) -> tuple[dict[str, str], dict[str, list[tuple[str, str]]]]:
        """By store, why the snapshot may be missing something there, and the gaps, if they are all of it."""
        names = {name: run.store.name for run, name in self.readout.named_runs}
        unread = {store: self.readout.masker.label(problem) for store, problem in self.schema.problems}
        for run in self.readout.runs:
            original, store = run.store.keys.backup_of, run.store.name
            if original and original not in names.values():
                unread.setdefault(store, "The store that this is a backup of was not read.")
            if problems := run.tally.of(Traces).problems:
                unread.setdefault(store, f"The snapshot could not follow a key into {min(problems)}")
        met: dict[str, list[tuple[str, str]]] = {}
        for gap in (gap for gap in gaps if not gap.accepted and gap.reason not in _HARMLESS):
            if (store := names[gap.store]) not in unread:
                unread[store], met[store] = f"The snapshot met a gap here: {GAPS[gap.reason].lower()}.", []
            met.get(store, []).append((gap.location, gap.reason))
        return unread, met


def _live_rows_first(found: Found) -> tuple[object, ...]:
    record = found.record
    return not record.is_current, bool(record.database), found.store, record.masked_place, record.fields.own


def take_into(out: Path, audit: Audit, subjects: Subjects, days: int) -> tuple[Taken, Path | None]:
    """Also returns where an earlier file of that name went."""
    key = Key.from_environment()
    if not 1 <= days <= _MOST_DAYS:
        raise InputError(f"A snapshot expires in 1 to {_MOST_DAYS:,} days.")
    if out.is_dir() or (
        out.is_file() and not b'{"format_version"'.startswith(next(chunks_of(out, 0, 17), b""))
    ):
        raise InputError("--out names a folder, or a file that is no snapshot. Choose another name.")
    keep_out_of_stores("--out", out, audit.config)
    make_folder("--out", out.parent)
    with audit.running():
        taken = take(audit, subjects, Digester.of(key), days)
        if audit.interruption.signal:
            raise StateError("Interrupted. No snapshot was written.")
        return taken, write(out, taken.snapshots.values(), key)


def take(
    audit: Audit,
    subjects: Subjects,
    digester: Digester,
    days: int = DEFAULT_DAYS,
    only: Container[int] | None = None,
    is_stored: bool = True,
) -> Taken:
    """`only` are the positions of the requests to follow."""
    started, printer = now(), Fingerprinter(digester)
    expires = started.date() + timedelta(days)
    empty = {
        n: RequestSnapshot(
            taken_at=started, expires=expires, identity=identity_of(subject.identifiers, digester)
        )
        for n, subject in enumerate(subjects.each)
        if only is None or n in only
    }
    index = SnapshotIndex(digester, empty, asked={})
    earlier = {n: [frozenset[object]()] for n in empty}
    for passes in count(1):
        last = _Pass.of(audit, subjects, index)
        snapshots = last.snapshots(empty, printer, ())
        if shared := list(_in_common(SnapshotIndex(digester, snapshots))):
            snapshots = last.snapshots(empty, printer, shared)
        snapshots = {n: _watched(snapshot, last.walks[n].reach) for n, snapshot in snapshots.items()}
        sought = {n: frozenset(_sought(snapshot)) for n, snapshot in snapshots.items()}
        # What was sought before leads to nothing new, though two doubts may take turns for ever.
        growing = {n for n, own in sought.items() if not any(own <= before for before in earlier[n])}
        for n, own in sought.items():
            earlier[n] = [*earlier[n][-2:], own]
        if any(not names <= index.sidecars.get(folder, set()) for folder, names in last.sidecars.items()):
            growing = set(snapshots)
        if not growing or passes == MOST_PASSES or audit.reason_to_stop():
            break
        asked = _asked([walk.reach for walk in last.walks.values()])
        index = SnapshotIndex(digester, snapshots, asked, sidecars=last.sidecars)

    readout, records = last.readout, settle(last.readout.runs, index)
    unread, gaps = last.unread(SearchEvidence(readout, subjects, Traced(index, records)).report().gaps)
    snapshots = last.snapshots(
        empty, printer, chain(shared, *(run.tally.of(Traces).shared for run in readout.runs))
    )
    files = defaultdict(list)
    for request, file in (own for run in readout.runs for own in run.tally.of(Traces).files):
        files[request].append(file)
    for n, snapshot in snapshots.items():
        snapshot.unread, snapshot.gaps = unread, gaps
        snapshot.learned = _accepted(snapshot)
        snapshot.files = files[n]
        snapshot.before = {run.store.name: records[n, run.store.name] for run in readout.runs}
        if (settings := audit.config.paraphrases) and (settings.keep_facts or not is_stored):
            add_facts(snapshot, last.walks[n].reach, settings)
        if n in growing:
            snapshot.bounds_hit.append(f"The snapshot stopped after {passes} passes, and links led further.")
    # The last pass's findings refer to the steps that it was given.
    shown = {
        n: snapshots[n].model_copy(update={"steps": given.steps, "learned": _accepted(given)})
        for n, given in index.snapshots.items()
    }
    traced = Traced(SnapshotIndex(digester, shown), records)
    return Taken(snapshots, readout, SearchEvidence(readout, subjects, traced).report())


def _accepted(snapshot: RequestSnapshot) -> list[LearnedValue]:
    return [own for own in snapshot.learned if own.origin is not Origin.PROBED]


def _in_common(index: SnapshotIndex) -> Iterator[Item]:
    """The passages that two of the subjects have. A greeting would otherwise be sought once for each."""
    people = {n: {*snapshot.selves, *snapshot.companions} for n, snapshot in index.snapshots.items()}
    for items in index.passages[1].values():
        for item in items if len(items) > 1 else ():
            own = people[item.request]
            if any(
                other.request != item.request and own.isdisjoint(people[other.request]) for other in items
            ):
                yield item


def _watched(snapshot: RequestSnapshot, reach: Reach) -> RequestSnapshot:
    """With what is shared too, since only the next pass's records can show that again."""
    snapshot.keys += reach.shared_keys.values()
    snapshot.anchors += reach.shared_anchors
    return snapshot


def _sought(snapshot: RequestSnapshot) -> set[object]:
    return {
        *snapshot.selves,
        *((key.value, key.is_doubtful) for key in snapshot.keys),
        *((own.value, snapshot.origin_of(own)) for own in snapshot.learned),
        *((c.store, c.table, c.names, a.value) for a in snapshot.anchors for c in (a.home, *a.referrers)),
        *(g.digests[at : at + 8] for g in snapshot.passages for at in range(0, len(g.digests), 8)),
        *(tuple(vector.projections) for vector in snapshot.vectors),
    }


def _asked(reaches: Sequence[Reach]) -> dict[str, dict[str, set[bytes]]]:
    asked: dict[str, dict[str, set[bytes]]] = {}
    for reach in reaches:
        for found in filter(reach.is_current, reach.owned):
            for name, value, _ in telling_cells(reach, found):
                asked.setdefault(found.record.place, {}).setdefault(name, set()).add(value)
    return asked
