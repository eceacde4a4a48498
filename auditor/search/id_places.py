"""Where a store's config says that people's ids live."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from afterdelete.auditor.matching.characters import fold
from afterdelete.auditor.matching.identifiers import CONTROL, Identifier, Kind
from afterdelete.auditor.search.labels import simplified
from afterdelete.connectors.formats.records.tree import is_value_name


def covers(pattern: str, tables: Sequence[str], field: str) -> bool:
    """Whether an `id_fields` pattern names this field of a table that goes by these names."""
    # A tag, or a member of a JSON column, also goes by its own name.
    fields = {field, field.rpartition(".")[2]}
    names = [*fields, *(f"{table}.{name}" for table in tables for name in fields)]
    return any(fnmatch.fnmatchcase(name.lower(), pattern.lower()) for name in names)


class IdPlaces:
    def __init__(
        self, fields: Sequence[str], paths: Sequence[str], identifiers: Sequence[Identifier]
    ) -> None:
        self.declared = bool(fields or paths)
        self.has_fields = bool(fields)
        self._fields = fields
        self._paths = [
            [re.compile(fnmatch.translate(part)) for part in fold(pattern).split("{id}")] for pattern in paths
        ]
        self._ids: dict[str, list[Identifier]] = defaultdict(list)
        for identifier in identifiers:
            if identifier.kind is Kind.ID and identifier.request != CONTROL:
                self._ids[fold(identifier.value)].append(identifier)
        self._lengths = {len(value) for value in self._ids}
        self.requests_with_id = {i.request for found in self._ids.values() for i in found}

    def patterns_for(self, tables: Sequence[str], field: str) -> list[str]:
        return [pattern for pattern in self._fields if covers(pattern, tables, field)]

    def field_test(self, tables: Sequence[str]) -> Callable[[str], bool]:
        """Whether a field of this table holds ids, remembered by its name."""
        return cache(lambda field: bool(self.patterns_for(tables, field)))

    def path_test(self, tables: Sequence[str]) -> Callable[[tuple[str, ...]], bool]:
        """The same for a field inside others, by the names that lead to it."""
        holds_ids = self.field_test(tables)

        def by_path(path: tuple[str, ...]) -> bool:
            # As in {"user_id": {"old": 7}}, and in a column `value` beside the key "anything".
            if len(path) > 1 and any(map(is_value_name, path[-2:])) and by_path(path[:-1]):
                return True
            if len(path) > 1 and simplified(path[-1]) == "id":  # That of a part, and not the table's own.
                names = [".".join(path[n:]) for n in range(len(path) - 1)]
                spelt = [*names, *(f"{table}.{name}" for table in tables for name in names), ".id"]
                is_declared = any(
                    fnmatch.fnmatchcase(s.lower(), p.lower()) for s in spelt for p in self._fields
                )
                return is_declared or "id" in self._fields or holds_ids(simplified(f"{path[-2]} id"))
            names = [".".join(path[n:]) for n in range(len(path))]
            return (
                any(map(holds_ids, [*names, f"{path[0]}.{path[-1]}", simplified(path[-1])]))
                if path
                else False
            )

        return cache(by_path) if self._fields else lambda path: False

    def names_table(self, name: str) -> bool:
        """Whether a pattern is about the table of this very name."""
        own = name.rpartition(".")[2].lower()
        return any(own in pattern.lower().split(".")[:-1] for pattern in self._fields)

    def ids_in_path(self, path: str) -> Iterator[Identifier]:
        """A pattern may start at any folder, and one that ends at a folder takes all that is in it."""
        path = fold(path) if self._paths else ""
        slashes = [found.start() for found in re.finditer("/", path)]
        firsts, lasts = [0, *(s + 1 for s in slashes)], [*slashes, *(s + 1 for s in slashes), len(path)]
        for start in range(len(path)):
            for end in (start + length for length in self._lengths if start + length <= len(path)):
                found = self._ids.get(path[start:end])
                if not found or path[start - 1 : start].isdigit() or path[end : end + 1].isalnum():
                    continue
                if any(
                    any(before.match(path[first:start]) for first in firsts if first <= start)
                    and any(after.match(path[end:last]) for last in lasts if last >= end)
                    for before, after in self._paths
                ):
                    yield from found
