"""Searches many small texts at once, since a search costs about as much for a name as for ten kilobytes."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, chain

from afterdelete.auditor.matching.characters import encode
from afterdelete.auditor.matching.matcher import Blob, Matcher
from afterdelete.connectors.batches import CELL_SEPARATOR
from afterdelete.connectors.formats.containers import Part
from afterdelete.connectors.formats.parts import Label, Plain, ended

_SMALL_BYTES = 32 << 10
_BATCH_BYTES, _BATCH_PARTS = 256 << 10, 1000
#: Fewer than this are not worth a search more.
_FEWEST = 4


class Screen:
    """It only clears texts. One in which anything turns up is searched again, alone."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        #: Those of the parts at hand in which a search would find nothing.
        self.cleared: set[bytes] = set()

    def passed(self, parts: Iterator[Part]) -> Iterator[Part]:
        """The same parts. Small ones come later than they would."""
        held: list[tuple[Part, bytes]] = []
        size = 0
        try:
            with ended(parts):
                for whole in parts:
                    part, text = _with_text(whole)
                    if text is None:
                        yield part
                        continue
                    held.append((part, text))
                    if (size := size + len(text)) > _BATCH_BYTES or len(held) == _BATCH_PARTS:
                        batch, held, size = held, [], 0
                        yield from self._released(batch)
        except Exception:  # What came before the end of a bomb, or of a download, still counts.
            yield from self._released(held)
            raise
        yield from self._released(held)

    def _released(self, batch: list[tuple[Part, bytes]]) -> Iterator[Part]:
        if len(batch) >= _FEWEST:
            self.cleared = self._without_matches(list(dict.fromkeys(text for _, text in batch)))
        yield from (part for part, _ in batch)
        self.cleared = set()

    def _without_matches(self, texts: list[bytes]) -> set[bytes]:
        ends, blobs = list(accumulate(len(text) + len(CELL_SEPARATOR) for text in texts)), list[Blob]()
        hits = self._matcher.search(CELL_SEPARATOR.join(texts), blobs)
        cleared = set(texts)
        for start, end in {*((hit.start, hit.end) for hit in hits), *(blob[:2] for blob in blobs)}:
            cleared.difference_update(texts[bisect_right(ends, start) : bisect_right(ends, end) + 1])
        return cleared


def _with_text(part: Part) -> tuple[Part, bytes | None]:
    """With the bytes that will be searched, if it is small and can wait."""
    item, frame = part
    if frame.cell:  # Judging it may ask a database, which is open only now.
        return part, None
    if isinstance(item, Label):
        return part, CELL_SEPARATOR.join(map(encode, item.texts.values()))
    if not isinstance(item, Plain):
        return part, None
    chunks, head, size = iter(item.chunks), [], 0
    for chunk in chunks:
        head.append(chunk)
        if (size := size + len(chunk)) > _SMALL_BYTES:
            return (replace(item, chunks=chain(head, chunks)), frame), None
    return (replace(item, chunks=head), frame), b"".join(head)
