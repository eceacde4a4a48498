"""Works out what a request to forget would remove, and removes nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from afterdelete.memory.access import Access
from afterdelete.memory.core import Core
from afterdelete.memory.lineage import everywhere, with_all_that_follows
from afterdelete.memory.messages import whole_text
from afterdelete.memory.records import Record
from afterdelete.memory.schema import among
from afterdelete.memory.stores import Change
from afterdelete.memory.words import digest_of, held_terms, names_in, terms_of

#: Of the latest messages. Older ones are found by their words, and through what was derived from them.
_MOST_EMBEDDED = 500
#: How much closer than a recalled memory a record must be to a topic.
_MARGIN = 0.1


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


@dataclass(frozen=True)
class Plan:
    #: A sentence for the user, with numbers and no content.
    description: str
    #: What would go. Of other users' records that were derived from these, only the number is told.
    records: tuple[Record, ...] = ()
    #: If it is ambiguous: what to ask. Then only one of the `options` can be carried out.
    question: str | None = None
    options: tuple["Plan", ...] = ()
    _target: Target | None = field(default=None, repr=False)


def _own(change: Change, owner: str) -> list[Any]:
    return everywhere(change, lambda c: (c.owner == owner) & c.state.not_in(["forgotten", "stale"]))


def doomed(change: Change, target: Target) -> list[Any]:
    """With all that follows from them."""
    if target.is_all:
        seeds = everywhere(change, lambda c: c.owner == target.owner)
    elif target.conversation is not None:
        seeds = everywhere(
            change, lambda c: (c.owner == target.owner) & (c.conversation == target.conversation)
        )
    else:
        seeds = everywhere(change, lambda c: (c.owner == target.owner) & among(c.id, target.ids))
        seeds += _stating(change, seeds)
    seeds += _instruction(change, target)
    return [
        row for row in with_all_that_follows(change, seeds, is_forgotten=True) if row.state != "forgotten"
    ]


def _stating(change: Change, rows: Sequence[Any]) -> list[Any]:
    """The messages in which these facts, their duplicates and their earlier values were said.

    The history would otherwise go on telling them. A fact in other words may stem from any of its sources.
    """
    memories = [row for row in rows if row.kind == "memory"]
    family = {row.id: row for row in memories}
    while memories:
        merged = [row.successor for row in memories if row.state == "merged"]
        ids = [row.id for row in memories]
        related = everywhere(change, lambda c: among(c.successor, ids) | among(c.id, merged))  # noqa: B023
        memories = [row for row in related if row.id not in family and row.owner == rows[0].owner]
        family |= {row.id: row for row in memories}
    found = []
    for fact in family.values():
        sources = everywhere(change, lambda c: among(c.id, fact.sources) & (c.kind == "message"))  # noqa: B023
        found += [row for row in sources if held_terms(terms_of(fact.text), whole_text(row))] or sources
    return found


def _instruction(change: Change, target: Target) -> list[Any]:
    if not target.instruction:
        return []
    conversation, digest = target.instruction[0], digest_of(target.instruction[1])
    return everywhere(
        change,
        lambda c: (
            (c.owner == target.owner)
            & (c.conversation == conversation)
            & (c.role == "human")
            & (c.digest == digest)
        ),
    )


def is_instruction_among(rows: Sequence[Any], target: Target) -> bool:
    said = target.instruction and (target.instruction[0], digest_of(target.instruction[1]))
    return any((row.conversation, row.digest) == said for row in rows)


def _counted(number: int, one: str, many: str) -> list[str]:
    return [f"{number:,} {one if number == 1 else many}"] * bool(number)


def _plan(change: Change, target: Target, what: str) -> Plan:
    rows = [row for row in doomed(change, target) if row.state != "stale"]
    own = [row for row in rows if row.owner == target.owner]
    nouns = {"message": "messages", "summary": "summaries", "memory": "memories"}
    counts = [
        part for kind in nouns for part in _counted(sum(r.kind == kind for r in own), kind, nouns[kind])
    ]
    counts += _counted(len(rows) - len(own), "record of another user", "records of other users")
    return Plan(
        f"Forget {what}: {', '.join(counts) or 'nothing is stored'}.",
        tuple(map(Record.of, own)),
        _target=target,
    )


def _asking(question: str, options: Iterable[Plan]) -> Plan:
    return Plan("Nothing is forgotten until this is answered.", question=question, options=tuple(options))


def for_target(
    core: Core,
    access: Access,
    message: int | str | None = None,
    conversation: str | None = None,
    memory: int | None = None,
    about: str | None = None,
    everything: bool = False,
) -> Plan:
    if sum(given is not None for given in (message, conversation, memory, about)) + (everything is True) != 1:
        raise ValueError("Give one of `message`, `conversation`, `memory`, `about` and `everything=True`.")
    target = Target(access.owner)
    if about is not None:
        return _about(core, access, replace(target, about=about))
    with core.change(access, needs_vectors=False) as change:
        if everything:
            return _plan(change, replace(target, is_all=True), "everything about you")
        if conversation is not None:
            return _plan(change, replace(target, conversation=conversation), "the conversation")
        kind, wanted = ("memory", memory) if message is None else ("message", message)
        own = [row for row in _own(change, access.owner) if row.kind == kind]
        # A message goes by the id that LangChain shows for it, or by its record's.
        ids = [r.id for r in own if wanted in (r.id, (r.payload or {}).get("id", str(r.id)))]
        if not ids:
            raise KeyError(f"The user has no {kind} with this id.")
        return _plan(change, replace(target, ids=tuple(ids)), f"the {kind}")


def for_instruction(core: Core, access: Access, text: str, conversation: str) -> Plan | None:
    if not (intent := core.classify(text)):
        return None
    target = Target(access.owner, instruction=(conversation, text))
    if intent.target == "topic":
        return _about(core, access, replace(target, about=intent.about))
    with core.change(access, needs_vectors=False) as change:
        if intent.target == "everything":
            return _plan(change, replace(target, is_all=True), "everything about you")
        orders = {row.id for row in with_all_that_follows(change, _instruction(change, target), True)}
        rows = sorted((r for r in _own(change, access.owner) if r.id not in orders), key=lambda row: -row.id)
        said = [row for row in rows if row.kind == "message"]
        last = next((row for row in said if row.conversation == conversation and row.role == "human"), None)
        # By its id: a pause, or a change of subject, ends no conversation.
        previous = next(
            (row.conversation for row in said or rows if row.conversation not in (None, conversation)), None
        )
        plans = {}
        if last:
            plans["last_message"] = _plan(change, replace(target, ids=(last.id,)), "your last message")
        plans["this_conversation"] = _plan(
            change, replace(target, conversation=conversation), "this conversation"
        )
        if previous is not None:
            plans["last_conversation"] = _plan(
                change, replace(target, conversation=previous), "the last conversation"
            )
    if intent.target == "unclear":
        return _asking("What should I forget?", plans.values())
    return plans.get(intent.target) or _asking(
        "I have no such thing stored. What should I forget?", plans.values()
    )


def _about(core: Core, access: Access, target: Target) -> Plan:
    """What names the topic is certain. What is only close to it in meaning is offered, unless it is all."""
    terms = terms_of(target.about)
    if not terms:
        return _asking("What should I forget?", ())
    with core.change(access) as change:
        orders = {row.id for row in _instruction(change, target)}
        rows = [row for row in _own(change, access.owner) if row.id not in orders and row.kind != "summary"]
        known = core.stores.vectors.get(
            [row.key for row in rows if (row.kind, row.state) == ("memory", "active")]
        )
    certain = [row for row in rows if held_terms(terms, f"{row.topic or ''} {whole_text(row)}") == terms]
    unindexed = [
        row for row in rows if row.key not in known and (row.kind == "memory" or row.role == "human")
    ]
    unindexed = unindexed[-_MOST_EMBEDDED:]
    vector, *more = core.stores.embed([target.about, *(row.text for row in unindexed)])
    known |= {row.key: own for row, own in zip(unindexed, more, strict=True)}
    closeness = {row.id: float(np.dot(known[row.key], vector)) for row in rows if row.key in known}
    close = sorted(
        (id for id, c in closeness.items() if c >= core.policy.min_similarity + _MARGIN),
        key=lambda id: -closeness[id],
    )
    first = [row.id for row in certain] or close[:1]
    names = {name for row in rows if row.id in first for name in names_in(row.text)}
    wide = {*first, *close, *(row.id for row in rows if names and held_terms(names, whole_text(row)))}
    with core.change(access, needs_vectors=False) as change:
        narrow = _plan(
            change,
            replace(target, ids=tuple(first)),
            "what is about this" if certain else "the closest match",
        )
        if not first:
            return _asking("I found nothing about that. Can you say it in other words?", ())
        if wide <= {record.id for record in narrow.records}:
            return narrow
        broad = _plan(change, replace(target, ids=tuple(sorted(wide))), "all that may be about this")
    return _asking("Some more may be about this. Should I forget that too?", [narrow, broad])
