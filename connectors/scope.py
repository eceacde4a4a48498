"""A store's `include` and `exclude` patterns, and a record of what they left out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

NOT_INCLUDED = ""
_EXAMPLES = 5


class Scope:
    """Each method takes all the names of one thing, the fullest first: `public.users`, `users`."""

    def __init__(self, include: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        self._include, self._exclude = include, exclude
        self.unused_includes = set(include)
        #: By exclude pattern, or under NOT_INCLUDED.
        self.left_out: Counter[str] = Counter()
        self.examples: dict[str, list[str]] = defaultdict(list)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scope) and vars(self) == vars(other)

    def admits(self, *names: str) -> bool:
        if not (self._include or self._exclude):
            return True
        matching = _matching(self._include, names)
        self.unused_includes.difference_update(matching)
        if self._include and not matching:
            self._note(NOT_INCLUDED, names[0])
            return False
        return not self.excludes(*names)

    def excludes(self, *names: str) -> bool:
        """For folders and columns, which `include` does not apply to."""
        matching = _matching(self._exclude, names)
        if matching:
            self._note(matching[0], names[0])
        return bool(matching)

    def _note(self, pattern: str, name: str) -> None:
        self.left_out[pattern] += 1
        if len(self.examples[pattern]) < _EXAMPLES:
            self.examples[pattern].append(name)


def _matching(patterns: Iterable[str], names: Sequence[str]) -> list[str]:
    return [pattern for pattern in patterns if any(matches(pattern, name) for name in names)]


def matches(pattern: str, name: str) -> bool:
    """A pattern that names a folder takes all that is in it. `**/` may stand for no folder at all."""
    pattern = pattern.removeprefix("./").rstrip("/")
    return any(
        fnmatchcase(name, spelled) or fnmatchcase(name, spelled + "/*")
        for spelled in {pattern, pattern.replace("**/", "")}
    )
