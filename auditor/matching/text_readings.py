"""The few ways to read a buffer that every search tries."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from afterdelete.auditor.matching.databases import occurs
from afterdelete.auditor.matching.edits import Rewritten
from afterdelete.auditor.matching.escapes import readings, without_percents
from afterdelete.auditor.matching.skeleton import Skeleton
from afterdelete.auditor.matching.word_breaks import without_interruptions
from afterdelete.connectors.fast_path import census


class _SkeletonsMade(dict[int, Skeleton]):
    """By the text's identity, since hashing a megabyte costs more than the lookup saves."""

    def __call__(self, text: bytes) -> Skeleton:
        return self.get(id(text)) or self.setdefault(id(text), Skeleton(text))


class Readings(NamedTuple):
    """A buffer with every escape undone, with only the certain ones undone, and without what breaks words."""

    full: Rewritten
    cautious: Rewritten
    uninterrupted: list[Rewritten]
    skeleton: Callable[[bytes], Skeleton]

    @classmethod
    def of(cls, data: bytes) -> "Readings":
        each = readings(data)
        uninterrupted = [readings(text)[0] for text in without_interruptions(each[0])]
        return cls(each[0], each[-1], uninterrupted, _SkeletonsMade())

    def as_bytes(self, data: bytes) -> Iterator[tuple[Rewritten, bool]]:
        """Those that may have uncovered another encoding, and whether with high bytes, as in `%D5%C5`."""
        for reading in (self.full, *self.uninterrupted):
            # Escapes that are certain stand for characters, and not for bytes.
            has_bytes = reading is not self.cautious or not census(data).isascii()
            if reading.steps:
                yield reading, has_bytes and not census(reading.data).isascii()
        if self.full is not self.cautious and b"%" in census(data) and occurs(b"%5[Cc]", data):
            yield without_percents(data), True  # In Shift-JIS and Big5, it may be half of a character.

    @property
    def searched(self) -> list[Rewritten]:
        """For the signs of a rewriting."""
        return [self.full, *self.uninterrupted[-1:]]
