"""Knows a row that was blanked in place by the values that it still holds."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from afterdelete.auditor.search.field_names import is_housekeeping, is_personal
from afterdelete.auditor.snapshots.contents import KnownRow

#: A shorter value may be a stranger's too, by chance.
SHORTEST_MARK = 8
_MANY = 10
_FLAGS = (b"true", b"false", b"null", b"{}", b"[]")


class Weight(IntEnum):
    """How much a cell says of whose row it was."""

    #: A short value, or one that a few others have.
    MINOR = 0
    #: Such as the time at which the row was made.
    FAINT = 1
    PERSONAL = 2
    UNIQUE = 3
    UNIQUE_AND_PERSONAL = 4


def weight_of(column: str, value: bytes, others: int, rows: int) -> Weight | None:
    """None if many share it. A family name or a birthday tells, unless it is the table's placeholder."""
    many = rows / 4 if is_personal(column) else min(rows / 4, _MANY)
    if len(value) < 2 or value.lower() in _FLAGS or (others and others >= many):
        return None
    is_unique = not others and len(value) >= SHORTEST_MARK
    if is_housekeeping(column):
        return Weight.FAINT if len(value) >= SHORTEST_MARK else Weight.MINOR
    if is_personal(column):
        return Weight.UNIQUE_AND_PERSONAL if is_unique else Weight.PERSONAL
    return Weight.UNIQUE if is_unique else Weight.MINOR


class Recognition(NamedTuple):
    """Of a row, as one that the snapshot knows."""

    step: int | None = None
    is_identical: bool = False
    #: By column, the cells that are as they were, without keys and without those that many share.
    kept: Mapping[str, Weight] = {}
    #: What it keeps could as well be a stranger's who was given its key, or says nothing of the person.
    is_faint: bool = False


def recognised(
    row: KnownRow, whole: bytes, cells: Mapping[str, bytes], is_of_people: bool
) -> Recognition | None:
    """`whole` and `cells` are the digests of a row that is stored now."""
    has, traits = set(cells.values()), dict(row.traits)
    kept = {column: Weight(traits[cell]) for column, cell in cells.items() if cell in traits}
    weights, has_its_key = list(kept.values()), row.key in has
    marks = len(has.intersection(row.marks))
    has_its_marks = marks and 2 * marks >= len(row.marks)
    is_unchanged = whole in row.cut_loose or (has_its_marks and whole == row.whole)
    is_telling = max(weights, default=0) >= Weight.UNIQUE or weights.count(Weight.PERSONAL) > 1
    if is_unchanged or has.intersection(row.decisive) or (is_telling if has_its_key else has_its_marks):
        return Recognition(row.step, kept=kept)
    is_faint = has_its_key and kept and (is_of_people or max(weights) > Weight.MINOR)
    return Recognition(row.step, kept=kept, is_faint=True) if is_faint else None


def beyond_an_exemption(kept: Mapping[str, Weight], is_of_a_person: bool) -> list[str]:
    """The columns that need an exemption of their own. A kept invoice keeps its number and its total."""
    personal = (Weight.PERSONAL, Weight.UNIQUE_AND_PERSONAL)
    return [
        c for c, weight in kept.items() if weight in personal or (is_of_a_person and weight is Weight.UNIQUE)
    ]
