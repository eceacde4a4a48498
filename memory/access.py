"""Who is acting, and which scopes are open to them."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

_LONGEST_NAME = 256
#: A task goes into the log, which must hold no content.
_TASK = re.compile(r"[\w.:/#-]{1,128}", re.ASCII)


def checked_name(name: object, what: str) -> str:
    if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
        raise ValueError(f"{what} is a string of 1 to {_LONGEST_NAME} printable characters.")
    return name


def is_shared(scope: str) -> bool:
    return scope.startswith(("project:", "team:"))


@dataclass(frozen=True)
class Access:
    owner: str = field(repr=False)
    actor: str = field(repr=False)
    task: str | None = field(default=None, repr=False)
    #: By scope, the narrowest first.
    spaces: Mapping[str, str] = field(default_factory=dict, repr=False)
    #: The tombstones' clock when it was granted.
    granted_at: int = 0

    @classmethod
    def of(
        cls,
        owner: str,
        projects: Iterable[str],
        teams: Iterable[str],
        task: str | None,
        actor: str | None,
        at: int,
    ) -> Self:
        checked_name(owner, "A user's id")
        if task is not None and not (isinstance(task, str) and _TASK.fullmatch(task)):
            raise ValueError("A task is an id, such as ticket-42, and no description.")
        # A task is its user's own: two users' tasks may well have the same id.
        private = [f"task:{task}"] * (task is not None) + ["user"]
        spaces = {scope: json.dumps([scope, owner], ensure_ascii=False) for scope in private}
        for sort, names in (("project", projects), ("team", teams)):
            for name in [names] if isinstance(names, str) else names:
                scope = f"{sort}:{checked_name(name, f'A {sort}')}"
                spaces[scope] = scope
        return cls(owner, owner if actor is None else checked_name(actor, "An actor"), task, spaces, at)

    def space_of(self, scope: str) -> str:
        if scope not in self.spaces:
            raise PermissionError(
                'A scope is "user", or "project:NAME", "team:NAME" or "task:ID" as `user()` was given.'
            )
        return self.spaces[scope]


SYSTEM = Access("", "system")
