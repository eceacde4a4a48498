"""The rewritings that few buffers need, and the one quick pass that says which of them this one does."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from afterdelete.auditor.matching import (
    byte_lists,
    cut_lines,
    mail_headers,
    mailboxes,
    mojibake,
    name_labels,
    replies,
    transcripts,
)
from afterdelete.auditor.matching.assembly import Assembly, Chain, Placed
from afterdelete.auditor.matching.edits import Rewritten
from afterdelete.auditor.matching.escapes import readings
from afterdelete.auditor.matching.signs import Group, Signs
from afterdelete.auditor.matching.spelling import How
from afterdelete.connectors.batches import CELL_SEPARATOR

#: The most bytes over which the pieces of one match may be spread, and how far to look for them.
WIDEST_MATCH, SURROUNDINGS = 1 << 16, 1 << 17


@dataclass(frozen=True, eq=False)
class Rewriting:
    how: How
    #: Patterns in the unescaped text, in any letter case. Without one of them there is nothing to do.
    #: Each needs a literal in it, or the pass that looks for them all takes several times as long.
    signs: Sequence[bytes]
    #: Takes a buffer, the ends of the signs in it, and how much context a match needs.
    chains: Callable[[bytes, Sequence[int], int], Iterator[Chain]]
    #: It reads the whole buffer, so one sign is enough.
    reads_all: bool = False

    @property
    def further(self) -> Sequence["Rewriting"]:
        """Those that its result may need in turn. An excerpt holds other signs, which have had their turn."""
        if self.how in (How.PIECES, How.NUMBERS):
            return REWRITINGS
        return DECODINGS[DECODINGS.index(self) + (self.how is not How.MOJIBAKE) :]


class Rewrite(NamedTuple):
    """What one rewriting made of a buffer of `size` bytes."""

    rewriting: Rewriting
    assembly: Assembly
    #: From a span of what the rewriting read to one of the buffer.
    origin: Callable[[int, int], tuple[int, int]]
    size: int

    def span(self, placed: Placed) -> tuple[int, int] | None:
        start, end = self.origin(placed.start, placed.end)
        return (start, end) if 0 <= start < self.size and end - start <= WIDEST_MATCH else None


def _joining(chains: Callable[[bytes, Sequence[int]], Iterator[Chain]], *signs: bytes) -> Rewriting:
    return Rewriting(How.PIECES, signs, lambda data, ends, _: chains(data, ends))


def _of_lines(chains: Callable[[bytes], Iterator[Chain]], *signs: bytes) -> Rewriting:
    return Rewriting(How.PIECES, signs, lambda data, *_: chains(data), reads_all=True)


_LONGEST_LINE = 1 << 15
_CRI = _of_lines(cut_lines.in_cri, rb" std(?:out|err) P")
#: These read the buffer as it is stored, since only its escapes say where a piece ends.
JOININGS = (
    _joining(replies.in_records, *replies.SIGNS),
    _joining(replies.in_arrays, *replies.ARRAY_SIGNS),
    _joining(replies.in_events, *replies.EVENT_SIGNS),
    _joining(transcripts.in_records, *transcripts.SIGNS),
    _joining(transcripts.in_subtitles, *transcripts.CUE_SIGNS),
    _CRI,
    _of_lines(cut_lines.in_json, *cut_lines.JSON_SIGNS),
)
#: From the outermost encoding to the innermost.
DECODINGS = (
    Rewriting(How.NUMBERS, byte_lists.DECIMAL_SIGNS, byte_lists.in_decimal, reads_all=True),
    Rewriting(How.NUMBERS, byte_lists.HEX_SIGNS, byte_lists.in_hex, reads_all=True),
    Rewriting(How.NUMBERS, byte_lists.DUMP_SIGNS, byte_lists.in_dumps),
    Rewriting(How.NUMBERS, byte_lists.CELL_SIGNS, byte_lists.in_cells),
    Rewriting(How.HEADER, [rb"\*[1-9]\d?\*?="], mail_headers.continued),
    Rewriting(How.HEADER, [rb"=\?[\w.:*-]+\?[qb]\?", rb"\x1b\$[B@]"], mail_headers.decoded),
    Rewriting(How.MOJIBAKE, mojibake.SIGNS, mojibake.repaired),
    Rewriting(How.MAILBOX, mailboxes.RENAMED_SIGNS, mailboxes.restored),
    Rewriting(How.MAILBOX, mailboxes.TAG_SIGNS, mailboxes.without_tags),
)
REWRITINGS = (*JOININGS, *DECODINGS)


class Seen(NamedTuple):
    """What one pass over a text has found."""

    #: Where each rewriting's signs end.
    ends: dict[Rewriting, list[int]]
    has_labels: bool


SIGNS = Signs([*(Group(own.signs, own.reads_all) for own in REWRITINGS), Group(name_labels.SIGNS, once=True)])


def look_at(text: bytes) -> Seen:
    found = SIGNS.find(text)
    has_labels = found.pop(len(REWRITINGS), None) is not None
    return Seen({REWRITINGS[number]: ends for number, ends in found.items()}, has_labels)


def rewritten(
    data: bytes,
    texts: Sequence[Rewritten],
    context: int,
    around: tuple[bytes, bytes] = (b"", b""),
    wanted: Sequence[Rewriting] = REWRITINGS,
    seen: Seen | None = None,
) -> Iterator[Rewrite]:
    """`texts` are readings of the data. The first is only unescaped, and may have been `seen`."""
    for text in texts:
        signs = (text is texts[0] and seen) or look_at(text.data)
        found = {own: ends for own, ends in signs.ends.items() if own in wanted}
        if text is texts[0] and may_start_in_a_cut_line(around[0]):
            found.setdefault(_CRI, [])
        if text is texts[0] and not found.keys().isdisjoint(JOININGS):
            yield from _joined(data, text, found, around)
        for own in (own for own in DECODINGS if own in found):
            if (assembly := Assembly(own.chains(text.data, found[own], context))).data:
                yield Rewrite(own, assembly, text.span, len(data))


def may_start_in_a_cut_line(before: bytes) -> bool:
    """Its sign is at the start of a long line."""
    line = before[max(before.rfind(b"\n") + 1, len(before) - _LONGEST_LINE) :]
    return bool(line) and _CRI in look_at(line).ends


def _joined(
    data: bytes, text: Rewritten, found: dict[Rewriting, list[int]], around: tuple[bytes, bytes]
) -> Iterator[Rewrite]:
    whole, shift = data.join(around), len(around[0])
    sides = [(0, readings(around[0])[0]), (shift + len(data), readings(around[1])[0])]
    before, after = ((offset, side, look_at(side.data).ends) for offset, side in sides)
    for own in (own for own in JOININGS if own in found):
        ends: list[int] = []
        for offset, reading, signs in (before, (shift, text, found), after):
            at = np.array(signs.get(own, ()), np.int64)
            ends += (reading.origin(at - 1, at)[1] + offset).tolist()
        if (assembly := Assembly(_cell_by_cell(own, whole, ends))).data:
            yield Rewrite(own, assembly, lambda start, end: (start - shift, end - shift), len(data))


def _cell_by_cell(rewriting: Rewriting, data: bytes, ends: list[int]) -> Iterator[Chain]:
    """Only a table's other columns can say whether two cells belong together."""
    start = 0
    for cell in data.split(CELL_SEPARATOR) if CELL_SEPARATOR[:1] in data else [data]:
        own = ends[bisect_right(ends, start) : bisect_right(ends, start + len(cell))]
        if own or (rewriting.reads_all and b"\n" in cell):
            for chain in rewriting.chains(cell, [end - start for end in own], 0):
                yield chain.moved(start) if start else chain
        start += len(cell) + len(CELL_SEPARATOR)
