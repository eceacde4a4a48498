"""Finds all that goes when something is forgotten."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from afterdelete.memory import threads
from afterdelete.memory.change import Change
from afterdelete.memory.lineage import everywhere, versions, with_all_that_follows
from afterdelete.memory.payloads import whole_text
from afterdelete.memory.repeating import Likeness, Wording, marks_of
from afterdelete.memory.schema import REPLYING, TELLING, among, records
from afterdelete.memory.words import digest_of, held_terms, terms_of


@dataclass(frozen=True)
class Target:
    """Looked up again when the plan is carried out, so that it takes what was added since."""

    owner: str
    is_all: bool = False
    conversation: str | None = None
    ids: tuple[int, ...] = ()
    about: str = ""
    #: The conversation in which it was asked for, and the words.
    instruction: tuple[str, str] | None = None
    #: The last record when the plan was made.
    newest: int | None = None


def doomed(change: Change, target: Target) -> list[Any]:
    owner = target.owner
    if target.is_all:
        seeds = everywhere(change, lambda c: c.owner == owner)
    elif target.conversation is not None:
        seeds = everywhere(change, lambda c: (c.owner == owner) & (c.conversation == target.conversation))
    else:
        seeds = everywhere(change, lambda c: (c.owner == owner) & among(c.id, target.ids))
        seeds += _added_since(change, target, seeds)
        family = _family(change, seeds)
        seeds += family + _stating(change, family) + _calling(change, seeds)
    if target.is_all or target.conversation is not None:
        seeds += _put_by_their_threads(change, target)
    # A conversation or a message leaves the values that it superseded. A topic takes them all.
    follow = partial(with_all_that_follows, change, is_forgotten=True, with_versions=bool(target.about))
    rows = follow(seeds + instruction_of(change, target))
    while not target.is_all and (more := _repeating(change, owner, rows)):
        rows = follow([*rows, *more, *_calling(change, more)])
    return rows


def _put_by_their_threads(change: Change, target: Target) -> list[Any]:
    """A thread may also write to a namespace that is not its user's."""
    used = threads.used_by(change, target.owner, target.conversation)
    own = [thread for thread in used if threads.users_of(change, thread) == {target.owner}]
    return change.rows(records.c.namespace > "", among(records.c.conversation, own)) if own else []


def of_other_conversations(change: Change, target: Target, rows: Sequence[Any]) -> list[Any]:
    """Those that a user who names a conversation or a message may not expect to go."""
    named = {
        target.conversation,
        *(r.conversation for r in rows if r.id in target.ids and r.kind == "message"),
    }
    if target.about or not (named := named - {None}):
        return []
    orders = {row.id for row in with_all_that_follows(change, instruction_of(change, target), True)}
    origins: dict[int, set[str]] = {}
    for row in rows:
        inherited = (name for source in row.sources for name in origins.get(source, ()))
        origins[row.id] = {row.conversation} if row.conversation else set(inherited)
    return [row for row in rows if origins[row.id] and not origins[row.id] & named and row.id not in orders]


def is_about(row: Any, terms: set[str]) -> bool:
    labels = f"{row.item} {' '.join(row.payload['value'])}".replace("_", " ") if row.namespace else row.topic
    return bool(terms) and held_terms(terms, f"{labels or ''} {whole_text(row)}") == terms


def _added_since(change: Change, target: Target, rows: Sequence[Any]) -> list[Any]:
    """While the plan waited to be confirmed: corrections of its memories, and more about its topic."""
    if target.newest is None:
        return []
    new = everywhere(
        change, lambda c: (c.owner == target.owner) & (c.id > target.newest) & (c.kind != "summary")
    )
    successors, terms, found = {row.successor for row in rows}, terms_of(target.about), []
    for row in new:
        if is_about(row, terms) or (row.id in successors and row.source == "correction"):
            successors.add(row.successor)
            found.append(row)
    return found


def _family(change: Change, rows: Sequence[Any]) -> list[Any]:
    """The memories among them, with all their duplicates and earlier values."""
    family: dict[int, Any] = {}
    while rows := [row for row in rows if row.kind == "memory" and row.id not in family]:
        family |= {row.id: row for row in rows}
        rows = versions(change, rows)
    return list(family.values())


def _stating(change: Change, facts: Sequence[Any]) -> list[Any]:
    """The messages in which these were said, since the history would otherwise go on telling them.

    A fact in other words may stem from any of its sources.
    """
    found = []
    for fact in facts:
        sources = everywhere(change, lambda c: among(c.id, fact.sources) & (c.kind == "message"))  # noqa: B023
        found += [row for row in sources if held_terms(terms_of(fact.text), whole_text(row))] or sources
    return found


def _calling(change: Change, rows: Sequence[Any]) -> list[Any]:
    """The calls of these tool results. A model refuses a history that has one without the other."""
    results = [row for row in rows if row.kind == "message" and row.source == "tool"]
    answered = {row.payload.get("tool_call_id") for row in results}
    earlier = everywhere(change, lambda c: among(c.id, (source for row in results for source in row.sources)))
    return [
        row for row in earlier if any(call["id"] in answered for call in row.payload.get("tool_calls", ()))
    ]


def _repeating(change: Change, owner: str, rows: Sequence[Any]) -> list[Any]:
    """The owner's later replies that quote one of these memories, or name what only these messages told."""
    ids, own = {row.id for row in rows}, [row for row in rows if row.owner == owner]
    facts = [(row.id, Wording.of(row.text), Likeness.QUOTE) for row in own if row.kind == "memory"]
    told = defaultdict(list)
    for row in (row for row in own if row.kind == "message" and row.source in TELLING):
        told[row.conversation].append((row.id, Wording.of(whole_text(row)), Likeness.NAME))
    # Once a reply has brought a memory into a conversation, later ones can go on about it.
    wordings = {id: wording for id, wording, _ in facts}
    for row in (row for row in own if row.kind == "message"):
        for echoed in wordings.keys() & {*row.echoes}:
            told[row.conversation].append((row.id, wordings[echoed], Likeness.NAME))
    oldest = min((id for id, _, _ in facts), default=sys.maxsize)
    staying = everywhere(
        change,
        lambda c: (
            (c.owner == owner)
            & (c.kind == "message")
            & ~among(c.id, ids)
            & (among(c.conversation, told) | (c.id > oldest))
        ),
    )
    questions: dict[int, set[str]] = {}
    known: dict[str, set[str]] = defaultdict(set)
    found = []
    for row in sorted(staying, key=lambda row: row.id):
        marks = marks_of(whole_text(row))
        if row.source == "human":
            questions[row.id] = marks
            known[row.conversation] |= marks
        elif row.source in REPLYING:
            asked = set().union(*(questions.get(source, ()) for source in row.sources))
            found += [row] * any(
                earlier < row.id and trace.likeness(marks, asked, known[row.conversation]) >= least
                for earlier, trace, least in (*facts, *told.get(row.conversation, ()))
            )
    return found


def instruction_of(change: Change, target: Target) -> list[Any]:
    if not target.instruction:
        return []
    conversation, digest = target.instruction[0], digest_of(target.instruction[1])
    return everywhere(
        change,
        lambda c: (
            (c.owner == target.owner)
            & (c.conversation == conversation)
            & (c.source == "human")
            & (c.digest == digest)
        ),
    )
