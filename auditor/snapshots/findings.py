"""Decides from all stores' sightings which records are the subject's, and adds them to the tallies."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.auditor.matching.spelling import Doubt, How
from afterdelete.auditor.search.marks import with_status
from afterdelete.auditor.search.results import Matched, Tie
from afterdelete.auditor.snapshots.index import SnapshotIndex
from afterdelete.auditor.snapshots.ownership import Owner
from afterdelete.auditor.snapshots.sightings import Clue, Item, Sighting, Traces, store_of
from afterdelete.connectors import Depth
from afterdelete.reports.model import Status

_HOWS = {
    Tie.ROW: How.LINK,
    Tie.KEY: How.KEY,
    Tie.FILE: How.FINGERPRINT,
    Tie.PASSAGE: How.FINGERPRINT,
    Tie.VECTOR: How.FINGERPRINT,
    Tie.PARAPHRASE: How.MEANING,
}
#: With these doubts about a row, its key has not gone to anyone else.
_STILL_THEIRS = (None, Doubt.CONTRADICTION, Doubt.OLD_CONFIG)
_NAMES_OF_A_STOCK_FILE = 10
#: The step that leads to the record, and the doubt about it if there is one.
_Ruling = tuple[int | None, Doubt | None]


def settle(runs: Sequence[StoreRun], index: SnapshotIndex) -> Counter[tuple[int, str]]:
    """Returns, by request and store, how many records are certainly the person's. Remnants are no records."""
    judge, records = _Judge(runs, index), Counter[tuple[int, str]]()
    for run in runs:
        traces, named = run.tally.of(Traces), set()
        records.update({(request, run.store.name): n for request, n in traces.identified.items()})
        for sighting in traces.sightings:
            rulings = [(clue, ruling) for clue in sighting.clues if (ruling := judge.ruling(sighting, clue))]
            rulings.sort(key=lambda pair: (pair[1][1] is not None, list(Tie).index(Tie(pair[0].key.kind))))
            named |= {
                i
                for c, _ in rulings
                for i in c.items
                if i.tie is Tie.VECTOR and c.key.depth is not Depth.LIVE
            }
            is_certain = any(
                not doubt and clue.key.depth is not Depth.REMNANT for clue, (_, doubt) in rulings
            )
            records[sighting.request, run.store.name] += sighting.count * (
                is_certain and not sighting.is_identified
            )
            for clue, (_, doubt) in rulings:
                clue.where.exact = with_status(clue.where.exact, Status.REVIEW if doubt else Status.FAIL)
                if clue.where.exact and not doubt:
                    run.tally.of(Matched).ties[clue.key].add(clue.where)
            for clue, (step, doubt) in _reported(sighting, rulings):
                matches = run.tally.of(Matched).findings[clue.key]
                matches.add(clue.where)
                matches.failing += sighting.count * (doubt is None)
                matches.doubtful += sighting.count * (doubt is not None)
                matches.hows.add(_HOWS[Tie(clue.key.kind)])
                matches.doubts |= {doubt} if doubt else set()
                matches.steps |= set() if step is None else {step}
        run.tally.deleted_vectors = max(run.tally.deleted_vectors - len({item.name for item in named}), 0)
    return records


def _reported(sighting: Sighting, rulings: list[tuple[Clue, _Ruling]]) -> list[tuple[Clue, _Ruling]]:
    """One finding says all about a record, unless an exemption may keep a part of it."""
    if any(any(clue.key.cover) for clue, _ in rulings):
        return [(c, r) for c, r in rulings if not (sighting.is_identified and any(c.key.cover))]
    # Beside an identifier, a row that was blanked in part still has to say what else it keeps.
    return (
        [(c, r) for c, r in rulings if c.where.kept and not r[1]] if sighting.is_identified else rulings[:1]
    )


def _stock_files(runs: Sequence[StoreRun]) -> set[Item]:
    """Those with so many names among other people's files that they are a default avatar or a form."""
    names = defaultdict(set)
    for sighting in (own for run in runs for own in run.tally.of(Traces).sightings):
        for clue in sighting.clues if sighting.owner is Owner.OTHER else ():
            if clue.key.kind is Tie.FILE and clue.key.depth is Depth.LIVE:
                names[clue.items[0]].add(clue.key.location.rpartition(" › ")[2])
    return {item for item, own in names.items() if len(own) >= _NAMES_OF_A_STOCK_FILE}


