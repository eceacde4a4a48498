"""Decides what happens to each row: deleted, emptied, redacted, or left to a person."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from afterdelete.auditor.remedies import redaction
from afterdelete.auditor.remedies.linked_rows import LinkedRows, Row
from afterdelete.auditor.remedies.residue import NAMESAKE, Match, Plan, failing, note
from afterdelete.auditor.search.field_names import is_housekeeping, is_personal
from afterdelete.auditor.search.field_roles import is_people_table
from afterdelete.auditor.search.results import Tie
from afterdelete.connectors import Action, Change
from afterdelete.connectors.changes import Column, Reference
from afterdelete.reports.model import Status

New = dict[str, bytes | None]

_ONE_WORD = re.compile(rb"[\w-]+")

_DELETED = "Delete their row."
_LINK = "Delete a row that only links them to someone else."
_EMPTIED = "Empty their row. It cannot be deleted, since a row that stays refers to it."
_RETAINED = "Keep their row for its exemption, and empty the other columns."
_REDACTED = "Take them out of a row that is not theirs alone."
_UNTIED = "Undo a circle of references, so that their rows can be deleted."
_ELSEWHERE = "The snapshot leads here through a row that is not theirs alone. If this one is not, dismiss it."
_CONTRADICTION = "The row has the person's details under another id than the request's. Find out whose it is."
_PACKED = (
    "It lies inside a packed or encoded value that is not theirs alone. Have the application rewrite it."
)
_REQUIRED = (
    "The row has to stay, and this column is a key or needs a value. Point it at a placeholder, or add it to "
    "an exemption."
)


class RowChanges:
    def __init__(self, rows: LinkedRows) -> None:
        self._rows, self._plan = rows, Plan()
        self._links = {row for row in rows if not row.is_theirs and self._is_a_bare_link(row)}
        self._going = {row for row in rows if row.is_theirs and not row.retained} | self._links
        #: Rows of theirs that cannot be deleted.
        self._shells: set[Row] = set()
        self._untied: dict[Row, New] = defaultdict(dict)

    def plan(self) -> Plan:
        self._keep_what_is_needed()
        order = self._children_first()
        for row in self._rows:
            if row in self._shells or (row.is_theirs and row.retained and failing(row.matches)):
                self._empty(row)
            elif not (row.is_theirs or row in self._going):
                self._redact(row)
        for row, new in self._untied.items():
            self._change(row, _UNTIED, new, [])
        for row in order:
            self._change(row, _LINK if row in self._links else _DELETED, None, failing(row.matches))
        return self._plan

    def _column(self, row: Row, name: str) -> Column:
        shape = self._rows.schema.tables.get(row.place)
        return shape.columns.get(name, Column()) if shape else Column()

    def _key(self, row: Row) -> Sequence[str]:
        if shape := self._rows.schema.tables.get(row.place):
            return shape.key
        return [name for name, cell in row.pairs if cell.decode(errors="replace") == row.key][:1]

    def _link_columns(self, row: Row) -> set[str]:
        return {column for reference in self._rows.references_from(row) for column in reference.columns}

    def _is_fixed(self, row: Row, name: str) -> bool:
        column = self._column(row, name)
        is_a_key = name in self._key(row) or name in self._rows.referred_columns(row)
        is_required = name in self._link_columns(row) and not column.is_nullable
        return is_a_key or is_required or not redaction.can_be_emptied(column)

    def _cut(self, row: Row, reference: Reference) -> New:
        """What ends this reference. A key of several columns shares its first ones with others."""
        free = [name for name in reference.columns if not (self._is_fixed(row, name) or name in row.retained)]
        return dict.fromkeys(free[-1:])

    def _is_a_bare_link(self, row: Row) -> bool:
        """As one that says who follows whom. It says nothing without the subject."""
        links, found = self._link_columns(row), row.failing_columns
        rest = [c for c, cell in row.cells.items() if cell and c not in (*links, *self._key(row))]
        people = [r for r in self._rows.references_from(row) if is_people_table(r.parent)]
        is_stuck = any(self._is_fixed(row, c) for r in people for c in found.intersection(r.columns))
        return is_stuck and all(map(is_housekeeping, rest)) and not self._rows.referred_columns(row)

    def _must_go(self, row: Row, seen: frozenset[Row] = frozenset()) -> bool:
        """Whether emptying it would not do: it is the person's own row, or would still lead to them."""
        found = {c for match in failing(row.matches) if match.kind != Tie.ROW for c in match.columns}
        required = [r for r in self._rows.references_from(row) if not self._cut(row, r)]
        parents = (parent for r, parent in self._rows.parents(row) if r in required and parent not in seen)
        return (
            is_people_table(row.place)
            or any(self._is_fixed(row, column) for column in found)
            or any(self._rows.is_dangling(row, reference) for reference in required)
            or any(parent in self._going and self._must_go(parent, seen | {row}) for parent in parents)
        )

    def _lets_go(self, row: Row, reference: Reference, parent: Row) -> bool:
        """Whether a row that stays gives up its reference. Another's does so only if it has to."""
        cut, found = self._cut(row, reference), row.failing_columns
        if not cut or row in self._shells or found.issuperset(cut):
            return bool(cut)
        return not (row.is_theirs or row.has(Status.DISMISSED)) and self._must_go(parent)

    def _keep_what_is_needed(self) -> None:
        while needed := {
            parent
            for row in self._rows
            if row not in self._going
            for reference, parent in self._rows.parents(row)
            if parent in self._going and not self._lets_go(row, reference, parent)
        }:
            self._going -= needed
            self._shells |= needed

    def _children_first(self) -> list[Row]:
        while True:
            children: dict[Row, list[Row]] = {row: [] for row in self._rows if row in self._going}
            for row in children:
                for _, parent in self._ties(row):
                    children[parent].append(row)
            try:
                return list(TopologicalSorter(children).static_order())
            except CycleError as error:
                self._untie(error.args[1])

    def _ties(self, row: Row) -> Iterator[tuple[Reference, Row]]:
        for reference, parent in self._rows.parents(row):
            if parent in self._going and self._untied.get(row, {}).keys().isdisjoint(reference.columns):
                yield reference, parent

    def _untie(self, circle: Sequence[Row]) -> None:
        for row in circle:
            for reference, parent in self._ties(row):
                if parent in circle and (cut := self._cut(row, reference)):
                    self._untied[row] |= cut
                    return
        self._going -= set(circle)
        self._shells |= set(circle)
        self._untied.clear()
        self._keep_what_is_needed()

    def _empty(self, row: Row) -> None:
        """A kept invoice keeps its number, its date and its total, unless they are findings."""
        found, links = row.failing_columns, self._link_columns(row)
        new: New = {}
        for name, cell in row.cells.items():
            column = self._column(row, name)
            if not cell or name in row.retained or column.is_generated or self._is_fixed(row, name):
                continue
            is_prose = column.is_text and not (column.is_unique or name in links or redaction.is_figure(cell))
            if (
                row in self._shells
                or is_people_table(row.place)
                or name in found
                or is_personal(name)
                or is_prose
            ):
                new[name] = redaction.emptied(column, cell)
        stuck = [m for m in failing(row.matches) if m.kind != Tie.ROW and not self._clears(row, new, m)]
        self._change(row, _EMPTIED if row in self._shells else _RETAINED, new, failing(row.matches))
        self._plan.leave(stuck, _REQUIRED)

    def _clears(self, row: Row, new: New, match: Match) -> bool:
        return any(column in new or self._column(row, column).is_generated for column in match.columns)

    def _redact(self, row: Row) -> None:
        new, mentions, by_column = New(), self._mentions(row), defaultdict(list)
        for reference, parent in self._rows.parents(row):
            if parent in self._going:
                new |= self._cut(row, reference)
                row.requests |= parent.requests
        for match in mentions:
            for column in match.columns or [""]:
                by_column[column].append(match)
        for column in sorted(by_column.keys() - new.keys()):
            new |= self._redacted(row, column, by_column[column])
        self._change(row, _REDACTED, new, [m for m in failing(mentions) if self._clears(row, new, m)])

    def _mentions(self, row: Row) -> list[Match]:
        """The matches to take out of a row that is not theirs. Those that may be another's are listed."""
        record = self._rows.record(row)
        own = [match for match in row.matches if match.status is Status.FAIL]
        if row.is_contested or (record.is_theirs and record.contradicts_the_id):
            self._plan.leave(own, NAMESAKE if row.is_contested else _CONTRADICTION)
            return []
        self._plan.leave(namesakes := list(record.namesakes()), NAMESAKE)
        # Neither its own key nor a link to a row that only mentions them is theirs to take out.
        keys = {*self._key(row)} - self._link_columns(row) | record.to_mentions
        ties = [match for match in own if match.kind == Tie.ROW and keys.issuperset(match.columns)]
        mentions = [match for match in own if match not in (*namesakes, *ties)]
        if failing(mentions):
            return mentions
        self._plan.leave(ties, _ELSEWHERE)
        return []

    def _redacted(self, row: Row, name: str, matches: Sequence[Match]) -> New:
        column, cell = self._column(row, name), row.cells.get(name, b"")
        if column.is_generated:
            return {}
        stretches = [own for match in matches for own in match.mark.stretches if own.column == name]
        is_a_key = name in (*self._key(row), *self._link_columns(row), *self._rows.referred_columns(row))
        is_an_id = any(match.kind == Tie.ROW for match in matches) and _ONE_WORD.fullmatch(cell)
        if cell and (is_a_key or is_an_id or not column.is_text or any(own.fills(cell) for own in stretches)):
            if not self._is_fixed(row, name):
                return {name: redaction.emptied(column, cell)}
            self._plan.leave(matches, _REQUIRED)
        elif cell and (edits := redaction.replacements(cell, matches, name)):
            return {name: redaction.applied(cell, edits)}
        else:
            self._plan.leave(matches, _PACKED)
        return {}

    def _change(self, row: Row, deed: str, new: New | None, matches: Sequence[Match]) -> None:
        """Without `new`, the row is deleted."""
        if new == {}:
            return
        cells, key = row.cells, self._key(row)
        if new is None:
            cells = cells | dict.fromkeys(self._untied.get(row, ()), b"")
        elif not row.is_theirs and key:  # The script need not hold the rest of someone else's row.
            cells = {name: cell for name, cell in cells.items() if name in (*key, *new)}
        action = Action.DELETE if new is None else Action.OVERWRITE
        said = note(deed, row.requests, matches)
        self._plan.changes.append(
            (Change(action, row.location, row.depth, row.key, cells, new or {}, note=said), matches)
        )
