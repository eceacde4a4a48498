"""Follows one subject through the records that a pass has brought in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from afterdelete.auditor.matching.identifiers import Identifier, Origin
from afterdelete.auditor.snapshots.learning.learner import Learner, OtherHolders, Same
from afterdelete.auditor.snapshots.learning.offers import same_value
from afterdelete.auditor.snapshots.linked_keys import LinkedKeys
from afterdelete.auditor.snapshots.linked_rows import follow_links
from afterdelete.auditor.snapshots.reach import Reach, Turn, Way
from afterdelete.auditor.snapshots.roots import Found
from afterdelete.auditor.snapshots.starts import start, start_again


@dataclass
class Walk:
    reach: Reach
    #: The learned identifiers that this pass looked for.
    sought: Sequence[Identifier]
    holders: OtherHolders

    def run(self) -> "Walk":
        reach = self.reach
        self._sought = {same_value(i.kind, i.value): i for i in self.sought}
        self.learner = Learner(reach, set(self._sought), self.holders)
        self._keys, reach.on_owned = LinkedKeys(reach, self.learner.is_an_id), self._go_on_from
        start(reach)
        for identifier in reach.identifiers:
            reach.later(Turn.NAME, partial(self._read_changes, identifier))
        reach.finish()
        for found, way in list(reach.edits.items()):
            if not (way.is_contradicted or way.is_by_name):
                self._accept(self.learner.take_change(found, partial(reach.step, found, way)))
        reach.finish()
        return self

    def _go_on_from(self, found: Found) -> None:
        reach, way = self.reach, self.reach.way_to(found)
        self.learner.meet(found)
        if reach.is_current(found):
            reach.later(Turn.LINK, partial(follow_links, reach, found))
        # A namesake's record teaches nothing, unless the name is all that there is.
        if not way.is_contradicted and not (way.is_by_name and any(map(reach.is_sure, reach.owned))):
            reach.later(Turn.VALUE, partial(self._accept, self.learner.take(found)))
        reach.later(Turn.KEY, partial(self._keys.follow, found))

    def _accept(self, values: Iterable[Same]) -> None:
        for same in values:
            self.reach.later(Turn.LEARNED, partial(self._start_from, same))

    def _start_from(self, same: Same) -> None:
        identifier, source = self._sought[same], self.learner.first_source(same)
        if identifier.origin is not Origin.LEARNED or self.learner.origin(same) is not Origin.LEARNED:
            return
        self.reach.learned.add(identifier)
        start_again(self.reach, identifier, source.step, self.learner.basis_of(same))
        self._read_changes(identifier)

    def _read_changes(self, identifier: Identifier) -> None:
        reach = self.reach
        for found in reach.pool.by_identifier.get(identifier, ()):
            if found not in reach.owned and not found.record.is_common:
                step = partial(reach.step, found, Way(None, identifier.kind))
                self._accept(self.learner.take_change(found, step))