class _Judge:
    def __init__(self, runs: Sequence[StoreRun], index: SnapshotIndex) -> None:
        self._snapshots, self._keys = index.snapshots, index.linked_keys
        self._shared = {item for run in runs for item in run.tally.of(Traces).shared}
        self._contested = {item for run in runs for item in run.tally.of(Traces).contested}
        self._shared |= _stock_files(runs)
        self._stores = {run.store.name for run in runs}
        self._holders: dict[tuple[int, int, str], list[Sighting]] = defaultdict(list)
        for sighting in (s for run in runs for s in run.tally.of(Traces).sightings if s.is_current):
            for anchor in sighting.holds:
                self._holders[sighting.request, anchor, sighting.copy].append(sighting)
        self._taken: dict[tuple[int, int, str], bool] = {}

    def ruling(self, sighting: Sighting, clue: Clue) -> _Ruling | None:
        if clue.key.kind is Tie.ROW:
            return self._of_row(sighting)
        rulings = [
            (item.step, self._doubt(sighting, item)) for item in clue.items if item not in self._shared
        ]
        return min(rulings, key=lambda ruling: ruling[1] is not None, default=None)

    def _doubt(self, sighting: Sighting, item: Item) -> Doubt | None:
        if item.tie is Tie.PARAPHRASE:
            return Doubt.SIMILAR
        if item.tie is Tie.KEY and sighting.owner is Owner.OTHER:
            return Doubt.OTHER_OWNER
        if item.tie is Tie.FILE and item in self._contested:
            return Doubt.NOT_THEIRS
        if item.tie is Tie.KEY and (item in self._contested or self._keys[item].is_doubtful):
            return Doubt.NOT_THEIRS
        return None if item.step is None else self._snapshots[item.request].steps[item.step].doubt

    def _of_row(self, sighting: Sighting) -> _Ruling | None:
        snapshot = self._snapshots[sighting.request]
        free, guessed = (
            [snapshot.anchors[anchor] for anchor in anchors if not self._is_taken(sighting, anchor)]
            for anchors in (sighting.refers_to, sighting.guessed)
        )
        free.sort(key=lambda anchor: bool(snapshot.steps[anchor.step].doubt))
        known = None if sighting.known_at is None else snapshot.steps[sighting.known_at]
        if known and not sighting.is_faint and (sighting.owner is not Owner.OTHER or sighting.is_identical):
            return (free[0].step if free else known.after), known.doubt
        if free and sighting.owner is Owner.OTHER:
            return free[0].step, Doubt.OTHER_OWNER
        if known and sighting.holds and not sighting.is_faint:
            return known.after, Doubt.OTHER_OWNER
        if free:
            # If the key's own table was not read, nobody knows who has the key now.
            certain = [anchor for anchor in free if store_of(anchor.home.store) in self._stores]
            step = (certain or free)[0].step
            return step, snapshot.steps[step].doubt if certain else Doubt.REUSED
        if guessed:
            return guessed[0].step, Doubt.UNDECLARED
        if sighting.is_identical and sighting.refers_to:
            return snapshot.anchors[sighting.refers_to[0]].step, Doubt.REUSED
        return (known.after, Doubt.FEW_VALUES) if known and sighting.owner is not Owner.OTHER else None

    def _is_taken(self, sighting: Sighting, anchor: int) -> bool:
        """Whether rows have this key as their own, and none of them is the subject's."""
        if (key := (sighting.request, anchor, sighting.copy)) not in self._taken:
            holders = self._holders.get(key, [])
            self._taken[key] = bool(holders)  # Rows may refer to each other in a circle.
            self._taken[key] &= not any(
                holder.is_identified or ((ruling := self._of_row(holder)) and ruling[1] in _STILL_THEIRS)
                for holder in holders
            )
        return self._taken[key]
