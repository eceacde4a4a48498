"""One store's remedy: from a scan's matches to a script, and to what is left for a person."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.auditor.evidence.policy import StorePolicy
from afterdelete.auditor.evidence.requests import SearchEvidence
from afterdelete.auditor.remedies.file_changes import file_changes
from afterdelete.auditor.remedies.linked_rows import LinkedRows
from afterdelete.auditor.remedies.residue import Chore, Match, Plan, failing, findings_of, note
from afterdelete.auditor.remedies.row_changes import RowChanges
from afterdelete.auditor.search.id_places import IdPlaces
from afterdelete.auditor.search.marks import Mark, status_of
from afterdelete.auditor.search.results import Matched
from afterdelete.connectors import Action, Change, Connector, Context, Depth, Location, Scanned, Script
from afterdelete.connectors.batches import ROW_KEYS
from afterdelete.connectors.scope import Scope
from afterdelete.connectors.sql_text import literal
from afterdelete.reports.model import Status

_BY_HAND = {Action.DELETE: "It is all theirs: delete it.", Action.PURGE: ""}
_STRAY = (
    "This number equals their id, perhaps by chance. If so, dismiss it. If not, add its field to id_fields."
)
_REDACT = "It is not theirs alone, or has to stay: take the person out of it."


@dataclass(frozen=True)
class StoreRemedy:
    #: As in the report.
    store: str
    script: Script | None
    #: Those that the script makes.
    changes: Sequence[Change]
    chores: Sequence[Chore]
    doubtful: Sequence[Match]


def remedy_of(
    evidence: SearchEvidence, run: StoreRun, name: str, scratch: Path, since: datetime
) -> StoreRemedy:
    """It reads the store again, for its schema and for the rows that refer to the subjects'."""
    store, matches = run.store, list(_matches(evidence, run, name))
    plan, script = Plan(), None
    if failing(matches):
        scope = Scope(store.options.include, store.options.exclude)
        connector = store.connector(store.options, Context(scratch, scope, rows_only=True))
        plan = _plan(evidence, run, connector, matches)
        scanned = Scanned(since, sorted(run.depths))
        script = connector.script([change for change, _ in plan.changes], scanned)
    left_out = {id(change): advice for change, advice in script.left_out} if script else {}
    made, chores = [], plan.chores
    for change, own in plan.changes:
        if script and id(change) not in left_out:
            made.append(change)
        elif own:
            chore = _chore(own)
            advice = left_out.get(id(change)) or f"{_BY_HAND.get(change.action, _REDACT)} {chore.advice}"
            chores.append(chore._replace(advice=advice.strip()))
    gone = {_record(c.location, c.depth, c.key, c.cells.items()) for c in made if c.action is Action.DELETE}
    doubtful = [m for m in matches if m.status is Status.REVIEW and _record_of(m.mark) not in gone]
    return StoreRemedy(name, script if made else None, made, chores, doubtful)


def _record(location: Location, depth: Depth, key: str | None, cells: Iterable[tuple[str, bytes]]) -> object:
    """Stands for a row, or for all of a file."""
    return location.place, location.version, depth, key, frozenset(pair for pair in cells if pair[1])


def _record_of(mark: Mark) -> object:
    return _record(mark.location, mark.depth, *((mark.key, mark.cells) if mark.is_a_row else (None, ())))


def _matches(evidence: SearchEvidence, run: StoreRun, name: str) -> Iterator[Match]:
    matches = [
        Match(finding.request, finding.kind, status_of(mark, finding), mark, finding)
        for finding, own in evidence.matches
        if finding.store == name
        # A backup that was not read has no marks.
        for mark in sorted(own.exact, key=_position) or [Mark(Location(finding.location))]
    ]
    # A quantity may equal their id. It stops being a finding when the identifier beside it goes.
    changing = {(_record_of(m.mark), m.mark.line) for m in failing(matches) if not m.mark.is_stray}
    yield from (m for m in matches if not (m.mark.is_stray and (_record_of(m.mark), m.mark.line) in changing))
    for key, own in run.tally.of(Matched).ties.items():
        status = Status.RETAINED if any(key.cover) else Status.FAIL
        yield from (Match(evidence.request_ids[key.request], key.kind, status, mark) for mark in own.exact)


def _position(mark: Mark) -> tuple[str, int, int, str]:
    return mark.location.place, mark.line or 0, len(mark.key or ""), mark.key or ""


def _plan(
    evidence: SearchEvidence, run: StoreRun, connector: Connector[Any], matches: Sequence[Match]
) -> Plan:
    store, subjects, readout = run.store, evidence.subjects, evidence.readout
    places, engines = IdPlaces(store.keys, subjects.identifiers), connector.engine_depths_of(store.options)
    rows, files, strays, others = [], [], [], defaultdict(list)
    for match in matches:
        mark = match.mark
        if mark.is_stray and match.fails:
            strays.append(match)
        elif mark.location.is_path:
            files.append(match)
        elif mark.is_a_row and mark.depth not in engines and not mark.location.advice.is_routine:
            rows.append(match)
        elif match.fails:
            others[mark.location.place, mark.depth, mark.location.advice].append(match)
    ids = evidence.request_ids
    with_namesakes = {ids[request] for request, _ in evidence.namesakes}
    plan = file_changes(files, places, with_namesakes)
    plan.leave(strays, _STRAY)
    if failing(rows):
        linked = LinkedRows(connector, places, StorePolicy(store, readout.masker, readout.today).retains)
        for match in rows:
            linked.add(match)
        linked.settle({ids[request] for request in places.requests_with_id}, with_namesakes)
        plan.add(RowChanges(linked).plan())
    for (_, depth, advice), own in others.items():
        if advice.is_routine and "‹" not in "".join(advice.steps):
            said = note(advice.what, (match.request for match in own))
            location = replace(own[0].mark.location, inner=())
            plan.changes.append((Change(Action.PURGE, location, depth, note=said), own))
        else:
            plan.chores.append(_chore(own))
    return plan


def _chore(matches: Sequence[Match]) -> Chore:
    """The report's own advice, with its steps unmasked and for these records."""
    finding, advice = next(findings_of(matches)), matches[0].mark.location.advice
    keys = ", ".join(
        dict.fromkeys(literal(match.mark.key) for match in matches if match.mark.key is not None)
    )
    steps = [step.replace(ROW_KEYS, keys or ROW_KEYS) for step in advice.steps]
    return Chore(matches, f"{finding.remedy} {advice.warning}".strip(), steps)
