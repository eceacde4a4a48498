"""Decides what happens to each file or object: removed, rewritten in some lines, or left to a person."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from afterdelete.auditor.matching.characters import encode
from afterdelete.auditor.matching.spelling import How
from afterdelete.auditor.remedies import redaction
from afterdelete.auditor.remedies.ownership import Record
from afterdelete.auditor.remedies.residue import NAMESAKE, Chore, Match, Plan, failing, findings_of, note
from afterdelete.auditor.search.id_places import IdPlaces
from afterdelete.auditor.search.results import Tie
from afterdelete.connectors import Action, Change
from afterdelete.connectors.changes import LineEdit
from afterdelete.reports.model import Status
from afterdelete.reports.vocabulary import day

#: Many people's records end up in these, whoever they are named after.
_COLLECTIVE = re.compile(r"(?i)\.(?:log|sql|dump|pgdump|bak|db|sqlite3?|rdb|aof)(?:\.|\Z)|backup|dump")
_A_RECORD_A_LINE = {".csv", ".tsv", ".jsonl", ".ndjson"}
_COMPRESSED = (".gz", ".bz2", ".xz")

_RENAME = "Its name or its metadata mention the person. If it is all theirs, delete it. Else change those."
_SHARED = (
    "Others may be in it too, and its lines cannot be rewritten. Replace it by a copy without the person."
)


def file_changes(matches: Sequence[Match], places: IdPlaces, with_namesakes: set[str]) -> Plan:
    by_file, plan = defaultdict(list), Plan()
    for match in matches:
        by_file[match.mark.location.place, match.mark.location.version or ""].append(match)
    # A folder comes after what is in it.
    for key in sorted(by_file, key=lambda key: (key[0].endswith("/"), -key[0].count("/"), key)):
        if failing(by_file[key]):
            plan.add(_File(by_file[key], places, with_namesakes).plan())
    return plan


class _File:
    def __init__(self, matches: Sequence[Match], places: IdPlaces, with_namesakes: set[str]) -> None:
        self._with_namesakes = with_namesakes
        self._matches, self._failing = matches, failing(matches)
        self._location = replace(self._failing[0].mark.location, inner=())
        path = PurePosixPath(self._location.place.lower())
        self._is_compressed = path.suffix in _COMPRESSED
        self._suffix = (path.with_suffix("") if self._is_compressed else path).suffix
        self._table = path.name.partition(".")[0]
        self._holds_ids: Callable[[str], bool] = places.field_test([self._location.place, self._table])
        self._plan = Plan()

    def plan(self) -> Plan:
        if locked := next((f for f in findings_of(self._failing) if f.legal_hold or f.locked_until), None):
            return Plan(chores=[Chore(self._failing, locked.remedy)])
        may_go = _may_go(self._matches)
        if may_go and any(map(self._names_its_owner, self._failing)):
            return self._deleted()
        edits = self._edits()
        if may_go and self._holds_nothing_else([edit for edit, _ in edits]):
            return self._deleted()
        if edits:
            removed = sum(not edit.replacements for edit, _ in edits)
            deed = f"Lines to remove: {removed:,}. Lines to redact: {len(edits) - removed:,}."
            own = [match for _, matches in edits for match in failing(matches)]
            self._add(Action.REWRITE, deed, own, [edit for edit, _ in edits])
        return self._plan

    def _deleted(self) -> Plan:
        self._plan = Plan()
        self._add(Action.DELETE, "Remove what is all theirs.", self._failing)
        return self._plan

    def _add(
        self, action: Action, deed: str, matches: Sequence[Match], lines: Sequence[LineEdit] = ()
    ) -> None:
        said = note(deed, (match.request for match in matches), matches)
        self._plan.changes.append(
            (Change(action, self._location, matches[0].mark.depth, lines=lines, note=said), matches)
        )

    def _names_its_owner(self, match: Match) -> bool:
        mark = match.mark
        if not (mark.level == 0 and mark.line is None and mark.location.inner in [("name",), ()]):
            return False
        if mark.how is How.PATH or match.kind in ("file", Tie.ROW):
            return True
        path = encode(self._location.place)
        if _COLLECTIVE.search(self._location.place) or self._record([match], (("", path),)).names_others:
            return False
        if match.kind == "name" and match.request in self._with_namesakes:
            return False
        # A name has to be all of a folder's or a file's, since "Letter about Ann Example" is not hers.
        return match.kind not in ("name", "text", "passage", "address", "ip") or any(
            path[s.start - 1 : s.start] in (b"", b"/") and re.fullmatch(rb"(?:\.\w+)*|/.*", path[s.end :])
            for s in mark.stretches
        )

    def _record(self, matches: Sequence[Match], cells: tuple[tuple[str, bytes], ...]) -> Record:
        return Record(self._table, cells, [m for m in matches if m.status is Status.FAIL], self._holds_ids)

    def _edits(self) -> list[tuple[LineEdit, list[Match]]]:
        by_line, edits = defaultdict(list), []
        for match in self._matches:
            mark = match.mark
            if mark.line and mark.level <= 1 + self._is_compressed and mark.stretches:
                by_line[mark.line].append(match)
            elif match.fails:
                is_in_name = mark.level == 0 and not mark.line
                self._plan.leave([match], mark.location.advice.remedy or (_RENAME if is_in_name else _SHARED))
        for number, matches in sorted(by_line.items()):
            if failing(matches) and (edit := self._edit(number, matches)):
                edits.append(edit)
        return edits

    def _edit(self, number: int, matches: Sequence[Match]) -> tuple[LineEdit, list[Match]] | None:
        line, cells = matches[0].mark.stretches[0].text, matches[0].mark.cells
        record, own = self._record(matches, cells), [m for m in matches if m.status is Status.FAIL]
        is_one_record = redaction.is_json(line) if "json" in self._suffix else not line.count(b'"') % 2
        may_go = self._suffix in _A_RECORD_A_LINE and _may_go(matches)
        if may_go and is_one_record and _are_all_in(cells, line) and record.is_theirs:
            return LineEdit(number, line), own
        is_a_guess = record.rests_on_a_name and any(match.request in self._with_namesakes for match in own)
        self._plan.leave(namesakes := own if is_a_guess else list(record.namesakes()), NAMESAKE)
        if not (own := [match for match in own if match not in namesakes]):
            return None
        if replacements := redaction.replacements(line, own):
            return LineEdit(number, line, replacements), own
        self._plan.leave(failing(own), _SHARED)
        return None

    def _holds_nothing_else(self, edits: Sequence[LineEdit]) -> bool:
        """As an export of their data does. One address does not make a file theirs: it may be a config."""
        with_text = [match for match in self._failing if match.mark.document and match.mark.level <= 2]
        if not with_text or _COLLECTIVE.search(self._location.place):
            return False
        document, cells = with_text[0].mark.document or b"", with_text[0].mark.cells
        if self._suffix in _A_RECORD_A_LINE:
            rows = len(document.strip().splitlines()) - ("json" not in self._suffix)
            return 0 < sum(not edit.replacements for edit in edits) >= rows
        is_one_record = self._suffix in (".json", ".vcf") and all(m.mark.cells == cells for m in with_text)
        record = self._record(with_text, tuple(pair for pair in cells if "." not in pair[0]))
        kinds = {match.kind for match in with_text if record.filled_by(match)}
        is_alone = not self._record(with_text, (("", document),)).names_others
        return is_one_record and len(kinds) > 1 and is_alone and record.is_theirs


def _may_go(matches: Sequence[Match]) -> bool:
    """None of them is excused, or known to be someone else."""
    return all(match.status in (Status.FAIL, Status.REVIEW) for match in matches)


def _are_all_in(cells: Sequence[tuple[str, bytes]], line: bytes) -> bool:
    """A row of a CSV file goes on over several lines if a cell has a line break."""
    return bool(cells) and (line.startswith(b"{") or not any(b"\n" in cell for _, cell in cells))


def expiry_of(matches: Sequence[Match]) -> str:
    """A sentence on when the store will remove it by itself, or none."""
    days = [finding.last_day for finding in findings_of(matches) if finding.last_day]
    days += [
        match.mark.location.lifetime.removal for match in matches[:1] if match.mark.location.lifetime.removal
    ]
    return f"Left alone, it is due to go on {day(max(days))}." if days else ""
