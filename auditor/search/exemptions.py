"""Finds the exemptions that cover a match. It sees unmasked locations, so it runs where they are read."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from afterdelete.auditor.config.policy import ExemptionKeys
from afterdelete.auditor.matching.matcher import Hit
from afterdelete.auditor.matching.spelling import How
from afterdelete.connectors.scope import matches

#: For a match, the positions of the exemptions of each column that it stands in. A name may span two.
Cover = tuple[tuple[int, ...], ...]


def cover_of(
    exemptions: Sequence[ExemptionKeys],
    hit: Hit | None,
    path: str | None,
    tables: Sequence[str],
    columns: Sequence[str],
) -> Cover:
    """`tables` are the names of the table that the match is in, be it the store's own or one in a file."""
    kinds = (hit.identifier.kind, hit.identifier.kind.reported) if hit else ()
    forms = (*kinds, "hash") if hit and hit.match.how is How.HASH else kinds

    def covers(exemption: ExemptionKeys, column: str | None) -> bool:
        if exemption.form not in (None, *forms):
            return False
        if exemption.path is not None:
            return path is not None and matches(exemption.path, path)
        return (
            column is not None
            and any(_names(exemption.table or "", name) for name in tables)
            and any(_names(pattern, column) for pattern in exemption.columns)
        )

    return tuple(
        tuple(position for position, exemption in enumerate(exemptions) if covers(exemption, column))
        for column in list[str | None](columns) or [None]
    )


def _names(pattern: str, name: str) -> bool:
    return pattern == name or fnmatchcase(name.lower(), pattern.lower())
