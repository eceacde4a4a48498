"""Puts together a name that is spread over several columns."""

import re
from collections.abc import Mapping
from itertools import product

from afterdelete.auditor.config.request_layout import ColumnRole
from afterdelete.auditor.matching.characters import fold, is_unspaced
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.requests.request import cleaned


def full_names(parts: Mapping[ColumnRole, list[str]], whole: list[str], both: bool) -> list[tuple[str, str]]:
    """The names to search for, each with its field of the request.

    `whole` is from the row's name columns. `both` says that the table has a first and a last name column.
    """
    first, middle, last = (
        parts.get(role, []) for role in (ColumnRole.FIRST_NAME, ColumnRole.MIDDLE_NAME, ColumnRole.LAST_NAME)
    )
    if not both and not (first and last):
        # Beside "Prénom", "Nom" is the last name. Beside "Surname", "Name" is the first.
        halves = [name for name in whole if not any(_holds(name, part) for part in first + last)]
        if halves and (first or last):
            whole = [name for name in whole if name not in halves or " " in name or _is_east_asian_name(name)]
            first, last = first or halves, last or halves
    joined = [
        _joined(given, between, family) for given, family in product(first, last) for between in ["", *middle]
    ]
    # Half a name is many people's, even if it has two words.
    alone = (
        [part for part in first + last if not any(_holds(name, part) for name in whole)] if not joined else []
    )
    names = [*whole, *(cleaned(Kind.NAME, name) for name in joined + alone)]
    return [("name", name) for name in names] + [("shared", name) for name in alone]


def is_full_name(value: str) -> bool:
    """Whether a value that could also be an id or a single word looks like a person's name."""
    return (" " in value or is_unspaced(value)) and not re.search(r"[\d_@:]", value)


def _is_east_asian_name(name: str) -> bool:
    return len(name) > 2 and is_unspaced(name)


def _holds(name: str, part: str) -> bool:
    if is_unspaced(part):
        return part in name
    return set(fold(part).split()) <= set(fold(name).replace(",", " ").split())


def _joined(given: str, middle: str, family: str) -> str:
    # Thai, Lao, Burmese and Khmer come before U+3000, and keep the order of the columns' names.
    if all(is_unspaced(part) and part >= "\u3000" for part in (given, family)):
        return family + middle + given
    return " ".join(filter(None, (given, middle, family)))
