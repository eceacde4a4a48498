"""Says in which commit, and under which path, each blob first appeared."""

import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from afterdelete.connectors.batches import Unreadable
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.git.objects import GitObject
from afterdelete.connectors.patterns import regex

_TREE = regex(rb"tree ([0-9a-f]+)\n((?:parent [0-9a-f]+\n)*)")
_TIME = regex(rb"\ncommitter [^\n]*> (\d{1,18}) ")
#: Trees can nest without end. A path keeps its last bytes.
_LONGEST_PATH = 1024


class Origin(NamedTuple):
    #: As `commit 1a2b3c4d`, or the tree that no commit holds.
    holder: str
    path: str


class _Commit(NamedTuple):
    time: int
    tree: bytes
    parents: list[bytes]


class Origins:
    def __init__(self) -> None:
        self.of: dict[bytes, Origin] = {}
        self._commits: dict[bytes, _Commit] = {}
        self._trees: dict[bytes, GitObject] = {}
        self._paths: dict[str, str] = {}
        #: The trees that could not be taken apart.
        self.broken: list[tuple[GitObject, Unreadable]] = []

    def add_tree(self, tree: GitObject) -> None:
        self._trees[tree.id] = tree

    def add_commit(self, commit_id: bytes, content: bytes) -> None:
        if start := _TREE.match(content):
            time = int(found[1]) if (found := _TIME.search(content)) else 0
            self._commits[commit_id] = _Commit(time, start[1], start[2].split()[1::2])

    def paths(self) -> Iterator[Origin]:
        """Walks each tree once, which fills `of`. Yields each path where it first appears."""
        for commit_id in self._oldest_first():
            yield from self._walk(self._commits[commit_id].tree, f"commit {commit_id[:8].decode()}")
        for tree in self._outermost_first(list(self._trees.values())):
            yield from self._walk(tree.id, f"tree {tree.short_id}")
        self._commits, self._paths = {}, {}

    def _oldest_first(self) -> Iterator[bytes]:
        """A parent comes before its child, whatever their clocks said."""
        waiting = set(self._commits)
        pending = sorted(waiting, key=lambda own: (self._commits[own].time, own), reverse=True)
        while pending:
            if pending[-1] not in waiting:
                pending.pop()
            elif parents := [own for own in self._commits[pending[-1]].parents if own in waiting]:
                pending += parents
            else:
                waiting.remove(pending[-1])
                yield pending.pop()

    def _outermost_first(self, trees: list[GitObject]) -> Iterable[GitObject]:
        inner = {own for tree in trees for _, mode, own in self._entries(tree) if stat.S_ISDIR(mode)}
        return sorted(trees, key=lambda tree: (tree.id in inner, tree.id))

    def _walk(self, root: bytes, holder: str) -> Iterator[Origin]:
        pending = [(root, "")]
        while pending:
            tree_id, folder = pending.pop()
            if not (tree := self._trees.pop(tree_id, None)):
                continue
            for name, mode, own in self._entries(tree):
                path = folder + name.decode("utf-8", "surrogateescape")
                if path not in self._paths:
                    self._paths[path] = path
                    yield Origin(holder, path)
                if own in self._trees:
                    pending.append((own, f"{path[-_LONGEST_PATH:]}/"))
                elif own not in self.of and not stat.S_ISDIR(mode):
                    self.of[own] = Origin(holder, self._paths[path])

    def _entries(self, tree: GitObject) -> list[tuple[bytes, int, bytes]]:
        try:
            return tree.entries()
        except limits.Spent:
            raise
        except Unreadable as error:
            self._trees.pop(tree.id, None)
            self.broken.append((tree, error))
            return []
