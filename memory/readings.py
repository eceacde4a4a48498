"""What a model may have been given, and so which records a reply comes from.

Readings are stored, since the reply may arrive in another process.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from afterdelete.memory import threads, tombstones
from afterdelete.memory.change import Change
from afterdelete.memory.core import Core
from afterdelete.memory.errors import Forgotten
from afterdelete.memory.payloads import whole_text
from afterdelete.memory.repeating import Likeness, Wording
from afterdelete.memory.schema import TELLING, among, readings, records

#: How long a reading waits for its reply. A person may have to approve a step in between.
_PATIENCE = 86_400
#: How long it may still be in the model's context after that, or serve another conversation.
_AFTERLIFE = 3600
#: A reading that names no conversation is the latest one for all that are answered in this time.
_PARALLEL = 600
_MOST_SHOWN = 500
#: In place of a conversation.
_A_PLAN = "plan"

_PRUNE = readings.delete().where(readings.c.at < sa.bindparam("oldest"))
_NOTE = readings.insert().prefix_with("or replace")


def is_telling(row: Any) -> bool:
    return bool(row.kind == "memory" or (row.kind == "message" and row.source in TELLING))


def note(
    core: Core, change: Change, reader: str, rows: Sequence[Any], conversation: str | None = None
) -> None:
    """Call it for all that is handed out, even if that is nothing."""
    sources = [source for row in rows if row.kind == "summary" for source in row.sources]
    rows = [*change.rows(among(records.c.id, sources[-_MOST_SHOWN:])), *rows] if sources else rows
    memories = [row for row in rows if row.kind == "memory"]
    messages = [row for row in rows if row.kind == "message" and is_telling(row)][-_MOST_SHOWN:]
    core.recent.keep([*memories, *messages], change.now)
    if thread := threads.running():
        threads.note(change, reader, thread, (row.id for row in (*memories, *messages)))
    here = "" if conversation is None else change.alias(reader, conversation)
    _store(change, reader, here, sorted(row.id for row in memories), [row.id for row in messages])


def note_a_plan(change: Change, reader: str, ids: Iterable[int]) -> None:
    """Its records are for the user to confirm. A model may see them too, but no reply waits for them."""
    _store(change, reader, _A_PLAN, sorted(ids)[-_MOST_SHOWN:], [])


def _store(change: Change, reader: str, conversation: str, memories: list[int], messages: list[int]) -> None:
    prune(change)
    row = {
        "reader": change.alias(reader),
        "conversation": conversation,
        "memories": memories,
        "messages": messages,
    }
    key = change.alias(repr(row))
    change.db.execute(_NOTE, row | {"key": key, "at": change.now, "clock": tombstones.clock(change)})


def prune(change: Change) -> None:
    change.db.execute(_PRUNE, {"oldest": change.now - _PATIENCE})


@dataclass(frozen=True, repr=False)
class Reply:
    """What a model has written, as marks."""

    said: set[str]
    #: The user's question, and when they asked it.
    asked: set[str] = field(default_factory=set)
    asked_at: float = 0
    #: Gives all that the user has said in the conversation.
    known: Callable[[], set[str]] = set
    #: Less than this is chance, whatever was read.
    least: Likeness = Likeness.WORDS


class Turn:
    """The way to the next answer in one conversation."""

    def __init__(self, core: Core, change: Change, owner: str, conversation: str) -> None:
        self._core, self._change, self._owner = core, change, owner
        self._here = change.alias(owner, conversation)
        self._is_own = readings.c.reader == change.alias(owner)

    def echoes(self, reply: Reply) -> list[Any]:
        """The records that it repeats. Raises if one of them has been forgotten."""
        shown = list(self._change.db.execute(readings.select().where(self._is_own)))
        least = {id: max(likeness, reply.least) for id, likeness in sorted(self._sought(shown), reverse=True)}
        rows = self._change.rows(among(records.c.id, least))
        for id, reading, stone in self._forgotten(shown, least.keys() - {row.id for row in rows}):
            # After a new question or a new reading, the reply is probably to those, and a word is chance.
            is_read_again = any(other.clock >= stone.id for other in shown if self._is_for_here(other))
            is_late = reply.asked_at < stone.at and not is_read_again
            if words := self._core.recent.said.get(id):
                enough = least[id] if is_late else max(least[id], Likeness.NAME)
                if self._repeats(reply, words.owner, words.text, enough):
                    raise Forgotten("This repeats something that was forgotten after the model had read it.")
            elif is_late and self._is_for_here(reading):
                raise Forgotten("Something was forgotten after the model had read it. Let it read again.")
        return [row for row in rows if self._repeats(reply, row.owner, whole_text(row), least[row.id])]

    def _repeats(self, reply: Reply, owner: str, text: str, least: Likeness) -> bool:
        wording, least = Wording.of(text), least if owner == self._owner else Likeness.QUOTE
        return wording.likeness(reply.said, reply.asked) >= least and (
            least is not Likeness.NAME or wording.likeness(reply.said, reply.asked, reply.known()) >= least
        )

    def _is_for_here(self, reading: Any) -> bool:
        return reading.conversation in ("", self._here)

    def _is_waiting(self, reading: Any) -> bool:
        """Whether the next answer here is the first since it."""
        age = self._change.now - reading.at
        if reading.conversation == _A_PLAN:
            return False
        if reading.answered_in is None:
            return bool(age < (_PATIENCE if self._is_for_here(reading) else _AFTERLIFE))
        return bool(not reading.conversation and reading.answered_in != self._here and age < _PARALLEL)

    def _sought(self, shown: Iterable[Any]) -> Iterator[tuple[int, Likeness]]:
        """Each record that was read, with the likeness from which a reply repeats it."""
        for reading in shown:
            if self._is_waiting(reading):
                least = Likeness.WORDS if self._is_for_here(reading) else Likeness.NAME
                yield from ((id, least) for id in reading.memories)
                yield from ((id, Likeness.NAME) for id in reading.messages)
            elif (
                reading.conversation in ("", _A_PLAN, self._here)
                and self._change.now - reading.at < _AFTERLIFE
            ):
                yield from ((id, Likeness.NAME) for id in reading.memories)

    def _forgotten(self, shown: Sequence[Any], gone: set[int]) -> Iterator[tuple[int, Any, Any]]:
        """With its reading and its tombstone. Whatever else is gone has only expired."""
        waiting = [reading for reading in shown if gone and self._is_waiting(reading)]
        for stone in tombstones.since(self._change, min(r.clock for r in waiting)) if waiting else ():
            for reading in waiting if (lost := gone.intersection(stone.ids)) else ():
                yield from ((id, reading, stone) for id in lost & {*reading.memories, *reading.messages})

    def end(self) -> None:
        is_waiting = readings.c.answered_in.is_(None) & readings.c.conversation.in_(["", self._here])
        statement = readings.update().where(self._is_own, is_waiting)
        self._change.db.execute(statement.values(answered_in=self._here, messages=[]))
