"""Looks for the patterns that say which further work a text needs. Most texts have none of them."""

import pickle
import re
from collections.abc import Sequence
from functools import cached_property

import hyperscan

from afterdelete.auditor.matching.databases import Database

#: Patterns in any letter case, and whether it is enough to find the first of them.
Group = tuple[tuple[bytes, ...], bool]

#: Hyperscan takes as long to compile the signs as `re` does to search this much, in short texts.
_SLOWLY_SEARCHED, _SHORT = 1 << 17, 1 << 14
#: Pickled, since each user needs a copy of its own.
_compiled: dict[tuple[Group, ...], bytes] = {}


class Signs:
    """They are compiled only once that is worth it, which a small scan never sees."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self._groups, self._searched = tuple(groups), 0
        self._owners = [number for number, (patterns, _) in enumerate(groups) for _ in patterns]

    def find(self, text: bytes) -> dict[int, list[int]]:
        """By the number of their group, where they end, in order. Where one is enough, nothing is listed."""
        self._searched += len(text) + 64
        if len(text) <= _SHORT and self._searched <= _SLOWLY_SEARCHED and self._groups not in _compiled:
            present = [number for number, pattern in enumerate(self._patterns) if pattern.search(text)]
            if all(self._groups[number][1] for number in present):
                return {number: [] for number in present}
        found: dict[int, list[int]] = {}
        for pattern, end in self._database.matches(text):
            found.setdefault(self._owners[pattern], []).append(end)
        return {number: [] if self._groups[number][1] else sorted(ends) for number, ends in found.items()}

    def compile(self) -> None:
        """Once for each process. A caller that knows that it will be worth it may ask early."""
        if self._groups not in _compiled:
            once = (self._groups[number][1] for number in self._owners)
            flags = [hyperscan.HS_FLAG_CASELESS | hyperscan.HS_FLAG_SINGLEMATCH * own for own in once]
            patterns = [pattern for own, _ in self._groups for pattern in own]
            _compiled[self._groups] = pickle.dumps(Database(patterns, flags))

    @cached_property
    def _patterns(self) -> list[re.Pattern[bytes]]:
        return [re.compile(b"|".join(patterns), re.IGNORECASE) for patterns, _ in self._groups]

    @cached_property
    def _database(self) -> Database:
        self.compile()
        database: Database = pickle.loads(_compiled[self._groups])
        return database
