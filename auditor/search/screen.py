"""Searches many small texts at once, since a search costs about as much for a name as for ten kilobytes."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import NamedTuple

from afterdelete.auditor.matching.characters import encode
from afterdelete.auditor.matching.matcher import Blob, Matcher
from afterdelete.connectors.batches import CELL_SEPARATOR, Location
from afterdelete.connectors.formats.containers import Part
from afterdelete.connectors.formats.frames import Frame
from afterdelete.connectors.formats.parts import Label, Plain, ended

_SMALL_BYTES = 32 << 10
_BATCH_BYTES, _BATCH_PARTS = 256 << 10, 1000
#: Fewer than this are not worth a search more.
_FEWEST = 4


class Held(NamedTuple):
    #: Of the file, object or table that it is part of.
    location: Location
    part: Part
    #: The bytes that will be searched.
    text: bytes


class Screen:
    """It only clears texts. One in which anything turns up is searched again, alone."""

    def __init__(self, matcher: Matcher, is_simple: Callable[[Part], bool]) -> None:
        """`is_simple` says that only its text matters of a part. Once that is cleared, the part is idle."""
        self._matcher, self._is_simple = matcher, is_simple
        #: Those of the parts at hand in which a search would find nothing.
        self.cleared: set[bytes] = set()
        #: Whole files and names, which wait for those that come after them.
        self._waiting = _Batch()

    def passed(self, location: Location, parts: Iterator[Part], may_wait: bool = False) -> Iterator[Part]:
        """The same parts, but for idle ones. Small ones come later than they would.

        With `may_wait`, one that is small and the only one is left for `waiting`.
        """
        batch, count = _Batch(), 0
        try:
            with ended(parts):
                for whole in parts:
                    (part, text), count = _with_text(whole), count + 1
                    if text is None:
                        yield part
                        continue
                    batch.add(Held(location, part, text))
                    if batch.is_full:
                        full, batch = batch, _Batch()
                        yield from (own.part for own in self._released(full))
        except Exception:  # What came before the end of a bomb, or of a download, still counts.
            yield from (own.part for own in self._released(batch))
            raise
        if may_wait and count == len(batch.held) == 1:
            self._waiting.add(batch.held[0])
        else:
            yield from (own.part for own in self._released(batch))

    def hold(self, location: Location, label: tuple[Label, Frame]) -> bool:
        """Leaves a name for `waiting`, and says whether that is due."""
        self._waiting.add(Held(location, label, _text_of(label[0])))
        return self._waiting.is_full

    @property
    def is_full(self) -> bool:
        return self._waiting.is_full

    def waiting(self) -> Iterator[Held]:
        batch, self._waiting = self._waiting, _Batch()
        return self._released(batch)

    def _released(self, batch: "_Batch") -> Iterator[Held]:
        idle = set[bytes]()
        if len(batch.held) >= _FEWEST:
            idle = self.cleared = self._without_matches(list(dict.fromkeys(own.text for own in batch.held)))
            if self._matcher.may_have_labels(CELL_SEPARATOR.join(idle)):  # A name in parts is no match.
                idle = {text for text in idle if not self._matcher.may_have_labels(text)}
        yield from (own for own in batch.held if not (own.text in idle and self._is_simple(own.part)))
        self.cleared = set()

    def _without_matches(self, texts: list[bytes]) -> set[bytes]:
        ends, blobs = list(accumulate(len(text) + len(CELL_SEPARATOR) for text in texts)), list[Blob]()
        hits = self._matcher.search(joined := CELL_SEPARATOR.join(texts), blobs)
        cleared = set(texts)
        if self._matcher.may_have_pieces(joined):  # One text's pieces could come between another's.
            cleared = {text for text in texts if not self._matcher.may_have_pieces(text)}
        for start, end in {*((hit.start, hit.end) for hit in hits), *(blob[:2] for blob in blobs)}:
            cleared.difference_update(texts[bisect_right(ends, start) : bisect_right(ends, end) + 1])
        return cleared


@dataclass
class _Batch:
    held: list[Held] = field(default_factory=list)
    size: int = 0

    def add(self, one: Held) -> None:
        self.held.append(one)
        self.size += len(one.text)

    @property
    def is_full(self) -> bool:
        return self.size > _BATCH_BYTES or len(self.held) >= _BATCH_PARTS


def _text_of(label: Label) -> bytes:
    return CELL_SEPARATOR.join(map(encode, label.texts.values()))


def _with_text(part: Part) -> tuple[Part, bytes | None]:
    """With the bytes that will be searched, if it is small and can wait."""
    item, frame = part
    if frame.cell:  # Judging it may ask a database, which is open only now.
        return part, None
    if isinstance(item, Label):
        return part, _text_of(item)
    if not isinstance(item, Plain):
        return part, None
    if isinstance(item.chunks, list) and sum(map(len, item.chunks)) <= _SMALL_BYTES:
        return part, b"".join(item.chunks)
    chunks, head, size = iter(item.chunks), [], 0
    for chunk in chunks:
        head.append(chunk)
        if (size := size + len(chunk)) > _SMALL_BYTES:
            return (item._replace(chunks=chain(head, chunks)), frame), None
    return (item._replace(chunks=head), frame), b"".join(head)
