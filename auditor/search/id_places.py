"""Where a store's config says that people's ids live."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial

from afterdelete.auditor.config.keys import StoreKeys
from afterdelete.auditor.matching.characters import fold
from afterdelete.auditor.matching.identifiers import CONTROL, Identifier, Kind, Origin
from afterdelete.auditor.search.field_roles import is_named_for_a_person
from afterdelete.auditor.search.labels import simplified
from afterdelete.connectors.formats.records.tree import is_value_name


def covers(pattern: str, tables: Sequence[str], field: str) -> bool:
    """Whether an `id_fields` pattern names this field of a table that goes by these names."""
    # A tag, or a member of a JSON column, also goes by its own name.
    fields = {field, field.rpartition(".")[2]}
    names = [*fields, *(f"{table}.{name}" for table in tables for name in fields)]
    return any(fnmatch.fnmatchcase(name.lower(), pattern.lower()) for name in names)


def is_typed_as(table: str, name: str) -> bool:
    """Whether the config may call the table by this name."""
    return table.lower() == name.lower() or table.lower().endswith((f".{name.lower()}", f"/{name.lower()}"))


def _in_text(glob: str) -> str:
    return "".join({"*": r"[^\s\"']*", "?": "."}.get(letter) or re.escape(letter) for letter in glob)


class IdPlaces:
    def __init__(self, keys: StoreKeys, identifiers: Sequence[Identifier]) -> None:
        fields, paths, self._not_fields = keys.id_fields, keys.id_paths, keys.not_id_fields
        self._keys = keys
        self._holds_ids = lru_cache(100_000)(lambda tables, field: bool(self.patterns_for(tables, field)))
        #: The fields' own names, as far as they have no wildcard.
        self.plain_names = {name for f in fields if (name := f.rpartition(".")[2].lower()).isidentifier()}
        self.declared = bool(fields or paths)
        self.has_fields = bool(fields)
        self._fields = fields
        self._paths = [
            [re.compile(fnmatch.translate(part)) for part in fold(pattern).lstrip("/").split("{id}")]
            for pattern in paths
        ]
        #: What stands before and after an id inside a text. Without a word before it, any number would fit.
        self.in_texts = [
            (
                _in_text(before.lstrip("*")),
                "(?:/|$|[^\\w.-])" if after == "/" else _in_text(after.rstrip("*")),
            )
            for before, after in (fold(pattern).split("{id}") for pattern in paths)
            if any(map(str.isalpha, before))
        ]
        self._identifiers = identifiers

    # These wait for a match that needs them. With 100,000 requests they cost a worker seconds and 300 MB.
    @cached_property
    def _ids(self) -> dict[str, list[Identifier]]:
        ids = defaultdict(list)
        for identifier in self._given_ids():
            ids[fold(identifier.value)].append(identifier)
        return ids

    def _given_ids(self) -> list[Identifier]:
        return [i for i in self._identifiers if i.is_id and i.request != CONTROL and i.origin is Origin.GIVEN]

    @cached_property
    def _lengths(self) -> set[int]:
        return {len(value) for value in self._ids}

    @cached_property
    def requests_with_id(self) -> set[int]:
        return {identifier.request for identifier in self._given_ids()}

    @cached_property
    def requests_with_email(self) -> set[int]:
        return {i.request for i in self._identifiers if i.kind is Kind.EMAIL}

    def with_ids(self, identifiers: Sequence[Identifier]) -> "IdPlaces":
        return IdPlaces(self._keys, identifiers)

    def is_requested(self, request: int, value: str) -> bool:
        return any(identifier.request == request for identifier in self._ids.get(fold(value), ()))

    def patterns_for(self, tables: Sequence[str], field: str) -> list[str]:
        named = [pattern for pattern in self._fields if covers(pattern, tables, field)]
        return named if named and not self.is_excluded(tables, field) else []

    def field_test(self, tables: Sequence[str]) -> Callable[[str], bool]:
        """Whether a field of this table holds ids, remembered by its name."""
        return partial(self._holds_ids, tuple(tables))

    def path_test(self, tables: Sequence[str]) -> Callable[[tuple[str, ...]], bool]:
        """The same for a field inside others, by the names that lead to it."""
        holds_ids = self.field_test(tables)

        def by_path(path: tuple[str, ...]) -> bool:
            if self.is_excluded(tables, ".".join(path)):
                return False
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

    def is_excluded(self, tables: Sequence[str], field: str) -> bool:
        return any(covers(pattern, tables, field) for pattern in self._not_fields)

    def could_be_declared(self, tables: Sequence[str], field: str) -> bool:
        """Whether it is named like a field for a person's id, and the config does not say that it is none."""
        return is_named_for_a_person(field, self._fields) and not self.is_excluded(tables, field)

    def is_in_text(self, before: str, after: str) -> bool:
        """Whether one of `id_paths` fits the text around an id."""
        return any(
            re.search(rf"(?:(?<![\w-])|(?![a-z0-9])){start}\Z", before, re.IGNORECASE)
            and re.match(end, after, re.IGNORECASE)
            for start, end in self.in_texts
        )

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
