"""Most requests of a large batch differ only in their id, so what is said of them is rendered once."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

from afterdelete.reports.model import Report, RequestResult, is_stand_in
from afterdelete.reports.sections import Section, by_request

T = TypeVar("T")


class AlikeRequests:
    def __init__(self, report: Report) -> None:
        history, self.rows = report.history, list(by_request(report))
        named = {finding.request for finding in report.findings}
        named.update(request for gap in report.gaps for request in gap.requests or ())
        if history:
            named.update(history.timelines, history.came_back, (trace.request for trace in history.fixed))
        #: Those of which the report says something that concerns no other.
        self.singled_out = named
        firsts: dict[Hashable, int] = {}
        #: For each request, the position of the first that is like it.
        self._firsts = [
            position if request.id in named else firsts.setdefault(_likeness(request), position)
            for position, (request, _) in enumerate(self.rows)
        ]

    def each(self, make: Callable[[RequestResult, Section], T]) -> Iterator[tuple[str, T]]:
        """Each request's id, with what `make` has made of the first that is like it."""
        made, left = dict[int, T](), Counter(self._firsts)
        for (request, section), first in zip(self.rows, self._firsts, strict=True):
            if first not in made:
                made[first] = make(request, section)
            left[first] -= 1
            yield request.id, made[first] if left[first] else made.pop(first)


def _likeness(request: RequestResult) -> Hashable:
    """Of all its fields, so that a new one cannot be forgotten."""
    fields = vars(request) | {
        "id": is_stand_in(request.id),
        "layers": tuple(request.layers.items()),
        "identifier_kinds": tuple(request.identifier_kinds),
        "snapshot": request.snapshot and request.snapshot.model_dump_json(),
    }
    return tuple(fields.values())
