"""Looks for the patterns that say which further work a text needs. Most texts have none of them."""

import re
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from afterdelete.auditor.matching.databases import Database
from afterdelete.connectors import fast_path
from afterdelete.connectors.fast_path.protocol import Kernels


class Group(NamedTuple):
    patterns: Sequence[bytes]
    #: It is enough to find the first of them.
    once: bool = False
    ignores_case: bool = True


#: Hyperscan takes as long to compile the signs as `re` does to search this much, in short texts.
_SLOWLY_SEARCHED, _SHORT = 1 << 17, 1 << 14


class Signs(threading.local):
    """Each thread has its own, since a search writes to the extension's automaton and to Hyperscan's."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self._groups, self._searched = groups, 0
        self._listed = sum(1 << number for number, group in enumerate(groups) if not group.once)
        self._automata: dict[Kernels, object] = {}

    def find(self, text: bytes) -> dict[int, list[int]]:
        """By the number of their group, where they end, in order. Where one is enough, nothing is listed."""
        if kernels := fast_path.kernels:
            seen, rows = kernels.endings(self.automaton(kernels), text, self._listed)
            if not seen:
                return {}
            ends, groups = fast_path.columns(rows, 2)
            numbers = (number for number in range(len(self._groups)) if seen >> number & 1)
            return {number: ends[(groups & self._listed) >> number & 1 == 1].tolist() for number in numbers}
        self._searched += len(text) + 64
        if len(text) <= _SHORT and self._searched <= _SLOWLY_SEARCHED and "_database" not in vars(self):
            present = [number for number, pattern in enumerate(self._expressions) if pattern.search(text)]
            if all(self._groups[number].once for number in present):
                return {number: [] for number in present}
        found: dict[int, set[int]] = {}
        for pattern, end in self._database.matches(text):
            found.setdefault(self._patterns[pattern][1], set()).add(end)
        return {number: [] if self._groups[number].once else sorted(ends) for number, ends in found.items()}

    def automaton(self, kernels: Kernels) -> object:
        if kernels not in self._automata:
            self._automata[kernels] = kernels.automaton(self._patterns)
        return self._automata[kernels]

    def compile(self) -> None:
        """Hyperscan compiles them once that is worth it. A caller that knows may ask early."""
        if not fast_path.kernels:
            self._database = self._database

    @cached_property
    def _patterns(self) -> list[tuple[bytes, int]]:
        return [
            (b"(?i)" * group.ignores_case + pattern, number)
            for number, group in enumerate(self._groups)
            for pattern in group.patterns
        ]

    @cached_property
    def _expressions(self) -> list[re.Pattern[bytes]]:
        return [re.compile(b"(?i)" * own.ignores_case + b"|".join(own.patterns)) for own in self._groups]

    @cached_property
    def _database(self) -> Database:
        once = [self._groups[number].once for _, number in self._patterns]
        return Database([pattern for pattern, _ in self._patterns], once)
