"""Opens a memory's folder, and does what concerns all of its users."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from afterdelete.memory import checkpoints, collecting, instructions, opening, summaries, words
from afterdelete.memory.access import SYSTEM, Access
from afterdelete.memory.core import Classifier, Core, Summariser
from afterdelete.memory.embedding import LocalEmbedder
from afterdelete.memory.policy import Policy
from afterdelete.memory.records import LogEntry, moment
from afterdelete.memory.schema import log
from afterdelete.memory.user import User
from afterdelete.memory.vectors import Embedder, Model

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver
    from langgraph.store.base import BaseStore, TTLConfig

    from afterdelete.memory.graph_store import Owner


class Memory:
    """Any number of processes may have it open. Opening it finishes whatever a crash has interrupted."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        embedder: Embedder | None = None,
        summariser: Summariser | None = None,
        classifier: Classifier | None = None,
        policy: Policy | None = None,
        reembed: bool = False,
        checkpointer: "BaseCheckpointSaver[Any] | None" = None,
    ) -> None:
        if not all(each is None or callable(each) for each in (embedder, summariser, classifier)):
            raise ValueError("An embedder, a summariser and a classifier are functions.")
        if not (checkpointer is None or hasattr(checkpointer, "delete_thread")):
            raise ValueError("A checkpointer is one of LangGraph's, with `delete_thread`.")
        policy = policy or Policy()
        model = Model(LocalEmbedder() if embedder is None else embedder)
        self._core = Core(
            opening.opened(Path(folder).resolve(), model, reembed),
            model,
            policy,
            summariser or partial(words.extract, count=policy.count_tokens),
            classifier or instructions.classify,
            checkpointer,
        )
        try:
            summaries.rebuild_stale(self._core, SYSTEM)
            with suppress(Exception):  # The next forgetting or compaction tries again, and raises.
                checkpoints.delete_doomed(self._core)
        except BaseException:
            self.close()
            raise

    def user(
        self,
        id: str,
        *,
        projects: Iterable[str] = (),
        teams: Iterable[str] = (),
        task: str | None = None,
        actor: str | None = None,
    ) -> User:
        """The application vouches for all of these. `actor` is who acts for the user, as the log will say."""
        return User(self._core, Access.of(id, projects, teams, task, actor, self._core.clock()))

    def store(
        self,
        *,
        owner: "Owner | None" = None,
        sensitivity: str = "normal",
        ttl: "TTLConfig | None" = None,
        fields: Sequence[str] | None = None,
    ) -> "BaseStore":
        """For LangGraph. `owner` tells from a namespace whose it is, as ("memories", "{user}") does."""
        from afterdelete.memory.graph_store import GraphStore  # Only this needs LangGraph.

        return GraphStore(self._core, owner, sensitivity, ttl, fields)

    def purge_expired(self) -> int:
        """Deletes or archives what has expired, and returns the number of records."""
        return collecting.purge_expired(self._core)

    def collect(self, changed: Mapping[str, str] | Iterable[str] = ()) -> dict[str, int]:
        """Purges, invalidates, decays and merges. `changed` has names, or their current versions."""
        return collecting.collect(self._core, changed)

    def compact(self) -> None:
        """Rewrites the database with only its live data. The other calls of all processes wait for it."""
        checkpoints.delete_doomed(self._core)
        with self._core.database.maintenance():
            self._core.database.compact()

    def log(self, limit: int = 1000) -> list[LogEntry]:
        """The latest entries, the oldest first."""
        with self._core.database.view() as change:
            rows = change.db.execute(log.select().order_by(log.c.id.desc()).limit(limit)).all()
        return [LogEntry(moment(r.at), r.action, r.actor, r.task, r.reason, tuple(r.ids)) for r in rows[::-1]]

    def close(self) -> None:
        self._core.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
