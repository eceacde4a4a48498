"""In a worker: where the rules' observations go, masked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from afterdelete.auditor.engine.tally import Tally, count_unread, grouped
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.rules.observations import Observations, Observed
from afterdelete.auditor.rules.readings import Checklist, Reading
from afterdelete.auditor.rules.rows import RuleRows, close_name, place_of
from afterdelete.auditor.rules.single_records import observe
from afterdelete.connectors import Depth, Gap, Table
from afterdelete.connectors.formats.frames import Cell


@dataclass(frozen=True)
class Notebook:
    checklist: Checklist
    masker: Masker
    reveal: bool
    #: Asked for each use, since a pulse may have sent the last one off.
    tally: Callable[[], Tally]

    def of(self, reading: Reading) -> Observed:
        return self.tally().of(Observations).by_side[reading.side]

    def gap(self, gap: Gap, readings: Sequence[Reading], cell: Cell | None = None) -> bool:
        """Whether it concerns any rule."""
        if not readings:
            return False
        location = cell.location if cell and not gap.location.is_path else gap.location
        place = self.masker.location(grouped(location))
        for reading in readings:
            self.of(reading).gap(place, gap.reason, self.masker.prose(gap.detail), self.masker.prose(gap.fix))
        count_unread(self.tally(), self.masker, location, counts_file=False)
        return True

    def naming(self, readings: Sequence[Reading], names: Sequence[str]) -> list[Reading]:
        """Those that are about this table. If one nearly names it, an error may have to say so."""
        for reading in readings:
            observed = self.of(reading)
            observed.tables.update(patterns := reading.patterns_for(names))
            for pattern in () if patterns else reading.tables:
                if close := close_name(pattern, names):
                    observed.near.add((pattern, self.masker.name(close)))
        return [reading for reading in readings if reading.takes_table(names)]

    def records(self, table: Table, readings: Sequence[Reading], depth: Depth, label: str = "") -> None:
        place = place_of(table.location, label, self.masker)
        for reading in readings:
            seen = self.of(reading)
            observe(RuleRows(table, reading, self.checklist, seen, self.masker, self.reveal, place, depth))
