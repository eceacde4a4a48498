"""In a worker: finds the records that say what one of the subjects' facts says."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field

import numpy as np

from afterdelete.auditor.config.keys import Paraphrases
from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.search.field_roles import FieldRole, role_of
from afterdelete.auditor.snapshots.fields import Fields
from afterdelete.auditor.snapshots.paraphrases.model import Model
from afterdelete.auditor.snapshots.paraphrases.statements import statements_of
from afterdelete.auditor.snapshots.passages import prose_in
from afterdelete.auditor.snapshots.sightings import Item

_AT_ONCE = 256


def statements_in(record: Fields, names: Sequence[str] = ()) -> Iterator[tuple[str, str]]:
    """Each with its column."""
    for column, value in record.own:
        for piece in prose_in(value) if role_of(column) is FieldRole.NONE else ():
            if "\0" not in (text := piece.decode()):
                yield from ((column, statement) for statement in statements_of(text, names))


@dataclass(frozen=True)
class Resemblance:
    settings: Paraphrases
    #: One row for each item.
    facts: Array = field(repr=False)
    items: Sequence[Item]

    def _model(self, pulse: Callable[[], None]) -> Model:
        """The first load can take longer than a store may stay silent."""
        with ThreadPoolExecutor(1) as pool:
            loading = pool.submit(Model.load, self.settings)
            while not wait([loading], timeout=1).done:
                pulse()
        return loading.result()

    def among(
        self, records: Iterable[tuple[int, Fields]], pulse: Callable[[], None]
    ) -> Iterator[tuple[int, str, Item]]:
        """The position and the column of each close statement."""
        places: dict[str, list[tuple[int, str]]] = {}
        for position, record in records if self.items else ():
            for column, statement in statements_in(record):
                places.setdefault(statement, []).append((position, column))
        statements = list(places)
        for first in range(0, len(statements), _AT_ONCE):
            model = self._model(pulse)
            some = statements[first : first + _AT_ONCE]
            scores = model.embed(some, pulse) @ self.facts.T
            for row, fact in np.argwhere(scores >= self.settings.threshold).tolist():
                yield from ((*place, self.items[fact]) for place in places[some[row]])
