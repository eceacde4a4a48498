"""How a scrub tells what happened. It never quotes a name or a value from the store."""

from collections.abc import Iterable
from itertools import zip_longest

DISK_FULL = "A disk is full. Make room beside DEST and in the temporary folder, which TMPDIR sets."


class ScrubError(Exception):
    """The copy could not be made, or did not pass its check."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def count_equal(source: Iterable[object], copy: Iterable[object], what: str) -> int:
    """The number of items, which must be the same on both sides and in the same order."""
    count = 0
    for count, (expected, actual) in enumerate(zip_longest(source, copy, fillvalue=object()), 1):
        if expected != actual:
            raise ScrubError(f"The copy differs from the source in {what}, at item {count:,}.")
    return count
