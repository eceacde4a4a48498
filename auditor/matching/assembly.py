"""A text that is put together from stretches of a buffer, with the way back to their offsets."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from afterdelete.auditor.matching.edits import Array
from afterdelete.connectors.batches import CELL_SEPARATOR

_APART = b"\n" + CELL_SEPARATOR + b"\n"


class Rejoined(NamedTuple):
    """`text` stands for `start:end` of the buffer."""

    start: int
    end: int
    text: bytes
    is_decoded: bool = False
    #: Where each byte of the text starts in the buffer, if that is known.
    sources: Array | None = None

    def source(self, offset: int, otherwise: int) -> int:
        if self.sources is not None and offset < len(self.sources):
            return int(self.sources[offset])
        return self.start + offset if len(self.text) == self.end - self.start else otherwise


class Chain(NamedTuple):
    """Stretches that read as one text. A match counts if it runs over several, or over a decoded one."""

    stretches: Sequence[Rejoined]
    #: Unless the data says that they belong together, it takes more of them to rule out chance.
    fewest_to_review: int = 2
    fewest_to_fail: float = 2

    def moved(self, by: int) -> "Chain":
        stretches = [Rejoined(own.start + by, own.end + by, own.text) for own in self.stretches]
        return self._replace(stretches=stretches)


class Placed(NamedTuple):
    """Where a match in an assembly lies in the buffer."""

    start: int
    end: int
    is_certain: bool
    stretches: Sequence[Rejoined]


class Assembly:
    """Many chains in one buffer, so that one search serves them all."""

    def __init__(self, chains: Iterable[Chain]) -> None:
        self.chains = list(chains)
        texts = [b"".join([stretch.text for stretch in chain.stretches]) for chain in self.chains]
        self.data = _APART.join(texts)
        self._firsts = [0, *accumulate(len(text) + len(_APART) for text in texts)]
        self._offsets: dict[int, list[int]] = {}

    def place(self, start: int, end: int) -> Placed | None:
        """None for what runs from one chain into the next, and for what the buffer itself shows."""
        number = bisect_right(self._firsts, start) - 1
        chain = self.chains[number]
        if number not in self._offsets:
            sizes = (len(stretch.text) for stretch in chain.stretches)
            self._offsets[number] = list(accumulate(sizes, initial=self._firsts[number]))
        offsets = self._offsets[number]
        if end > offsets[-1]:
            return None
        first, last = bisect_right(offsets, start) - 1, bisect_right(offsets, end - 1) - 1
        own = [stretch for stretch in chain.stretches[first : last + 1] if stretch.text]
        is_decoded = any(stretch.is_decoded for stretch in own)
        if not is_decoded and len(own) < chain.fewest_to_review:
            return None
        return Placed(
            own[0].source(start - offsets[first], own[0].start),
            own[-1].source(end - offsets[last], own[-1].end),
            is_decoded or len(own) >= chain.fewest_to_fail,
            own,
        )


def regions(positions: Iterable[int], reach: int, size: int) -> list[tuple[int, int]]:
    """The starts and ends of what lies within reach of these ascending positions."""
    found: list[tuple[int, int]] = []
    for at in positions:
        if found and at - reach <= found[-1][1]:
            found[-1] = found[-1][0], min(at + reach, size)
        else:
            found.append((max(at - reach, 0), min(at + reach, size)))
    return found


def excerpts(data: bytes, changes: Iterable[Rejoined], context: int) -> Iterator[Chain]:
    """The buffer with these ascending changes made, but only as far as `context` bytes from one."""
    own, done = list[Rejoined](), 0

    def copy(start: int, end: int) -> Rejoined:
        return Rejoined(start, min(end, len(data)), data[start:end])

    for change in changes:
        if own and change.start < done:
            continue
        if own and change.start - done > 2 * context:
            yield Chain([*own, copy(done, done + context)])
            own = []
        own += [copy(done if own else max(change.start - context, 0), change.start), change]
        done = change.end
    if own:
        yield Chain([*own, copy(done, done + context)])
